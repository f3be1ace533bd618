package mysql

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"copyfan/targets"
)

// Preview implements targets.Previewer.
func (t *Target) Preview(ctx context.Context, change targets.Change) (*targets.Table, error) {
	c, creates := change.(targets.CreateTable)
	if !creates {
		return nil, nil
	}
	s, err := t.openSession(ctx)
	if err != nil {
		return nil, err
	}
	defer s.release()
	c = c.Unambiguous()
	items, err := s.tableItems(c, false)
	if err := cmp.Or(checkName(c.Table.Table), err); err != nil {
		return nil, err
	}
	l := &layout{server: *s.server, table: targets.Table{Name: c.Table}}
	for i, def := range c.Columns {
		mysqlType := strings.Fields(strings.TrimPrefix(items[i], plain.Ident(def.Name)))[0]
		stored := storedAs(def.Type, mysqlType)
		stored.Column, stored.server, stored.comment = def.Column(def.Type), l.server, memoComment(def)
		stored.octets = math.MaxInt32
		_, _ = fmt.Sscanf(strings.TrimPrefix(stored.columnType, stored.dataType), "(%d,%d", &stored.precision, &stored.scale)
		if stored.chars = int64(stored.precision); stored.storage == asText {
			stored.charset, stored.collation = "utf8mb4", s.collation()
		} else if stored.dataType == "varbinary" {
			stored.octets = stored.chars
		}
		stored.resolve()
		l.columns = append(l.columns, *stored)
	}
	l.finish()
	l.table.Key = c.Key
	t.catalog.Put(c.Table, l)
	return &l.table, nil
}
