package workbench

import (
	"context"
	"slices"

	"copyfan/fanout/plan"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/foreignkey"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/router"
	"copyfan/targets"
)

// writeBack makes engine steps of all that the last attempt has changed.
func (r *run) writeBack(ctx context.Context) error {
	if r.in.Settings().DryRun && r.guesses() {
		r.forgetTried(ctx)
		defer r.forgetTried(ctx)
	}
	if r.mirror != nil {
		if err := r.beginChanges(ctx); err != nil {
			return err
		}
	}
	diffs, err := r.diffs(ctx)
	if err == nil {
		err = r.truncate(ctx, diffs)
	}
	if err == nil {
		err = writeInOrder(ctx, diffs)
	}
	if err == nil {
		err = r.sequences.giveBack(ctx, false)
	}
	if err != nil || r.mirror == nil {
		return err
	}
	if err := r.mirror.Finish(ctx); err != nil {
		return err
	}
	return r.sequences.giveBack(ctx, true)
}

// guesses reports whether a statement of a dry run might write something else if it saw the earlier ones' rows and numbers.
func (r *run) guesses() bool {
	writes := slices.ContainsFunc(r.st.outline.Refs, func(ref statement.Ref) bool { return ref.Use.Writes() })
	if !writes && r.st.Subject.Table == "" && len(r.stock.code) == 0 {
		return false
	}
	resolves := r.st.outline.Resolves || r.st.load != nil && r.st.load.OnConflict != targets.ConflictError
	return resolves || len(r.sequences.lent) > 0 || slices.ContainsFunc(r.loans.all(), func(l *loan) bool { return l.read || l.rewritten })
}

// forgetTried forgets the keys of all the tables that the statement may reach.
func (r *run) forgetTried(ctx context.Context) {
	for _, t := range r.stock.tables {
		if t.Table != nil {
			r.in.Txn.ForgetTried(t.Table)
		}
	}
	if r.st.Subject.Table == "" {
		return
	}
	if t, err := r.in.FindTable(ctx, r.st.Subject); err == nil {
		r.in.Txn.ForgetTried(t.Family()...)
	}
}

func (r *run) beginChanges(ctx context.Context) error {
	r.in.Rehearsing(r.st.kind)
	if err := r.session.Keys.Check(ctx, r.in, true); err != nil { // they know their tables by name
		return err
	}
	for _, c := range r.mirror.Tables {
		if !c.Remade {
			continue
		}
		c.Expects = &plan.Expectation{}
		if l := r.loans.byOID[c.Old.Shape.OID]; l != nil {
			c.Expects.Sum = l.sum
		}
		var err error
		if c.Expects.Columns, err = c.Was.Stamped(); err != nil {
			return err
		}
	}
	if err := r.sequences.define(ctx); err != nil {
		return err
	}
	for _, other := range r.others {
		unit, err := r.mirror.StoreOther(ctx, other, r.st.SQL, r.st.outline.Opaque)
		if err == nil && unit != nil {
			r.session.installed[unit.Key()] = unit.Ident
			err = perform(ctx, r.session, "_adopt", struct {
				Key        string   `json:"key"`
				Statements []string `json:"statements"`
			}{unit.Key(), unit.Statements})
		}
		if err != nil {
			return err
		}
	}
	return r.mirror.Begin(ctx)
}

// diffs returns one for each table that has rows to write, with parents before the tables that refer to them.
func (r *run) diffs(ctx context.Context) (diffs []*diff, _ error) {
	changed := map[uint32]*ddl.TableChange{}
	for i := 0; r.mirror != nil && i < len(r.mirror.Tables); i++ {
		c := r.mirror.Tables[i]
		if c.Old != nil {
			changed[c.Old.Shape.OID] = c
		} else if oid := c.New.Shape.OID; r.after.Relations[oid].holdsRows() && !r.loans.roots[r.after.Relations[oid].Root] {
			diffs = append(diffs, &diff{run: r, loan: &loan{oid: oid, table: c.Now, shape: c.New.Shape}, made: true})
		}
	}
	for _, l := range r.loans.all() {
		d, c := &diff{run: r, loan: l}, changed[l.oid]
		switch {
		case c != nil && c.New == nil, !l.writes():
			continue
		case c != nil:
			l.table, l.shape, d.made = c.Now, c.New.Shape, c.Remade
		}
		if err := r.loans.describe(ctx, l); err != nil {
			return nil, err
		}
		if err := d.permit(); err != nil {
			return nil, err
		}
		diffs = append(diffs, d)
	}
	return parentsFirst(diffs)
}

func (d *diff) permit() error {
	switch {
	case d.table.Rules().Has(scope.LostRule):
		return pgerr.New(pgerr.FeatureNotSupported, "%s has a trigger or a rule that the workbench could not create", d.table.Name).
			WithHint("Drop that, or create it again once its function exists.")
	case d.deleted > 0 || d.rewritten && !d.made && d.shape.Kind != "m":
		return d.in.RequireTruncate("DELETE")
	}
	return d.in.RequireWritable(d.st.kind)
}

func parentsFirst(diffs []*diff) (ordered []*diff, err error) {
	seen := map[*diff]bool{}
	var visit func(*diff)
	visit = func(d *diff) {
		if seen[d] || err != nil {
			return
		}
		var constraints []statement.Constraint
		seen[d] = true
		if len(diffs) > 1 {
			constraints, err = d.shape.Parsed()
		}
		for _, parent := range diffs {
			keys := slices.DeleteFunc(slices.Clone(constraints), func(c statement.Constraint) bool { return c.Parent != parent.table.FullName() })
			native := slices.ContainsFunc(parent.table.Stored[0].Referrers, func(r targets.Referrer) bool { return r.Table == d.table.Stored[0].Name })
			// A key that no target checks before the commit asks for no order, which matters in a circle.
			orders := slices.ContainsFunc(keys, func(c statement.Constraint) bool { return !c.Deferrable || c.Acts() })
			if parent != d && (orders || native && len(keys) == 0) {
				parent.hasChangedChild = true
				visit(parent)
			}
		}
		ordered = append(ordered, d)
	}
	for _, d := range diffs {
		visit(d)
	}
	return ordered, err
}

// truncate empties, in one statement of the engine, the tables that were emptied unseen.
func (r *run) truncate(ctx context.Context, diffs []*diff) error {
	var tables []*schema.Table
	for _, d := range diffs {
		if d.made || !r.loans.empties(d.loan) {
			continue
		}
		keys, err := foreignkey.To(ctx, r.in, d.table)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if r.stock.tables[key.Child].Table == nil { // so PostgreSQL has not seen it
				return r.in.Denied(router.Table{Schema: key.Child.Schema, Name: key.Child.Table})
			}
		}
		tables = append(tables, d.table.Only())
	}
	if tables == nil || r.in.Rehearsing("TRUNCATE") {
		return nil
	}
	return r.in.Txn.Truncate(ctx, tables, nil)
}

// writeInOrder removes rows first, since a new one may take a unique value of theirs. Those that others still refer to wait until the end.
func writeInOrder(ctx context.Context, diffs []*diff) error {
	var steps, last []func(context.Context) error
	for _, d := range slices.Backward(diffs) {
		if steps = append(steps, d.findGone); d.hasChangedChild && d.table.RowKey() != nil {
			last = append(last, d.remove)
		} else {
			steps = append(steps, d.remove)
		}
	}
	for _, d := range diffs {
		steps = append(steps, d.update, d.insert)
	}
	for _, step := range append(steps, last...) {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
