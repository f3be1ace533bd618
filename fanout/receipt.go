package fanout

import "slices"

// Receipt is a committed load whose client has not been told yet. A client that never learns
// of its success, and sends the same rows again, joins the load; after one that does, they are a new load.
type Receipt struct{ job *job }

// An Answer is a reply on its way to a client. Any goroutine may ask after it.
type Answer interface {
	Arrived() (arrived, known bool)
}

// Unanswered records that the client could not be told.
func (r *Receipt) Unanswered() {
	if r != nil {
		r.job.succeed(false)
	}
}

// Answered records that the client has been told. That is taken back if the answer does
// not arrive, and until it is known a rerun waits.
func (r *Receipt) Answered(answer Answer) {
	j := r.job
	if slices.ContainsFunc(j.plan.Steps, (*step).accumulates) {
		j.plan.answering = digestTag(j.snapshot().Digest)
		j.answer.Store(&answer)
	}
	j.succeed(true)
}

// answerHasArrived reports whether the job can be swept. If not, it comes to the sweeper again.
func (j *job) answerHasArrived() bool {
	if j.plan.answering == "" {
		return true
	}
	arrived, known := (*j.answer.Load()).Arrived()
	if !known && !j.mustStop() {
		j.engine.sweeper.add(j)
		return false
	}
	if j.plan.answering = ""; known && !arrived {
		j.succeed(false)
		return false
	}
	return true
}

// hasClient reports whether the job's client is still there, or has had its answer.
func (j *job) hasClient() bool {
	if answer := j.answer.Load(); answer != nil {
		if arrived, known := (*answer).Arrived(); known {
			return arrived
		}
	}
	return !j.adopted() && j.waiting()
}
