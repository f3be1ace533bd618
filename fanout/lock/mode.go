// Package lock is the lock manager: the modes, one matrix of their conflicts, a first-come
// queue in the ledger, and a wait-for graph. A load keeps its locks until it ends.
package lock

import (
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"copyfan/fanout/ledger"
	"copyfan/fanout/plan"
)

// Mode is one bit, or a set of modes.
type Mode uint32

// The modes of a table are PostgreSQL's. A statement takes one before it touches any target.
const (
	AccessShare Mode = 1 << iota
	RowShare
	RowExclusive // COPY, INSERT and DELETE
	ShareUpdateExclusive
	Share
	ShareRowExclusive
	Exclusive
	AccessExclusive // TRUNCATE and DDL

	// The modes of a table's rows order those writers whom its target cannot. A step takes one before it first writes.

	// Append writes in one transaction, or for good, so the target's own locks order it among others.
	Append
	// Rely depends on rows which are there, as a foreign key does.
	Rely
	// Batches are appended rows that others can see while they may yet be undone. Nothing may Rely on them.
	Batches
	// Follower writes in a transaction that commits after another, and may have to be replayed. Only
	// those who take the table's commit lock too can be kept from committing before that replay.
	Follower
	// Keys is for a few rows in batches, each of which has a lock of its own.
	Keys
	// Revise is for rows that are borrowed in order to be changed. Only an Append cannot spoil that.
	Revise
	// Sole has the rows to itself. It is also the one mode of every other resource.
	Sole

	// The modes of the instant requests, which are never held.

	// Undone waits for Batches to become final.
	Undone
	// Stalled is what a load is presumed to wait for while a target keeps it waiting.
	Stalled

	// More modes of a table's rows. They come last because replicas know the others by their bits.

	// Cascade is for rows that a target's foreign key may change.
	Cascade
	// Read keeps the rows as they are.
	Read

	// Merge is an Append that depends on rows which are there: skip, update or a delete.
	Merge = Append | Rely
)

// conflicts gives the modes that each must wait for.
var conflicts = map[Mode]Mode{
	AccessShare:          AccessExclusive,
	RowShare:             Exclusive | AccessExclusive,
	RowExclusive:         Share | ShareRowExclusive | Exclusive | AccessExclusive,
	ShareUpdateExclusive: ShareUpdateExclusive | Share | ShareRowExclusive | Exclusive | AccessExclusive,
	Share:                RowExclusive | ShareUpdateExclusive | ShareRowExclusive | Exclusive | AccessExclusive,
	ShareRowExclusive:    RowExclusive | ShareUpdateExclusive | Share | ShareRowExclusive | Exclusive | AccessExclusive,
	Exclusive:            RowShare | RowExclusive | ShareUpdateExclusive | Share | ShareRowExclusive | Exclusive | AccessExclusive,
	AccessExclusive:      AccessExclusive<<1 - 1,

	Append:   Follower | Keys | Sole | Read,
	Rely:     Batches | Follower | Keys | Revise | Sole,
	Batches:  Rely | Follower | Keys | Revise | Sole | Read,
	Follower: Append | Rely | Batches | Keys | Revise | Sole | Read,
	Keys:     Append | Rely | Batches | Follower | Revise | Sole | Read,
	Revise:   Rely | Batches | Follower | Keys | Revise | Sole | Read,
	Sole:     Append | Rely | Batches | Follower | Keys | Revise | Sole | Read,
	Cascade:  Read,
	Read:     Append | Batches | Follower | Keys | Revise | Sole | Cascade,

	Undone:  Batches,
	Stalled: Append | Rely | Follower | Revise | Sole,
}

// Conflicts returns the modes that a request for m must wait for.
func (m Mode) Conflicts() (all Mode) {
	for rest := m; rest != 0; rest &= rest - 1 {
		all |= conflicts[rest&-rest]
	}
	return all
}

// A Lock is a resource in a mode.
type Lock struct {
	Resource string
	Mode     Mode
}

func (l Lock) stored() ledger.Lock {
	return ledger.Lock{Resource: l.Resource, Modes: uint32(l.Mode), Conflicts: uint32(l.Mode.Conflicts())}
}

// name is the same for a route's spelling of a table and its target's. Names that differ
// only in case share their locks, since some targets take them for one.
func name(p plan.Place) string {
	if p.Name.Schema == "public" {
		p.Name.Schema = ""
	}
	return strings.ToLower(p.String())
}

// OnTable locks a table in one of PostgreSQL's modes.
func OnTable(p plan.Place, mode Mode) Lock { return Lock{"table " + name(p), mode} }

// OnRows locks a table's rows.
func OnRows(p plan.Place, mode Mode) Lock { return Lock{"rows " + name(p), mode} }

// OnKey locks one row. Its resource has too few bits to give the key away.
func OnKey(p plan.Place, key []byte) Lock {
	return Lock{fmt.Sprintf("key %s %x", name(p), xxh3.Hash(key)>>40), Sole}
}

// OnCommit is held from before the pivot commits until a Follower has.
func OnCommit(p plan.Place) Lock { return Lock{"commit " + name(p), Sole} }

// OnCounters is Sole while copyfan numbers a table's rows, and Append while its target does.
func OnCounters(p plan.Place, mode Mode) Lock { return Lock{"counters " + name(p), mode} }

// OnName locks something that is in no target, such as a sequence or an advisory lock.
func OnName(name string, mode Mode) Lock { return Lock{"name " + name, mode} }

// OnTarget stands for the one lock of a target that has a single writer.
func OnTarget(target string) Lock { return Lock{"target " + target, Sole} }

// OnContent is held by the load that is storing some rows, which a digest names.
func OnContent(digest string) Lock { return Lock{"content " + digest, Sole} }
