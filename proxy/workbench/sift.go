package workbench

import (
	"context"
	"fmt"
	"io"
	"slices"

	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
)

// sift is for a condition that no target can apply. The workbench is sent only the key and the columns that
// the condition reads, and says which keys pass. It is nil where borrowing the whole table would cost less.
func (ls *loans) sift(ctx context.Context, l *loan, filter *statement.Filter) (pick, error) {
	columns := l.siftedColumns(filter)
	if columns == nil {
		return nil, nil
	}
	rows, err := ls.sendSifted(ctx, l, columns)
	if err != nil {
		return nil, err
	}
	source := statement.Source{From: fmt.Sprintf("(SELECT (r).* FROM (SELECT image::%s AS r FROM information_schema._sifted OFFSET 0) i) %s WHERE %s",
		pgfamily.SQL.Table(l.shape.Name), pgfamily.SQL.Ident(filter.Alias), filter.SQL)}
	var terms []statement.Term
	for _, c := range l.table.RowKey() {
		name := l.shapedName(c)
		terms = append(terms, statement.Term{Column: name, Op: "=", Value: pgfamily.SQL.Ident(name), Source: source})
	}
	keys, err := ls.workOut(ctx, l, terms)
	if err == nil {
		_, err = ls.session.link.Do(ctx, "SELECT information_schema._empty('information_schema._sifted', false)")
	}
	// A row costs about twice as much by its key as in a scan.
	if err != nil || keys == nil || keys.Count() > rows/2 {
		return nil, err
	}
	return byKeys(keys), nil
}

// siftedColumns is nil unless the table is locked against other loads, and its target finds rows by key
// cheaply. A put store charges for whole rows in any case, and a warehouse takes seconds for each query.
func (l *loan) siftedColumns(filter *statement.Filter) (columns []targets.Column) {
	key, link := l.table.RowKey(), l.table.Stored[0].Link
	if filter == nil || key == nil || !l.revising || link.Store != nil || link.Stages {
		return nil
	}
	for _, c := range key {
		if _, ok := l.narrowingColumn(l.shapedName(c)); !ok {
			return nil
		}
	}
	columns = key
	for _, name := range filter.Columns {
		at := targets.FindColumn(l.table.Columns, name)
		if shaped := l.shape.Column(name); shaped == nil || shaped.Generated || at < 0 {
			return nil
		}
		if c := l.table.Columns[at]; !slices.ContainsFunc(columns, func(has targets.Column) bool { return has.Name == c.Name }) {
			columns = append(columns, c)
		}
	}
	if len(columns) == len(l.table.Columns) {
		return nil
	}
	return columns
}

// sendSifted fills _sifted with records of the table that have NULL in every other column.
func (ls *loans) sendSifted(ctx context.Context, l *loan, columns []targets.Column) (rows int, _ error) {
	at, err := l.positions()
	if err != nil {
		return 0, err
	}
	for n, i := range at {
		at[n] = slices.IndexFunc(columns, func(c targets.Column) bool { return c.Name == l.table.Columns[i].Name })
	}
	reply, err := ls.session.link.Start(ctx, "COPY information_schema._sifted FROM STDIN (FORMAT binary)")
	if err != nil {
		return 0, err
	}
	data, images := []byte(binaryHeader), imager{columns: columns, at: at}
	err = feed(reply, func(w io.Writer) error {
		err := ls.in.Txn.Scan(ctx, l.table.Only(), columns, nil, 0, func(b *targets.Batch) error {
			for row := range b.Len() {
				data = images.appendField(append(data, 0, 1), b, row)
			}
			_, err := w.Write(data)
			data, rows = data[:0], rows+b.Len()
			return err
		})
		if err == nil {
			_, err = w.Write(append(data, binaryTrailer...))
		}
		return err
	})
	return rows, err
}
