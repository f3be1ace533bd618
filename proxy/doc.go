// Package proxy is the PostgreSQL server that clients see. It holds the session: login,
// the two protocols, settings, the transaction, COPY, and the choice of who runs a statement.
//
// A statement goes from session.go, through simple.go or extended.go, to dispatch.go, which
// leaves it to the upstream (upstream_*.go), to a temporary table, or to plan.go. That
// runs it here, or in the packages insert, query, ddl and admin, which see only a scope.Scope.
package proxy
