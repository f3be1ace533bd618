// Package ledger is the record of loads that replicas and operators share.
//
// A ledger coordinates: it says who is working on a load and which loads others must
// notice. What landed is decided by markers, and what was decided by the spool.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Ledger stores records under fenced leases. It is safe for concurrent use.
type Ledger interface {
	// Put stores a record, and leases it to its Owner for the given time. A lease of zero
	// releases it. Put fails with ErrFenced when the stored record has a higher Fence.
	// A record with no tags is dropped once the ledger's retention time has passed.
	Put(ctx context.Context, r *Record, lease time.Duration) error
	// Claim leases a load to a new owner, and returns a fence above both the stored one
	// and floor. It fails with ErrLeased while a different owner's lease runs.
	Claim(ctx context.Context, id, owner string, floor int64, lease time.Duration) (fence int64, err error)
	// Get returns a record, or ErrNotFound.
	Get(ctx context.Context, id string) (*Record, error)
	// Find returns the records that have any of the tags, oldest first.
	Find(ctx context.Context, tags ...string) ([]*Record, error)
	// Recent returns the newest records, newest first.
	Recent(ctx context.Context, limit int) ([]*Record, error)
	// Facts returns what is known of a subject, by key. Facts never expire.
	Facts(ctx context.Context, subject string) (map[string]string, error)
	// Learn stores facts in order, all or none.
	Learn(ctx context.Context, facts []Fact) error
	Close() error
}

// Fact is something that DDL declared and no target has a place for, such as an enum.
// One with no Value removes its key, and one with no Key all that is known of its subject.
type Fact struct {
	Subject string `json:"subject"`
	Key     string `json:"key,omitempty"`
	Value   string `json:"value,omitempty"`
}

// The ways in which a ledger says no.
var (
	ErrFenced   = errors.New("another process has taken over the load")
	ErrLeased   = errors.New("another process is working on the load")
	ErrNotFound = errors.New("no such load")
)

// State is where a load is in its life.
type State string

// The states. A load is one client transaction.
const (
	Receiving  State = "receiving"  // the client has not committed
	Committing State = "committing" // the client has; rows are being applied
	Undoing    State = "undoing"    // it failed, and what landed is being taken back
	Done       State = "done"       // every row is in every target
	Failed     State = "failed"     // the tables are as they were
	Partial    State = "partial"    // it failed, and some rows stay
)

// Active reports whether a load in this state may still write.
func (s State) Active() bool { return s == Receiving || s == Committing || s == Undoing }

// Version is the format of a stored record.
const Version = 1

// Record is what is known of one load. It holds no row values.
type Record struct {
	Version int    `json:"version"`
	ID      string `json:"id"` // sorts by starting time
	User    string `json:"user"`
	State   State  `json:"state"`
	// Unanswered is set on a Done load whose client never learned so.
	Unanswered bool      `json:"unanswered,omitempty"`
	Started    time.Time `json:"started"`
	Updated    time.Time `json:"updated"`
	Ended      time.Time `json:"ended,omitzero"`

	Tables  []string            `json:"tables"`
	Targets map[string]Progress `json:"targets"`
	Rows    int64               `json:"rows"`
	Bytes   int64               `json:"bytes"`
	Work    int64               `json:"work,omitempty"`    // batches dealt with in any way, by which others see progress
	Origins []string            `json:"origins,omitempty"` // the files and objects that the rows came from
	Digest  string              `json:"digest,omitempty"`
	Error   string              `json:"error,omitempty"`
	Note    string              `json:"note,omitempty"`   // how the load relates to another
	Landed  []string            `json:"landed,omitempty"` // of a Partial load: the lines that stay, by table

	Owner    string          `json:"owner"`
	Fence    int64           `json:"fence"`
	Revision int64           `json:"revision"` // grows with every change
	Tags     []string        `json:"tags,omitempty"`
	Plan     json.RawMessage `json:"plan,omitempty"` // what the engine needs to finish the load

	// Leased is set by the ledger when a lease was running as it read the record.
	Leased bool `json:"-"`
}

// Progress is how far a load has come in one target.
type Progress struct {
	Rows     int64 `json:"rows"`
	InFlight int   `json:"in_flight"` // batches
	Done     int   `json:"done"`
	Total    int   `json:"total,omitempty"` // batches, once the client has committed
}

func (p Progress) String() string {
	text := fmt.Sprintf("%d rows", p.Rows)
	if p.Done+p.InFlight > 0 {
		text += fmt.Sprintf(", %d of %d batches done, %d in flight", p.Done, max(p.Total, p.Done+p.InFlight), p.InFlight)
	}
	return text
}

// Status is the state as an operator should read it.
func (r *Record) Status() string {
	if r.Unanswered {
		return string(r.State) + " (unanswered)"
	}
	return string(r.State)
}

// Age is how long the load has run or, once it has ended, how long it took.
func (r *Record) Age() time.Duration {
	if r.State.Active() || r.Ended.IsZero() {
		return time.Since(r.Started)
	}
	return r.Ended.Sub(r.Started)
}

// Encode returns the stored form of a record.
func (r *Record) Encode() ([]byte, error) {
	r.Version = Version
	return json.Marshal(r)
}

// Decode reads a stored record.
func Decode(data []byte) (*Record, error) {
	var r Record
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("reading a load's record: %w", err)
	}
	if r.Version != Version {
		return nil, fmt.Errorf("load %s is stored in format %d, and this copyfan reads format %d", r.ID, r.Version, Version)
	}
	return &r, nil
}
