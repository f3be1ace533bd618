package value

// maxGrowth bounds how much longer than growthFactor times its input an array or a jsonb
// value may become. Exponents and padding would otherwise turn kilobytes into gigabytes.
const (
	maxGrowth    = 16 << 20
	growthFactor = 8
)

// Parser reads the values of one column. It is not safe for concurrent use.
type Parser struct {
	// Rounded counts the values whose worth changed when they were rounded to the declared scale.
	Rounded int64
	// Recode, when set, turns the text inside binary values from the client's encoding into UTF-8.
	Recode func([]byte) ([]byte, error)

	t        Type
	settings *Settings
	labels   map[string]bool

	// For arrays.
	element                      *Parser
	textElements, binaryElements *arrayWriter

	// Kept from one value to the next, so that reading allocates nothing.
	scratch []byte
	json    jsonReader
	fields  dateFields
	zones   zoneCache
}

// NewParser returns a parser for values of type t, read under s.
func NewParser(t Type, s *Settings) *Parser {
	if s == nil {
		s = &defaultSettings
	}
	p := &Parser{t: t, settings: s}
	if t.Array {
		t.Array = false
		p.element = NewParser(t, s)
		p.textElements, p.binaryElements = p.newArrayWriter(p.element.Text), p.newArrayWriter(p.element.Binary)
	} else if t.Kind == Enum {
		p.labels = make(map[string]bool, len(t.Labels))
		for _, label := range t.Labels {
			p.labels[label] = true
		}
	}
	return p
}

// IsCanonical reports whether Text would append src as it is. Most input is canonical
// already, and checking that is quicker than parsing it. A false says nothing.
func (p *Parser) IsCanonical(src []byte) bool {
	if p.t.Array {
		return false
	}
	switch p.t.Kind {
	case Text, Other:
		return true
	case Varchar:
		return len(src) <= p.t.Length || p.t.Length == 0
	case Bool:
		return len(src) == 1 && (src[0] == 't' || src[0] == 'f')
	case Int2:
		return isPlainInteger(src, "32767")
	case Int4:
		return isPlainInteger(src, "2147483647")
	case Int8:
		return isPlainInteger(src, "9223372036854775807")
	case Float4, Float8:
		return isPlainFloat(src, formatOf(p.t.Kind).digits)
	case Numeric:
		return isPlainNumeric(src, &p.t)
	case UUID:
		return isPlainUUID(src)
	case Date:
		return len(src) == dateLength && isPlainDate(src)
	case Time:
		return isPlainTime(src, &p.t)
	case Timestamp:
		return isPlainTimestamp(src, &p.t)
	case TimestampTZ:
		n := len(src) - len("+00")
		return n > 0 && string(src[n:]) == "+00" && isPlainTimestamp(src[:n], &p.t)
	default:
		return false
	}
}

// Text appends the canonical form of src, which must be valid UTF-8 with no NUL.
// On failure it returns dst as it was, and the *pgerr.Error that PostgreSQL would give.
func (p *Parser) Text(dst, src []byte) ([]byte, error) {
	if p.IsCanonical(src) {
		return append(dst, src...), nil
	}
	return p.Respell(dst, src)
}

// Respell is Text for a caller that has tried IsCanonical.
func (p *Parser) Respell(dst, src []byte) ([]byte, error) {
	if p.t.Kind == Bool && !p.t.Array && len(src) == 1 && boolLetters[src[0]] != 0 {
		return append(dst, boolLetters[src[0]]), nil
	}
	rounded := p.Rounded
	out, err := p.parse(dst, src)
	if err != nil {
		p.Rounded = rounded // an array may have rounded earlier elements
		return dst, p.withHint(err, src)
	}
	return out, nil
}

// parse reads any spelling that PostgreSQL accepts.
func (p *Parser) parse(dst, src []byte) ([]byte, error) {
	if p.t.Array {
		return p.textElements.rewrite(dst, src)
	}
	switch p.t.Kind {
	case Varchar, Char:
		return fitLength(dst, src, &p.t)
	case Bool:
		return parseBool(dst, src)
	case Int2, Int4, Int8:
		return parseInteger(dst, src, p.t.Kind)
	case Float4, Float8:
		return parseFloat(dst, src, p.t.Kind)
	case Numeric:
		return p.parseNumeric(dst, src)
	case Bytea:
		return parseBytea(dst, src)
	case UUID:
		return parseUUID(dst, src)
	case Date, Timestamp, TimestampTZ:
		return p.parseDateTime(dst, src)
	case Time, TimeTZ:
		return p.parseTime(dst, src)
	case Interval:
		return p.parseInterval(dst, src)
	case JSON:
		return p.json.check(dst, src)
	case JSONB:
		return p.json.normalize(dst, src)
	case Inet, CIDR:
		return parseNetwork(dst, src, p.t.Kind)
	case Enum:
		return p.parseEnum(dst, src)
	default:
		return append(dst, src...), nil
	}
}
