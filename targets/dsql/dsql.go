// Package dsql loads into Amazon Aurora DSQL, one COPY for each batch that fits a transaction.
package dsql

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/time/rate"

	"copyfan/internal/awsconf"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
)

// Config is a target's entry in the config file.
type Config struct {
	// URL with no password means an IAM token for each connection.
	URL string `yaml:"url"`
	// Region signs the tokens. The default is the one in the host name, or else the AWS SDK's.
	Region string `yaml:"region"`
	// MaxConnectionAge is when a connection is replaced, between two transactions.
	MaxConnectionAge time.Duration `yaml:"max_connection_age"`
	// IdentityCache is how many values of a new bigint counter a connection takes at once: 1, or 65536 or more.
	IdentityCache int `yaml:"identity_cache"`
}

const (
	// A transaction may write 3,000 rows, its markers among them.
	maxTxRows = 2990
	// It may write 10 MiB, but how values, defaults and index entries count is not documented.
	maxTxBytes = 4 << 20
	// maxWriters is as many as AWS's own loader has in flight.
	maxWriters = 256

	// A connection lives for 60 minutes, and its last transaction may take 5.
	maxConnectionAge = 50 * time.Minute
	// A cluster accepts 100 connections a second in bursts of 1,000, from all of its clients.
	connectionsPerSecond, connectionBurst = 50, 300

	leastSharedCache = 65536
)

// Target is one Aurora DSQL cluster.
type Target struct {
	*pgfamily.DB
	isCluster     bool // the URL says so; otherwise it may be a PostgreSQL that is used to rehearse
	identityCache int
	haveDeclared  atomic.Bool // the table of declared types exists
	keyTwins      sync.Map    // the names of the tables that had one, when last described
}

// New checks the config. It does not connect.
func New(cfg Config) (*Target, error) {
	useIAM := !hasPassword(cfg.URL)
	// Whoever reads a token can log in with it, so its way must be verified.
	conn, err := pgfamily.ParseURL(cfg.URL, useIAM)
	if err != nil {
		return nil, err
	}
	if conn.Database == "" {
		conn.Database = "postgres"
	}
	if cfg.MaxConnectionAge == 0 {
		cfg.MaxConnectionAge = maxConnectionAge
	}
	if cfg.MaxConnectionAge < 0 || cfg.MaxConnectionAge > maxConnectionAge {
		return nil, errors.New("max_connection_age must be between 0 and 50m")
	}
	if cfg.IdentityCache < 0 || cfg.IdentityCache > 1 && cfg.IdentityCache < leastSharedCache {
		return nil, errors.New("identity_cache must be 1, or 65536 or more")
	}
	at := locate(conn, cfg.Region)
	if at.id != "" && !pgfamily.HasParameter(cfg.URL, "sslmode") {
		verifyAsCluster(conn)
	}
	var tokens *awsconf.Signer
	if useIAM {
		if tokens, err = newSigner(at, conn.User); err != nil {
			return nil, err
		}
	}
	limiter := rate.NewLimiter(connectionsPerSecond, connectionBurst)
	t := &Target{isCluster: useIAM || at.isCluster(), identityCache: cmp.Or(cfg.IdentityCache, 1)}
	t.DB = pgfamily.Open(pgfamily.Options{
		Config: conn, Setup: pgfamily.CanonicalSettings, Dialect: dialect,
		MaxConnAge: cfg.MaxConnectionAge, MaxTxRows: maxTxRows, Classify: classify,
		// AWS documents COPY only as a statement of its own.
		CopiesAlone: true, IgnoresCancel: true,
		BeforeConnect: func(ctx context.Context, conn *pgconn.Config) (err error) {
			if err = pgfamily.Sleep(ctx, limiter.Reserve().Delay()); err == nil && useIAM {
				conn.Password, err = tokens.Token(ctx, time.Now())
			}
			return err
		},
	})
	return t, nil
}

// hasPassword looks at the URL alone: a PGPASSWORD in the environment is meant for another server.
func hasPassword(raw string) bool {
	u, err := url.Parse(raw)
	if err != nil {
		return false
	}
	password, _ := u.User.Password()
	return password != "" || u.Query().Get("password") != ""
}

// classify knows the errors whose SQLSTATE does not say what they mean.
func classify(e *pgerr.Error) {
	says := func(words string) bool { return strings.Contains(e.Message, words) }
	switch {
	case e.Code == "OC000", e.Code == "OC001":
		e.Code, e.Class = pgerr.SerializationFailure, pgerr.Retry
	case e.Code == pgerr.ConfigLimitExceeded: // the rate of new connections
		e.Class = pgerr.Retry
	case e.Code == pgerr.InternalError && says("server unavailable"):
		e.Class = pgerr.Unknown
	case e.Code == pgerr.ConnectionFailure && says("access denied"):
		e.Class = pgerr.Fatal
		e.Hint = strings.TrimSpace(e.Hint + " The IAM identity needs dsql:DbConnectAdmin for the user admin, and dsql:DbConnect for any other.")
	case e.Code != pgerr.ProgramLimitExceeded:
	case ranOutOfTime(e):
		e.Class = pgerr.Retry
	case says("maximum row size"), says("maximum column size"), says("key size too large"):
		e.Class = pgerr.BadRow
	}
}

func ranOutOfTime(err error) bool {
	return pgerr.Is(err, pgerr.ProgramLimitExceeded) && strings.Contains(pgerr.From(err).Message, "transaction age limit")
}

// Traits implements targets.Target.
func (t *Target) Traits() targets.Traits {
	return targets.Traits{MaxTxRows: maxTxRows, MaxTxBytes: maxTxBytes, MaxWriters: maxWriters, Slow: t.isCluster, Schemas: true}
}

// Begin implements targets.Transactional.
func (t *Target) Begin(ctx context.Context, opts targets.TxOptions) (targets.Tx, error) {
	base, err := t.DB.Begin(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &tx{Tx: base, Defaults: defaultsIn(base), target: t}, nil
}

type tx struct {
	*pgfamily.Tx
	pgfamily.Defaults
	target  *Target
	deletes bool
}

// The engine finds these by assertion.
var (
	_ targets.Transactional   = (*Target)(nil)
	_ targets.Pooled          = (*Target)(nil)
	_ targets.Editor          = (*tx)(nil)
	_ targets.Defaulter       = (*tx)(nil)
	_ targets.ReferenceLister = (*tx)(nil)
	_ targets.Querier         = (*tx)(nil)
)
