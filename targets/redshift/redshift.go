// Package redshift loads Amazon Redshift, which has no COPY FROM STDIN.
//
// A Write streams rows to S3 as zstd CSV, and then runs one COPY of their manifest
// (load.go). Redshift enforces no keys, so keyed rows pass through a temporary table
// (merge.go) under a lock (guard.go). The staged objects last as long as the transaction,
// which can therefore run again on a new connection (tx.go). Small loads that wait on
// one table share a COPY (group.go).
package redshift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/s3stage"
)

// defaultSlices stands in where the number cannot be read, as on Redshift Serverless.
const defaultSlices = 16

// sessionSettings make values print in a known form.
const sessionSettings = "SET datestyle TO 'ISO, MDY'; SET timezone TO 'UTC'; SET extra_float_digits TO 2"

// exactNames is on only for a query that quotes a name with capitals. Redshift
// refuses to read a table with row-level security or masking while it is on.
var exactNames = &pgfamily.Setting{
	On: "SET enable_case_sensitive_identifier TO true", Off: "RESET enable_case_sensitive_identifier",
	NeededBy: func(sql string) bool {
		return slices.ContainsFunc(quotedPart.FindAllString(sql, -1), func(part string) bool {
			return part[0] == '"' && part != fold(part)
		})
	},
}

// Config is a target of type redshift.
type Config struct {
	URL     string         `yaml:"url"`
	Staging s3stage.Config `yaml:",inline"`
	IAMRole string         `yaml:"iam_role"` // with which Redshift reads the bucket: default, or an ARN
	Region  string         `yaml:"region"`   // by default the host name's, or the AWS SDK's
	// Cluster or Workgroup asks for temporary credentials. By default the host name tells.
	Cluster   string `yaml:"cluster"`
	Workgroup string `yaml:"workgroup"`
	Endpoint  string `yaml:"endpoint"` // of AWS's APIs, for a local one
	Slices    int    `yaml:"slices"`   // by default the cluster tells
	// IdleLimit is how long another copyfan's transaction may be silent before one that waits ends it.
	IdleLimit time.Duration `yaml:"idle_limit"`
}

// Target is one Redshift database.
type Target struct {
	db      *pgfamily.DB
	store   *s3stage.Store
	iamRole string // as COPY spells it
	tokens  tokens
	groups  groups

	idleLimit time.Duration

	slices     atomic.Int64
	haveTables sync.Map // the names of copyfan's own that are known to exist
}

var roleChain = regexp.MustCompile(`^(arn:[a-z-]+:iam::\d+:role/[\w+=.@/-]+,?)+$`)

