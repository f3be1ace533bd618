package declared

import (
	"context"
	"maps"
	"math"
	"slices"

	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// CopyTable has a row for each fact that a target keeps. It is in the target's default schema, once a table there needs it.
const CopyTable = targets.OwnPrefix + "facts_v1"

// rowsAtOnce is within what any target takes in one transaction.
const rowsAtOnce = 500

var createCopyTable = targets.CreateTable{
	Table: targets.Name{Table: CopyTable},
	Columns: []targets.ColumnDef{
		{Name: "table_name", Type: value.Type{Kind: value.Varchar, Length: 400}, NotNull: true},
		{Name: "fact_key", Type: value.Type{Kind: value.Varchar, Length: 300}, NotNull: true}, // encoded, since it may hold a NUL
		{Name: "fact_value", Type: value.Type{Kind: value.Text}, NotNull: true},
	},
	Key: []string{"table_name", "fact_key"},
}

// A Copy is the facts of one table in one target. Its methods are safe to repeat.
type Copy struct {
	Target targets.Target
	Table  string       // the client's name
	Name   targets.Name // the route's name for it in the target
	Load   string       // under which a target may stage rows
}

func (c Copy) tableName() []byte { return []byte(c.Table + " " + c.Name.String()) }

// Read returns the facts.
func (c Copy) Read(ctx context.Context) (Facts, error) {
	store, err := c.describe(ctx)
	if err != nil {
		return nil, err
	}
	return c.read(ctx, store)
}

// Update lets a function change the facts, and stores the difference.
func (c Copy) Update(ctx context.Context, change func(Facts)) error {
	store, err := c.describe(ctx)
	if err != nil {
		return err
	}
	old, err := c.read(ctx, store)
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
		store, err = c.create(ctx)
	}
	if err == nil {
		err = c.replace(ctx, store, old, facts)
	}
	if pgerr.Is(err, pgerr.DuplicateTable) || pgerr.Is(err, pgerr.UniqueViolation) { // another session was first
		return pgerr.From(err).WithClass(pgerr.Retry)
	}
	return err
}

// describe returns nil if there is no such table, or if a tight policy hides whether there is.
func (c Copy) describe(ctx context.Context) (*targets.Table, error) {
	store, err := c.Target.Describe(ctx, createCopyTable.Table)
	if pgerr.Is(err, pgerr.UndefinedTable) || pgerr.Is(err, pgerr.InsufficientPrivilege) {
		return nil, nil
	}
	return store, err
}

func (c Copy) create(ctx context.Context) (*targets.Table, error) {
	if err := c.commit(ctx, func(tx targets.Tx) error { return tx.Apply(ctx, createCopyTable) }); err != nil {
		return nil, err
	}
	return c.Target.Describe(ctx, createCopyTable.Table)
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

func (c Copy) read(ctx context.Context, store *targets.Table) (Facts, error) {
	facts := Facts{}
	if store == nil {
		return facts, nil
	}
	tx, err := c.Target.Begin(ctx, targets.TxOptions{})
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	columns := columnsOf(store)
	where := []targets.Condition{{Column: columns[0], Op: targets.Equal, Values: [][]byte{c.tableName()}}}
	return facts, tx.Scan(ctx, targets.Query{Table: store, Columns: columns, Where: where}, func(b *targets.Batch) error {
		for row := range b.Len() {
			encoded, _ := b.Field(row, 1)
			key, err := Decode[string](string(encoded))
			if err != nil {
				return err
			}
			text, _ := b.Field(row, 2)
			facts[key] = string(text)
		}
		return nil
	})
}

func (c Copy) replace(ctx context.Context, store *targets.Table, old, facts Facts) error {
	// No other step of the load has that number.
	plan, err := c.Target.Plan(targets.Spec{Table: store, Step: math.MaxInt32, Columns: columnsOf(store), OnConflict: targets.ConflictError})
	if err != nil {
		return err
	}
	either := maps.Clone(old)
	maps.Copy(either, facts)
	changed := slices.DeleteFunc(either.Keys(), func(key string) bool { return old[key] == facts[key] })
	for keys := range slices.Chunk(changed, rowsAtOnce) {
		err := c.commit(ctx, func(tx targets.Tx) (err error) {
			if stale := c.rows(old, keys); stale.Len() > 0 {
				err = tx.DeleteKeys(ctx, plan, stale)
			}
			if fresh := c.rows(facts, keys); err == nil && fresh.Len() > 0 {
				_, err = tx.Write(ctx, plan, targets.RowsOf(fresh))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// rows returns the facts that have one of the keys.
func (c Copy) rows(facts Facts, keys []string) *targets.Batch {
	b := &targets.Batch{Width: len(createCopyTable.Columns)}
	for _, key := range keys {
		if text, known := facts[key]; known {
			b.Add(c.tableName())
			b.Add([]byte(Encode(key)))
			b.Add([]byte(text))
			b.EndRow(int64(b.Len() + 1))
		}
	}
	return b
}

func (c Copy) commit(ctx context.Context, work func(targets.Tx) error) error {
	tx, err := c.Target.Begin(ctx, targets.TxOptions{Load: c.Load})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}
