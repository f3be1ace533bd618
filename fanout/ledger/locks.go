package ledger

import "slices"

// A Lock is a resource in some modes. Package lock gives the bits their meaning.
type Lock struct {
	Resource  string `json:"resource"`
	Modes     uint32 `json:"modes"`
	Conflicts uint32 `json:"conflicts"` // the modes of other loads that it must wait for
}

// A Request asks for locks, all or none. It is granted when no other load holds a conflicting one, and none has
// been waiting for one longer. A load that already holds a resource does not queue behind those who wait for it.
type Request struct {
	Locks []Lock `json:"locks"` // each resource once
	// Instant requests take nothing and hold nobody up. They wait only for locks that were held when they were
	// first made, unless they have a Site: a target may give a row that they wait for to a later load.
	Instant bool `json:"instant,omitempty"`
	// Reclaim is granted whatever others hold. It is for a load that had its locks, and may have written under them.
	Reclaim bool `json:"reclaim,omitempty"`
	// Jump passes the queue, and Passing the locks of the loads that it names.
	Jump    bool     `json:"jump,omitempty"`
	Passing []string `json:"passing,omitempty"`
	// These go in the Wait.
	Site      string `json:"site,omitempty"`
	Committed bool   `json:"committed,omitempty"`
}

// A Wait is one load's edges in the wait-for graph.
type Wait struct {
	Load    string   `json:"load"`
	Ticket  int64    `json:"ticket"`            // higher for a later request
	Holders []string `json:"holders,omitempty"` // of conflicting locks
	Ahead   string   `json:"ahead,omitempty"`   // the nearest load in the queue whose request conflicts
	// Site is the target in which the load is presumed to wait, or empty when it waits for the ledger's locks.
	Site string `json:"site,omitempty"`
	// Committed is set when the load can no longer fail.
	Committed bool `json:"committed,omitempty"`
}

// A Claim is the modes in which a load holds a resource, or waits for it.
type Claim struct {
	Resource, Load string
	Modes          uint32
	Ticket         int64 // of the request; for a lock that is held, of the first that was granted
	Waiting        bool
}

// Judge returns what a load's request must wait for, or nil, given the claims on its resources.
// The script of package redisledger does the same inside Redis.
func (r *Request) Judge(load string, ticket int64, claims []Claim) *Wait {
	if r.Reclaim {
		return nil
	}
	conflicts, held := map[string]uint32{}, map[string]bool{}
	for _, l := range r.Locks {
		conflicts[l.Resource] = l.Conflicts
	}
	for _, c := range claims {
		held[c.Resource] = held[c.Resource] || c.Load == load && !c.Waiting
	}
	w := &Wait{Load: load, Ticket: ticket, Site: r.Site, Committed: r.Committed}
	var nearest int64
	for _, c := range claims {
		switch {
		case c.Load == load, c.Modes&conflicts[c.Resource] == 0, slices.Contains(r.Passing, c.Load):
		case !c.Waiting && (!r.Instant || r.Site != "" || c.Ticket < ticket):
			w.Holders = append(w.Holders, c.Load)
		case c.Waiting && !r.Instant && !r.Jump && !held[c.Resource] && c.Ticket < ticket && c.Ticket > nearest:
			w.Ahead, nearest = c.Load, c.Ticket
		}
	}
	if w.Holders == nil && w.Ahead == "" {
		return nil
	}
	slices.Sort(w.Holders)
	w.Holders = slices.Compact(w.Holders)
	return w
}
