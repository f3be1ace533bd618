package insert

import (
	"fmt"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/proxy/staging"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// conflict is an ON CONFLICT clause that a load can honour. With no action, the route's applies.
type conflict struct {
	action targets.Conflict
	update []string
}

// planConflict is told by hasDefaults whether some row gives the i'th column no value.
func (in *Insert) planConflict(clause statement.OnConflict, hasDefaults func(i int) bool) error {
	t := in.table
	if t.Staged != nil && clause.Action != "" {
		return pgerr.Unsupported("ON CONFLICT on a temporary table", staging.UpstreamHint)
	}
	if clause.Key != nil && !slices.Equal(folded(clause.Key), folded(t.Key)) {
		return pgerr.New(pgerr.InvalidColumnReference, "there is no unique or exclusion constraint matching the ON CONFLICT specification").
			WithHint("copyfan resolves conflicts on the table's key only, which is (%s).", strings.Join(t.Key, ", "))
	}
	in.conflict.action = clause.Action
	for _, name := range clause.Update {
		i := targets.FindColumn(in.columns, name)
		if i < 0 || hasDefaults(i) {
			return pgerr.Unsupported(fmt.Sprintf("DO UPDATE of column %q, to which some row gives no value", name), "Give the column a value in every row.")
		}
		in.conflict.update = append(in.conflict.update, in.columns[i].Name)
	}
	return nil
}

// folded returns names as a set, with no regard to case.
func folded(names []string) (set []string) {
	for _, name := range names {
		set = append(set, strings.ToLower(name))
	}
	slices.Sort(set)
	return slices.Compact(set)
}
