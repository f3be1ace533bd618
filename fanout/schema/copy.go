package schema

import (
	"context"
	"maps"
	"math"
	"slices"

	"copyfan/fanout/declared"
	"copyfan/fanout/link"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

var createCopyTable = targets.CreateTable{
	Table: targets.Name{Table: targets.FactsTable},
	Columns: []targets.ColumnDef{
		{Name: "table_name", Type: value.Type{Kind: value.Varchar, Length: 400}, NotNull: true},
		{Name: "fact_key", Type: value.Type{Kind: value.Varchar, Length: 300}, NotNull: true}, // encoded, since it may hold a NUL
		{Name: "fact_value", Type: value.Type{Kind: value.Text}, NotNull: true},
	},
	Key: []string{"table_name", "fact_key"},
}

// A factCopy is the facts of one table in one target. Its methods are safe to repeat.
type factCopy struct {
	link  *link.Link
	table string       // the client's name
	name  targets.Name // the route's name for it in the target
	load  string       // under which a target may stage rows
}

func (c factCopy) tableName() []byte { return []byte(c.table + " " + c.name.String()) }

// read also returns the table of copies, or nil if there is none, or if a tight policy hides whether there is.
func (c factCopy) read(ctx context.Context) (*targets.Table, declared.Facts, error) {
	facts := declared.Facts{}
	store, err := c.link.Target.Describe(ctx, createCopyTable.Table)
	if pgerr.Is(err, pgerr.UndefinedTable, pgerr.InsufficientPrivilege) {
		return nil, facts, nil
	}
	if err != nil {
		return nil, nil, err
	}
	columns := columnsOf(store)
	q := targets.Query{Table: store, Columns: columns, Where: []targets.Condition{{Column: columns[0], Op: targets.Equal, Values: [][]byte{c.tableName()}}}}
	return store, facts, c.link.WithRollback(ctx, "", func(r targets.Reader) error {
		return r.Scan(ctx, q, func(b *targets.Batch) error {
			for row := range b.Len() {
				encoded, _ := b.Field(row, 1)
				key, err := declared.Decode[string](string(encoded))
				if err != nil {
					return err
				}
				text, _ := b.Field(row, 2)
				facts[key] = string(text)
			}
			return nil
		})
	})
}

// update lets a function change the facts, and stores the difference.
func (c factCopy) update(ctx context.Context, change func(declared.Facts)) error {
	store, old, err := c.read(ctx)
	if err != nil {
		return err
	}
	facts := maps.Clone(old)
	change(facts)
	facts = facts.Copied()
	if maps.Equal(old, facts) {
		return nil
	}
	if store == nil {
		if err = c.link.Change(ctx, createCopyTable); err == nil {
			store, err = c.link.Target.Describe(ctx, createCopyTable.Table)
		}
	}
	if err == nil {
		err = c.replace(ctx, store, old, facts)
	}
	if pgerr.Is(err, pgerr.DuplicateTable, pgerr.UniqueViolation) { // another session was first
		return pgerr.From(err).WithClass(pgerr.Retry)
	}
	return err
}

// columnsOf allows for a schemaless table, which may list only its keys.
func columnsOf(store *targets.Table) (columns []targets.Column) {
	for _, def := range createCopyTable.Columns {
		column := targets.Column{Name: def.Name, Type: def.Type}
		if i := targets.FindColumn(store.Columns, def.Name); i >= 0 {
			column = store.Columns[i]
		}
		columns = append(columns, column)
	}
	return columns
}

func (c factCopy) replace(ctx context.Context, store *targets.Table, old, facts declared.Facts) error {
	// No other step of the load has that number.
	plan, err := c.link.Target.Plan(targets.Spec{Table: store, Step: math.MaxInt32, Columns: columnsOf(store), OnConflict: targets.ConflictError})
	if err != nil {
		return err
	}
	either := maps.Clone(old)
	maps.Copy(either, facts)
	changed := slices.DeleteFunc(either.Keys(), func(key string) bool { return old[key] == facts[key] })
	for keys := range slices.Chunk(changed, targets.AmongRows) {
		if err := c.swap(ctx, store, plan, c.rows(old, keys), c.rows(facts, keys)); err != nil {
			return err
		}
	}
	return nil
}

func (c factCopy) swap(ctx context.Context, table *targets.Table, plan targets.Plan, stale, fresh *targets.Batch) error {
	if store, opts := c.link.Store, (targets.PutOptions{Load: c.load}); store != nil {
		if err := store.Remove(ctx, plan, stale, opts); err != nil {
			return err
		}
		_, err := store.Put(ctx, plan, targets.RowsOf(fresh), opts)
		return err
	}
	tx, err := c.link.Transactional.Begin(ctx, targets.TxOptions{Load: c.load})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	err = c.link.DeleteAmong(ctx, tx, targets.Query{Table: table, Among: &targets.Among{Plan: plan, Rows: stale}})
	if err == nil && fresh.Len() > 0 {
		_, err = tx.Write(ctx, plan, targets.RowsOf(fresh))
	}
	if err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// rows returns the facts that have one of the keys.
func (c factCopy) rows(facts declared.Facts, keys []string) *targets.Batch {
	b := &targets.Batch{Width: len(createCopyTable.Columns)}
	for _, key := range keys {
		if text, known := facts[key]; known {
			b.Add(c.tableName())
			b.Add([]byte(declared.Encode(key)))
			b.Add([]byte(text))
			b.EndRow(int64(b.Len() + 1))
		}
	}
	return b
}
