package journal

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"copyfan/fanout/ledger"
	"copyfan/fanout/plan"
	"copyfan/fanout/protocol"
	"copyfan/fanout/spool"
	"copyfan/internal/pause"
)

// ErrElsewhere refuses a load that cannot be settled from here.
var ErrElsewhere = errors.New("its rows are in the spool of another replica")

const (
	// recordOfVersion1 is the file in which that format kept a load's record and plan.
	recordOfVersion1 = "record"
	// adoptedRevisions puts a new owner's records ahead of any that the old one wrote and this one could not read.
	adoptedRevisions = 1 << 20
)

// stored is all that is known of a load. Its plan is nil when it has no directory.
type stored struct {
	record *ledger.Record
	plan   *plan.Load
	entry  *spool.Entry
}

// Dir returns a load's directory, to read, whether or not it has one.
func (j *Journal) Dir(id string) (*spool.Dir, error) {
	entry, err := j.Spool.Locate(id)
	return j.Spool.New(*cmp.Or(entry, &spool.Entry{ID: id})), err
}

// Newest returns a load's latest record, or ledger.ErrNotFound.
func (j *Journal) Newest(ctx context.Context, id string) (*ledger.Record, error) {
	dir, err := j.Dir(id)
	if err != nil {
		return nil, err
	}
	s, err := j.read(ctx, id, dir)
	return s.record, err
}

// read takes the later of a load's records in the spool and in the ledger. Either may be missing or behind.
func (j *Journal) read(ctx context.Context, id string, dir *spool.Dir) (s stored, err error) {
	spooled, spoolErr := readDir(dir)
	listed, err := j.Get(ctx, id)
	switch {
	case spooled.record != nil && (listed == nil || spooled.record.Revision > listed.Revision):
		return spooled, nil
	case listed == nil:
		return s, cmp.Or(spoolErr, err)
	case spoolErr != nil && listed.Plan == nil && listed.Outline.NeedsSpool && listed.State.Active():
		return stored{record: listed}, spoolErr
	}
	return stored{record: listed, plan: cmp.Or(listed.Plan, spooled.plan)}, nil
}

// readDir replays the newest owner's journal. Each begins with all that the one before held.
func readDir(dir *spool.Dir) (stored, error) {
	logs, err := dir.Logs(logKind)
	if err != nil {
		return stored{}, err
	}
	for _, name := range slices.Backward(logs) {
		s := stored{plan: &plan.Load{}}
		if err := dir.ReadLog(name, s.replay); err != nil {
			return stored{}, err
		}
		if s.record != nil {
			return s, nil
		}
	}
	data, err := dir.Get(recordOfVersion1)
	if errors.Is(err, fs.ErrNotExist) {
		return stored{}, nil
	}
	if err != nil {
		return stored{}, err
	}
	r, err := ledger.Decode(data)
	if err != nil {
		return stored{}, err
	}
	return stored{record: r, plan: r.Plan}, nil
}

func (s *stored) replay(_ int64, data []byte) error {
	e, err := s.plan.Replay(data)
	if err == nil && e.Record != nil {
		s.record, err = ledger.Decode(e.Record)
	}
	if err == nil && s.record != nil {
		s.record.Revision, s.record.Outline.Reached = e.Revision, e.Reached
	}
	return err
}

// An Adoption says which loads may be taken over.
type Adoption struct {
	// Accept, when set, refuses a load by its record before anything is done.
	Accept func(*ledger.Record) error
	// Force takes a load although its directory is out of reach or damaged. Its plan is then empty.
	Force bool
	// Patient waits out whoever is tidying the load up.
	Patient bool
}

// Adopt takes over a load that nobody is working on, and returns it with its plan, which
// is nil if its directory is lost. The caller must then call Reclaim, or Release.
func (j *Journal) Adopt(ctx context.Context, id string, how Adoption) (*Load, *plan.Load, error) {
	for deadline := time.Now().Add(2 * j.Lease); ; {
		l, p, err := j.adopt(ctx, id, how)
		if !how.Patient || !errors.Is(err, ledger.ErrLeased) || time.Now().After(deadline) {
			return l, p, err
		}
		if err := pause.About(ctx, 20*time.Millisecond); err != nil {
			return nil, nil, err
		}
	}
}

