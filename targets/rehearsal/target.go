// Package rehearsal stands in for a target that must not be written to.
//
// Rows and DDL go to a private store. The real target is only read: for the tables that it has, each of which starts
// as an empty copy, and for what it would refuse. A table that a change has made or reshaped is described by asking the
// real target how it would create what the store now holds, so a new kind of change needs no code here.
package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// Store is a target whose transactions are editors, defaulters and savepointers, and have transactional DDL.
type Store interface {
	targets.Transactional
	targets.Lister
}

// Target has the markers and transactions of its store, and the limits of the real target.
type Target struct {
	Store
	actual targets.Target
	// scratch is where a table that the store lacks is copied to be read, which so takes no lock in the store.
	scratch Store

	mu      sync.Mutex
	inStore map[targets.Name]string // by any spelling of a table's name
	outside map[string]targets.Name
}

// New takes two empty stores. The caller closes all three targets.
func New(actual targets.Target, store, scratch Store) *Target {
	return &Target{
		Store: store, actual: actual, scratch: scratch,
		inStore: map[targets.Name]string{}, outside: map[string]targets.Name{},
	}
}

// batchRows stands for the real target's bound, which would only make more transactions in the store.
const batchRows = 20_000

// Traits implements targets.Target. The store takes batches if the real target does, so the engine refuses the same.
func (t *Target) Traits() targets.Traits {
	traits, actual := t.Store.Traits(), t.actual.Traits()
	traits.Schemas, traits.Schemaless = actual.Schemas, actual.Schemaless
	// Any other load keeps a transaction open, and DDL outside that would wait for the store's one writer.
	if actual.MaxTxRows > 0 {
		traits.MaxTxRows, traits.TransactionalDDL = batchRows, actual.TransactionalDDL
	}
	return traits
}

var capital = regexp.MustCompile(`[A-Z]`)

// local returns a table's name in the store, which has no schemas and ignores case.
func (t *Target) local(ctx context.Context, name targets.Name) (targets.Name, error) {
	t.mu.Lock()
	flat, known := t.inStore[name]
	t.mu.Unlock()
	if known {
		return targets.Name{Table: flat}, nil
	}
	spelled := name
	if table, err := t.actual.Describe(ctx, name); err == nil {
		spelled = table.Name
	} else if !isMissing(err) {
		return name, err
	}
	if flat = strings.TrimPrefix(spelled.String(), "public."); t.actual.Traits().Schemas {
		flat = capital.ReplaceAllString(flat, "^$0")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inStore[name], t.inStore[spelled] = flat, flat
	t.outside[flat] = cmp.Or(t.outside[flat], spelled)
	return targets.Name{Table: flat}, nil
}

func (t *Target) nameOf(local targets.Name) (name targets.Name, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name, known = t.outside[local.Table]
	return name, known
}

func isMissing(err error) bool { return pgerr.Is(err, pgerr.UndefinedTable) }

// Describe implements targets.Target.
func (t *Target) Describe(ctx context.Context, name targets.Name) (table *targets.Table, err error) {
	err = targets.WithReader(ctx, t, "", func(r targets.Reader) error {
		table, err = r.(*tx).Describe(ctx, name)
		return err
	})
	return table, err
}

// Tables implements targets.Lister.
func (t *Target) Tables(ctx context.Context) ([]targets.Name, error) {
	names, err := t.actual.(targets.Lister).Tables(ctx)
	stored, storeErr := t.Store.Tables(ctx)
	for _, local := range stored {
		if name, known := t.nameOf(local); known && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name targets.Name) bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		local := targets.Name{Table: t.inStore[name]}
		return slices.Contains(stored, departure(local)) && !slices.Contains(stored, local)
	}), cmp.Or(err, storeErr)
}

// A plan checks rows as the real target does. The store's own is made at each use.
type plan struct {
	targets.Plan
	spec targets.Spec
}

// Plan implements targets.Target.
func (t *Target) Plan(spec targets.Spec) (targets.Plan, error) {
	if spec.Image {
		spec.Image, spec.Columns = false, spec.Table.Stored()
	}
	actual, err := t.actual.Plan(spec)
	return &plan{actual, spec}, err
}

// Begin implements targets.Transactional.
func (t *Target) Begin(ctx context.Context, opts targets.TxOptions) (targets.Tx, error) {
	inner, err := t.Store.Begin(ctx, opts)
	if err != nil {
		return nil, err
	}
	x := &tx{storeTx: inner.(storeTx), target: t}
	if opts.Load != "" && t.lacksSavepoints(ctx) {
		return withoutSavepoints{x, x, x, x}, nil
	}
	return x, nil
}

type withoutSavepoints struct {
	targets.Tx
	targets.Editor
	targets.Defaulter
	targets.RuleLister
}

// lacksSavepoints is false for a target that takes batches, where the engine needs none.
func (t *Target) lacksSavepoints(ctx context.Context) (lacks bool) {
	if t.actual.Traits().MaxTxRows == 0 {
		_ = targets.WithReader(ctx, t.actual, "", func(r targets.Reader) error { // a target that is down fails elsewhere
			_, has := r.(targets.Savepointer)
			lacks = !has
			return nil
		})
	}
	return lacks
}

// departure names an empty table in the store, which says that the real table's description no longer holds.
// Being a table, it commits and rolls back with the change that it follows.
func departure(local targets.Name) targets.Name {
	return targets.Name{Table: fmt.Sprintf("%sdeparted %s", targets.OwnPrefix, local.Table)}
}
