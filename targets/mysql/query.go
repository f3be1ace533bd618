package mysql

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"copyfan/targets"
	"copyfan/targets/sqltext"
	"copyfan/targets/value"
)

// widestDecimal holds the numbers that fitsDecimal matches.
const widestDecimal = "DECIMAL(65,30)"

var fitsDecimal = regexp.MustCompile(`^-?[0-9]{1,35}([.][0-9]{1,30}0*)?$`)

// dialect spells values for the layout's columns, which it must have. With exact,
// text is compared as in PostgreSQL rather than by the column's collation.
func (l *layout) dialect(exact bool) sqltext.Dialect {
	d := plain
	d.Among, d.ForUpdate = l.among, true
	d.Literal = func(named *targets.Column, canonical []byte) string {
		c, _ := l.column(named.Name)
		literal := string(c.appendLiteral(nil, nil, canonical))
		switch {
		case exact && c.numberAsText():
			return "CAST(" + literal + " AS " + widestDecimal + ")"
		case exact && c.charset != "":
			return literal + " COLLATE " + l.collation()
		}
		return literal
	}
	d.Compared = func(named *targets.Column, quoted string) string {
		switch c, _ := l.column(named.Name); {
		case c.numberAsText():
			return "CAST(" + quoted + " AS " + widestDecimal + ")"
		case c.Type.Is(value.Bool) || c.storage == asYear: // as a bare column, a YEAR would take 24 for 2024
			return c.selected()
		}
		return quoted
	}
	return d
}

func (c *column) numberAsText() bool { return c.storage == asText && c.Type.Is(value.Numeric) }

// selected reads the column in a spelling that PostgreSQL takes.
func (c *column) selected() string { return c.read(plain.Ident(c.Name)) }

// read is selected for any expression of the column's type.
func (c *column) read(name string) string {
	switch {
	case c.Type.Is(value.Bool):
		return "(" + name + " <> 0)"
	case c.storage == asBits:
		return fmt.Sprintf("LPAD(BIN(%s + 0), %d, '0')", name, c.precision)
	case c.storage == asFloat:
		return "(" + name + " * 1e0)" // a FLOAT prints only six digits
	case c.storage == asYear:
		return "(" + name + " + 0)"
	case c.storage == asPacked:
		return "CONCAT(" + name + ")"
	}
	return name
}

// prepare returns the layout of a query's table, and refuses conditions that MySQL could answer wrongly.
func (x *tx) prepare(ctx context.Context, q targets.Query) (*layout, error) {
	l, err := x.target.catalog.Get(q.Table.Name)
	if err != nil {
		return nil, err
	}
	for _, condition := range q.Where {
		c, err := l.column(condition.Column.Name)
		if err != nil {
			return nil, err
		}
		if !c.comparable(condition) {
			return nil, sqltext.Incomparable(condition)
		}
		if c.numberAsText() {
			misfits := fmt.Sprintf("SELECT EXISTS (SELECT 1 FROM %s WHERE %s NOT REGEXP %s)", plain.Table(q.Table.Name), plain.Ident(c.Name), plain.Text(fitsDecimal.String()))
			if n, err := x.number(ctx, misfits); err != nil || n > 0 {
				return nil, cmp.Or(err, sqltext.Incomparable(condition))
			}
		}
	}
	return l, nil
}

func (c *column) comparable(condition targets.Condition) bool {
	all := func(fits check) bool {
		return !slices.ContainsFunc(condition.Values, func(v []byte) bool { return fits(v) != nil })
	}
	switch {
	case c.numberAsText():
		return !slices.ContainsFunc(condition.Values, func(v []byte) bool { return !fitsDecimal.Match(v) })
	case c.storage == asInteger || c.storage == asYear || c.Type.Is(value.Bool, value.Time):
		return true
	case c.storage == asDecimal || c.storage == asFloat || c.storage == asDouble:
		return all(c.checkFinite)
	case c.storage == asTemporal:
		return all(c.checkCalendar)
	case c.storage == asBits:
		return all(c.checkBits)
	case c.storage == asPacked && condition.Op != targets.Equal && condition.Op != targets.In:
		return len(condition.Values) == 0 // MariaDB orders UUIDs by their time
	}
	return sqltext.TextComparable(condition)
}

// number runs a query that returns one.
func (x *tx) number(ctx context.Context, query string) (n int64, err error) {
	err = x.run(ctx, func(ctx context.Context) error { return x.conn.QueryRowContext(ctx, x.start()+query).Scan(&n) })
	return n, err
}

func (x *tx) Count(ctx context.Context, q targets.Query) (int64, error) {
	l, err := x.prepare(ctx, q)
	if err != nil {
		return 0, err
	}
	return x.number(ctx, l.dialect(true).Count(q))
}

func (x *tx) Delete(ctx context.Context, q targets.Query) (int64, error) {
	l, err := x.prepare(ctx, q)
	if err != nil {
		return 0, err
	}
	if len(q.Where) == 0 && q.Among == nil {
		if err := x.refuseUnseenReferrers(ctx, q.Table.Name, cascades); err != nil {
			return 0, err
		}
	}
	if q.Truncate {
		return x.truncate(ctx, q.Table)
	}
	return x.exec(ctx, "DELETE"+l.dialect(true).From(q))
}

func (x *tx) Scan(ctx context.Context, q targets.Query, emit func(*targets.Batch) error) error {
	l, err := x.prepare(ctx, q)
	if err != nil {
		return err
	}
	columns, err := l.pick(q.Table, q.Columns, q.Image)
	if err != nil {
		return err
	}
	list := cmp.Or(sqltext.List(columns, func(c column) string { return c.selected() }), "1")
	// When emit gives up, the query is killed rather than read to its end.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var emitErr error
	err = x.run(ctx, func(link context.Context) error {
		return sqltext.ReadBatches(link, x.conn, x.start()+l.dialect(true).Select(list, q), contractColumns(columns), func(b *targets.Batch) error {
			if emitErr = emit(b); emitErr != nil {
				giveUp()
			}
			return emitErr
		})
	})
	return cmp.Or(emitErr, err)
}
