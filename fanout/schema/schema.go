// Package schema is the tables as a transaction sees them: their lookup in each target, what DDL has
// declared that no catalog holds, and the changes and rebuilds that DDL takes.
package schema

import (
	"copyfan/fanout/apply"
	"copyfan/fanout/link"
	"copyfan/internal/pgerr"
)

// Config is what one transaction's schema works with.
type Config struct {
	Applier *apply.Applier
	Links   link.Set
	Notify  func(pgerr.Notice)
	// Rehearsal returns where DDL goes in place of the targets and the ledger, or nil outside a dry run.
	Rehearsal func() *Rehearsal
	// Scan is nil for a load that has been taken over.
	Scan Scan
}

// Schema belongs to the goroutine of its transaction.
type Schema struct {
	Catalog Catalog
	Facts   Facts
	Owners  Owners
	DDL     DDL

	cfg     Config
	changes changes
}

// Init makes a schema that has no changes.
func (s *Schema) Init(cfg Config) {
	s.cfg = cfg
	s.Catalog.schema, s.Facts.schema, s.Owners.schema, s.DDL.schema = s, s, s, s
}
