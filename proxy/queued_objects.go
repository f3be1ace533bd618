package proxy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"copyfan/fanout/rerun"
	"copyfan/internal/filestore"
	"copyfan/internal/pgerr"
	"copyfan/proxy/copyfile"
	"copyfan/proxy/queue"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// oldestEvent is SQS's 14 days, and one for the time of day. An older one's load may have been forgotten.
const oldestEvent = rerun.KeysLast - 24*time.Hour

// announced is one transaction's objects from a queue. Each version is a key of the engine's, and so is loaded once.
type announced struct {
	session *session
	job     *queue.Job
	objects []queue.Object

	statement statement.CopyFrom
	table     scope.Table
	longLine  sync.Mutex // many objects are looked into at once, but only one as far as a long line
	updates   bool       // a later row replaces an earlier one, so the order of an object's versions matters

	// These have an entry for each object. One with no outcome yet is to be loaded.
	outcomes []queue.Outcome
	late     []bool // a later version has been loaded
}

// key names an object in the table, and with a version that version. Its note is the sequencer of the last one loaded.
func (a *announced) key(o queue.Object, version string) string {
	return fmt.Sprintf("%q %q %q", a.table.FactsKey(), o.Locations[0], version)
}

// recall finds the table, and the objects that are in it already.
func (a *announced) recall(ctx context.Context) (err error) {
	s := a.session
	if a.statement, err = copyOf(a.job); err != nil {
		return err
	}
	if err = s.finder().Check(a.job.Match); err != nil {
		return err
	}
	if a.table, err = s.findCopied(ctx, a.statement.Table); err != nil {
		return err
	}
	if a.statement.Columns != nil {
		if _, err = a.table.Pick(a.statement.Columns); err != nil {
			return err
		}
	}
	a.updates = s.tx.LoadOptions(a.table, nil).OnConflict == targets.ConflictUpdate
	var keys, latest []string
	for _, o := range a.objects {
		if keys = append(keys, a.key(o, o.Version())); a.updates {
			latest = append(latest, a.key(o, ""))
		}
	}
	notes, err := s.tx.Txn.Recall(ctx, append(keys, latest...))
	if err != nil {
		return err
	}
	a.outcomes, a.late = make([]queue.Outcome, len(keys)), make([]bool, len(keys))
	seen := map[string]bool{}
	for i, o := range a.objects {
		if notes[i] != "" || seen[keys[i]] {
			a.outcomes[i] = queue.Repeated
		}
		seen[keys[i]], a.late[i] = true, a.updates && notes[len(keys)+i] > o.Sequencer
	}
	return nil
}

// A shape is what objects must share in order to be one COPY, if each is to give the rows that it would alone.
type shape struct {
	format  copyfile.Format
	columns string
	late    bool
}

// load runs one COPY for each shape.
func (a *announced) load(ctx context.Context) error {
	found, shapes := make([]filestore.Object, len(a.objects)), make([]shape, len(a.objects))
	lookups, lookupCtx := errgroup.WithContext(ctx)
	lookups.SetLimit(16)
	for i, o := range a.objects {
		lookups.Go(func() error {
			return filestore.Object{Name: o.Locations[0]}.Blame(pgerr.RecoverPanic(func() (err error) {
				if found[i], err = a.find(lookupCtx, i); err == nil && a.outcomes[i] == "" {
					shapes[i], err = a.shapeOf(lookupCtx, found[i], a.late[i])
				}
				return err
			}))
		})
	}
	if err := lookups.Wait(); err != nil {
		return err
	}
	groups, order := map[shape][]filestore.Object{}, []shape{}
	for i, o := range a.objects {
		if a.outcomes[i] != "" {
			continue
		}
		if groups[shapes[i]] == nil {
			order = append(order, shapes[i])
		}
		groups[shapes[i]], a.outcomes[i] = append(groups[shapes[i]], found[i]), queue.Loaded
		a.session.tx.Txn.Leave(a.key(o, o.Version()), o.Sequencer)
		if a.updates && !a.late[i] {
			a.session.tx.Txn.Leave(a.key(o, ""), o.Sequencer)
		}
	}
	for _, shape := range order {
		if err := a.copy(ctx, groups[shape], shape.late); err != nil {
			return err
		}
	}
	return nil
}

