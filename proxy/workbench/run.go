package workbench

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/relay"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets/pgfamily"
)

// A run is one statement, from its first loan to its last write.
type run struct {
	session *Session
	in      *scope.Scope
	st      *Statement
	stock   *stock

	loans     *loans
	sequences *sequences

	// These are of the last attempt.
	before, after *activity
	result        *Result
	failure       error
	settings      map[string]string // that it has changed
	mirror        *ddl.Mirror       // nil unless it has changed a definition
	others        []ddl.OtherChange
}

// Unchanged is the failure of a statement that has had no effect, so that the transaction could go on.
type Unchanged struct{ error }

func (u Unchanged) Unwrap() error { return u.error }

// Run runs a statement, and gives the engine its changes.
func (s *Session) Run(ctx context.Context, in *scope.Scope, st *Statement) (*Result, error) {
	// No rule is added to a table between the reading of its definition and the write.
	for _, ref := range st.outline.Refs {
		if st.outline.Runs && (ref.Use == statement.Inserts || revises(ref.Use)) {
			if err := in.LockToLoad(ctx, ref.Name); err != nil {
				return nil, err
			}
			in.ForgetTables()
		}
	}
	var r *run
	err := s.stocked(ctx, in, st, func(k *stock) error {
		r.close()
		r = s.newRun(in, st, k)
		return r.start(ctx, r.repeat)
	})
	if repeated, ok := errors.AsType[repeatedKey](err); ok {
		r.close()
		if err := s.shedKey(ctx, in, repeated.table); err != nil {
			return nil, err
		}
		return s.Run(ctx, in, st)
	}
	if err == nil {
		err = s.db.Watch(ctx, r.finish)
	} else {
		err = Unchanged{err}
	}
	if err != nil {
		if r != nil && r.result != nil {
			r.result.Drain()
		}
		return nil, ddl.ExplainDefault(err)
	}
	r.result.Tag = cmp.Or(st.tag, r.result.Tag)
	return r.result, nil
}

func (s *Session) newRun(in *scope.Scope, st *Statement, k *stock) *run {
	r := &run{session: s, in: in, st: st, stock: k}
	r.loans, r.sequences = newLoans(r), &sequences{run: r, lent: map[uint32]*ddl.SequenceLoan{}}
	return r
}

func (r *run) close() {
	if r != nil {
		r.result.Close()
	}
}

// start does some work under the statement's savepoint, to which a failure returns.
func (r *run) start(ctx context.Context, work func(context.Context) error) error {
	s := r.session
	if err := s.enterOwn(ctx, true); err != nil {
		return err
	}
	sql := "SAVEPOINT copyfan_statement"
	if s.numbered {
		sql, s.numbered = "DISCARD SEQUENCES;"+sql, false
	}
	if _, err := s.link.Do(ctx, sql); err != nil {
		return err
	}
	err := s.db.Watch(ctx, func(ctx context.Context) (err error) {
		if r.before, err = s.measure(ctx, nil); err != nil {
			return err
		}
		return work(ctx)
	})
	if err != nil && s.link.Connected() {
		_ = r.returnTo(context.WithoutCancel(ctx), "copyfan_statement") // or the next use of the link fails
	}
	return err
}

func (r *run) returnTo(ctx context.Context, savepoint string) error {
	s := r.session
	s.own = true
	s.link.ForgetSettings()
	if _, err := s.link.Do(ctx, "ROLLBACK TO "+savepoint+"; RELEASE "+savepoint); err != nil {
		return err
	}
	return s.link.CatchUp(ctx, true)
}

// repeat attempts the statement until it has had all that it touches.
func (r *run) repeat(ctx context.Context) error {
	defer func() {
		for _, rows := range r.loans.spooled {
			rows.Remove()
		}
	}()
	if err := r.loans.foresee(ctx); err != nil {
		return err
	}
	for again := false; ; again = true {
		err := r.loans.lend(ctx)
		if err == nil {
			err = r.sequences.lend(ctx)
		}
		if err == nil && r.takesAdvisoryLocks() {
			err = r.session.advisory.show(ctx, r.session)
		}
		if err == nil && (again || len(r.loans.byOID)+len(r.sequences.lent) > 0) {
			r.before, err = r.session.measure(ctx, nil)
		}
		if err == nil {
			err = r.attempt(ctx)
		}
		if err != nil {
			return err
		}
		switch lacks, err := r.lacks(ctx); {
		case err != nil:
			return err
		case !lacks && r.failure == nil:
			return r.checkDroppedKeys(ctx)
		case !lacks:
			return r.failure
		case r.failure == nil:
			if err := r.returnTo(ctx, "copyfan_attempt"); err != nil {
				return err
			}
		}
	}
}

func (r *run) takesAdvisoryLocks() bool {
	return r.session.temporary.Code || r.session.advisory.used || r.stock.reach == whole || slices.ContainsFunc(slices.Collect(maps.Keys(r.stock.words)), advisoryWord.MatchString)
}

// attempt runs the statement once. If PostgreSQL refuses it, that is the run's failure, and has been rolled back.
func (r *run) attempt(ctx context.Context) error {
	s := r.session
	r.result.Close()
	r.result = &Result{scratch: r.in.Engine.Scratch(), notice: s.cfg.Client.Notice}
	if _, err := s.link.Do(ctx, "SAVEPOINT copyfan_attempt"); err != nil {
		return err
	}
	given, err := s.enterClient(ctx, r.in)
	if err != nil {
		return err
	}
	s.notices = func(n *pgproto3.NoticeResponse) { _ = r.result.add(n) } // Next reports a failure
	r.failure = r.st.locate(r.send(ctx))
	s.notices = nil
	if _, reported := errors.AsType[*relay.Error](r.failure); reported {
		err = r.returnTo(ctx, "copyfan_attempt")
	} else if err = r.failure; err == nil {
		err = r.leaveClient(ctx, given)
	}
	if err == nil {
		r.after, err = s.measure(ctx, r.before)
	}
	return err
}

