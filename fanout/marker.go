package fanout

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A marker's key is "STEP:PHASE:BATCH/ATTEMPT", or commitKey for a whole transaction.
// Its note describes the rows of a written batch, or is void.
const (
	commitKey = "commit"
	// void is the note of a marker that takes a batch's place, so that it can never land.
	void = "void"
)

// A phase is one of the things that are done with a step's batches.
type phase string

const (
	writing   phase = "write"
	removing  phase = "remove"
	unwriting phase = "unwrite"
	restoring phase = "restore"
	clearing  phase = "clear"
)

func batchKey(s *step, p phase, batch int) string {
	return strconv.Itoa(s.ID) + ":" + string(p) + ":" + strconv.Itoa(batch)
}

// landed is the note of each batch that has landed in a target, by batchKey.
type landed map[string]string

func (l landed) has(s *step, p phase, batch int) bool {
	_, ok := l[batchKey(s, p, batch)]
	return ok
}

func markerLog(target string) string { return fmt.Sprintf("markers-%x", target) }

// markers reads what has landed of a load. A target that holds no markers has its
// kept in the spool, where they may lag behind: its batches are safe to repeat.
func (e *Engine) markers(ctx context.Context, load string, dir *spool.Dir, target string) (landed, error) {
	var markers []targets.Marker
	err := e.retry(ctx, nil, func(ctx context.Context) (err error) {
		if !e.Traits(target).PutsOnly {
			markers, err = e.cfg.Targets[target].Markers(ctx, load)
			return err
		}
		lines, err := dir.Lines(markerLog(target))
		for _, line := range lines {
			key, note, _ := strings.Cut(line, " ")
			markers = append(markers, targets.Marker{Key: key, Note: note})
		}
		return err
	})
	found := landed{}
	for _, m := range markers {
		if m.Note != void {
			key, _, _ := strings.Cut(m.Key, "/")
			found[key] = m.Note
		}
	}
	return found, blame(target, err)
}

func (j *job) landed(ctx context.Context, target string) (landed, error) {
	return j.engine.markers(ctx, j.id, j.dir, target)
}

func (j *job) marker(key, note string) targets.Marker {
	return targets.Marker{Load: j.id, Key: key + "/" + strconv.Itoa(j.plan.Attempt), Note: note}
}

// once does work in one transaction with a marker, unless that marker is there already.
// It is therefore safe to call again after any failure.
func (j *job) once(ctx context.Context, target, key, note string, work func(targets.Tx) error) error {
	marker := j.marker(key, note)
	j.setTried(target, key, true)
	started := time.Now()
	err := j.transact(ctx, target, marker, work)
	j.engine.cfg.Observer.Attempted(target, time.Since(started), err)
	if err == nil {
		j.worked()
	} else if pgerr.Is(err, pgerr.UniqueViolation) {
		markers, readErr := j.engine.cfg.Targets[target].Markers(ctx, j.id)
		i := slices.IndexFunc(markers, func(m targets.Marker) bool { return m.Key == marker.Key })
		switch {
		case readErr != nil:
			err = readErr
		case i >= 0 && markers[i].Note == void && note != void:
			err = j.takenOver()
		case i >= 0:
			err = nil
		}
	}
	j.setTried(target, key, err != nil)
	return err
}

func (j *job) transact(ctx context.Context, target string, marker targets.Marker, work func(targets.Tx) error) error {
	e := j.engine
	defer e.gates[target].enter(ctx)()
	tx, err := e.cfg.Targets[target].Begin(ctx, targets.TxOptions{Load: j.id, IdleLimit: 3 * e.cfg.Lease})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if e.Traits(target).PutsOnly {
		if err := j.held(); err != nil {
			return err
		}
		if err := work(tx); err != nil {
			return err
		}
		return j.dir.Log(markerLog(target), marker.Key+" "+marker.Note)
	}
	if err := tx.Mark(ctx, marker); err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return err
	}
	return j.commitTx(j.lasting(), tx)
}

// commitTx commits a transaction that holds its marker. Callers keep a client's
// cancel from it, which would only hide the outcome.
func (j *job) commitTx(ctx context.Context, tx targets.Tx) error {
	if err := j.held(); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

func nothing(targets.Tx) error { return nil }

func (j *job) setTried(target, key string, tried bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.tried == nil {
		j.tried = map[string]bool{}
	}
	if j.tried[target+" "+key] = true; !tried {
		delete(j.tried, target+" "+key)
	}
}

// mayHaveLanded reports whether a transaction with no marker in sight could still be committing.
func (j *job) mayHaveLanded(target, key string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.adopted() || j.tried[target+" "+key]
}

// pivotLanded settles for good whether the point of no return was passed.
func (j *job) pivotLanded(ctx context.Context) (bool, error) {
	pivot := j.plan.Pivot
	if pivot == "" || !j.mayHaveLanded(pivot, commitKey) {
		return false, nil
	}
	if j.adopted() && !j.dir.Made() {
		_ = j.save(j.state(), inSpool) // only the record leads to the void marker, so it should outlive the ledger
	}
	err := j.engine.retry(ctx, nil, func(ctx context.Context) error {
		return withAttemptTimeout(ctx, func(ctx context.Context) error { return j.once(ctx, pivot, commitKey, void, nothing) })
	})
	if err != nil {
		return false, blame(pivot, err)
	}
	found, err := j.landed(ctx, pivot)
	_, ok := found[commitKey]
	return ok, err
}
