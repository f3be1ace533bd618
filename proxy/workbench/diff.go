package workbench

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"copyfan/fanout"
	"copyfan/fanout/ingest"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/foreignkey"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/sqltext"
)

// A diff is what a statement has made of one table's rows. An update leaves a row that is gone, and one that is new.
type diff struct {
	*run
	*loan
	// made is set when the targets have a new table, which takes all the rows.
	made            bool
	hasChangedChild bool
	gone            int64
	// keysStay is set once every gone row is known to have a new one with its key.
	keysStay bool
}

// isNew is the condition for a row t that was not lent as it is.
func (d *diff) isNew() string {
	if d.made || d.lender == 0 {
		return "true"
	}
	parts := sqltext.List(d.rewrittenParts, func(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) })
	return fmt.Sprintf("(t.xmin <> '%d'::pg_catalog.xid OR t.tableoid = ANY ('{%s}'::pg_catalog.oid[]))", d.lender, parts)
}

// newRows and goneRows are items of a FROM. A gone row is g.r, and has g.stamp.
func (d *diff) newRows() string {
	return "(SELECT * FROM " + d.from() + " t WHERE " + d.isNew() + ") n"
}

func (d *diff) goneRows() string {
	return fmt.Sprintf("(SELECT stamp, image::%s AS r FROM information_schema._gone WHERE relation = %d OFFSET 0) g", pgfamily.SQL.Table(d.shape.Name), d.oid)
}

// list spells some columns of the new row n, or of the gone row (g.r).
func (d *diff) list(row string, columns []targets.Column) string {
	return sqltext.List(columns, func(c targets.Column) string { return row + "." + d.spell(c) })
}

func (d *diff) spell(c targets.Column) string { return pgfamily.SQL.Ident(d.shapedName(c)) }

// shapedName is what the workbench calls one of the table's columns.
func (l *loan) shapedName(c targets.Column) string {
	for _, shaped := range l.shape.Columns {
		if i := targets.FindColumn(l.table.Columns, shaped.Name); i >= 0 && l.table.Columns[i].Name == c.Name {
			return shaped.Name
		}
	}
	return c.Name
}

// sameKey compares text, since a target keeps a key as it is spelled.
func (d *diff) sameKey() string {
	var terms []string
	for _, c := range d.table.RowKey() {
		terms = append(terms, fmt.Sprintf(`n.%[1]s::pg_catalog.text COLLATE "C" = (g.r).%[1]s::pg_catalog.text COLLATE "C"`, d.spell(c)))
	}
	return strings.Join(terms, " AND ")
}

func (d *diff) storedColumns() []targets.Column {
	return (&targets.Table{Columns: d.table.Columns}).Stored()
}

func (d *diff) findGone(ctx context.Context) (err error) {
	if _, err := d.positions(); err != nil || d.made || d.lender == 0 || !d.revised && !d.rewritten {
		return err
	}
	d.gone, err = call[int64](ctx, d.session, "_find_gone", struct {
		Relation uint32 `json:"relation"`
		Bytes    int64  `json:"bytes"`
		From     string `json:"from"`
		New      string `json:"new"`
	}{d.oid, d.bytes, d.from(), d.isNew()})
	if err != nil || d.gone == 0 || d.in.Settings().DryRun {
		return err
	}
	keys, err := foreignkey.To(ctx, d.in, d.table)
	for i := 0; err == nil && i < len(keys); i++ {
		err = d.suspect(ctx, keys[i])
	}
	return err
}

// suspect notes the values that the table, as a parent, has lost.
func (d *diff) suspect(ctx context.Context, key foreignkey.Key) error {
	var columns []targets.Column
	var at []int
	for i, name := range key.ParentColumns {
		column, err := d.table.Column(name)
		if err != nil {
			return err
		}
		columns, at = append(columns, column), append(at, i)
	}
	sql := "SELECT " + d.list("(g.r)", columns) + " FROM " + d.goneRows() + " EXCEPT SELECT " + d.list("n", columns) + " FROM " + d.newRows()
	suspects := d.session.Keys.Suspect(d.in, key, columns, true)
	return d.session.read(ctx, sql, columns, false, func(rows ingest.Source) error {
		return ingest.Drain(rows, len(columns), func(b *targets.Batch) error { return suspects.Add(b, at) })
	})
}

