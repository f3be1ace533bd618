package loader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"copyfan/internal/filestore"
	"copyfan/internal/pgerr"
	"copyfan/proxy/copyfile"
	"copyfan/targets"
	"copyfan/targets/value"
)

const maxNameBytes = 63

// infer reads the whole input, and returns the CREATE TABLE that holds it and its number of rows.
func (l *load) infer(ctx context.Context) (create string, rows int64, err error) {
	defer l.screen.Track("reading types", filestore.TotalSize(l.objects))()
	isOdd := func(o filestore.Object) bool {
		a, b := l.formatOf(o), l.formatOf(l.objects[0])
		return a != b && (a.HasNames() || b.HasNames())
	}
	if i := slices.IndexFunc(l.objects, isOdd); i >= 0 {
		return "", 0, badInput("a table cannot be inferred from %s and %s files together",
			l.formatOf(l.objects[0]), l.formatOf(l.objects[i])).
			WithHint("Create it from one kind first.")
	}
	p := &pass{load: l, declared: map[string]value.Type{}}
	if err := p.start(ctx); err != nil {
		return "", 0, err
	}
	defer p.close()
	key, err := l.key()
	if err != nil {
		return "", 0, err
	}
	tallies := make([]tally, len(l.columns))
	err = p.each(ctx, func(b *targets.Batch) error {
		rows += int64(b.Len())
		for i, c := range l.columns {
			if t, ok := p.declared[c.Name]; !ok || t.Is(value.JSON) {
				tallies[i].isJSON = ok
				tallies[i].addColumn(b, i)
			}
		}
		return nil
	})
	if err == nil {
		l.columns, err = l.conclude(tallies, rows, p)
	}
	return l.createSQL(key), rows, err
}

// conclude returns the columns with the types that Parquet has declared, or that their values have shown.
func (l *load) conclude(tallies []tally, rows int64, p *pass) ([]targets.Column, error) {
	if rows == 0 && l.formatOf(l.objects[0]) != copyfile.Parquet {
		return nil, badInput("the input has no rows to infer the table's types from")
	}
	columns := slices.Clone(l.columns)
	for i, t := range tallies {
		if declared, ok := p.declared[columns[i].Name]; ok && !t.isJSON {
			columns[i].Type = declared
			continue
		}
		if columns[i].Type = t.result(); !t.nearly() {
			continue
		}
		if t.total > 0 {
			err := badInput("the line looks like a total, not data").WithLine(t.total).WithHint("Remove it, or create the table yourself.")
			p.Locate(err)
			return nil, err
		}
		file, line := p.Place(t.firstOdd)
		l.notify(pgerr.Notice{Warning: true, Message: fmt.Sprintf("column %q is text and not %s because of %s, the first on line %d of %s",
			columns[i].Name, value.Type{Kind: t.kind}, counted(t.odd, "value"), line, file)})
	}
	return columns, nil
}

// key checks the names of the new table, and returns those of its key.
func (l *load) key() (key []string, err error) {
	names := copyfile.Names(l.columns)
	if i := slices.IndexFunc(names, func(name string) bool { return len(name) > maxNameBytes }); i >= 0 {
		return nil, pgerr.New(pgerr.InvalidName, "the name %q is longer than %d bytes", names[i], maxNameBytes).WithHint("Shorten it with --column-map.")
	}
	for _, name := range l.PrimaryKey {
		i := findName(names, name)
		if i < 0 {
			return nil, pgerr.New(pgerr.UndefinedColumn, "--primary-key names %q, and there is no such column", name).WithDetail("The columns are %s.", quoteNames(names))
		}
		key = append(key, names[i])
	}
	return key, nil
}

func (l *load) createSQL(key []string) string {
	var lines []string
	for _, c := range l.columns {
		lines = append(lines, quoteName(c.Name)+" "+c.Type.String())
	}
	if len(key) > 0 {
		lines = append(lines, "PRIMARY KEY ("+quoteNames(key)+")")
	}
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (\n  %s\n)", l.sqlName, strings.Join(lines, ",\n  "))
}
