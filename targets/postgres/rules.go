package postgres

import (
	"context"

	"copyfan/targets"
	"copyfan/targets/pgfamily"
)

const (
	// plainIndex goes by JSON for a column that servers before 15 lack.
	plainIndex = `to_jsonb(i) ->> 'indnullsnotdistinct' IS DISTINCT FROM 'true'
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_collation WHERE oid = ANY (indcollation) AND NOT collisdeterministic)`
	furtherRules = `SELECT 'trigger', tgname, NULL, NULL FROM pg_catalog.pg_trigger WHERE tgrelid = $relation AND NOT tgisinternal
		UNION ALL SELECT 'rule', rulename, NULL, NULL FROM pg_catalog.pg_rewrite WHERE ev_class = $relation
		UNION ALL SELECT 'row-level security', NULL, NULL, NULL FROM pg_catalog.pg_class WHERE oid = $relation AND relrowsecurity
		UNION ALL SELECT 'partition bound', NULL, NULL, NULL FROM pg_catalog.pg_class WHERE oid = $relation AND relispartition`
)

// Rules implements targets.RuleLister.
func (t *tx) Rules(ctx context.Context, table *targets.Table) ([]targets.Rule, error) {
	return pgfamily.Rules(ctx, t, relation(table.Name), plainIndex, furtherRules)
}
