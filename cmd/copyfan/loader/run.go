package loader

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/cmd/copyfan/screen"
	"copyfan/internal/filestore"
	"copyfan/internal/pgerr"
	"copyfan/proxy/copyfile"
	"copyfan/targets"
)

const standardInput = "standard input"

// Environment is what a load reads from and talks to.
type Environment struct {
	Proxy          *pgconn.Config
	S3             *filestore.S3
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Terminal       bool // Stderr is one, and so gets a progress bar
}

type load struct {
	Options
	env     Environment
	screen  *screen.Screen
	conn    *pgconn.PgConn
	sqlName string // of the table
	objects []filestore.Object
	kept    []io.Closer
	keys    []string // of the lines of JSON

	// table is the table's columns. It is nil when the table takes any, or is yet to be inferred.
	table   []targets.Column
	missing bool
	// columns are those that are loaded, as the first file has them.
	columns []targets.Column
	refused []refusal
	// above is 1 when a header is sent, which the proxy counts as a line.
	above int64
	// place leads from a line that was sent to its file and line.
	place func(row int64) (string, int64)
}

// Run loads all of the sources or none, and prints what it did.
func Run(ctx context.Context, options Options, env Environment) error {
	l := &load{Options: options, env: env, screen: &screen.Screen{Out: env.Stderr, Terminal: env.Terminal && !options.Quiet}}
	defer l.close()
	started := time.Now()
	if err := l.prepare(ctx); err != nil {
		return explain(err)
	}
	rows, err := l.run(ctx)
	if err != nil {
		return explain(err)
	}
	l.summarize(rows, time.Since(started))
	return nil
}

func (l *load) prepare(ctx context.Context) (err error) {
	if err = l.check(); err != nil {
		return err
	}
	if l.sqlName, err = l.tableSQL(); err != nil {
		return err
	}
	if err := l.checkRejectFile(); err != nil {
		return err
	}
	if err := l.find(ctx); err != nil {
		return err
	}
	if err := l.connect(ctx); err != nil {
		return err
	}
	if err := l.describe(ctx); err != nil {
		return err
	}
	if err := l.keepPipes(ctx); err != nil {
		return err
	}
	return l.scanKeys(ctx)
}

func (l *load) find(ctx context.Context) (err error) {
	finder := filestore.Finder{S3: l.env.S3, Unconfined: true, Notify: l.notify}
	for left := l.Sources; len(left) > 0; {
		var found []filestore.Object
		taken := 1
		switch {
		case l.Manifest:
			found, err = finder.Manifest(ctx, left[0])
		case left[0] == "-":
			found = []filestore.Object{filestore.Pipe(standardInput, l.env.Stdin)}
		default: // all up to the next pipe
			taken = slices.Index(append(slices.Clip(left), "-"), "-")
			found, err = finder.Find(ctx, left[:taken]...)
		}
		if err != nil {
			return err
		}
		l.objects, left = append(l.objects, found...), left[taken:]
	}
	if l.objects, err = finder.Unzip(ctx, l.objects); err != nil {
		return err
	}
	l.objects = copyfile.WithoutEmpty(l.objects, l.notify)
	for i := range l.objects {
		l.objects[i].Progress = &l.screen.Bytes
	}
	return nil
}

// keepPipes saves the input that is needed twice, or out of order.
func (l *load) keepPipes(ctx context.Context) error {
	for i, object := range l.objects {
		if object.Size == filestore.UnknownSize && (l.missing || l.ignoresErrors() || l.formatOf(object).HasNames()) {
			kept, file, err := object.Keep(ctx)
			if err != nil {
				return fmt.Errorf("saving %s to a temporary file: %w", object.Name, err)
			}
			l.objects[i], l.kept = kept, append(l.kept, file)
		}
	}
	return nil
}

// run returns the number of rows that the proxy accepted.
func (l *load) run(ctx context.Context) (rows int64, err error) {
	var create string
	var read int64
	if l.missing {
		if create, read, err = l.infer(ctx); err != nil {
			return 0, err
		}
		l.print("%s;", create)
	}
	if !l.missing && !l.ignoresErrors() {
		return l.send(ctx)
	}
	// A failed load takes its new table with it, and no row is committed before the refused ones are on disk.
	if err := l.exec(ctx, "BEGIN;"+create); err != nil {
		return 0, err
	}
	rows, err = l.send(ctx)
	if l.missing && l.DryRun && pgerr.Is(err, pgerr.UndefinedTable) {
		l.notify(pgerr.Notice{Warning: true, Message: "the rows were read but not checked, because an upstream does not keep the table of a dry run"})
		return read, nil
	} else if err != nil {
		return 0, err
	}
	if err := l.writeRejects(ctx); err != nil {
		return 0, fmt.Errorf("nothing was loaded, because the reject file could not be written: %w", err)
	}
	if err = l.commit(ctx); err != nil {
		l.dropRejects(err)
	}
	return rows, err
}

func (l *load) summarize(rows int64, took time.Duration) {
	from := l.objects[0].Name
	if len(l.objects) > 1 {
		from = fmt.Sprintf("%d files", len(l.objects))
	}
	verb := "Loaded"
	if l.DryRun {
		verb = "Dry run: would load"
	}
	l.print("%s %s from %s into %s in %s.", verb, counted(rows, "row"), from, l.Table, took.Round(10*time.Millisecond))
	if len(l.refused) > 0 {
		l.screen.Say("WARNING: %s refused, and written to %s.", counted(int64(len(l.refused)), "row"), l.RejectFile)
	}
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (l *load) print(format string, args ...any) {
	if !l.Quiet {
		_, _ = fmt.Fprintf(l.env.Stdout, format+"\n", args...)
	}
}

func (l *load) notify(n pgerr.Notice) {
	severity := "NOTICE"
	if n.Warning {
		severity = "WARNING"
	} else if l.Quiet {
		return
	}
	if l.screen.Say("%s: %s", severity, n.Message); n.Hint != "" {
		l.screen.Say("HINT: %s", inFlags(n.Hint))
	}
}

// close waits for the proxy to roll back, so that a failed load has gone when the command ends.
func (l *load) close() {
	if l.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		if l.conn.TxStatus() != 'I' && !l.conn.IsClosed() {
			if e, ok := errors.AsType[*pgconn.PgError](l.exec(ctx, "ROLLBACK")); ok {
				l.notify(pgerr.Notice{Warning: true, Message: e.Message, Hint: e.Detail})
			}
		}
		_ = l.conn.Close(ctx)
	}
	for _, file := range slices.Backward(l.kept) {
		_ = file.Close() // it has no name, so this removes it
	}
}
