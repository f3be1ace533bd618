package workbench

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"copyfan/fanout/borrow"
	"copyfan/fanout/declared"
	"copyfan/fanout/lock"
	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
)

// A loan is a stored table that a statement uses, and the rows that it is to have there.
type loan struct {
	oid   uint32
	table scope.Table
	shape *ddl.Shape

	// Either all rows are wanted, or those of some picks, which the statement's text has shown to be enough.
	whole, narrowed bool
	picks           []pick
	// revising is set once no other load can change the rows.
	revising bool
	// stale is set while the table lacks some that are wanted.
	stale bool
	// probes is set until the keys that ON CONFLICT may meet are known.
	probes bool

	lender           uint32 // the xmin of the lent rows
	rows, sum, bytes int64  // sum is of their stamps

	use
	rewrittenParts []uint32
}

// A pick is some rows, which can be asked for more than once.
type pick func(func(borrow.Pick) error) error

// loans are those of a run, by the OID of the table that holds the rows.
type loans struct {
	*run
	byOID map[uint32]*loan
	// spooled are the values that its picks hold.
	spooled []*spool.Rows
	roots   map[uint32]bool // whether each partitioned table holds the rows of its partitions
}

func newLoans(r *run) *loans {
	return &loans{run: r, byOID: map[uint32]*loan{}, roots: map[uint32]bool{}}
}

func (ls *loans) all() []*loan {
	return slices.SortedFunc(maps.Values(ls.byOID), func(a, b *loan) int { return cmp.Compare(a.table.Name, b.table.Name) })
}

// stored returns a relation's table. One that the statement reaches without naming it makes that start again.
func (ls *loans) stored(oid uint32) (scope.Table, error) {
	name := ddl.Named(ls.before.Relations[oid].Name)
	t, gathered := ls.stock.tables[name]
	switch {
	case gathered && t.Open:
		_, err := t.Pick(nil)
		return t, err
	case gathered:
		return t, nil
	case slices.Contains(ls.st.also, name):
		return t, pgerr.New(pgerr.UndefinedTable, "relation %q does not exist", name)
	}
	ls.st.also = append(ls.st.also, name)
	return t, errAgain
}

// of returns the loan that holds a relation's rows. A partitioned table's are all in itself, or all in its partitions.
func (ls *loans) of(ctx context.Context, oid uint32) (l *loan, err error) {
	root := ls.before.Relations[oid].Root
	if _, existed := ls.before.Relations[oid]; !existed {
		root = ls.after.Relations[oid].Root
	} else if ls.before.Relations[oid].Kind == "p" && root == 0 {
		root = oid
	}
	if _, existed := ls.before.Relations[root]; existed {
		holds, err := ls.rootHolds(ctx, root)
		if err != nil {
			return nil, err
		} else if holds {
			oid = root
		}
	}
	if _, existed := ls.before.Relations[oid]; !existed || ls.before.Relations[oid].Kind == "p" && !ls.roots[oid] {
		return nil, nil
	}
	if l = ls.byOID[oid]; l != nil {
		return l, nil
	}
	l = &loan{oid: oid}
	if l.table, err = ls.stored(oid); err != nil {
		return nil, err
	}
	if l.table.Facts[declared.Unit] == "" && len(l.table.Facts) > 0 { // version 0.1 kept no bounds, and has its own refusals
		if l.table, err = ls.in.FindTable(ctx, l.table.FullName()); err != nil {
			return nil, err
		}
	}
	ls.byOID[oid] = l
	return l, nil
}

func (ls *loans) rootHolds(ctx context.Context, root uint32) (holds bool, err error) {
	if holds, known := ls.roots[root]; known {
		return holds, nil
	}
	t, err := ls.stored(root)
	if err == nil {
		holds, err = holdsItsPartitions(ctx, ls.in, t, ls.st.names)
	}
	ls.roots[root] = holds
	return holds, err
}

// holdsItsPartitions reports whether a partitioned table has rows of its own, or is to: when there are none, and no partition is named.
func holdsItsPartitions(ctx context.Context, in *scope.Scope, root scope.Table, names func(scope.Table) bool) (bool, error) {
	if found, err := in.Txn.HasRows(ctx, root.Table); found || err != nil {
		return found, err
	}
	parts, err := in.PartsOf(ctx, root)
	if err != nil || slices.ContainsFunc(parts, names) {
		return false, err
	}
	for _, part := range parts {
		if found, err := in.Txn.HasRows(ctx, part.Table); found || err != nil {
			return false, err
		}
	}
	return true, nil
}

// named returns the loan of a table that the statement names, with its shape, or nil if the name means something else.
func (ls *loans) named(ctx context.Context, name statement.Name) (*loan, error) {
	if ls.session.IsTemporary(name) {
		return nil, nil
	}
	candidates, _ := ls.in.Candidates(name) // with no route, it is no stored table
	for _, c := range candidates {
		for oid, r := range ls.before.Relations {
			if full := ddl.Named(r.Name); full.Schema != c.Schema || full.Table != c.Name {
				continue
			} else if ls.stock.tables[full].Table == nil {
				return nil, nil
			}
			l, err := ls.of(ctx, oid)
			if l != nil && err == nil {
				err = ls.describe(ctx, l)
			}
			return l, err
		}
	}
	return nil, nil
}

func (ls *loans) describe(ctx context.Context, l *loan) (err error) {
	if l.shape == nil {
		l.shape, err = call[*ddl.Shape](ctx, ls.session, "_describe", []uint32{l.oid})
	}
	return err
}

func (l *loan) wantWhole() (lacked bool) {
	lacked = !l.whole
	l.whole, l.probes, l.stale = true, false, l.stale || lacked
	return lacked
}

