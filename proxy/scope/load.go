package scope

import (
	"cmp"
	"context"
	"slices"

	"copyfan/fanout"
	"copyfan/fanout/declared"
	"copyfan/fanout/ingest"
	"copyfan/proxy/statement"
	"copyfan/router"
	"copyfan/targets"
	"copyfan/targets/value"
)

// A Load takes one statement's rows.
type Load interface {
	Run(context.Context, ingest.Source) (fanout.Result, error)
}

// LoadOptions are the route's, under the session's copyfan settings.
func (s *Scope) LoadOptions(t Table, columns []targets.Column) fanout.WriteOptions {
	set, route := s.Settings(), t.Routed.Route
	return fanout.WriteOptions{
		Columns:     columns,
		OnConflict:  cmp.Or(set.OnConflict, route.OnConflict, targets.ConflictError),
		Stream:      cmp.Or(set.Commit, route.Commit) == router.Stream,
		DryRun:      set.DryRun,
		Origin:      fanout.Origin{Name: set.Origin},
		Verify:      cmp.Or(set.Verify, route.Verify),
		SkipRepeats: set.SkipRepeats == "on" || set.SkipRepeats == "" && route.SkipRepeats,
		Moments:     s.moments(t),
	}
}

// moments returns the transaction's time for each column whose default that is, and that a target's clock would fill.
func (s *Scope) moments(t Table) (moments map[string][]byte) {
	for name, sql := range t.Facts.Under(DefaultFact) {
		c, _ := t.Column(name)
		if sql != Clock || !c.HasDefault || !c.Type.Is(value.TimestampTZ, value.Timestamp) || slices.Contains(s.localClocks(t), name) {
			continue
		}
		if moments == nil {
			moments = map[string][]byte{}
		}
		moments[c.Name], _ = value.NewParser(c.Type, s.Format()).Text(nil, []byte("now")) // which is a value of both types
	}
	return moments
}

// NeedsWorkbench reports whether the rows of a load must pass through the workbench.
func (s *Scope) NeedsWorkbench(t Table, options fanout.WriteOptions) bool {
	if t.Stored == nil || t.HasInsertRules(options.OnConflict == targets.ConflictUpdate) || s.FillsDefaults(t, options.Columns, options.Marks) {
		return true
	}
	// A foreign key can be checked only against values that are known.
	for _, rule := range t.Rules().ByName {
		for _, name := range rule.Columns {
			if c, _ := t.Column(name); c.HasDefault && (options.Marks || targets.FindColumn(options.Columns, name) < 0) {
				return true
			}
		}
	}
	return false
}

// FillsDefaults reports whether the workbench must give rows of some columns a default that a target has not got.
func (s *Scope) FillsDefaults(t Table, columns []targets.Column, marks bool) bool {
	needs := slices.ContainsFunc(append(t.Required().Keys(), s.localClocks(t)...), func(name string) bool { return marks || targets.FindColumn(columns, name) < 0 })
	return needs && s.KnowsDefaults(t)
}

// These spell the defaults that depend on the session's time zone.
const (
	Clock    = "now()"
	Calendar = "CURRENT_DATE"
)

// localClocks returns the columns to which a target, whose clock is in UTC, would give another time than the session's zone does.
func (s *Scope) localClocks(t Table) (names []string) {
	zone := s.Settings().Format.Zone
	if zone == nil {
		return nil
	} else if _, offset := s.Now.In(zone).Zone(); offset == 0 {
		return nil
	}
	for name, sql := range t.Facts.Under(DefaultFact) {
		if c, _ := t.Column(name); sql == Calendar || sql == Clock && !c.Type.Is(value.TimestampTZ) {
			names = append(names, name)
		}
	}
	return names
}

// DefaultFact begins the key of a table's fact that spells a column's default in SQL.
const DefaultFact = "default "

// KnowsDefaults reports whether there is a workbench, and DDL has told it of a table's defaults.
func (s *Scope) KnowsDefaults(t Table) bool {
	return (t.Facts[declared.Unit] != "" || len(t.Facts.Under(DefaultFact)) > 0) && s.Workbench.Available() == nil
}

// LockToLoad takes the lock that Prepare will need, if the name can mean only one routed table and the user may load it.
func (s *Scope) LockToLoad(ctx context.Context, name statement.Name) error {
	candidates, _ := s.Candidates(name) // the statement's plan says what is wrong
	if set := s.Settings(); len(candidates) != 1 || !s.Granted(candidates[0]) || set.DryRun || set.ReadOnly || s.Workbench.IsTemporary(name) {
		return nil
	}
	dest, err := s.Txn.Catalog.Likely(ctx, s.Destination(candidates[0]))
	if err != nil {
		return err
	}
	waited, err := s.Txn.LockToWrite(ctx, dest)
	if waited {
		s.ForgetTables()
	}
	return err
}
