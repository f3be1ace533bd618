package sqlite

import (
	"context"
	"regexp"
	"strings"

	"copyfan/targets"
	"copyfan/targets/sqltext"
)

// rulesQuery has a row for each column of a rule. That of a key which compares anything but whole values has no name.
const rulesQuery = `SELECT 'unique key', l.name, i.seqno, iif(l.partial OR i.coll <> 'BINARY' COLLATE NOCASE, '', coalesce(i.name, ''))
		FROM pragma_index_list($table) l, pragma_index_xinfo(l.name) i WHERE l."unique" AND i.key AND l.name NOT GLOB '*` + twinSuffix + `*'
	UNION ALL SELECT 'foreign key', 'number ' || id, seq, "from" FROM pragma_foreign_key_list($table)
	UNION ALL SELECT 'trigger', name, 0, '' FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = $table COLLATE NOCASE
	ORDER BY 1, 2, 3`

var checkWord = regexp.MustCompile(`(?i)\bCHECK\s*\(`)

// Rules implements targets.RuleLister.
func (x *tx) Rules(ctx context.Context, table *targets.Table) (rules []targets.Rule, _ error) {
	name, stored, err := findTable(ctx, x.conn, table.Name)
	if err != nil {
		return nil, err
	}
	if checkWord.MatchString(stored.unquoted()) {
		rules = append(rules, targets.Rule{Kind: "CHECK constraint"})
	}
	var next targets.Rule
	var position int
	var column string
	err = sqltext.Each(ctx, x.conn, strings.ReplaceAll(rulesQuery, "$table", dialect.Text(name.Table)), func() error {
		if position == 0 {
			rules = append(rules, next)
		}
		if last := &rules[len(rules)-1]; column != "" && len(last.Columns) == position {
			last.Columns = append(last.Columns, column)
		} else {
			last.Columns = nil
		}
		return nil
	}, &next.Kind, &next.Name, &position, &column)
	return rules, translate(err)
}