func (d *diff) remove(ctx context.Context) error {
	columns, where := d.table.RowKey(), " WHERE NOT EXISTS (SELECT FROM "+d.newRows()+" WHERE "+d.sameKey()+")"
	if d.gone == 0 {
		return nil
	} else if columns == nil {
		columns, where = d.storedColumns(), ""
	}
	cascaded, following, err := d.cascaded()
	if err != nil {
		return err
	}
	options := fanout.WriteOptions{Columns: columns, Remove: true, Stamped: true, Cascaded: cascaded}
	rows, err := d.write(ctx, "SELECT "+d.list("(g.r)", columns)+", g.stamp FROM "+d.goneRows()+where, options)
	d.keysStay = rows == 0
	// A target would take a changed key for a delete, and so delete the rows that still refer to it.
	cascades := slices.ContainsFunc(d.table.Stored[0].Referrers, func(r targets.Referrer) bool { return r.Cascades && !slices.Contains(following, r.Table) })
	if err == nil && cascades && rows > d.deleted && !d.rewritten {
		return pgerr.Unsupported("changing a key of "+d.table.Name+", from which a foreign key cascades in its target", "Insert the row with its new key, update those that refer to it, and delete the old one.")
	}
	return err
}

// cascaded returns the tables in which the workbench has run the actions of the target's
// foreign keys, and the stored names of those among them whose rows follow a changed key.
func (d *diff) cascaded() (tables []*schema.Table, following []targets.Name, _ error) {
	for _, name := range ddl.Referring(d.table) {
		child := d.stock.tables[ddl.Named(name)]
		if child.Table == nil || !d.stock.cascades[d.table.FullName()] {
			continue
		}
		keys, err := ddl.KeysTo(child, d.table)
		if err != nil {
			return nil, nil, err
		} else if keys == nil {
			continue
		}
		tables = append(tables, child.Table)
		if !slices.ContainsFunc(keys, func(k statement.Constraint) bool { return k.OnUpdate == "" || k.OnUpdate == "RESTRICT" }) {
			following = append(following, child.Stored[0].Name)
		}
	}
	return tables, following, nil
}

func (d *diff) update(ctx context.Context) error {
	if d.gone == 0 || d.table.RowKey() == nil {
		return nil
	}
	columns := d.storedColumns()
	sql := "SELECT " + d.list("n", columns) + ", g.stamp FROM " + d.newRows() + " JOIN " + d.goneRows() + " ON " + d.sameKey()
	_, err := d.write(ctx, sql, fanout.WriteOptions{Columns: columns, OnConflict: targets.ConflictUpdate, Stamped: true})
	return err
}

func (d *diff) insert(ctx context.Context) error {
	if d.keysStay && !d.inserted && !d.rewritten { // so each new row was an update
		return nil
	}
	options := fanout.WriteOptions{Columns: d.storedColumns()}
	sql := "SELECT " + d.list("n", options.Columns) + " FROM " + d.newRows()
	if d.gone > 0 && d.table.RowKey() != nil {
		sql += " WHERE NOT EXISTS (SELECT FROM " + d.goneRows() + " WHERE " + d.sameKey() + ")"
	}
	if o := d.st.outline; !d.made && d.st.names(d.table) && o.Refs[0].Use == statement.Inserts && !o.Resolves && mayMean(d.st.Subject, d.table.FullName()) {
		// The route's on_conflict is for plain inserts.
		asked := d.in.LoadOptions(d.table, options.Columns)
		if options.OnConflict, options.Verify = asked.OnConflict, asked.Verify; d.st.load != nil {
			options.SkipRepeats, options.Origin = d.st.load.SkipRepeats, d.st.load.Origin
		}
		if options.OnConflict == targets.ConflictUpdate && o.Inserted != nil && len(o.Inserted) < len(options.Columns)-len(d.table.Rules().Generated) {
			return pgerr.Unsupported("on_conflict: update with this INSERT of some columns", "Write ON CONFLICT with DO UPDATE, or give every column.")
		}
	}
	_, err := d.write(ctx, sql, options)
	return err
}

// write makes a statement of the engine of a query's rows, if there are any.
func (d *diff) write(ctx context.Context, sql string, options fanout.WriteOptions) (written int64, _ error) {
	options.DryRun, options.Derived = d.in.Settings().DryRun, d.revising || d.whole || len(d.picks) > 0
	options.Locate = func(e *pgerr.Error) { e.Line = 0 } // the rows are in no order that the client knows
	err := d.session.read(ctx, sql, options.Columns, options.Stamped, func(rows ingest.Source) error {
		if !options.Remove {
			rows = d.session.Keys.Watch(d.in, d.table, options.Columns, rows)
		}
		w, err := d.in.Txn.Prepare(ctx, d.table.Only(), options)
		if err != nil {
			return err
		}
		result, err := w.Run(ctx, rows)
		written = result.Rows
		return err
	})
	if err != nil && pgerr.From(err).Line > 0 {
		placeless := *pgerr.From(err)
		placeless.Line, placeless.Logged = 0, "a row was refused"
		return 0, &placeless
	}
	return written, err
}