// New checks the config. It connects on first use.
func New(cfg Config) (*Target, error) {
	conn, err := pgfamily.ParseURL(cfg.URL, false)
	if err != nil {
		return nil, err
	}
	t := &Target{iamRole: "default", tokens: newTokens(), idleLimit: cmp.Or(cfg.IdleLimit, defaultIdleLimit)}
	switch {
	case cfg.Slices < 0:
		return nil, errors.New("slices cannot be negative")
	case t.idleLimit < time.Second:
		return nil, errors.New("idle_limit must be at least 1s")
	case strings.ContainsAny(cfg.Staging.URL, `\`):
		return nil, errors.New("staging cannot hold a backslash")
	case roleChain.MatchString(cfg.IAMRole):
		t.iamRole = quote(cfg.IAMRole)
	case cfg.IAMRole != "" && cfg.IAMRole != "default":
		return nil, errors.New("iam_role must be default, or look like arn:aws:iam::123456789012:role/name")
	}
	t.slices.Store(int64(cfg.Slices))

	cfg.fillFromHost(conn.Host, conn.Password != "")
	cfg.allowForResume(conn)
	cfg.Staging.Endpoint = cmp.Or(cfg.Staging.Endpoint, cfg.Endpoint)
	if t.store, err = s3stage.New(cfg.Staging, cfg.Region); err != nil {
		return nil, err
	}
	login, err := temporaryLogin(cfg)
	if err != nil {
		return nil, fmt.Errorf("temporary credentials: %w", err)
	}
	t.db = pgfamily.Open(pgfamily.Options{
		Config: conn, BeforeConnect: login, Setup: sessionSettings, Setting: exactNames, Dialect: dialect, Classify: classify,
		Begin: func(time.Duration) []string { return []string{"BEGIN", heartbeat} },
	})
	return t, nil
}

// catalogRace matches the failures of a query that met another session's DROP. The catalogs are outside snapshots.
var catalogRace = regexp.MustCompile(`(?i)relation with OID|cache lookup failed|dropped by (a )?concurrent transaction`)

// classify finds the conflicts that Redshift reports as internal errors. It goes by
// the message, since the manual gives no SQLSTATE for them.
func classify(e *pgerr.Error) {
	switch number, _, _ := strings.Cut(e.Message, " "); {
	case strings.HasPrefix(e.Message, "could not complete because of conflict with concurrent transaction"):
		e.Code, e.Class = pgerr.TransactionRollback, pgerr.Retry
	case number == "1023":
		e.Code, e.Class, e.Message = pgerr.SerializationFailure, pgerr.Retry, "could not serialize access (Redshift error 1023)"
	case number == "1018":
		e.Code, e.Class, e.Message = pgerr.TransactionRollback, pgerr.Retry, "a table is newer than the transaction (Redshift error 1018)"
	case e.Class != pgerr.BadRow && catalogRace.MatchString(e.Message):
		e.Code, e.Class = pgerr.TransactionRollback, pgerr.Retry
	case e.Code == pgerr.ConnectionFailure && strings.Contains(e.Message, "unknown authentication type: 13"):
		e.Code, e.Class = pgerr.InvalidAuthorization, pgerr.Fatal
		e.Hint = "The user has a SHA-256 password, which only Redshift's own drivers can send. " +
			"Leave the password out of the url to use temporary credentials, or give the user a plain or MD5 one."
	}
}

// Traits implements targets.Target.
func (*Target) Traits() targets.Traits {
	return targets.Traits{MaxWriters: 1, Schemas: true, CountsByRows: true, FixedCatalog: true, Stages: true}
}

// Begin implements targets.Transactional. The transaction takes a connection at its first statement.
func (t *Target) Begin(ctx context.Context, opts targets.TxOptions) (targets.Tx, error) {
	if err := ctx.Err(); err != nil {
		return nil, pgerr.From(err)
	}
	return &transaction{target: t, opts: opts}, nil
}

// Markers implements targets.Transactional.
func (t *Target) Markers(ctx context.Context, load, prefix string, visit func(targets.Marker)) error {
	return t.db.Markers(ctx, load, prefix, visit)
}

// Unmark implements targets.Target.
func (t *Target) Unmark(ctx context.Context, loads []string) error {
	if len(loads) == 0 {
		return nil
	}
	return errors.Join(t.store.RemoveLoads(ctx, loads), t.retry(ctx, func() error {
		if err := t.db.Unmark(ctx, loads); err != nil {
			return err
		}
		return t.pruneVersions(ctx)
	}))
}

// Close implements targets.Target.
func (t *Target) Close() error { return t.db.Close() }

// sliceCount only tunes the size of objects, so it need not be right.
func (t *Target) sliceCount(ctx context.Context) int {
	if t.slices.Load() == 0 {
		n, err := pgfamily.Number(ctx, t.db, "SELECT count(*) FROM stv_slices")
		if err != nil && pgfamily.ServerError(err) == nil {
			return defaultSlices
		}
		t.slices.Store(cmp.Or(n, defaultSlices))
	}
	return int(t.slices.Load())
}

// The engine finds these by assertion.
var (
	_ targets.Transactional = (*Target)(nil)
	_ targets.Editor        = (*transaction)(nil)
	_ targets.Defaulter     = (*transaction)(nil)
	_ targets.Querier       = (*transaction)(nil)
)
