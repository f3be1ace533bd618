package pgfamily

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"copyfan/targets"
)

// rulesQuery gives the columns' names, and then each rule's kind, name, columns' numbers, and how many of those count.
const rulesQuery = `SELECT attnum, attname FROM pg_catalog.pg_attribute WHERE attrelid = $relation AND attnum > 0;
	SELECT 'unique key', (SELECT relname FROM pg_catalog.pg_class WHERE oid = indexrelid), indkey,
		CASE WHEN indpred IS NULL AND indexprs IS NULL AND $plain THEN indnkeyatts ELSE 0 END
		FROM pg_catalog.pg_index i WHERE indrelid = $relation AND indisunique;
	SELECT CASE contype WHEN 'f' THEN 'foreign key' WHEN 'c' THEN 'CHECK constraint' ELSE 'exclusion constraint' END, conname, conkey, NULL
		FROM pg_catalog.pg_constraint WHERE conrelid = $relation AND contype IN ('f', 'c', 'x');
	SELECT 'domain', typname, attnum, NULL FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid
		WHERE attrelid = $relation AND attnum > 0 AND typtype = 'd';`

// Rules serves targets.RuleLister. relation is an expression for the table's OID, and plain a further condition on the
// row i of pg_index for a key to have Columns. more are further queries with the fields of a rule.
func Rules(ctx context.Context, r Runner, relation, plain, more string) (rules []targets.Rule, _ error) {
	results, err := r.Exec(ctx, strings.NewReplacer("$relation", relation, "$plain", plain).Replace(rulesQuery+more))
	if err != nil {
		return nil, err
	}
	names := map[string]string{}
	for _, row := range results[0].Rows {
		names[row[0]] = row[1]
	}
	for _, result := range results[1:] {
		for _, row := range result.Rows {
			rule := targets.Rule{Kind: targets.RuleKind(row[0]), Name: row[1]}
			numbers := strings.FieldsFunc(row[2], func(r rune) bool { return strings.ContainsRune("{, }", r) })
			if n, err := strconv.Atoi(row[3]); err == nil && n < len(numbers) {
				numbers = numbers[:n]
			}
			for _, number := range numbers {
				rule.Columns = append(rule.Columns, names[number])
			}
			// Aurora DSQL orders a table with no key by a hidden id.
			if rule.Kind != targets.UniqueKey || !slices.Contains(rule.Columns, "") {
				rules = append(rules, rule)
			}
		}
	}
	return rules, nil
}
