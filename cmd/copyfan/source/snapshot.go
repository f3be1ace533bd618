package source

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/fanout/ingest"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/sqltext"
)

const beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; "

// Snapshot is the source at one moment, in several sessions.
type Snapshot struct {
	// ID is the same for two snapshots when nothing was committed between them.
	ID string
	// LSN, if it was asked for, is such that the snapshot holds just the transactions which committed before it.
	LSN LSN

	all  []*Conn
	idle chan *Conn
}

// Snapshot takes one in so many sessions. Until it is closed, the tables cannot be altered or truncated.
func (d *Database) Snapshot(ctx context.Context, tables []*Table, sessions int, withLSN bool) (s *Snapshot, err error) {
	s = &Snapshot{idle: make(chan *Conn, sessions)}
	var name string
	if withLSN {
		var exporter *Conn
		if exporter, err = d.connectToReplicate(ctx); err != nil {
			return nil, err
		}
		defer exporter.Close()
		name, s.LSN, err = exporter.exportSnapshot(ctx)
	}
	for err == nil && len(s.all) < sessions {
		name, err = s.join(ctx, d, name, tables)
	}
	if err == nil {
		s.ID, err = s.all[0].Moment(ctx)
	}
	if err == nil {
		err = s.all[0].confirmFiles(ctx, tables)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// join adds a session to the named snapshot. With no name it takes a new one, and returns its name.
func (s *Snapshot) join(ctx context.Context, d *Database, name string, tables []*Table) (string, error) {
	c, err := d.Connect(ctx)
	if err != nil {
		return "", err
	}
	s.all = append(s.all, c)
	s.idle <- c
	// An ALTER that waits for the first session's locks would keep the others from theirs for ever.
	lock := "SET lock_timeout = '10s'; LOCK " + sqltext.List(tables, (*Table).Quoted) + " IN ACCESS SHARE MODE"
	if name == "" {
		return c.Value(ctx, beginReading+lock+"; SELECT pg_export_snapshot()")
	}
	_, err = c.Query(ctx, beginReading+"SET TRANSACTION SNAPSHOT "+pgfamily.Quote(name)+"; "+lock)
	if pgerr.Is(err, pgerr.UndefinedObject, pgerr.InvalidParameterValue) {
		return "", Changed("the source has ended the session that held its snapshot")
	}
	return name, err
}

// confirmFiles fails if a table was altered or truncated before it was locked, since an older snapshot sees that as empty.
func (c *Conn) confirmFiles(ctx context.Context, tables []*Table) error {
	var entries []Entry
	leaves := "0"
	for _, t := range tables {
		entries = append(entries, t.Entry)
		for _, leaf := range t.Leaves {
			leaves += fmt.Sprint(",", leaf.OID)
		}
	}
	rewritten, err := c.Value(ctx, "SELECT oid::regclass FROM pg_class WHERE oid = ANY ('{"+leaves+"}'::oid[]) AND relfilenode <> pg_relation_filenode(oid)")
	if rewritten != "" {
		return Changed("%s was rewritten in the source", rewritten)
	}
	if err != nil {
		return err
	}
	return c.Confirm(ctx, entries)
}

// Moment is a Snapshot's ID, for what the session sees now.
func (c *Conn) Moment(ctx context.Context) (string, error) {
	return c.Value(ctx, "SELECT md5(pg_current_snapshot()::text)")
}

// Close ends the sessions.
func (s *Snapshot) Close() {
	for _, c := range s.all {
		c.Close()
	}
}

// Use lends one of the sessions, once it is free.
func (s *Snapshot) Use(use func(*Conn) error) error {
	c := <-s.idle
	defer func() { s.idle <- c }()
	return use(c)
}

// Part is the pages of a leaf from one number to before another. With no To it is the whole leaf.
type Part struct {
	Leaf     Leaf
	From, To int64
}

// Pages is the number of pages in a leaf, without those of its long values.
func (c *Conn) Pages(ctx context.Context, leaf Leaf) (int64, error) {
	text, err := c.Value(ctx, fmt.Sprintf("SELECT pg_relation_size(%d) / current_setting('block_size')::int", leaf.OID))
	pages, _ := strconv.ParseInt(text, 10, 64)
	return pages, err
}

// Rows are a part's, as canonical values. They are an ingest.Source.
type Rows struct {
	result    *pgconn.ResultReader
	fields    []targets.Column
	versioned bool
	count     int64
}

// Read starts to read some columns of a part.
func (c *Conn) Read(ctx context.Context, p Part, fields []targets.Column) *Rows {
	return c.read(ctx, p, fields, "")
}

func (c *Conn) read(ctx context.Context, p Part, fields []targets.Column, version string) *Rows {
	sql := "SELECT " + pgfamily.SQL.Columns(fields) + version + " FROM ONLY " + p.Leaf.Name
	if p.To > 0 {
		sql += fmt.Sprintf(" WHERE ctid >= '(%d,0)' AND ctid < '(%d,0)'", p.From, p.To)
	}
	return &Rows{result: c.pg.ExecParams(ctx, sql, nil, nil, nil, nil), fields: fields, versioned: version != ""}
}

func (r *Rows) Fill(b *targets.Batch) (err error) {
	for !b.Full() {
		if !r.result.NextRow() {
			_, err = r.result.Close()
			return cmp.Or(failure(err), io.EOF)
		}
		row := r.result.Values()
		for i := range r.fields {
			if err := AddField(b, &r.fields[i], row[i]); err != nil {
				b.Truncate(b.Len())
				return err
			}
		}
		r.count++
		line := r.count
		if r.versioned {
			line, _ = strconv.ParseInt(string(row[len(r.fields)]), 10, 64)
		}
		b.EndRow(line)
	}
	return nil
}

// AddField appends a value as the server printed it. NULL is nil.
func AddField(b *targets.Batch, column *targets.Column, printed []byte) (err error) {
	if printed == nil {
		b.AddNull()
		return nil
	}
	if len(printed) > targets.LongRow && b.AwaitRoom != nil {
		if err := b.AwaitRoom(); err != nil {
			return err
		}
	}
	b.Data, err = pgfamily.AppendCanonical(b.Data, column, printed)
	b.EndField()
	return err
}

// Close reads past the rows that are left, which frees the session.
func (r *Rows) Close() { _, _ = r.result.Close() }

func (*Rows) Reject(err *pgerr.Error) error { return err }

func (*Rows) Rounded() int64 { return 0 }

// Scan reads some columns of a whole table. With versioned, a row's line changes whenever the row is written.
func (c *Conn) Scan(ctx context.Context, t *Table, fields []targets.Column, versioned bool, emit func(*targets.Batch) error) error {
	var version string
	if versioned {
		version = ", xmin"
	}
	for _, leaf := range t.Leaves {
		if err := ingest.Drain(c.read(ctx, Part{Leaf: leaf}, fields, version), len(fields), emit); err != nil {
			return err
		}
	}
	return nil
}
