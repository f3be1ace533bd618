package rig

import "testing"

var (
	logical = postgres.recipe.with("-c", "wal_level=logical", "-c", "max_wal_senders=100", "-c", "max_replication_slots=100",
		"-c", "synchronous_commit=on", "-c", "max_connections=300")
	// StartShared leaves it out, so it starts on first use.
	logicalPostgres = &shared{variable: "COPYFAN_RIG_LOGICAL_POSTGRES", recipe: logical}
)

// LogicalPostgres is Postgres on a server that can be followed by logical replication.
func LogicalPostgres(t testing.TB) string {
	t.Helper()
	url := freshPostgres(t, logicalPostgres)
	t.Cleanup(func() { // before the database goes, which a slot in use would prevent
		Eventually(t, "no slot is in use", func() bool {
			return execPostgres(url, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()") == nil
		})
	})
	return url
}

// Source is such a server of the test's own.
type Source struct {
	URL string

	t      testing.TB
	server *server
}

// PrivateSource starts one that ends with the test. Its database has a name of its own,
// so that a client cannot write to another server that takes the port during a crash.
func PrivateSource(t testing.TB) *Source {
	t.Helper()
	s := logical.private(t)
	u := parseURL(t, s.url(s.port))
	name := Unique("source_")
	check(t, execPostgres(u.String(), "CREATE DATABASE "+name))
	u.Path = "/" + name
	return &Source{URL: u.String(), t: t, server: s}
}

// Crash stops the server with no checkpoint, and starts it again on the same port.
func (s *Source) Crash() {
	s.t.Helper()
	check(s.t, s.server.halt())
	check(s.t, s.server.listen(s.server.port))
}
