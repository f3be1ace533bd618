package fanout

import (
	"slices"

	"copyfan/targets"
)

// A leftover is the rows that one earlier load left, and those of them that the input has had.
type leftover struct {
	lineUp
	follows   []string // as in that load's plan
	witnesses []*witness
	skippedBy *step // the last to have any
}

func (j *job) newLeftover(load string, follows []string) *leftover {
	l := &leftover{follows: follows}
	l.lineUp = lineUp{load: load, skip: func(s *step, b *targets.Batch, from, to int) error {
		j.planning.Lock()
		j.plan.Follows = addNew(j.plan.Follows, load)
		j.planning.Unlock()
		i := slices.IndexFunc(l.witnesses, func(w *witness) bool { return w.serves(s) })
		if l.skippedBy = s; i < 0 {
			i, l.witnesses = len(l.witnesses), append(l.witnesses, j.newWitness(s))
		}
		return l.witnesses[i].note(b, from, to)
	}}
	return l
}

// met reports whether the input has had every row.
func (l *leftover) met() bool { return len(l.batches) == 0 }

// mayBeRunOf reports whether two loads could be runs of one job.
func (l *leftover) mayBeRunOf(other *leftover) bool {
	return l.follows == nil || other.follows == nil || slices.Contains(l.follows, other.load) || slices.Contains(other.follows, l.load)
}
