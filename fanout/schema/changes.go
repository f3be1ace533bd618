package schema

import (
	"fmt"
	"slices"
	"strings"

	"copyfan/fanout/declared"
	"copyfan/fanout/link"
	"copyfan/fanout/lock"
	"copyfan/fanout/plan"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A change is a plan.Change at work.
type change struct {
	plan.Change
	link *link.Link

	dest   Destination // with this one place
	parent Destination // of a foreign key, likewise
	// savepoints and reads are how many the client had made, the reads in this target.
	savepoints, reads int
}

func (c *change) waits() bool { return c.When == plan.AtCommit && !c.Finished }

func (c *change) skipped(cause error) pgerr.Notice {
	return pgerr.Notice{
		Warning: !c.IfExists, Target: c.Place.Target,
		Message: fmt.Sprintf("%s was skipped in target %s: %s", c, c.Place.Target, pgerr.From(cause).Message),
	}
}

// modeFor is the table lock that an alteration needs.
func modeFor(a declared.Alteration) lock.Mode {
	switch {
	case a.Kind == declared.SetCounter && !a.Restart:
		return lock.RowExclusive
	case a.Kind == declared.AddIndex, a.Kind == declared.AddForeignKey:
		return lock.ShareRowExclusive
	}
	return lock.AccessExclusive
}

// changes are a transaction's, in order. One that is taken back stays, and is never made.
type changes struct {
	all     []*change
	byName  map[string][]*change // under each spelling of the table in its target
	byTable map[string][]*change // under the client's
	unsaved []*change
	reads   map[string]int
	moved   []move
}

func nameKey(target string, name targets.Name) string {
	return target + " " + strings.ToLower(name.Table)
}

func (l *changes) add(c *change) {
	if l.byName == nil {
		l.byName, l.byTable = map[string][]*change{}, map[string][]*change{}
	}
	c.ID, c.reads = len(l.all), l.reads[c.Place.Target]
	l.all, l.byTable[c.Table] = append(l.all, c), append(l.byTable[c.Table], c)
	l.touch(c)
}

// touch follows any edit of a change.
func (l *changes) touch(c *change) {
	l.unsaved = append(l.unsaved, c)
	for _, name := range []targets.Name{c.Place.Name, c.Stored, c.Present()} {
		key := nameKey(c.Place.Target, name)
		if i, found := slices.BinarySearchFunc(l.byName[key], c, func(a, b *change) int { return a.ID - b.ID }); !found {
			l.byName[key] = slices.Insert(l.byName[key], i, c)
		}
	}
}

// cancel makes a change one that is never made.
func (l *changes) cancel(c *change) {
	c.When = plan.Never
	l.touch(c)
}

// last returns the latest change to a place, by any of its spellings, that a function picks, or nil.
func (l *changes) last(place plan.Place, pick func(*change) bool) *change {
	for _, c := range slices.Backward(l.byName[nameKey(place.Target, place.Name)]) {
		if c.When != plan.Never && pick(c) {
			return c
		}
	}
	return nil
}

func (l *changes) lastCreateOrDrop(place plan.Place) *change {
	return l.last(place, func(c *change) bool {
		return (c.Vacates() || c.Occupies()) && (c.Place == place || c.StoredPlace() == place)
	})
}

// creation returns the change that made the table which steps know by a place, or nil.
func (l *changes) creation(place plan.Place) *change {
	return l.last(place, func(c *change) bool { return c.Kind == declared.CreateTable && c.Present() == place.Name })
}

// isDroppedLater reports whether the transaction goes on to drop a change's table, or the constraint that it adds.
func (l *changes) isDroppedLater(c *change) bool {
	for _, later := range l.byName[nameKey(c.Place.Target, c.Place.Name)] {
		switch {
		case later.ID <= c.ID || later.When == plan.Never || later.Place != c.Place:
		case later.Kind == declared.DropConstraint && later.Name == c.Name && (c.Kind == declared.AddIndex || c.Kind == declared.AddForeignKey):
			later.IfExists = true
			return true
		case later.Vacates():
			return later.Kind == declared.DropTable && !c.Vacates() && c.Kind != declared.RenameTable
		}
	}
	return false
}

func (l *changes) noteRead(target string) {
	if l.reads == nil {
		l.reads = map[string]int{}
	}
	l.reads[target]++
}

func waiting(all []*change) []*change {
	return slices.DeleteFunc(slices.Clone(all), func(c *change) bool { return !c.waits() })
}
