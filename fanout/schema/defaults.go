package schema

import (
	"context"
	"slices"
	"strconv"

	"copyfan/fanout/declared"
	"copyfan/fanout/ingest"
	"copyfan/fanout/lock"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Defaults are the values that copyfan gives a statement's rows, where its targets would not give the right ones:
// each target of a route would draw its own, and a counter that restarts at the commit has yet to.
type Defaults struct {
	// Columns are those that the statement leaves out and that get such values. They follow its own.
	Columns []targets.Column
	// Required are the statement's columns that cannot take DEFAULT, and why.
	Required map[int]*pgerr.Error

	ddl        *DDL
	table      *Table
	dryRun     bool
	peeks      bool           // no number is likely to be used, so none is reserved
	always     bool           // it numbers the rows of a single target too
	ahead      declared.Facts // the columns that it numbers there in any case
	filler     ingest.Filler
	numberings []*numbering
}

// A numbering fills a column in place of its counters, which then go on after its last number.
type numbering struct {
	column   string
	next     int64
	counters []Stored  // that have to be advanced
	restarts []*change // that wait for the commit
	fixed    bool      // one of the counters cannot be moved
}

// Statement is what decides which defaults some rows need.
type Statement struct {
	Columns []targets.Column
	// Marks is set when the rows may hold the DEFAULT marker.
	Marks  bool
	DryRun bool
	Alone  bool // it is the whole of its transaction
	// Moments are the transaction's time, for the columns whose default that is. A target would give each statement or batch its own.
	Moments map[string][]byte
}

// Defaults refuses a statement that leaves out a column whose default cannot be had.
func (d *DDL) Defaults(ctx context.Context, table *Table, st Statement) (*Defaults, error) {
	f := &Defaults{ddl: d, table: table, dryRun: st.DryRun, Required: map[int]*pgerr.Error{}}
	unfilled := d.unfilled(table)
	f.always = table.Stored[0].Link.ReplacesRows() // which has no counters
	if st.Alone && !table.Stored[0].Link.Limited() {
		st.Moments = nil
	}
	fills := len(table.Stored) > 1 || f.always || d.restarts(table) || st.Moments != nil
	var err error
	if len(table.Stored) == 1 && !f.always {
		f.ahead, err = d.drawnAhead(ctx, table, st)
	}
	if err == nil && (fills || len(f.ahead) > 0) {
		err = f.plan(ctx, st, unfilled)
	}
	if err != nil {
		return nil, err
	}
	for _, column := range unfilled.Keys() {
		refusal, i := needsValues(table, column, unfilled[column]), targets.FindColumn(st.Columns, column)
		if i < 0 {
			return nil, refusal
		}
		f.Required[i] = refusal
	}
	return f, nil
}

// plan takes out of unfilled the columns that it can fill, and adds those that nothing can.
func (f *Defaults) plan(ctx context.Context, st Statement, unfilled declared.Facts) error {
	f.filler.Columns = make([]ingest.Values, len(st.Columns))
	for _, column := range f.table.Columns {
		given := targets.FindColumn(st.Columns, column.Name)
		if given >= 0 && !st.Marks || column.Generated {
			continue
		}
		values, err := f.valuesFor(ctx, column, unfilled)
		if moment := st.Moments[column.Name]; moment != nil && unfilled[column.Name] == "" {
			values = ingest.Each(func(dst []byte, _ int) []byte { return append(dst, moment...) })
		}
		switch {
		case err != nil:
			return err
		case values == nil:
		case given >= 0:
			f.filler.Columns[given] = values
		default:
			f.Columns, f.filler.Columns = append(f.Columns, column), append(f.filler.Columns, values)
		}
	}
	return nil
}

// valuesFor returns nil for a column that is left to the targets.
func (f *Defaults) valuesFor(ctx context.Context, column targets.Column, unfilled declared.Facts) (ingest.Values, error) {
	n := &numbering{column: column.Name, restarts: f.ddl.restartsOf(f.table, column)}
	for _, c := range n.restarts {
		delete(unfilled, c.Columns[0])
	}
	if len(f.table.Stored) == 1 && n.restarts == nil && !f.always && f.ahead[column.Name] == "" || unfilled[column.Name] != "" {
		return nil, nil
	}
	var first Stored
	kind := targets.Constant
	for _, stored := range f.table.Stored {
		filling, err := f.fillingIn(ctx, stored, column)
		if err != nil {
			return nil, err
		}
		if kind == targets.Constant {
			first, kind = stored, filling.Kind
		}
		restarts := slices.ContainsFunc(n.restarts, func(c *change) bool { return c.link == stored.Link })
		if filling.Kind == targets.Counter && !restarts {
			n.counters, n.fixed = append(n.counters, stored), n.fixed || filling.Fixed
		}
	}
	switch {
	case kind == targets.Counter || n.restarts != nil:
		return f.number(ctx, n)
	case kind == targets.RandomUUID:
		return ingest.RandomUUIDs, nil
	case kind == targets.Now:
		return f.now(ctx, first, column)
	case kind == targets.Volatile:
		unfilled[column.Name] = "its default in target " + first.Link.Name + " would give each target of the route another value"
	}
	return nil, nil
}

// restartsOf returns the changes that move a column's counter, if nothing else about its default waits for the commit.
func (d *DDL) restartsOf(table *Table, column targets.Column) (restarts []*change) {
	for _, c := range waiting(d.schema.changes.byTable[table.Name]) {
		switch {
		case c.Kind != declared.SetCounter && c.Kind != declared.SetDefault, targets.FindColumn([]targets.Column{column}, c.Columns[0]) < 0:
		case c.Kind == declared.SetCounter:
			restarts = append(slices.DeleteFunc(restarts, func(earlier *change) bool { return earlier.link == c.link }), c)
		default:
			restarts = nil
		}
	}
	return restarts
}

// fillingIn is Constant for a column with no default.
func (f *Defaults) fillingIn(ctx context.Context, stored Stored, column targets.Column) (targets.Filling, error) {
	i, none := targets.FindColumn(stored.Columns, column.Name), targets.Filling{Kind: targets.Constant}
	if i < 0 || !stored.Columns[i].HasDefault {
		return none, nil
	}
	fillings, err := f.ddl.fillingsOf(ctx, stored)
	for _, filling := range fillings {
		switch {
		case filling.Column != stored.Columns[i].Name:
		case filling.Strides:
			return targets.Filling{Kind: targets.Volatile}, nil
		default:
			return filling, nil
		}
	}
	return none, err
}

// draw returns the next value of a column's default in one target, and its type there.
func (f *Defaults) draw(ctx context.Context, stored Stored, name string) (b *targets.Batch, typ value.Type, err error) {
	column := stored.Columns[targets.FindColumn(stored.Columns, name)]
	err = f.ddl.withDefaulter(ctx, stored, func(defaulter targets.Defaulter) error {
		b, err = defaulter.Draw(ctx, stored.Table, column, 1)
		return err
	})
	return b, column.Type, err
}

// now is the same for all the transaction's rows, as in PostgreSQL.
func (f *Defaults) now(ctx context.Context, from Stored, column targets.Column) (ingest.Values, error) {
	d, key := f.ddl, [2]string{f.table.Name, column.Name}
	if d.moments[key] == nil {
		drawn, typ, err := f.draw(ctx, from, column.Name)
		if err != nil {
			return nil, err
		}
		moment := &targets.Batch{Width: 1}
		if err := moment.AddCast(drawn, 0, 0, value.NewCast(typ, column.Type)); err != nil {
			return nil, pgerr.From(err).WithColumn(column.Name)
		}
		if d.moments == nil {
			d.moments = map[[2]string]*targets.Batch{}
		}
		d.moments[key] = moment
	}
	return ingest.Each(func(dst []byte, _ int) []byte { return append(dst, d.moments[key].Data...) }), nil
}

// number goes on from the counter that is furthest ahead, so that no target meets a number which it has given before.
func (f *Defaults) number(ctx context.Context, n *numbering) (ingest.Values, error) {
	n.next = max(1, f.ddl.reached[[2]string{f.table.Name, n.column}]) // a counter that goes by the rows has not seen those that wait
	for i, c := range n.restarts {
		if i == 0 || c.Next > n.next {
			n.next = c.Next
		}
	}
	for i := 0; !f.dryRun && i < len(n.counters); i++ {
		if err := f.ddl.schema.cfg.Applier.Locks.Acquire(ctx, lock.OnCounters(n.counters[i].Place(), lock.Sole)); err != nil {
			return nil, err
		}
		next, err := f.nextOf(ctx, n.counters[i], n.column)
		if err != nil {
			return nil, err
		}
		n.next = max(n.next, next)
	}
	if err := f.passDrawn(ctx, n); err != nil {
		return nil, err
	}
	f.numberings = append(f.numberings, n)
	return ingest.Each(func(dst []byte, _ int) []byte {
		n.next++
		return strconv.AppendInt(dst, n.next-1, 10)
	}), nil
}

func (f *Defaults) nextOf(ctx context.Context, stored Stored, name string) (next int64, err error) {
	column := stored.Columns[targets.FindColumn(stored.Columns, name)]
	err = f.ddl.withDefaulter(ctx, stored, func(defaulter targets.Defaulter) error {
		if peeker, ok := defaulter.(targets.Peeker); ok && f.peeks {
			next, err = peeker.Peek(ctx, stored.Table, column.Name)
			return err
		}
		drawn, err := defaulter.Draw(ctx, stored.Table, column, 1)
		if err == nil {
			next, err = strconv.ParseInt(string(drawn.Data), 10, 64)
		}
		return err
	})
	return next, err
}

// BindFilled binds a write whose rows get further columns from Defaults. It is keyed only if the client's columns hold the key.
func (c *Catalog) BindFilled(s *step.Step, table *targets.Table, filled []targets.Column) (*step.Step, error) {
	if s.Link.ReplacesRows() { // which takes no row that lacks them
		s.Columns, s.Filled = slices.Concat(s.Columns, filled), len(filled)
	}
	if err := c.Bind(s, table); err != nil {
		return nil, err
	}
	s.Keyed = s.Plan.Keyed() && !slices.ContainsFunc(filled, func(c targets.Column) bool { return slices.Contains(table.Key, c.Name) })
	if len(filled) == s.Filled {
		return s, nil
	}
	return s.Widened(filled)
}

// FillsMarks reports whether some of the statement's own columns get values for their DEFAULT markers.
func (f *Defaults) FillsMarks() bool {
	return slices.ContainsFunc(f.filler.Columns[:len(f.filler.Columns)-len(f.Columns)], func(values ingest.Values) bool { return values != nil })
}

// Source gives the values to the rows of a source, which have so many columns.
func (f *Defaults) Source(source ingest.Source, width int) ingest.Source {
	if f.Columns == nil && !f.FillsMarks() {
		return source
	}
	return f.filler.Source(source, width)
}

// Finish follows the statement's last row, and moves the counters past the numbers that it has used.
func (f *Defaults) Finish(ctx context.Context) error {
	for i := 0; !f.dryRun && i < len(f.numberings); i++ {
		n := f.numberings[i]
		if f.ddl.reached == nil {
			f.ddl.reached = map[[2]string]int64{}
		}
		f.ddl.reached[[2]string{f.table.Name, n.column}] = n.next
		if n.fixed && n.goesByRows() { // which would give the numbers of deleted rows again
			f.ddl.noteDrawn(f.table.Destination, n.column, strconv.FormatInt(n.next, 10))
		}
		for _, c := range n.restarts {
			c.Next = n.next
			f.ddl.schema.changes.touch(c)
		}
		for _, stored := range n.counters {
			name := stored.Columns[targets.FindColumn(stored.Columns, n.column)].Name
			err := f.ddl.withDefaulter(ctx, stored, func(defaulter targets.Defaulter) error { return defaulter.Advance(ctx, stored.Table, name, n.next) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}
