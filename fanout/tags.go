package fanout

import (
	"context"
	"errors"
	"slices"
	"strings"

	"copyfan/fanout/ledger"
)

// Loads find one another by tags. A load takes its turn by publishing its own, looking
// for those that exclude it, and stepping back if it finds any.
const openTag = "open" // recovery has to keep an eye on it

func soleTag(p Place) string         { return "sole:" + p.String() }      // it needs the table to itself
func busyTag(p Place) string         { return "busy:" + p.String() }      // it is writing batches there
func schemaTag(p Place) string       { return schemaPrefix + p.String() } // it is changing the table
func leftTag(p Place) string         { return "left:" + p.String() }      // a rerun there must allow for it
func digestTag(digest string) string { return "digest:" + digest }        // it is committing these rows

// Rows of an adding load may yet be undone by their keys, so no merging load, one with
// skip or update, may overwrite them or count on them until it has ended.
func addingTag(p Place) string  { return "adding:" + p.String() }
func mergingTag(p Place) string { return "merging:" + p.String() }

// A follower's delete or merge may be replayed after its locks were lost, so no later load may commit there first.
func followingTag(p Place) string { return "following:" + p.String() }

// A TRUNCATE or DROP that waits for its commit would take the rows of a load that came after it.
func emptyingTag(table string) string { return emptyingPrefix + table }

const schemaPrefix, emptyingPrefix = "schema:", "emptying:"

// A load that is emptying one table says which others it waits for, so that a deadlock shows.
func wantingTag(emptying string) string { return "wanting:" + emptying }

func (p *plan) tags(state ledger.State) (tags []string) {
	if state.Active() || len(p.Closes)+len(p.Contents) > 0 {
		tags = slices.Clone(p.Locks)
	}
	if p.answering != "" {
		tags = addNew(tags, p.answering)
	}
	for _, place := range p.Left {
		tags = append(tags, leftTag(place))
	}
	if !p.Swept || len(tags) > 0 {
		tags = append(tags, openTag)
	}
	return tags
}

// find returns the other loads that have any of the tags.
func (j *job) find(ctx context.Context, tags []string) ([]*ledger.Record, error) {
	e := j.engine
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	var resting []*ledger.Record
	e.mu.Lock()
	for _, r := range e.resting {
		if hasAny(r, tags) {
			resting = append(resting, r)
		}
	}
	e.mu.Unlock()
	// These come first: one that recovery puts back meanwhile is then found either way.
	var found []*ledger.Record
	for _, r := range resting {
		if _, err := e.cfg.Ledger.Get(ctx, r.ID); errors.Is(err, ledger.ErrNotFound) {
			found = append(found, r)
		}
	}
	for _, held := range e.heldJobs() {
		if held != j && held.has(tags) {
			found = append(found, held.snapshot())
		}
	}
	listed, err := e.cfg.Ledger.Find(ctx, tags...)
	if err != nil {
		if errors.Is(err, context.Canceled) {
			return nil, err
		}
		return nil, ledgerDown(err)
	}
	found = slices.DeleteFunc(append(found, listed...), func(r *ledger.Record) bool { return r.ID == j.id })
	slices.SortStableFunc(found, func(a, b *ledger.Record) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(found, func(a, b *ledger.Record) bool { return a.ID == b.ID }), nil
}

func (j *job) has(tags []string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return hasAny(&j.record, tags)
}

func hasAny(r *ledger.Record, tags []string) bool {
	return slices.ContainsFunc(r.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
}
