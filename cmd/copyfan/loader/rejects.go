package loader

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"copyfan/internal/filestore"
	"copyfan/internal/pgerr"
	"copyfan/proxy/copyfile"
	"copyfan/proxy/copyin"
	"copyfan/targets"
)

// rejectColumns end each line of a reject file. A load leaves them out, so that the file loads as it is.
var rejectColumns = []string{"copyfan_file", "copyfan_line", "copyfan_error"}

type refusal struct {
	row    int64 // among those sent, from 1
	reason string
}

// checkRejectFile fails early on a file that is in the way. It may hold rows that exist nowhere else.
func (l *load) checkRejectFile() error {
	if _, err := os.Lstat(l.RejectFile); l.RejectFile != "" && err == nil {
		return fmt.Errorf("the reject file %s exists already: remove it, or name another", l.RejectFile)
	}
	return nil
}

func (l *load) createRejectFile() (*os.File, error) {
	const flags, mode = os.O_WRONLY | os.O_CREATE | os.O_EXCL, 0o600
	if l.RejectFile != "" {
		return os.OpenFile(l.RejectFile, flags, mode)
	}
	name := plainName(l.Table) + ".rejects.csv"
	for n := 2; ; n++ {
		file, err := os.OpenFile(name, flags, mode)
		if !errors.Is(err, fs.ErrExist) {
			l.RejectFile = name
			return file, err
		}
		name = fmt.Sprintf("%s.rejects-%d.csv", plainName(l.Table), n)
	}
}

// writeRejects reads the input again for the refused rows, so that a load need not hold any.
func (l *load) writeRejects(ctx context.Context) error {
	if len(l.refused) == 0 {
		return nil
	}
	file, err := l.createRejectFile()
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	if err = errors.Join(l.copyRefused(ctx, out), out.Flush(), file.Sync(), file.Close()); err != nil {
		_ = os.Remove(l.RejectFile)
	}
	return err
}

// dropRejects removes the file after a commit that surely failed.
func (l *load) dropRejects(failure error) {
	if len(l.refused) > 0 && !pgerr.Is(failure, pgerr.TransactionResolutionUnknown) {
		_ = os.Remove(l.RejectFile)
	}
}

func (l *load) copyRefused(ctx context.Context, out *bufio.Writer) error {
	defer l.screen.Track("saving refused rows", filestore.TotalSize(l.objects))()
	p := &pass{load: l}
	if err := p.start(ctx); err != nil {
		return err
	}
	defer p.close()
	encoder, err := textEncoder(append(copyfile.Names(l.columns), rejectColumns...),
		copyin.Option{Name: "format", Value: "csv", HasValue: true}, copyin.Option{Name: "header"})
	if err != nil {
		return err
	}
	write := func(text []byte, err error) error {
		if err == nil {
			_, err = out.Write(text)
		}
		return err
	}
	if err := write(encoder.AppendHeader(nil)); err != nil {
		return err
	}
	slices.SortFunc(l.refused, func(a, b refusal) int { return cmp.Compare(a.row, b.row) })
	left, before := l.refused, int64(0)
	var reject targets.Batch
	return p.each(ctx, func(b *targets.Batch) error {
		for ; len(left) > 0 && left[0].row <= before+int64(b.Len()); left = left[1:] {
			fillReject(&reject, b, int(left[0].row-before-1), p.Chain, left[0].reason)
			if err := write(encoder.AppendRow(out.AvailableBuffer(), &reject, 0)); err != nil {
				return err
			}
		}
		before += int64(b.Len())
		return nil
	})
}

func fillReject(reject, b *targets.Batch, row int, chain *copyfile.Chain, reason string) {
	reject.Reset(b.Width + len(rejectColumns))
	for column := range b.Width {
		reject.AddFrom(b, row, column)
	}
	file, line := chain.Place(b.Lines[row])
	for _, text := range []string{file, strconv.FormatInt(line, 10), reason} {
		reject.Add([]byte(text))
	}
	reject.EndRow(line)
}
