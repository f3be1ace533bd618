// Package scope is what a statement sees of its session: the user and their grants, the
// transaction, and the tables that names stand for. Packages insert, query, ddl and admin
// run statements in a Scope, and know nothing of the protocol.
package scope

import (
	"context"

	"copyfan/fanout"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/access"
	"copyfan/proxy/expr"
	"copyfan/proxy/reply"
	"copyfan/proxy/upstream"
	"copyfan/router"
)

// Scope lasts for one transaction. A reload does not change its routes or grants.
type Scope struct {
	expr.Env
	Client *reply.Writer
	Grants access.User
	Routes router.Routes // those that serve the session's database

	Engine    *fanout.Engine
	Txn       *fanout.Txn
	Workbench Workbench
	Upstream  *upstream.Database // or nil

	MaxQueryBytes int // of a query for a target, with its parameters spelled out

	unrestricted bool
	described    map[describedKey]*schema.Table
}

// In returns the scope that the transaction would have in another database, which some routes serve.
func (s *Scope) In(database string, routes router.Routes) *Scope {
	other := *s
	other.Database, other.Routes, other.described = database, routes, nil
	return &other
}

// RequireWritable refuses a statement that writes, in a read-only transaction.
func (s *Scope) RequireWritable(what string) error {
	if s.Settings().ReadOnly {
		return pgerr.New(pgerr.ReadOnlyTransaction, "cannot execute %s in a read-only transaction", what)
	}
	return nil
}

// RequireDDL refuses a change of the schema that the user or the transaction may not make.
func (s *Scope) RequireDDL(what string) error { return s.require(what, s.Grants.DDL, "ddl") }

// RequireTruncate is the same for removing rows. A DELETE can remove as much as a TRUNCATE, so they share a grant.
func (s *Scope) RequireTruncate(what string) error {
	return s.require(what, s.Grants.Truncate, "truncate")
}

func (s *Scope) require(what string, granted bool, key string) error {
	if err := s.RequireWritable(what); err != nil || granted {
		return err
	}
	return access.Denied(s.User, what, key)
}

// BeginRead comes before a statement reads tables for its client. Under REPEATABLE READ and SERIALIZABLE they then stay as they are.
func (s *Scope) BeginRead(ctx context.Context, tables ...*schema.Table) error {
	if !s.Settings().Freezes() || len(tables) == 0 {
		return nil
	}
	return s.Txn.Freeze(ctx, false, tables...)
}

// Rehearsing reports whether a statement that writes is to be left out, and tells the client so.
func (s *Scope) Rehearsing(what string) bool {
	dryRun := s.Settings().DryRun
	if dryRun {
		s.Client.Notice("dry run: %s changed nothing", what)
	}
	return dryRun
}
