package plan

import (
	"slices"

	"copyfan/fanout/protocol"
	"copyfan/targets"
)

// Outline is what other replicas need to know of a load. It is enough to settle one that has not used the spool.
// Its lists are replaced and never changed in place, so that a copy is a snapshot.
type Outline struct {
	Phase protocol.Phase `json:"phase"`
	// Pivot is the target whose one commit is the point of no return, if there is one.
	Pivot string `json:"pivot,omitempty"`
	// Reached is the ID of the last batched step that may have begun, and is not yet undone.
	Reached int `json:"reached,omitempty"`
	// Attempt counts an operator's resumes, each of which needs fresh marker keys.
	Attempt int `json:"attempt,omitempty"`
	// NeedsSpool is set once the load cannot be settled without its directory.
	NeedsSpool bool `json:"needs_spool,omitempty"`

	// Left are the places where a rerun must take this load into account.
	Left []Left `json:"left,omitempty"`
	// Derived is the digest of the steps that the record's leaves out, since they depend on what their tables held.
	Derived string `json:"derived,omitempty"`
	// Follows are the earlier runs of the same job, whose rows this one has left out.
	Follows []string `json:"follows,omitempty"`
	// Closes are what earlier loads left that this one, once done, has dealt with.
	Closes []Closure `json:"closes,omitempty"`
	// Contents are what must be remembered once the load is done, so that it is not repeated.
	// Each is an ID and, if its note is not to be the load's own ID, a space and that note.
	Contents []string `json:"contents,omitempty"`

	// Swept is set once nothing that the ended load no longer needs is left.
	Swept bool `json:"swept,omitempty"`
	// Version1 is set on a load that began in that format, which had another digest.
	Version1 bool `json:"version1,omitempty"`
}

// Left is a place where a load has stored rows that its client was not told of.
type Left struct {
	Place Place `json:"place"`
	// Batches are the steps whose markers say which rows landed. Where there are none, all did.
	Batches []Batches `json:"batches,omitempty"`
}

// HasBatches reports whether it takes markers to tell which rows are there.
func (l Left) HasBatches() bool { return len(l.Batches) > 0 }

// Batches describes a step that landed batch by batch.
type Batches struct {
	Step   int  `json:"step"`
	Count  int  `json:"count"`
	Keyed  bool `json:"keyed,omitempty"`
	Merges bool `json:"merges,omitempty"`
	// Unclear is set when the markers do not tell exactly which rows are there.
	Unclear bool `json:"unclear,omitempty"`
}

// A Closure says that what a load left in one place needs no more thought.
type Closure struct {
	Load      string `json:"load"`
	Place     Place  `json:"place"`
	Completes bool   `json:"completes,omitempty"` // the missing rows were written
}

// Owes reports whether there is something to tell others before the load's locks may go.
func (o *Outline) Owes() bool { return len(o.Closes)+len(o.Contents) > 0 }

// LeftIn returns what the load left in a place, or nil.
func (o *Outline) LeftIn(place Place) *Left {
	if i := slices.IndexFunc(o.Left, func(l Left) bool { return l.Place == place }); i >= 0 {
		return &o.Left[i]
	}
	return nil
}

// LeftBy lists the places of some steps, each once, and the batches of those that landed batch by batch for good.
func LeftBy(steps []*Step) (left []Left) {
	at := map[Place]int{}
	for _, s := range steps {
		i, known := at[s.Place]
		if !known {
			i, at[s.Place] = len(left), len(left)
			left = append(left, Left{Place: s.Place})
		}
		if s.Stays || s.Mode == Stream && s.Batches > 0 {
			unclear := s.Torn || !s.Keyed && s.OnConflict != targets.ConflictError || s.Mode != Stream && !s.Version1
			left[i].Batches = append(left[i].Batches, Batches{s.ID, s.Batches, s.Keyed, s.Merges(), unclear})
		}
	}
	return left
}