// find returns the version that the i'th event announced, or else gives it an outcome.
func (a *announced) find(ctx context.Context, i int) (found filestore.Object, err error) {
	o := a.objects[i]
	if a.outcomes[i] != "" {
		return found, nil
	}
	if !o.Day.IsZero() && time.Since(o.Day) > oldestEvent {
		return found, pgerr.New(pgerr.NotInPrerequisiteState,
			"the event is from %s, too long ago to tell whether its object was loaded", o.Day.Format(time.DateOnly))
	}
	var missing, failure error
	exists := false
	for _, location := range o.Locations {
		switch found, err = a.session.finder().AtVersion(ctx, location, o.VersionID); {
		case pgerr.Is(err, pgerr.UndefinedFile):
			missing = err
		case err != nil:
			failure = err
		case o.VersionID == "" && strings.Trim(found.ETag, `"`) != o.ETag:
			exists = true
		case copyfile.IsEmpty(found) && !a.job.Alone:
			a.outcomes[i] = queue.Ignored
			return found, nil
		default:
			return found, nil
		}
	}
	if failure != nil || !exists {
		return found, cmp.Or(failure, missing)
	}
	a.outcomes[i] = queue.Overwritten
	a.session.log.Warn("an object was overwritten before it was loaded", zap.String("object", o.Locations[0]))
	return found, nil
}

func (a *announced) fileLoad(objects []filestore.Object, notify func(pgerr.Notice)) *fileLoad {
	l := &fileLoad{CopyFrom: a.statement, location: objects[0].Name, finder: a.session.finder(), found: objects}
	if l.finder.Notify = notify; len(objects) > 1 {
		l.location += fmt.Sprintf(" and %d more", len(objects)-1)
	}
	return l
}

func (a *announced) shapeOf(ctx context.Context, o filestore.Object, late bool) (shape, error) {
	if a.job.Alone {
		return shape{late: late}, nil
	}
	look := func(maxRowBytes int) (shape, error) {
		l := a.fileLoad([]filestore.Object{o}, func(pgerr.Notice) {})
		in, err := l.open(ctx, a.table, maxRowBytes)
		names := copyfile.Names(in.columns)
		slices.Sort(names)
		return shape{l.input.Format, fmt.Sprintf("%q", names), late}, err
	}
	limit := a.session.server.limits.RowBytes
	if found, err := look(min(limit, targets.LongRow)); !pgerr.Is(err, pgerr.ProgramLimitExceeded) {
		return found, err
	}
	a.longLine.Lock()
	defer a.longLine.Unlock()
	return look(limit)
}

// copy loads a late version with skip, so that it adds its rows and replaces none that are newer.
func (a *announced) copy(ctx context.Context, objects []filestore.Object, late bool) error {
	s := a.session
	var refusal error
	l := a.fileLoad(objects, func(n pgerr.Notice) {
		if n.Warning { // that values may be in the wrong columns, which nobody is there to heed
			refusal = pgerr.New(pgerr.DatatypeMismatch, "%s", n.Message)
		} else {
			s.log.Info("notice of a load", zap.String("object", objects[0].Name), zap.String("notice", n.Message))
		}
	})
	conflict := statement.Assignment{Name: "copyfan.on_conflict", Value: string(targets.ConflictSkip), Reset: !late}
	if err := s.assign([]statement.Assignment{conflict}, true); err != nil {
		return err
	}
	if err := l.finder.RefuseTables(ctx, objects); err != nil {
		return err
	}
	s.tx.ForgetTables() // the table was found before the wait for the keys
	if err := s.tx.LockToLoad(ctx, l.Table); err != nil {
		return err
	}
	if _, err := s.loadFiles(ctx, l, &call{}); err != nil {
		return err
	}
	return refusal
}
