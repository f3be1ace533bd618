package pgfamily

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// Defaults is a targets.Defaulter for a server with PostgreSQL's catalogs and sequences.
type Defaults struct {
	Runner Runner
	// Relation gives an expression for a table's OID.
	Relation func(targets.Name) string
	// Immutable is an expression that tells whether the default whose parse tree is d.tree always gives one value.
	Immutable string
	// Start, Strides and Movable are expressions for those of a Filling, and against Filling.Fixed. In them d.sequence
	// is the name of the sequence that the column owns, or NULL, and d.relowner is the table's owner.
	Start, Strides, Movable string
}

// A default names no column, so pg_get_expr needs no table, whose lock it would wait for.
const defaultsQuery = `SELECT d.attname, pg_get_expr(d.tree, 0), d.sequence%s FROM (
	SELECT a.attnum, a.attname, c.relowner, coalesce(own.adbin, t.typdefaultbin) AS tree, pg_get_serial_sequence(%s, a.attname) AS sequence
	FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
	LEFT JOIN pg_catalog.pg_attrdef own ON own.adrelid = a.attrelid AND own.adnum = a.attnum
	WHERE a.attrelid = %s AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
		AND (a.atthasdef OR a.attidentity <> '' OR t.typdefaultbin IS NOT NULL)) AS d ORDER BY d.attnum`

var nextval = regexp.MustCompile(`^nextval\(('(?:[^']|'')+')::regclass\)$`)

// columnDefault is how one column is filled.
type columnDefault struct {
	column, expression string
	sequence           string   // of a counter: its name as a literal
	extra              []string // what the query was also asked for
}

func (d Defaults) read(ctx context.Context, table *targets.Table, extra string) (all []columnDefault, _ error) {
	results, err := d.Runner.Exec(ctx, fmt.Sprintf(defaultsQuery, extra, Quote(SQL.Table(table.Name)), d.Relation(table.Name)))
	if err != nil {
		return nil, err
	}
	for _, row := range results[0].Rows {
		c := columnDefault{column: row[0], expression: row[1], extra: row[3:]}
		if match := nextval.FindStringSubmatch(c.expression); match != nil {
			c.sequence = match[1]
		} else if c.expression == "" { // an identity
			c.sequence = Quote(row[2])
			c.expression = "nextval(" + c.sequence + ")"
		}
		all = append(all, c)
	}
	return all, nil
}

func (d Defaults) find(ctx context.Context, table *targets.Table, column string) (columnDefault, error) {
	all, err := d.read(ctx, table, "")
	for _, c := range all {
		if c.column == column {
			return c, nil
		}
	}
	return columnDefault{expression: "NULL"}, err
}

// Fillings implements targets.Defaulter.
func (d Defaults) Fillings(ctx context.Context, table *targets.Table) (fillings []targets.Filling, _ error) {
	all, err := d.read(ctx, table, fmt.Sprintf(", %s, coalesce(%s, 1), d.sequence IS NOT NULL AND %s, %s", d.Immutable, d.Start, d.Movable, d.Strides))
	for _, c := range all {
		if targets.FindColumn(table.Columns, c.column) < 0 {
			continue
		}
		f := targets.Filling{Column: c.column, Kind: sqltext.KindOf(c.expression)}
		if c.sequence != "" {
			f.Kind, f.Fixed, f.Strides = targets.Counter, c.extra[2] != "t", c.extra[3] == "t"
			f.Start, _ = strconv.ParseInt(c.extra[1], 10, 64) // a bigint
		} else if c.extra[0] == "t" {
			f.Kind = targets.Constant
		}
		fillings = append(fillings, f)
	}
	return fillings, err
}

// fromSequence is the row of pg_sequences for the sequence that is the first argument of a format.
const fromSequence = ` FROM pg_catalog.pg_sequences WHERE (schemaname, sequencename) = (SELECT n.nspname, c.relname
	FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = %[1]s::regclass)`

// drawHighest takes a number above those that any session has cached, since the engine counts on from it.
const drawHighest = `SELECT CASE WHEN cache_size > 1 AND has_sequence_privilege(%[1]s, 'UPDATE')
	THEN setval(%[1]s, coalesce(last_value + 1, nextval(%[1]s))) ELSE nextval(%[1]s) END` + fromSequence

// Draw implements targets.Defaulter, for any number of any default.
func (d Defaults) Draw(ctx context.Context, table *targets.Table, column targets.Column, n int) (*targets.Batch, error) {
	c, err := d.find(ctx, table, column.Name)
	if err != nil {
		return nil, err
	}
	as := column.Type
	if as.Kind == value.Varchar {
		as.Length = 0 // a cast would cut short what an insert refuses
	}
	sql := fmt.Sprintf("SELECT CAST((%s) AS %s) FROM generate_series(1, %d)", c.expression, as, n)
	if c.sequence != "" && n == 1 {
		sql = fmt.Sprintf(drawHighest, c.sequence)
	}
	drawn := &targets.Batch{Width: 1}
	out := NewCollector([]targets.Column{column}, sqltext.Gather(drawn))
	err = d.Runner.Stream(ctx, sql, func(row [][]byte) (err error) {
		if row[0] != nil && as.Kind == value.TimestampTZ { // which prints in the session's zone
			if row[0], err = value.NewParser(as, nil).Text(nil, row[0]); err != nil {
				return err
			}
		}
		return out.Add(row)
	})
	if err != nil {
		return nil, c.explain(err)
	}
	return drawn, out.Flush()
}

// peek puts back the number that it has to draw from a sequence which has given none since it was set.
const peek = `SELECT coalesce(last_value + 1,
	CASE WHEN has_sequence_privilege(%[1]s, 'UPDATE') THEN setval(%[1]s, nextval(%[1]s), false) ELSE nextval(%[1]s) END)` + fromSequence

// Peek implements targets.Peeker.
func (d Defaults) Peek(ctx context.Context, table *targets.Table, column string) (int64, error) {
	c, err := d.find(ctx, table, column)
	if err != nil {
		return 0, err
	}
	results, err := d.Runner.Exec(ctx, fmt.Sprintf(peek, c.sequence))
	if err != nil {
		return 0, c.explain(err)
	}
	return strconv.ParseInt(results[0].Rows[0][0], 10, 64)
}

// advance uses up the numbers where the user may not skip them. A sequence has no last_value before its first use.
const advance = `SELECT CASE WHEN has_sequence_privilege(%[1]s, 'UPDATE') THEN setval(%[1]s, %[2]d)
		ELSE (SELECT max(nextval(%[1]s)) FROM generate_series(reached + 1, %[2]d)) END
	FROM (SELECT coalesce(last_value, nextval(%[1]s)) AS reached` + fromSequence + `) AS counter WHERE reached < %[2]d`

// Advance implements targets.Defaulter. No rollback takes it back.
func (d Defaults) Advance(ctx context.Context, table *targets.Table, column string, next int64) error {
	c, err := d.find(ctx, table, column)
	if err != nil || c.sequence == "" {
		return err
	}
	_, err = d.Runner.Exec(ctx, fmt.Sprintf(advance, c.sequence, next-1))
	return c.explain(err)
}

// explain names a privilege that an identity column needs only when copyfan draws its values.
func (c columnDefault) explain(err error) error {
	if c.sequence == "" || !pgerr.Is(err, pgerr.InsufficientPrivilege) {
		return err
	}
	return pgerr.From(err).WithHint("copyfan draws the values of column %q itself. Grant its user USAGE on that sequence.", c.column)
}
