package setting

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"copyfan/internal/pgerr"
	"copyfan/proxy/charset"
	"copyfan/targets/value"
)

func (c change) invalid() *pgerr.Error {
	return pgerr.New(pgerr.InvalidParameterValue, "invalid value for parameter %q: %q", c.name, c.text)
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

func fixed(_ *Values, c change) (string, error) {
	return "", pgerr.New(pgerr.CantChangeParameter, "parameter %q cannot be changed", c.name)
}

func boolean(record func(*Values, bool)) applier {
	return func(v *Values, c change) (string, error) {
		canonical, err := value.NewParser(value.Type{Kind: value.Bool}, nil).Text(nil, []byte(c.text))
		if err != nil {
			return "", pgerr.New(pgerr.InvalidParameterValue, "parameter %q requires a Boolean value", c.name)
		}
		on := string(canonical) == "t"
		if record != nil {
			record(v, on)
		}
		return onOff(on), nil
	}
}

func oneOf(record func(*Values, string), words ...string) applier {
	return func(v *Values, c change) (string, error) {
		word := strings.ToLower(c.text)
		if !slices.Contains(words, word) {
			return "", c.invalid().WithHint("Available values: %s.", strings.TrimPrefix(strings.Join(words, ", "), ", "))
		}
		if record != nil {
			record(v, word)
		}
		return word, nil
	}
}

// only takes the spellings of one value.
func only(spellings ...string) applier {
	return func(_ *Values, c change) (string, error) {
		if !slices.ContainsFunc(spellings, func(s string) bool { return strings.EqualFold(s, c.text) }) {
			return "", pgerr.New(pgerr.FeatureNotSupported, "copyfan does not support %s = %s", c.name, c.text).
				WithHint("Leave it at %s.", spellings[0])
		}
		return spellings[0], nil
	}
}

func applyAuthorization(v *Values, c change) (string, error) {
	if c.text != v.changed[c.name] {
		return "", pgerr.New(pgerr.InsufficientPrivilege, "permission denied to set session authorization %q", c.text)
	}
	return c.text, nil
}

// applyApplicationName keeps what is safe to log, as PostgreSQL does.
func applyApplicationName(_ *Values, c change) (string, error) {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, c.text[:min(len(c.text), 63)]), nil
}

func applyEncoding(v *Values, c change) (string, error) {
	// asyncpg sends the name in quotes.
	encoding, ok := charset.LookupEncoding(strings.Trim(c.text, "'"))
	if !ok && charset.Unsupported(c.text) {
		return "", pgerr.New(pgerr.FeatureNotSupported, "copyfan does not support the encoding %s", c.text).WithHint("Convert the data to UTF8.")
	} else if !ok {
		return "", c.invalid()
	}
	v.Encoding = encoding
	if c.text == "UNICODE" { // old drivers check that they get back what they sent
		return c.text, nil
	}
	return encoding.Name, nil
}

func applyTimeZone(v *Values, c change) (string, error) {
	zone, err := value.LoadZone(c.text)
	if err != nil {
		return "", c.invalid()
	}
	v.Format.Zone = zone
	if strings.EqualFold(zone.String(), c.text) || strings.HasPrefix(zone.String(), "<") {
		return zone.String(), nil
	}
	return c.text, nil
}

var (
	dateOutputs = []string{value.ISO: "ISO", value.SQL: "SQL", value.Postgres: "Postgres", value.German: "German"}
	dateOrders  = []string{value.MDY: "MDY", value.DMY: "DMY", value.YMD: "YMD"}
	orderNames  = map[string]string{"euro": "DMY", "european": "DMY", "us": "MDY", "noneuro": "MDY", "noneuropean": "MDY"}
)

// applyDateStyle changes the output style, the order or both, and keeps the half that is not given.
func applyDateStyle(v *Values, c change) (string, error) {
	words, ok := splitList(c.text)
	if !ok {
		return "", c.invalid().WithDetail("List syntax is invalid.")
	}
	output, order := -1, -1
	for _, word := range words {
		is := func(name string) bool { return strings.EqualFold(name, word) || name == orderNames[word] }
		asOutput, asOrder := slices.IndexFunc(dateOutputs, is), slices.IndexFunc(dateOrders, is)
		switch {
		case asOutput < 0 && asOrder < 0:
			return "", c.invalid().WithDetail("Unrecognized key word: %q.", word)
		case asOutput >= 0 && output >= 0 && asOutput != output, asOrder >= 0 && order >= 0 && asOrder != order:
			return "", c.invalid().WithDetail(`Conflicting "DateStyle" specifications.`)
		}
		output, order = max(output, asOutput), max(order, asOrder)
	}
	if output >= 0 {
		v.Format.DateOutput = value.DateOutput(output)
	}
	if order >= 0 {
		v.Format.DateOrder = value.DateOrder(order)
	} else if output == int(value.German) {
		v.Format.DateOrder = value.DMY
	}
	return dateOutputs[v.Format.DateOutput] + ", " + dateOrders[v.Format.DateOrder], nil
}

// maxSchemas bounds search_path, each of whose entries can cost a target a catalog query.
const maxSchemas = 100

func applySearchPath(v *Values, c change) (string, error) {
	schemas, ok := splitList(c.text)
	if !ok || len(schemas) > maxSchemas {
		return "", c.invalid().WithDetail("List syntax is invalid, or it has more than %d entries.", maxSchemas)
	}
	v.SearchPath = schemas
	return c.text, nil
}

var listItem = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")*)"|([^\s,"]+))\s*(,|$)`)

// splitList reads identifiers with commas between them, folding those without quotes.
func splitList(text string) (names []string, ok bool) {
	for more := strings.TrimSpace(text) != ""; more; {
		m := listItem.FindStringSubmatch(text)
		if m == nil {
			return nil, false
		}
		names = append(names, strings.ReplaceAll(m[1], `""`, `"`)+strings.Map(lowerASCII, m[2]))
		text, more = text[len(m[0]):], m[3] == ","
	}
	return names, true
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// MaxOriginBytes bounds copyfan.origin, which the ledger keeps.
const MaxOriginBytes = 2048

func applyOrigin(v *Values, c change) (string, error) {
	if len(c.text) > MaxOriginBytes || strings.ContainsFunc(c.text, unicode.IsControl) {
		return "", pgerr.New(pgerr.InvalidParameterValue, "%s must be one line of at most %d bytes", c.name, MaxOriginBytes)
	}
	v.Origin = c.text
	return c.text, nil
}
