package proxy

import (
	"context"
	"io"
	"net"
	"slices"

	"go.uber.org/zap"

	"copyfan/internal/filestore"
	"copyfan/internal/pgerr"
	"copyfan/proxy/queue"
	"copyfan/proxy/statement"
	"copyfan/proxy/wire"
)

// CheckJob refuses a job whose user, match or options are wrong, and notes whether it loads manifests.
func (s *Server) CheckJob(job *queue.Job) error {
	account, known := s.policy.Load().accounts.Find(job.User)
	if !known {
		return pgerr.New(pgerr.InvalidAuthorization, "there is no user %q", job.User)
	}
	st, err := copyOf(job)
	if err != nil {
		return err
	}
	l := &fileLoad{CopyFrom: st}
	if _, _, err := l.parseOptions(); err != nil {
		return err
	}
	job.Alone = l.manifest
	return filestore.Finder{S3: s.s3, Grants: account.Sources}.Check(job.Match)
}

func copyOf(job *queue.Job) (statement.CopyFrom, error) {
	options := job.Options
	if options != "" {
		options = "(" + options + "\n)"
	}
	st, err := statement.ParseImport(job.Table, "", options)
	// Its notices quote rows, and would go to the log.
	st.Options = slices.DeleteFunc(st.Options, func(o statement.Option) bool { return o.Name == "log_verbosity" })
	return st, err
}

// LoadObjects is a queue.Loader. It runs one transaction in a session of the job's user, whose replies nobody reads.
// With no objects, it only finds the table.
func (s *Server) LoadObjects(job *queue.Job, objects []queue.Object) (outcomes []queue.Outcome, err error) {
	s.mu.Lock()
	if s.Draining() {
		s.mu.Unlock()
		return nil, queue.Unready{Cause: shuttingDown()}
	}
	s.connections.Add(1)
	s.mu.Unlock()
	defer s.connections.Done()

	socket, client := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, client) }()
	own := newSession(s, socket)
	own.user, own.log = job.User, s.log.With(zap.String("user", job.User))
	defer socket.Close()
	defer own.terminate(nil)
	defer close(own.gone)
	defer own.end()

	// A stream could leave a part of an object, and skip_repeats would take two with equal rows for one.
	err = own.applyStartup([]wire.Parameter{
		{Name: "database", Value: job.Database},
		{Name: "copyfan.commit", Value: "atomic"}, {Name: "copyfan.skip_repeats", Value: "off"},
	})
	if err == nil {
		own.joinBeside(own.alive)
		err = s.register(own)
	}
	if err != nil {
		return nil, queue.Unready{Cause: err}
	}
	err = pgerr.RecoverPanic(func() (err error) {
		outcomes, err = own.loadObjects(own.alive, job, objects)
		return err
	})
	if err != nil {
		own.fail(own.alive, err)
	}
	own.flush()
	return outcomes, err
}

func (s *session) loadObjects(ctx context.Context, job *queue.Job, objects []queue.Object) ([]queue.Outcome, error) {
	s.begin()
	a := &announced{session: s, job: job, objects: objects}
	if err := a.recall(ctx); err != nil {
		return nil, queue.Unready{Cause: err}
	}
	if err := a.load(ctx); err != nil {
		if len(objects) == 1 {
			s.tx.Txn.ListFailure(a.table.Table, objects[0].Locations[0])
		}
		return nil, err
	}
	return a.outcomes, s.commit(ctx)
}