// revise keeps other loads from a table's rows, which must then be read again. It reports whether it had to.
func (ls *loans) revise(ctx context.Context, l *loan) (bool, error) {
	if l.revising {
		return false, nil
	}
	l.revising, l.stale = true, l.whole || l.narrowed
	if err := ls.in.RequireWritable(ls.st.kind); err != nil || ls.in.Settings().DryRun {
		return l.stale, err
	}
	waits := ls.in.Txn.Locks().Waits()
	if err := ls.in.Txn.LockRows(ctx, l.table.Table, lock.Revise); err != nil {
		return false, err
	} else if ls.in.Txn.Locks().Waits() > waits {
		return false, errAgain
	}
	return l.stale, nil
}

// review notes how the last attempt has used each table, and reports whether one lacked rows that it needed.
func (ls *loans) review(ctx context.Context) (lacks bool, err error) {
	for _, l := range ls.byOID {
		l.use, l.rewrittenParts = use{}, nil
	}
	for oid, u := range ls.after.usesSince(ls.before) {
		l, err := ls.of(ctx, oid)
		if err != nil {
			return false, err
		} else if l == nil {
			continue
		}
		l.read, l.inserted, l.revised, l.deleted = l.read || u.read, l.inserted || u.inserted, l.revised || u.revised, l.deleted+u.deleted
		if u.rewritten {
			l.rewritten, l.rewrittenParts = true, append(l.rewrittenParts, oid)
		}
	}
	if lacks, err = ls.reviewChanges(ctx); err != nil {
		return false, err
	}
	// A cursor that a function has opened reads later, from the rows that it has seen at its start.
	declares := ls.st.kind != "DECLARE" && slices.ContainsFunc(ls.after.Temporary.Cursors, func(name string) bool { return !slices.Contains(ls.before.Temporary.Cursors, name) })
	for oid, r := range ls.before.Relations {
		if declares && r.holdsRows() && ls.stock.tables[ddl.Named(r.Name)].Table != nil {
			l, err := ls.of(ctx, oid)
			if err != nil {
				return false, err
			}
			l.read = true
		}
	}
	for _, l := range ls.all() {
		more, err := ls.reviewUse(ctx, l)
		if err != nil {
			return false, err
		}
		lacks = lacks || more
	}
	return lacks, nil
}

func (ls *loans) reviewUse(ctx context.Context, l *loan) (lacks bool, err error) {
	if l.probes && !ls.mayRepeatKey(l) {
		return ls.probe(ctx, l)
	}
	reads := l.read && !ddl.LeavesRowsToTargets(ls.st.parsed.Statement)
	// Whether a key is taken matters at once to a rule that only the workbench holds, and to code that catches the error.
	catches := ls.stock.code["exception"] && slices.ContainsFunc(caught, func(word string) bool { return ls.stock.code[word] })
	checks := l.writes() && (l.table.Rules().Has(scope.UniqueRule) || ls.mayRepeatKey(l) || catches && l.table.Key != nil) && !ls.empties(l)
	if reads && !l.narrowed || checks || l.rewritten && !ls.empties(l) {
		lacks = l.wantWhole()
	}
	if checks || (l.revised || l.rewritten) && (l.whole || l.narrowed) {
		more, err := ls.revise(ctx, l)
		return lacks || more, err
	}
	return lacks, nil
}

var caught = []string{"unique_violation", "integrity_constraint_violation", "others", "sqlstate"}

// empties reports whether the statement has truncated a table, and not looked at it.
func (ls *loans) empties(l *loan) bool {
	parts := 0
	for oid, r := range ls.before.Relations {
		if r.holdsRows() && (oid == l.oid || r.Root == l.oid) {
			parts++
		}
	}
	return l.rewritten && !l.read && !l.whole && len(l.rewrittenParts) == parts
}

// reviewChanges wants all the rows of each table that is to be remade, and of one that loses a partition.
func (ls *loans) reviewChanges(ctx context.Context) (lacks bool, _ error) {
	for i := 0; ls.mirror != nil && i < len(ls.mirror.Tables); i++ {
		c := ls.mirror.Tables[i]
		if c.Old == nil || c.New == nil && c.Old.Shape.Bound == "" {
			continue
		}
		oid := c.Old.Shape.OID
		was, now := ls.before.Relations[oid], ls.after.Relations[oid]
		if c.New != nil && was.Root != now.Root {
			if err := ls.refuseMove(ctx, c, max(was.Root, now.Root)); err != nil {
				return false, err
			}
		}
		if !c.Remade && (c.New != nil || ls.after.Relations[was.Root].Kind == "") {
			continue
		}
		l, err := ls.of(ctx, oid)
		if err != nil {
			return false, err
		} else if l == nil || c.New == nil && l.oid == oid {
			continue
		}
		l.revised = true
		lacks = l.wantWhole() || lacks
	}
	return lacks, nil
}

// refuseMove refuses ATTACH and DETACH where a partition's rows would have to move between tables of the target.
func (ls *loans) refuseMove(ctx context.Context, c *ddl.TableChange, root uint32) error {
	t, gathered := ls.stock.tables[ddl.Named(ls.before.Relations[root].Name)]
	if !gathered {
		return nil
	}
	moves, err := ls.in.Txn.HasRows(ctx, t.Table)
	if moves && c.New.Shape.Bound != "" {
		moves, err = ls.in.Txn.HasRows(ctx, c.Was.Table)
	}
	if moves {
		return pgerr.Unsupported("moving a partition with its rows to or from a table that holds its rows itself", "Load or delete the rows through "+t.Name+".")
	}
	return err
}
