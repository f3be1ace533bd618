package pgfamily

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/targets"
	"copyfan/targets/value"
)

// Columns implements targets.Querier.
func (tx *Tx) Columns(ctx context.Context, q targets.SQL) ([]targets.Column, error) {
	return Columns(ctx, tx, q)
}

// Columns returns those of a query's result.
func Columns(ctx context.Context, r Runner, q targets.SQL) ([]targets.Column, error) {
	q.Text = "SELECT * FROM (" + q.Text + ") AS described LIMIT 0"
	results, err := r.Exec(ctx, underSettings(q))
	columns := []targets.Column{}
	for _, result := range results {
		columns = append(columns, result.Columns...)
	}
	return columns, err
}

// Select implements targets.Querier.
func (tx *Tx) Select(ctx context.Context, q targets.SQL, onRow func(row [][]byte) error) error {
	return tx.Stream(ctx, underSettings(q), onRow)
}

// underSettings changes the connection's canonical settings for one query. If that fails, the rollback restores them.
func underSettings(q targets.SQL) string {
	sql := q.Text
	if zone := q.Settings.Zone; zone != nil && zone.String() != time.UTC.String() {
		sql = "SET timezone = " + Quote(zone.String()) + "; " + sql + "; SET timezone = 'UTC'"
	}
	if order, ok := map[value.DateOrder]string{value.DMY: "DMY", value.YMD: "YMD"}[q.Settings.DateOrder]; ok {
		sql = "SET datestyle = 'ISO, " + order + "'; " + sql + "; SET datestyle = 'ISO, MDY'"
	}
	return sql
}

func resultColumns(fields []pgproto3.FieldDescription) []targets.Column {
	columns := make([]targets.Column, len(fields))
	for i, field := range fields {
		columns[i].Name = string(field.Name)
		if t, builtIn := value.FromOID(field.DataTypeOID, field.TypeModifier); builtIn {
			columns[i].Type = t
		}
	}
	return columns
}
