package workbench

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/fanout/borrow"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/relay"
	"copyfan/targets"
	"copyfan/targets/value"
)

// largeLoan is the number of rows from which a client is told that a table was read whole.
const largeLoan = 100_000

// lend gives each table the rows that it lacks.
func (ls *loans) lend(ctx context.Context) error {
	var tables []*schema.Table
	stale := slices.DeleteFunc(ls.all(), func(l *loan) bool { return !l.stale })
	for _, l := range stale {
		tables = append(tables, l.table.Table)
	}
	waits := ls.in.Txn.Locks().Waits()
	err := ls.in.BeginRead(ctx, tables...)
	if err == nil && ls.in.Txn.Locks().Waits() > waits {
		return errAgain
	}
	for i := 0; err == nil && i < len(stale); i++ {
		err = ls.fill(ctx, stale[i])
	}
	return err
}

func (ls *loans) fill(ctx context.Context, l *loan) (err error) {
	s := ls.session
	if err = ls.describe(ctx, l); err == nil && l.rows > 0 {
		err = perform(ctx, s, "_clear", clearing{Relations: []uint32{l.oid}})
	}
	if err != nil {
		return err
	}
	l.rows, l.sum, l.bytes, l.lender, l.stale = 0, 0, 0, 0, false
	reply, err := s.link.Start(ctx, "COPY information_schema._lent FROM STDIN (FORMAT binary)")
	if err == nil {
		err = feed(reply, func(w io.Writer) error { return ls.pour(ctx, l, w) })
	}
	if err != nil || l.rows == 0 {
		return err
	}
	if l.whole && l.rows >= largeLoan {
		ls.in.Client.Notice("the workbench has read all %d rows of %s", l.rows, l.table.Name)
	}
	l.lender, err = call[uint32](ctx, s, "_lend", struct {
		Relation uint32 `json:"relation"`
		Rows     int64  `json:"rows"`
		Bytes    int64  `json:"bytes"`
		Changes  bool   `json:"changes"`
		Joins    bool   `json:"joins"`
	}{l.oid, l.rows, l.bytes, l.revising, len(ls.st.outline.Refs) > 1 || len(ls.stock.code) > 0})
	return err
}

// feed answers a COPY FROM.
func feed(reply *relay.Reply, pour func(io.Writer) error) error {
	_, err := reply.Each(func(pgproto3.BackendMessage) error { return reply.Feed(pour) })
	return err
}

const binaryHeader, binaryTrailer = "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00", "\xff\xff"

// pour writes a table's wanted rows as binary COPY data for _lent.
func (ls *loans) pour(ctx context.Context, l *loan, w io.Writer) error {
	at, err := l.positions()
	if err != nil {
		return err
	}
	picks := l.picks
	if l.whole {
		picks = []pick{func(do func(borrow.Pick) error) error { return do(borrow.Pick{}) }}
	}
	data, images := []byte(binaryHeader), imager{columns: l.table.Columns, at: at}
	firstPick := map[int64]int{} // by stamp: a row that two picks hold is lent once
	for n, each := range picks {
		emit := func(b *targets.Batch) error {
			for row, stamp := range b.Lines {
				if first, seen := firstPick[stamp]; seen && first != n {
					continue
				} else if n < len(picks)-1 {
					firstPick[stamp] = n
				}
				data = binary.BigEndian.AppendUint32(append(data, 0, 4, 0, 0, 0, 4), l.oid)
				data = binary.BigEndian.AppendUint64(append(data, 0, 0, 0, 8), uint64(l.rows))
				data = binary.BigEndian.AppendUint64(append(data, 0, 0, 0, 8), uint64(stamp))
				start := len(data)
				data = images.appendField(data, b, row)
				l.rows, l.sum, l.bytes = l.rows+1, l.sum+stamp, l.bytes+int64(len(data)-start)
			}
			if err := ls.checkSize(l); err != nil {
				return err
			}
			_, err := w.Write(data)
			data = data[:0]
			return err
		}
		if err := each(func(p borrow.Pick) error {
			p.Whole, p.AsLoaded = l.revising, true
			return ls.in.Txn.Borrow(ctx, l.table.Only(), p, emit)
		}); err != nil {
			return err
		}
	}
	_, err = w.Write(append(data, binaryTrailer...))
	return err
}

func (ls *loans) checkSize(last *loan) error {
	var total int64
	for _, l := range ls.byOID {
		total += l.bytes
	}
	if limit := ls.session.cfg.BorrowedBytes; total > limit {
		return pgerr.New(pgerr.ConfigLimitExceeded, "the statement would borrow more than %d bytes of rows, at %s", limit, last.table.Name).
			WithHint("Give it a condition on the table's key or on a column's value, or raise `limits.borrowed`.")
	}
	return nil
}

// positions returns where the table's targets have each column of its shape.
func (l *loan) positions() (at []int, _ error) {
	for _, c := range l.shape.Columns {
		i := targets.FindColumn(l.table.Columns, c.Name)
		if i < 0 {
			return nil, pgerr.New(pgerr.UndefinedColumn, "column %q of %s is no longer in its target", c.Name, l.table.Name).
				WithHint("Put it back there, or create the table again through copyfan.")
		}
		at = append(at, i)
	}
	return at, nil
}

// An imager spells rows as the text of records.
type imager struct {
	columns []targets.Column
	at      []int // of each of the record's fields among the columns, or -1 for NULL
	text    []byte
}

var plainText value.Settings

// appendField appends a row's image as a field of a binary COPY.
func (im *imager) appendField(dst []byte, b *targets.Batch, row int) []byte {
	start := len(dst) + 4
	dst = im.append(append(dst, 0, 0, 0, 0), b, row)
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func (im *imager) append(dst []byte, b *targets.Batch, row int) []byte {
	separator := byte('(')
	for _, i := range im.at {
		if dst, separator = append(dst, separator), ','; i < 0 {
			continue
		}
		field, null := b.Field(row, i)
		if null {
			continue
		}
		im.text = value.AppendText(im.text[:0], &im.columns[i].Type, field, &plainText)
		dst = append(dst, '"')
		for rest := im.text; ; {
			n := bytes.IndexAny(rest, `"\`)
			if n < 0 {
				dst = append(append(dst, rest...), '"')
				break
			}
			dst, rest = append(append(dst, rest[:n+1]...), rest[n]), rest[n+1:]
		}
	}
	return append(dst, ')')
}
