package declared

import (
	"maps"
	"slices"
	"strings"
)

const tablePrefix = "table "

// TableSubject is the subject of a table's facts, by its Key. DROP TABLE forgets it.
func TableSubject(key string) string { return tablePrefix + key }

// Created is set on a table that version 0.1 created. A later one has an Owner.
const Created = "created"

// The facts of a table that decide what a load stores, and where. Each key begins with one of these.
const (
	// Unfilled is a column whose default a target has not got, and why. A load must bring its values.
	Unfilled = "unfilled "
	// Generated is a column that the table was created without, and its position.
	Generated = "generated "
	// Identity is an identity column, and how it is generated. Its targets have a counter that takes any value.
	Identity = "identity "
	// Parent and Child tie a partition, or a table that inherits, to its parent, each with the other's name.
	Parent      = "parent "
	Child       = "child "
	Partitioned = "partitioned"
	// Migrated says which migration created the table, and may write to it.
	Migrated = "migrated"
	// Rule is one that no target holds, and Referrer such a foreign key of another table.
	Rule     = "rule "
	Referrer = "referrer "
	// DroppedKey is a primary key that DDL has dropped, and that the targets still hold.
	DroppedKey = "dropped key"
	// Unit is the table's whole definition in SQL.
	Unit = "unit"
)

// Drawn begins the key of a column's next number, where its counter may be behind that.
const Drawn = "drawn "

// Whole is set once the ledger is known to lack none of those. A ledger that is new, or has lost its data, lacks this too.
const Whole = "whole"

// UnfilledKey names a column in one target or, with none, in all. No name holds a NUL.
func UnfilledKey(column, target string) string { return Unfilled + target + "\x00" + column }

func isCopied(key string) bool {
	copied := []string{Unfilled, Generated, Identity, Parent, Child, Partitioned, Migrated, Rule, Referrer, DroppedKey, Unit, OwnedBy, Displaced}
	return slices.ContainsFunc(copied, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// Copied returns those of a table's facts that its targets keep a copy of.
func (f Facts) Copied() Facts {
	copied := maps.Clone(f)
	maps.DeleteFunc(copied, func(key, _ string) bool { return !isCopied(key) })
	return copied
}

// CopiedTables returns the tables whose copies the facts may change.
func (p *Pending) CopiedTables() (tables []string) {
	for _, f := range p.facts {
		if table, ok := strings.CutPrefix(f.Subject, tablePrefix); ok && (f.Key == "" || isCopied(f.Key)) {
			tables = append(tables, table)
		}
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}

// Forget takes back all that was learned of a table.
func (p *Pending) Forget(table string) {
	p.remove(func(f Fact) bool { return strings.HasSuffix(f.Subject, " "+table) })
}

// KeepUnfilled takes back the news that a column has its default.
func (p *Pending) KeepUnfilled(table, column string) {
	p.remove(func(f Fact) bool {
		return f.Subject == TableSubject(table) && f.Value == "" && strings.EqualFold(f.Key, UnfilledKey(column, ""))
	})
}

// KeepDisplaced takes back the news that displaced tables have gone. A lookup passes over those that have.
func (p *Pending) KeepDisplaced() {
	p.remove(func(f Fact) bool { return f.Value == "" && strings.HasPrefix(f.Key, Displaced) })
}
