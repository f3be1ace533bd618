package backend

import (
	"database/sql"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"copyfan/conformance/rig"
	"copyfan/targets"
	"copyfan/targets/postgres"
)

// Postgres is the rig's PostgreSQL, or the database at COPYFAN_TEST_POSTGRES_URL.
func Postgres(t testing.TB) *Backend {
	t.Helper()
	return PostgresAt(t, locate(t, "COPYFAN_TEST_POSTGRES_URL", rig.Postgres))
}

// PostgresAt is a database that the test has made.
func PostgresAt(t testing.TB, url string) *Backend {
	t.Helper()
	return &Backend{
		Config:    urlConfig("postgres", url),
		URL:       url,
		NewTarget: func() (targets.Target, error) { return postgres.New(postgres.Config{URL: url}) },
		Native:    postgresNative(t, url),
	}
}

// postgresNative suits any database that speaks PostgreSQL's protocol.
func postgresNative(t testing.TB, url string) *sqlNative {
	t.Helper()
	cfg, err := pgx.ParseConfig(url)
	check(t, err)
	cfg.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	return &sqlNative{
		db:         closeAfter(t, stdlib.OpenDB(*cfg)),
		quote:      Quote,
		listTables: "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema()",
		asText: func(column string, typ Type) string {
			if typ == Bytea {
				return column
			}
			return column + "::text"
		},
	}
}

func closeAfter(t testing.TB, db *sql.DB) *sql.DB {
	rig.Cleanup(t, db.Close)
	return db
}
