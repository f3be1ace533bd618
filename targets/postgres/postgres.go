// Package postgres loads into PostgreSQL: one streamed COPY inside the client's transaction.
package postgres

import (
	"context"
	"fmt"
	"time"

	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/sqltext"
)

// Config is a target's entry in the config file.
type Config struct {
	URL string `yaml:"url"`
}

// setup overrides the settings of a role or database that change what text means,
// or that would let a commit be acknowledged before it is on disk, now or after a reload.
const setup = pgfamily.CanonicalSettings + `; RESET timezone; SET bytea_output = 'hex'; SET array_nulls = on; SET xmloption = content;
	SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'local'), false)`

var dialect = sqltext.Dialect{
	Quote: pgfamily.SQL.Quote, Literal: pgfamily.SQL.Literal, ForUpdate: true,
	Among: func(among *targets.Among) string { return pgfamily.SQL.KeyJoin(among, "") },
}

// Target is one PostgreSQL database.
type Target struct{ *pgfamily.DB }

// New checks the config. It does not connect.
func New(cfg Config) (*Target, error) {
	conn, err := pgfamily.ParseURL(cfg.URL, false)
	if err != nil {
		return nil, err
	}
	return &Target{pgfamily.Open(pgfamily.Options{
		Config: conn, Setup: setup + ";" + catalogQuery.Prepare(), Dialect: dialect,
		Begin: begin, CheckDeferred: "SET CONSTRAINTS ALL IMMEDIATE",
	})}, nil
}

// begin names the isolation level, since under a stricter default a commit could
// still fail after every check has passed.
func begin(idleLimit time.Duration) []string {
	statements := []string{"BEGIN ISOLATION LEVEL READ COMMITTED"}
	if idleLimit > 0 {
		statements = append(statements, fmt.Sprintf("SET LOCAL idle_in_transaction_session_timeout = %d", max(idleLimit.Milliseconds(), 1)))
	}
	return statements
}

// Traits implements targets.Target.
func (*Target) Traits() targets.Traits {
	return targets.Traits{MaxWriters: 16, Schemas: true, TransactionalDDL: true, DefersKeys: true, EquatesDocuments: true}
}

// Describe implements targets.Target.
func (t *Target) Describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	return describe(ctx, t.DB, name)
}

// Plan implements targets.Target.
func (*Target) Plan(spec targets.Spec) (targets.Plan, error) {
	plan, err := pgfamily.NewPlan(spec)
	if err != nil {
		return nil, err
	}
	return plan, nil
}

// Begin implements targets.Transactional.
func (t *Target) Begin(ctx context.Context, opts targets.TxOptions) (targets.Tx, error) {
	base, err := t.DB.Begin(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &tx{Tx: base, Defaults: defaultsIn(base), db: t.DB}, nil
}

type tx struct {
	*pgfamily.Tx
	pgfamily.Defaults
	db *pgfamily.DB
}

// Describe implements targets.Editor.
func (t *tx) Describe(ctx context.Context, name targets.Name) (*targets.Table, error) {
	return describe(ctx, t.Tx, name)
}

// Savepoint implements targets.Savepointer.
func (t *tx) Savepoint(ctx context.Context, name string) error {
	return t.do(ctx, "SAVEPOINT "+pgfamily.SQL.Ident(name))
}

// RollbackTo implements targets.Savepointer.
func (t *tx) RollbackTo(ctx context.Context, name string) error {
	return t.do(ctx, "ROLLBACK TO "+pgfamily.SQL.Ident(name))
}

// Release implements targets.Savepointer.
func (t *tx) Release(ctx context.Context, name string) error {
	return t.do(ctx, "RELEASE "+pgfamily.SQL.Ident(name))
}

func (t *tx) do(ctx context.Context, sql string) error {
	_, err := t.Exec(ctx, sql)
	return err
}

// The engine finds these by assertion.
var (
	_ targets.Transactional   = (*Target)(nil)
	_ targets.Editor          = (*tx)(nil)
	_ targets.Defaulter       = (*tx)(nil)
	_ targets.Savepointer     = (*tx)(nil)
	_ targets.ReferenceLister = (*tx)(nil)
	_ targets.Querier         = (*tx)(nil)
)
