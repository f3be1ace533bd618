package contract

import (
	"slices"
	"strings"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/value"
)

// apply tries again while the service is busy, as the engine does.
func (d *direct) apply(change targets.Change) (err error) {
	for range 5 {
		if err = targets.Apply(d.ctx, d.target, change); !pgerr.IsTransient(err) {
			break
		}
	}
	return err
}

// creation returns the definition under a new name, and the change that creates it.
func (d *direct) creation(def backend.Table) (backend.Table, targets.CreateTable) {
	def.Name = rig.Unique(def.Name + "_")
	change := targets.CreateTable{Table: targets.Name{Table: def.Name}, Key: def.Key}
	for _, c := range def.Columns {
		column := targets.ColumnDef{Name: c.Name, Type: valueTypes[c.Type], NotNull: c.NotNull || slices.Contains(def.Key, c.Name)}
		if c.Default != "" {
			column.Default = &targets.Default{Value: []byte(strings.Trim(c.Default, "'"))}
		}
		change.Columns = append(change.Columns, column)
	}
	rig.Cleanup(d.t, func() error { return d.backend.Native.Drop(def) })
	return def, change
}

// createThrough has the target make a table.
func (d *direct) createThrough(def backend.Table) table {
	d.t.Helper()
	def, change := d.creation(def)
	must(d.t, d.apply(change))
	return d.describe(def)
}

func (d *direct) wantMissing(name targets.Name) {
	d.t.Helper()
	_, err := d.target.Describe(d.ctx, name)
	d.wantCode(err, pgerr.UndefinedTable)
}

// declared is the type that clients see.
func declared(c targets.Column) string {
	if c.Declared != nil {
		return c.Declared.String()
	}
	return c.Type.String()
}

func applyCreateAndDrop(d *direct) {
	def, change := d.creation(pairs)
	must(d.t, d.apply(change))
	d.wantCode(d.apply(change), pgerr.DuplicateTable)
	tb := d.describe(def)
	if !slices.Equal(tb.Key, def.Key) {
		d.t.Errorf("the key is %q, want %q", tb.Key, def.Key)
	}
	// PostgreSQL keeps all these keys apart.
	rows := []string{"a|b|1", "A|b|2", "á|b|3"}
	d.write(d.plan(tb, targets.ConflictError), rows...)
	d.wantStored(tb, rows...)

	must(d.t, d.apply(targets.DropTable{Table: tb.Table}))
	d.wantMissing(change.Table)
}

func applyDeclaredTypes(d *direct) {
	_, change := d.creation(typed)
	for name, typ := range map[string]value.Type{
		"tiny": {Kind: value.Int2}, "single": {Kind: value.Float4}, "fixed": {Kind: value.Char, Length: 3},
		"any_number": {Kind: value.Numeric}, "any_length": {Kind: value.Varchar}, "clock": {Kind: value.Time},
		"millis": {Kind: value.Timestamp, Scale: 3, Scaled: true}, "span": {Kind: value.Interval}, "address": {Kind: value.Inet},
		"plain_json": {Kind: value.JSON}, "numbers": {Kind: value.Int4, Array: true},
	} {
		change.Columns = append(change.Columns, targets.ColumnDef{Name: name, Type: typ})
	}
	must(d.t, d.apply(change))

	// Another connection knows only what the database remembers.
	described, err := d.backend.Target(d.t).Describe(d.ctx, change.Table)
	must(d.t, err)
	if len(described.Columns) != len(change.Columns) {
		d.t.Fatalf("got the columns %+v", described.Columns)
	}
	for i, want := range change.Columns {
		wantEqual(d.t, "type of "+want.Name, declared(described.Columns[i]), want.Type.String())
	}

	// A new table of the same name inherits nothing.
	must(d.t, d.apply(targets.DropTable{Table: described}))
	plain := backend.Table{Name: change.Table.Table, Key: byID, Columns: []backend.Column{
		{Name: "id", Type: backend.Bigint}, {Name: "numbers", Type: backend.Bigint},
	}}
	must(d.t, d.backend.Native.Create(plain))
	wantEqual(d.t, "type in the new table", declared(d.describe(plain).Columns[1]), "bigint")
}

func applyDefaults(d *direct) {
	def := tickets
	def.Columns = slices.Clone(def.Columns)
	def.Columns[4].Default = `it's a \ "note"`
	tb := d.createThrough(def)
	d.write(d.plan(tb, targets.ConflictError, "id", "title"), "1|a")
	d.wantStored(tb, `1|a|new|7|it's a \ "note"`)
}

