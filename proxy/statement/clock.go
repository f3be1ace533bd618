package statement

import (
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// The workbench joins a transaction late. Its now() gives the time at which the client's began, but keywords cannot be made to.

var clockKeyword = regexp.MustCompile(`(?i)^(current_timestamp|localtimestamp)(\s*\(\s*\d\s*\))?`)

// WithNow puts now() in place of CURRENT_TIMESTAMP and LOCALTIMESTAMP, in SQL or in PL/pgSQL.
func WithNow(code string) string {
	if !strings.Contains(strings.ToLower(code), "timestamp") {
		return code
	}
	scanned, _ := pg.Scan(code) // PostgreSQL will say what is wrong with it
	var out strings.Builder
	done, previous := 0, pg.Token_NUL
	for _, token := range scanned.GetTokens() {
		isName := previous == pg.Token_AS || previous == pg.Token_ASCII_46
		if previous = token.Token; isName || token.Token != pg.Token_CURRENT_TIMESTAMP && token.Token != pg.Token_LOCALTIMESTAMP {
			continue
		}
		match, call := clockKeyword.FindStringSubmatch(code[token.Start:]), "now()"
		if token.Token == pg.Token_LOCALTIMESTAMP {
			call = "CAST(now() AS timestamp" + match[2] + ")"
		} else if match[2] != "" {
			call = "CAST(now() AS timestamptz" + match[2] + ")"
		}
		out.WriteString(code[done:token.Start] + call)
		done = int(token.Start) + len(match[0])
	}
	return out.String() + code[done:]
}

// nameClock keeps the name that a result column has from one of those keywords.
func nameClock(target *pg.ResTarget) bool {
	op := target.GetVal().GetSqlvalueFunction().GetOp().String()
	if name := clockKeyword.FindString(strings.TrimPrefix(op, "SVFOP_")); name != "" && target.Name == "" {
		target.Name = strings.ToLower(name)
		return true
	}
	return false
}

// bodyWithNow is WithNow for the body of a function or of DO.
func bodyWithNow(option *pg.DefElem) (changed bool) {
	for _, part := range append(option.GetArg().GetList().GetItems(), option.GetArg()) {
		if body := part.GetString_(); option.Defname == "as" && body != nil {
			was := body.Sval
			body.Sval = WithNow(was)
			changed = changed || body.Sval != was
		}
	}
	return changed
}
