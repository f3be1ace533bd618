// Package migrate is `copyfan migrate`: it copies a PostgreSQL database by the routes, and keeps it in step.
//
// DDL goes through a session of the command's own proxy, and rows through the engine. Each attempt starts from the
// source's catalog and from what earlier ones have committed, so a kill, a lost connection and an altered table
// are all met in one way: by another attempt.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"copyfan/cmd/copyfan/mirror"
	"copyfan/cmd/copyfan/screen"
	"copyfan/cmd/copyfan/source"
	"copyfan/internal/pause"
	"copyfan/internal/pgerr"
)

// Options are the command's own arguments.
type Options struct {
	Tables  []string `arg:"" optional:"" name:"table" help:"Migrate only these. By default, all that have a route."`
	Follow  bool     `help:"After the copy, apply the source's changes until stopped."`
	Cutover bool     `help:"End a migration that follows: wait until no change is left, add the foreign keys, set the counters and drop the slot."`
	DryRun  bool     `help:"Show the plan, and write nothing."`
	Jobs    int      `short:"j" default:"4" placeholder:"N" help:"Copy so many tables, or parts of one, at once."`

	PartBytes  int64 `hidden:"" default:"33554432"`
	BatchBytes int   `hidden:"" default:"16777216"`
}

// Environment is what a migration works with.
type Environment struct {
	Source *source.Database
	Store  *mirror.Store
	Proxy  *pgconn.Config
	// Types are the targets' types, by their names.
	Types  map[string]string
	Screen *screen.Screen
}

// A job is what lasts from one attempt to the next.
type job struct {
	Options
	Environment
	// name is the migration's, and its slot's.
	name    string
	hasSlot bool
	listed  []source.Entry
}

const (
	firstBackoff, maxBackoff = 100 * time.Millisecond, 5 * time.Second
	// maxAttempts in a row end a migration, unless it follows. One that lasts for goodAttempt starts the count again.
	maxAttempts = 20
	goodAttempt = time.Minute
)

// Run returns when the migration has finished, has failed or, if it follows, has been stopped.
func Run(ctx context.Context, options Options, env Environment) error {
	if options.Jobs < 1 || options.Jobs > maxParts || options.PartBytes < 1 {
		return fmt.Errorf("--jobs must be from 1 to %d", maxParts)
	}
	j := &job{Options: options, Environment: env}
	j.Follow = j.Follow || j.Cutover
	err := j.persist(ctx)
	if j.hasSlot {
		j.warnOfSlot(j.name)
	}
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case j.Follow && !j.Cutover:
		return nil
	}
	return errors.New("interrupted; run the same command to go on")
}

func (j *job) persist(ctx context.Context) error {
	var told string
	for failures := 0; ; failures++ {
		began := time.Now()
		err := j.attempt(ctx)
		if time.Since(began) > goodAttempt {
			failures, told = 0, ""
		}
		if ctx.Err() != nil || !mayPass(err) || failures == maxAttempts && !j.Follow {
			return err
		}
		if message := pgerr.From(err).Redacted(); message != told {
			told = message
			j.Screen.Say("Trying again: %s", message)
		}
		if err := pause.About(ctx, min(firstBackoff<<min(failures, 10), maxBackoff)); err != nil {
			return err
		}
	}
}

// mayPass adds to the engine's transient errors those of a wait, of the ledger and of a load that recovery will settle.
func mayPass(err error) bool {
	return pgerr.IsTransient(err) ||
		pgerr.Is(err, pgerr.ObjectInUse, pgerr.DeadlockDetected, pgerr.CannotConnectNow, pgerr.TransactionResolutionUnknown)
}

func (j *job) warnOfSlot(name string) {
	j.Screen.Say("WARNING: the source keeps its log for the slot %s, and fills its disk if nothing follows that.\n"+
		"To abandon the migration, run this there: %s", name, source.Removal(name))
}

// A migration is one attempt.
type migration struct {
	*job
	conn *source.Conn
	// tables are the selected ones that have not finished.
	tables   []*table
	position Position
}

func (j *job) attempt(ctx context.Context) error {
	conn, err := j.Source.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	m := &migration{job: j, conn: conn}
	if err := m.survey(ctx); err != nil || len(m.tables) == 0 || m.DryRun {
		return err
	}
	if err := m.makeTables(ctx); err != nil {
		return err
	}
	if m.Follow {
		return m.copyAndFollow(ctx)
	}
	if err := m.copy(ctx); err != nil {
		return err
	}
	if err := m.complete(ctx); err != nil {
		return err
	}
	return m.finish(ctx)
}

// each works on so many tables at once as there are jobs.
func (m *migration) each(ctx context.Context, tables []*table, work func(context.Context, *table) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(m.Jobs)
	for _, t := range tables {
		group.Go(func() error { return t.blame(work(ctx, t)) })
	}
	return group.Wait()
}

func (m *migration) where(pick func(*table) bool) []*table {
	return slices.DeleteFunc(slices.Clone(m.tables), func(t *table) bool { return !pick(t) })
}

func (t *table) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", t, err)
}
