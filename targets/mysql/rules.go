package mysql

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
)

// ruleQueries each give a kind and a name. Their collations differ, so they cannot be one UNION.
var ruleQueries = []string{
	"SELECT 'trigger', trigger_name FROM information_schema.triggers WHERE event_object_schema = %s AND event_object_table = %s",
	`SELECT 'CHECK constraint', constraint_name FROM information_schema.table_constraints
		WHERE table_schema = %s AND table_name = %s AND constraint_type = 'CHECK'`,
	`SELECT 'partition', partition_name FROM information_schema.partitions
		WHERE table_schema = %s AND table_name = %s AND partition_description IS NOT NULL`,
}

// Rules implements targets.RuleLister.
func (x *tx) Rules(ctx context.Context, table *targets.Table) (rules []targets.Rule, _ error) {
	name := targets.Name{Schema: cmp.Or(table.Name.Schema, x.target.database), Table: table.Name.Table}
	schema, own := plain.Text(name.Schema), plain.Text(name.Table)
	err := x.run(ctx, func(ctx context.Context) error {
		l, err := x.target.readLayout(ctx, x.session, name)
		if err != nil {
			return err
		}
		rules = l.uniqueKeys()
		var next targets.Rule
		for _, query := range ruleQueries {
			add := func() error { rules = append(rules, next); return nil }
			if err := sqltext.Each(ctx, x.conn, fmt.Sprintf(query, schema, own), add, &next.Kind, &next.Name); err != nil {
				return err
			}
		}
		keys, err := x.readForeignKeys(ctx, "table_schema = "+schema+" AND table_name = "+own)
		for _, fk := range keys {
			rules = append(rules, targets.Rule{Kind: targets.ForeignKey, Name: fk.name, Columns: fk.columns})
		}
		return cmp.Or(err, x.requireSightOfTriggers(ctx, name))
	})
	return rules, err
}

func (l *layout) uniqueKeys() (keys []targets.Rule) {
	odd := func(name string) bool {
		c, err := l.column(name)
		return err != nil || c.storage == asText && !strings.HasSuffix(c.collation, "_bin")
	}
	for _, ix := range l.indexes {
		if !l.isKey(ix) {
			continue
		}
		if ix.partial || slices.ContainsFunc(ix.columns, odd) {
			ix.columns = nil
		}
		keys = append(keys, targets.Rule{Kind: targets.UniqueKey, Name: ix.name, Columns: ix.columns})
	}
	return keys
}

var (
	triggerGrant = regexp.MustCompile("^GRANT [^`]*\\b(?:TRIGGER|ALL PRIVILEGES)\\b.* ON (\\*|`.*`)\\.(\\*|`.*`) TO ")
	// wildcards turns a database's name in a grant, once its own marks are quoted, into a regular expression.
	wildcards = strings.NewReplacer(`\\_`, "_", `\\%`, "%", "_", ".", "%", ".*")
)

// requireSightOfTriggers fails unless the catalog shows the table's triggers. Only SHOW GRANTS takes in the user's roles.
func (x *tx) requireSightOfTriggers(ctx context.Context, name targets.Name) error {
	var grant string
	var sees bool
	err := sqltext.Each(ctx, x.conn, "SHOW GRANTS", func() error {
		if on := triggerGrant.FindStringSubmatch(grant); on != nil && (on[2] == "*" || on[2] == plain.Ident(name.Table)) {
			matches, _ := regexp.MatchString("^"+wildcards.Replace(regexp.QuoteMeta(on[1]))+"$", plain.Ident(name.Schema))
			sees = sees || matches || on[1] == "*"
		}
		return nil
	}, &grant)
	if err != nil || sees {
		return err
	}
	return pgerr.New(pgerr.InsufficientPrivilege, "table %q may have triggers that MySQL hides from this user, and that would be lost", name.Table).
		WithHint("Grant TRIGGER on %s.*.", name.Schema)
}
