package bench

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"copyfan/conformance/rig"
)

// smallRows is the size of a small COPY.
const smallRows = 10

// A client is prepared as a baseline is. The store that it is given has copyfan's URL.
type client = func(*trial, *store) load

// psql times one run of psql, whose last word must be the tag of a COPY of so many rows.
func (t *trial) psql(url string, stdin io.Reader, rows int, args ...string) sample {
	cmd := rig.PsqlCommand(t, url, args...)
	cmd.Stdin, cmd.Env = stdin, append(cmd.Env, "PGOPTIONS="+t.format.settings)
	var tags string
	took := t.timed(func() { tags = t.output(cmd) })
	if !strings.HasSuffix(tags, fmt.Sprintf("COPY %d\n", rows)) {
		t.Fatalf("psql printed %q, and not COPY %d", tags, rows)
	}
	return took
}

func (t *trial) copyFile() string {
	return fmt.Sprintf(`\copy %s from %s (%s)`, table, literal(t.file(t.format)), t.format.options)
}

// psqlFile is \copy, which sends messages of 8 KB.
func psqlFile(t *trial, s *store) load {
	args := []string{"-c", t.copyFile()}
	if t.refresh {
		args = append([]string{"--single-transaction", "-c", "TRUNCATE " + table}, args...)
	}
	return func() sample { return t.psql(s.url, nil, t.rows, args...) }
}

// psqlDryRun stores nothing.
func psqlDryRun(t *trial, s *store) load {
	copyFile := t.copyFile()
	return func() sample {
		took := t.psql(s.url, nil, t.rows, "-c", "SET copyfan.dry_run = on", "-c", copyFile)
		took.stored = 0
		return took
	}
}

// psqlStream pipes rows from the generator, for input too large to keep.
func psqlStream(t *trial, s *store) load {
	return func() sample {
		rows, feed, err := os.Pipe()
		t.check(err)
		defer rows.Close()
		go func() {
			defer feed.Close()
			_ = t.format.write(t, feed) // it fails only if psql has
		}()
		return t.psql(s.url, rows, t.rows, "-c", fmt.Sprintf(`\copy %s from pstdin (%s)`, table, t.format.options))
	}
}

// fromS3 has copyfan fetch the file itself.
func fromS3(t *trial, s *store) load {
	object := t.source.offer("input/rows"+t.format.suffix, t.file(t.format))
	statement := fmt.Sprintf("COPY %s FROM %s (%s)", table, literal(object), t.format.options)
	return func() sample { return t.psql(s.url, nil, t.rows, "-c", statement) }
}

func copyfanLoad(t *trial, s *store) load {
	file := t.file(t.format)
	return func() sample {
		return t.timed(func() {
			t.output(exec.Command(rig.Binary(t), "load", file, "--no-header", "--table", table, "--url", s.url))
		})
	}
}

// pgxCopyFrom sends Go values, which pgx encodes in the binary format as it goes.
func pgxCopyFrom(t *trial, s *store) load {
	var rows [][]goValue
	types := pgtype.NewMap()
	for fields := range t.shape.rows(t.rows, newRows) {
		rows = append(rows, t.goValues(types, fields))
	}
	names := strings.Split(t.shape.list(func(c column) string { return c.name }), ", ")
	conn := rig.Connect(t, s.url)
	return func() sample {
		return t.timed(func() {
			_, err := conn.CopyFrom(t.Context(), pgx.Identifier{table}, names, pgx.CopyFromRows(rows))
			t.check(err)
		})
	}
}

// messagePerRow is what pgbench and many drivers send. Like libpq, it writes once it has 8 KB.
func messagePerRow(t *trial, s *store) load {
	rows := pieces(t.shape.rows(t.rows, newRows), 1, 0)
	wire := rig.Connect(t, s.url).PgConn().Frontend()
	await := func(wanted func(pgproto3.BackendMessage) bool) {
		t.check(wire.Flush())
		for {
			message, err := wire.Receive()
			t.check(err)
			if refusal, ok := message.(*pgproto3.ErrorResponse); ok {
				t.Fatalf("%s: %s", refusal.Code, refusal.Message)
			}
			if wanted(message) {
				return
			}
		}
	}
	return func() sample {
		return t.timed(func() {
			wire.Send(&pgproto3.Query{String: "COPY " + table + " FROM STDIN"})
			await(is[*pgproto3.CopyInResponse])
			var message pgproto3.CopyData
			unsent := 0
			for _, row := range rows {
				message.Data = append(message.Data[:0], row...)
				wire.Send(&message)
				if unsent += len(row); unsent >= 8<<10 {
					t.check(wire.Flush())
					unsent = 0
				}
			}
			wire.Send(&pgproto3.CopyDone{})
			await(is[*pgproto3.ReadyForQuery])
		})
	}
}

func is[M pgproto3.BackendMessage](message pgproto3.BackendMessage) bool {
	_, ok := message.(M)
	return ok
}

// allAtOnce sends each small COPY on a connection of its own.
func allAtOnce(t *trial, s *store) load { return whole(t.rows/smallRows, copyText)(t, s) }
