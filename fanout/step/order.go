package step

import (
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
)

// ReferrersFirst orders deletes so that no row is deleted while another points at it.
func ReferrersFirst(steps []*Step) (ordered []*Step, err error) {
	byPlace, seen := map[plan.Place]*Step{}, map[*Step]bool{}
	for _, s := range steps {
		byPlace[s.Place] = s
	}
	var visit func(s *Step)
	visit = func(s *Step) {
		if seen[s] {
			return
		}
		seen[s] = true
		for _, referrer := range s.Stored.Referrers {
			if other := byPlace[plan.Place{Target: s.Place.Target, Name: referrer.Table}]; other != nil {
				visit(other)
			} else if err == nil {
				err = s.Link.Wrap(pgerr.New(pgerr.FeatureNotSupported, "cannot truncate a table referenced in a foreign key constraint").AsStandard().
					WithDetail("Table %q references %q.", referrer.Table, s.Place.Name).WithHint("Truncate table %q at the same time.", referrer.Table))
			}
		}
		ordered = append(ordered, s)
	}
	for _, s := range steps {
		visit(s)
	}
	return ordered, err
}