func (r *run) send(ctx context.Context) (err error) {
	link := r.session.link
	var reply *relay.Reply
	if r.st.outline.Copy {
		reply, err = link.Copy(ctx, r.st.SQL)
	} else {
		reply, err = link.Run(ctx, relay.Request{SQL: r.st.SQL, OIDs: r.st.OIDs, Bind: r.st.Bind})
	}
	if err != nil {
		return err
	}
	r.result.Tag, err = reply.Each(func(msg pgproto3.BackendMessage) error {
		if _, wants := msg.(*pgproto3.CopyInResponse); !wants {
			return r.result.add(msg)
		} else if r.st.feed == nil {
			return pgerr.Unsupported("this form of COPY FROM", "Leave out WHERE, or send the rows with \\copy.")
		}
		return r.st.feed(reply)
	})
	if cursor := pgfamily.SQL.Ident(r.st.outline.Cursor); err == nil && r.st.kind == "DECLARE" {
		_, err = link.Do(ctx, "MOVE ALL IN "+cursor+"; MOVE ABSOLUTE 0 IN "+cursor)
	}
	if err == nil && r.stock.words["deferrable"] { // the rows will be gone at the commit
		err = link.Check(ctx)
	}
	return err
}

// leaveClient notes the settings that the statement has changed.
func (r *run) leaveClient(ctx context.Context, given map[string]string) (err error) {
	s := r.session
	if r.settings, err = call[map[string]string](ctx, s, "_enter", entry{Secret: s.db.Secret, Mode: "own", Role: "origin", Settings: relay.Meaningful()}); err != nil {
		return err
	}
	maps.DeleteFunc(r.settings, func(name, value string) bool { return given[name] == value })
	s.own = true
	return s.link.CatchUp(ctx, true)
}

// lacks reports whether the attempt has touched something that it had not got, and arranges that the next will have it.
func (r *run) lacks(ctx context.Context) (bool, error) {
	if r.st.kind == "FETCH" || r.st.kind == "MOVE" { // which cannot be repeated
		return false, r.after.refuseWritesSince(r.before)
	}
	r.mirror = nil
	if r.after.Defined {
		if err := r.readChanges(ctx); err != nil {
			return false, err
		}
	}
	locks, err := r.session.advisory.take(ctx, r)
	if err != nil {
		return false, err
	}
	rows, err := r.loans.review(ctx)
	if err != nil {
		return false, err
	}
	return r.sequences.review() || rows || locks, nil
}

func (r *run) readChanges(ctx context.Context) (err error) {
	type changes struct {
		Units  []ddl.Change      `json:"units"`
		Others []ddl.OtherChange `json:"others"`
	}
	found, err := call[changes](ctx, r.session, "_changes", struct {
		Anew bool `json:"anew"`
	}{r.st.anew})
	if err != nil {
		return err
	}
	for _, c := range found.Units {
		if c.New != nil {
			r.session.installed[c.New.Key()] = c.New.Ident
		}
		if c.Old != nil && r.stock.units[c.Old.Key()] == nil && r.stock.reach < whole { // which may be stale
			r.st.least = whole
			return errAgain
		}
	}
	r.others = found.Others
	if r.mirror, err = ddl.NewMirror(ctx, r.in, found.Units, r.st.outline.Cascade || r.stock.code["cascade"]); err != nil {
		return err
	}
	if stale, err := r.mirror.Lock(ctx); !stale {
		return err
	}
	return errAgain
}

// finish gives the engine what the last attempt has done, and empties the tables.
func (r *run) finish(ctx context.Context) error {
	s := r.session
	if err := r.writeBack(ctx); err != nil {
		return err
	}
	if err := r.clear(ctx); err != nil {
		return err
	}
	if _, err := s.link.Do(ctx, "RELEASE copyfan_statement"); err != nil {
		return err
	}
	s.setTemporary(r.after.Temporary)
	s.advisory.keep(r.after.Advisory)
	for name, value := range r.settings {
		if err := s.cfg.Client.Assign(name, value, r.stock.words["local"] || r.stock.words["true"]); err != nil {
			return err
		}
	}
	return s.Keys.Check(ctx, r.in, false)
}

type clearing struct {
	Relations []uint32 `json:"relations"`
	All       bool     `json:"all"`  // copyfan's own tables too
	Anew      bool     `json:"anew"` // so that new rows stand in their order
}

func (r *run) clear(ctx context.Context) error {
	request := clearing{Relations: []uint32{}, All: true}
	for oid, now := range r.after.Relations {
		_, existed := r.before.Relations[oid]
		if l := r.loans.byOID[oid]; now.holdsRows() && !existed || now.Kind != "" && l != nil {
			request.Relations = append(request.Relations, oid)
		}
	}
	if len(request.Relations)+len(r.loans.byOID) == 0 {
		return nil
	}
	return perform(ctx, r.session, "_clear", request)
}

// exec runs a statement of copyfan's making, and passes on its notices.
func (s *Session) exec(ctx context.Context, in *scope.Scope, sql string, prepare func(*Statement)) (tag string, err error) {
	parsed, err := statement.Split(sql)
	if err != nil {
		return "", err
	}
	parsed[0].Offset = -1
	st, err := s.NewStatement(parsed[0], nil)
	if err != nil {
		return "", err
	}
	prepare(st)
	result, err := s.Run(ctx, in, st)
	if err != nil {
		return "", err
	}
	result.Drain()
	return result.Tag, nil
}
