package workbench

import (
	"context"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// foresee wants what a statement's text shows that it needs, so that most run only once, and on few rows.
func (ls *loans) foresee(ctx context.Context) error {
	o := ls.st.outline
	if !o.Runs {
		return nil
	}
	for i, ref := range o.Refs {
		l, err := ls.named(ctx, ref.Name)
		if resolves := i == 0 && o.Resolves; err == nil && l != nil && (revises(ref.Use) || resolves || o.Locks && !ls.in.Settings().ReadOnly) {
			l.probes = resolves
			_, err = ls.revise(ctx, l)
		}
		if err == nil && l != nil && i == 0 && ref.Use != statement.Reads {
			err = ls.foreseeInserts(ctx, l)
		}
		if err != nil {
			return err
		}
	}
	readings, err := statement.Readings(ls.st.SQL)
	if err != nil {
		return err
	}
	byLoan := map[*loan][]statement.Reading{}
	for _, reading := range readings {
		l, err := ls.named(ctx, reading.Table)
		if err != nil {
			return err
		}
		byLoan[l] = append(byLoan[l], reading)
	}
	subject, err := ls.named(ctx, ls.st.Subject)
	for _, l := range ls.all() {
		if err == nil && l != subject && byLoan[l] != nil {
			err = ls.narrow(ctx, l, byLoan[l], false)
		}
	}
	if err == nil && subject != nil && (byLoan[subject] != nil || subject.probes) {
		err = ls.narrow(ctx, subject, byLoan[subject], true)
	}
	return err
}

// foreseeInserts is for the statement's subject.
func (ls *loans) foreseeInserts(ctx context.Context, l *loan) error {
	given := ls.st.outline.Inserted
	if ls.st.load != nil {
		given = targets.Names(ls.st.load.Columns)
	}
	for _, c := range l.shape.Columns {
		if c.Sequence != nil && given != nil && !slices.ContainsFunc(given, func(name string) bool { return strings.EqualFold(name, c.Name) }) {
			ls.sequences.wanted = append(ls.sequences.wanted, c.Sequence.OID)
		}
	}
	if ls.st.outline.Refs[0].Use == statement.Inserts && l.table.Rules().Has(scope.UniqueRule) {
		l.wantWhole()
		_, err := ls.revise(ctx, l)
		return err
	}
	return nil
}

// narrow wants the rows that some readings need. With pulls, other stored tables are lent first if their rows can tell which.
func (ls *loans) narrow(ctx context.Context, l *loan, readings []statement.Reading, pulls bool) error {
	if hidden, err := ls.hasHiddenReaders(l); l.whole || hidden || err != nil {
		l.wantWhole()
		return err
	}
	for _, reading := range readings {
		var terms []statement.Term
		for _, term := range reading.Terms {
			usable, err := ls.canWorkOut(ctx, l, term, pulls)
			if err != nil {
				return err
			} else if usable {
				terms = append(terms, term)
			}
		}
		p, err := ls.pickFor(ctx, l, terms)
		if err == nil && p == nil {
			p, err = ls.sift(ctx, l, reading.Filter)
		}
		if err != nil || p == nil {
			l.wantWhole()
			return err
		}
		l.picks = append(l.picks, p)
	}
	l.narrowed, l.stale = true, l.picks != nil
	return nil
}

// hasHiddenReaders reports whether anything but the statement's own text may read a table.
func (ls *loans) hasHiddenReaders(l *loan) (bool, error) {
	k := ls.stock
	if ls.session.temporary.Code || k.reach == whole && len(k.code) > 0 || k.code[l.table.Routed.Name] || k.words["query_to_xml"] || k.words["ts_stat"] {
		return true, nil
	}
	// So does a reading of its parent, or of one of its partitions.
	for name, t := range k.tables {
		related := t.Facts[declared.Child+l.table.Name] != "" || ls.roots[l.oid] && len(t.Facts.Under(declared.Parent)) > 0
		if related && (ls.st.names(t) || k.code[name.Table] || len(t.Facts.Under(declared.Parent)) > 0 && !ls.roots[l.oid]) {
			return true, nil
		}
	}
	constraints, err := l.shape.Parsed()
	return (ls.st.mayRemoveRows() || len(k.code) > 0) && slices.ContainsFunc(constraints, func(c statement.Constraint) bool {
		return c.Acts() && (len(k.tables) > 2 || len(k.code) > 0 || slices.ContainsFunc(ls.st.outline.Refs, func(ref statement.Ref) bool {
			return revises(ref.Use) && mayMean(ref.Name, c.Parent)
		}))
	}), err
}

// narrowing are the types whose values every target compares as PostgreSQL does, or more loosely.
var narrowing = []value.Kind{
	value.Bool, value.Int2, value.Int4, value.Int8, value.Numeric, value.Text, value.Varchar, value.UUID, value.Date, value.Timestamp, value.TimestampTZ,
}

func (l *loan) narrowingColumn(name string) (targets.Column, bool) {
	shaped, at := l.shape.Column(name), targets.FindColumn(l.table.Columns, name)
	if shaped == nil || at < 0 || shaped.Collated {
		return targets.Column{}, false
	}
	return l.table.Columns[at], l.table.Columns[at].Type.Is(narrowing...)
}

func (ls *loans) canWorkOut(ctx context.Context, l *loan, term statement.Term, pulls bool) (bool, error) {
	column, ok := l.narrowingColumn(term.Column)
	if !ok || term.Op != "=" && column.Type.Is(value.Text, value.Varchar) {
		return false, nil
	}
	for _, name := range term.Source.Tables {
		if ls.session.IsTemporary(name) {
			continue
		}
		source, err := ls.named(ctx, name)
		if err != nil || !pulls || source == nil || source == l || len(source.table.Facts.Under(declared.Child)) > 0 && !ls.roots[source.oid] {
			return false, err
		}
		if source.stale {
			if err := ls.fill(ctx, source); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}
