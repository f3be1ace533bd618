package fanout

import (
	"slices"
)

// A plan is everything needed to finish or undo a load. It is stored in the load's record.
type plan struct {
	Steps []*step `json:"steps"`
	// Schema is the DDL that is yet to be finished or taken back.
	Schema *schema `json:"schema,omitempty"`
	// Pivot is the target whose one commit is the point of no return, if there is one.
	Pivot string `json:"pivot,omitempty"`
	// Decided is set once the client has committed and the spool is durable.
	Decided bool `json:"decided,omitempty"`
	// Reached counts the steps that may have begun, and are not yet undone.
	Reached int `json:"reached,omitempty"`
	// Attempt counts an operator's resumes, each of which needs fresh marker keys.
	Attempt int `json:"attempt,omitempty"`

	// Locks are the tags by which the load keeps others waiting.
	Locks []string `json:"locks,omitempty"`
	// Left are the places where a rerun must take this load into account.
	Left []Place `json:"left,omitempty"`
	// Follows are the earlier runs of the same job, whose rows this one has left out.
	// It is nil, and not empty, in a record that does not tell.
	Follows []string `json:"follows"`
	// Closes are what earlier loads left that this one, once done, has dealt with.
	Closes []closure `json:"closes,omitempty"`
	// Contents are what skip_repeats must remember once the load is done.
	Contents []string `json:"contents,omitempty"`
	// Swept is set once nothing that the ended load no longer needs is left.
	Swept bool `json:"swept,omitempty"`

	// answering is the tag that keeps a rerun waiting while the load's answer is on its way.
	answering string
}

type closure struct {
	Load      string `json:"load"`
	Place     Place  `json:"place"`
	Completes bool   `json:"completes,omitempty"` // the missing rows were written
}

// usesBatches reports whether the load may have committed anything before its end.
func (p *plan) usesBatches() bool { return p.Decided || len(p.in(stream)) > 0 }

// on returns the plan's steps in a target.
func (p *plan) on(target string) []*step {
	return p.where(func(s *step) bool { return s.Place.Target == target })
}

// at returns the plan's steps in a place.
func (p *plan) at(place Place) []*step {
	return p.where(func(s *step) bool { return s.Place == place })
}

func (p *plan) in(m mode) []*step {
	return p.where(func(s *step) bool { return s.Mode == m })
}

func (p *plan) where(keep func(*step) bool) (kept []*step) {
	for _, s := range p.Steps {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// remove takes out a step that has had no effect.
func (p *plan) remove(s *step) {
	if s.rows != nil {
		s.rows.Remove()
	}
	if s.series != nil && s.series.gathering != nil {
		s.series.gathering.keys.close()
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(other *step) bool { return other == s })
	p.Contents = slices.DeleteFunc(p.Contents, func(id string) bool { return id == s.content })
}

func addNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