func (j *Journal) adopt(ctx context.Context, id string, how Adoption) (*Load, *plan.Load, error) {
	if !j.reserve(id) {
		return nil, nil, ledger.ErrLeased
	}
	l, p, err := j.claim(ctx, id, how)
	if err != nil {
		j.forget(id)
		return nil, nil, err
	}
	l.list()
	return l, p, nil
}

// reserve reports false if this process already has the load.
func (j *Journal) reserve(id string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	_, held := j.held[id]
	if !held {
		j.held[id] = nil
	}
	return !held
}

func (j *Journal) forget(id string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.held, id)
}

func (j *Journal) claim(ctx context.Context, id string, how Adoption) (*Load, *plan.Load, error) {
	s, err := j.inspect(ctx, id, how, nil)
	if err != nil {
		return nil, nil, err
	}
	mine, began := spool.Entry{ID: id, Fence: s.record.Fence, Owner: j.Owner}, time.Now()
	if s.entry != nil {
		mine.Fence = max(mine.Fence, s.entry.Fence)
	}
	fence, err := Ask(ctx, func(ctx context.Context) (int64, error) { return j.Ledger.Claim(ctx, id, j.Owner, mine.Fence, j.Lease) })
	switch {
	case err == nil:
		mine.Fence = fence
	case !errors.Is(err, ledger.ErrLeased) && s.entry != nil && s.entry.Owner == j.Owner:
		mine.Fence++ // the ledger is down, but the directory is fence enough for a predecessor's load
	default:
		return nil, nil, err
	}
	// The former owner could go on until now.
	dir := j.Spool.New(mine)
	s, err = j.inspect(ctx, id, how, func(from spool.Entry) (taken *spool.Dir, err error) {
		dir, err = j.Spool.Take(from, mine)
		return dir, err
	})
	if err != nil {
		return nil, nil, err
	}
	r := *s.record
	r.Owner, r.Fence, r.Revision, r.Plan = j.Owner, mine.Fence, r.Revision+adoptedRevisions, nil
	l := j.newLoad(r, dir)
	l.lease.end = began.Add(j.Lease)
	if s.plan == nil {
		return l, nil, nil
	}
	err = l.log.begin(l.Record(), s.plan)
	// The ledger's copy of a plan of version 1 is about to go, and may be the later or the only one.
	if err == nil && s.record.Plan != nil && len(s.plan.Steps)+len(s.plan.Changes)+len(s.plan.Facts) > 0 {
		err = l.write(plan.Entry{}, l.Outline().Phase, true)
	}
	return l, s.plan, err
}

// inspect reads a load, and refuses one that cannot be taken over. With take, it first takes the directory.
func (j *Journal) inspect(ctx context.Context, id string, how Adoption, take func(spool.Entry) (*spool.Dir, error)) (stored, error) {
	entry, err := j.Spool.Locate(id)
	dir := j.Spool.New(*cmp.Or(entry, &spool.Entry{ID: id}))
	if err == nil && entry != nil && take != nil {
		dir, err = take(*entry)
	}
	if err != nil {
		return stored{}, err
	}
	s, err := j.read(ctx, id, dir)
	s.entry = entry
	switch r := s.record; {
	case errors.Is(err, ledger.ErrNotFound) && entry != nil: // it died before there was anything to record
		s.record = &ledger.Record{ID: id, Started: time.Now().UTC(), Outline: plan.Outline{Phase: protocol.Receiving}}
	case err != nil && (!how.Force || r == nil):
		return s, err
	case entry == nil && len(r.Tags) == 0:
		return s, ledger.ErrNotFound
	case entry == nil && r.Outline.NeedsSpool && r.State.Active() && r.Owner != j.Owner && !how.Force:
		return s, ErrElsewhere
	}
	if how.Accept != nil {
		return s, how.Accept(s.record)
	}
	return s, nil
}