func applyHostileNames(d *direct) {
	tb := d.createThrough(hostile(d.backend.Lacks))
	useEveryStatement(d, tb)
	must(d.t, d.apply(targets.DropTable{Table: tb.Table}))
	d.wantMissing(tb.Name)
}

func applyRename(d *direct) {
	before := d.createThrough(typed)
	d.write(d.plan(before, targets.ConflictError, "id", "words"), "1|kept")
	def, _ := d.creation(typed)
	must(d.t, d.apply(targets.RenameTable{Table: before.Table, To: def.Name}))
	d.wantMissing(before.Name)
	after := d.describe(def)
	for i, c := range before.Columns {
		wantEqual(d.t, "type of "+c.Name, declared(after.Columns[i]), declared(c))
	}
	d.wantStored(after, `1|\N|kept`+strings.Repeat(`|\N`, 10))
}

// applyAddKey also shows that a hidden key, where a target adds one, stays hidden.
func applyAddKey(d *direct) {
	def := keyless
	def.Columns = slices.Clone(def.Columns)
	def.Columns[0].NotNull = true
	tb := d.createThrough(def)
	wantEqual(d.t, "columns", len(tb.Columns), len(def.Columns))
	d.write(d.plan(tb, targets.ConflictError), "1|a|x")

	err := d.apply(targets.AddKey{Table: tb.Table, Columns: byID})
	tb = d.describe(tb.def)
	if pgerr.Is(err, pgerr.FeatureNotSupported) {
		wantEqual(d.t, "columns in a key that was refused", len(tb.Key), 0)
	} else {
		must(d.t, err)
		plan := d.plan(tb, targets.ConflictError)
		_, err = d.tryWrite(plan, d.batch(plan, 1, "1|clash|x"))
		d.wantCode(err, pgerr.UniqueViolation)
	}
	d.wantStored(tb, "1|a|x")
}

func applySchema(d *direct) {
	const schema = `contract "tests"`
	must(d.t, d.apply(targets.CreateSchema{Schema: schema}))
	must(d.t, d.apply(targets.CreateSchema{Schema: schema}))

	usual := d.create(people)
	_, change := d.creation(people)
	change.Table = targets.Name{Schema: schema, Table: usual.def.Name}
	must(d.t, d.apply(change))
	described, err := d.target.Describe(d.ctx, change.Table)
	must(d.t, err)
	other := table{def: usual.def, Table: described, columns: described.Columns}
	d.write(d.plan(other, targets.ConflictError), "1|a|x")
	tx := d.begin()
	wantRows(d.t, "scanned", d.scan(tx, other, other.query()), []string{"1|a|x"})
	tx.Rollback()

	must(d.t, d.apply(targets.DropTable{Table: described}))
	d.wantStored(usual)
}

func applyRollback(d *direct) {
	def, change := d.creation(people)
	for _, commit := range []bool{false, true} {
		tx := d.begin()
		editor := tx.(targets.Editor)
		must(d.t, editor.Apply(d.ctx, change))
		described, err := editor.Describe(d.ctx, change.Table)
		must(d.t, err)
		tb := table{def: def, Table: described, columns: described.Columns}
		d.writeIn(tx, d.plan(tb, targets.ConflictError), "1|a|x")
		if commit {
			must(d.t, tx.Commit(d.ctx))
			d.wantStored(tb, "1|a|x")
		} else {
			tx.Rollback()
			d.wantMissing(change.Table)
		}
	}
}

func applyMaintain(d *direct) {
	tb := d.create(people, "1|a|x")
	must(d.t, d.apply(targets.Maintain{Table: tb.Table, Analyze: true}))
	must(d.t, d.apply(targets.Maintain{Table: tb.Table, Analyze: true, Vacuum: true}))
	d.wantStored(tb, "1|a|x")
}

func applyAndDescribe(d *direct) {
	_, change := d.creation(people)
	tx := d.begin()
	editor := tx.(targets.Editor)
	must(d.t, editor.Apply(d.ctx, change))
	_, err := editor.Describe(d.ctx, targets.Name{Table: rig.Unique("missing_")})
	d.wantCode(err, pgerr.UndefinedTable)
	described, err := editor.Describe(d.ctx, change.Table)
	must(d.t, err)
	wantEqual(d.t, "columns", len(described.Columns), len(people.Columns))
	must(d.t, tx.Commit(d.ctx))
}
