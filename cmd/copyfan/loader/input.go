package loader

import (
	"context"
	"io"

	"copyfan/internal/filestore"
	"copyfan/internal/pgerr"
	"copyfan/proxy/copyfile"
	"copyfan/proxy/copyfile/named"
	"copyfan/targets"
	"copyfan/targets/value"
)

// A pass is one reading of the whole input. Its batches hold l.columns as text that is yet to be parsed.
type pass struct {
	*copyfile.Chain
	load *load
	// told has the notices that were given, on the one pass that gives any.
	told map[string]bool
	// declared, on the pass that infers a table, has the type that the files give each column.
	declared map[string]value.Type

	batch targets.Batch
	first copyfile.Part // opened ahead of the chain, to learn the columns
	err   error
}

// start opens the first file, after which l.columns is known.
func (p *pass) start(ctx context.Context) (err error) {
	if p.first, err = p.open(ctx, p.load.objects[0]); err != nil {
		return p.load.objects[0].Blame(err)
	}
	p.Chain = copyfile.NewChain(ctx, p.load.objects, func(o filestore.Object) (copyfile.Part, error) {
		if part := p.first; part != nil {
			p.first = nil
			return part, nil
		}
		return p.open(ctx, o)
	})
	return nil
}

func (p *pass) close() {
	if p.first != nil {
		_ = p.first.Close()
	}
	_ = p.Close() // the input was only read
}

// next returns the next rows, which live until the next call. The rows before a failure come first.
func (p *pass) next(ctx context.Context) (*targets.Batch, error) {
	const batchBytes = 128 << 10 // small, so that the proxy has work while the next is read
	if p.err == nil {
		p.err = context.Cause(ctx)
	}
	if p.err == nil {
		p.batch.Limit = batchBytes
		p.batch.Reset(len(p.load.columns))
		p.err = p.Fill(&p.batch)
		if p.load.screen.Rows.Add(int64(p.batch.Len())); p.batch.Len() > 0 {
			return &p.batch, nil
		}
	}
	return nil, p.err
}

func (p *pass) each(ctx context.Context, do func(*targets.Batch) error) error {
	for {
		b, err := p.next(ctx)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if err := do(b); err != nil {
			return err
		}
	}
}

// notify gives a notice once, however many files cause it.
func (p *pass) notify(n pgerr.Notice) {
	if p.told != nil && !p.told[n.Message] {
		p.told[n.Message] = true
		p.load.notify(n)
	}
}

func (p *pass) open(ctx context.Context, o filestore.Object) (copyfile.Part, error) {
	open := p.openText
	switch p.load.formatOf(o) {
	case copyfile.Parquet:
		open = p.openParquet
	case copyfile.JSONLines:
		open = p.openJSON
	}
	part, folders, err := open(ctx, o)
	if err != nil {
		return nil, err
	}
	part, err = folders.Add(part, func(dst []byte, _ int, text []byte) ([]byte, error) { return append(dst, text...), nil })
	if err != nil {
		return nil, err
	}
	return p.load.guardDates(part), nil
}

func (p *pass) openParquet(ctx context.Context, o filestore.Object) (copyfile.Part, copyfile.Folders, error) {
	file, err := copyfile.OpenParquet(ctx, o)
	if err != nil {
		return nil, nil, err
	}
	found, err := p.match(namedFields(copyfile.Names(file.Columns)).with(copyfile.PartitionsOf(o)))
	if err != nil {
		return nil, nil, err
	}
	cfg, err := p.namedConfig(found, func(field int) value.Type { return file.Columns[field].Type })
	if err != nil {
		return nil, nil, err
	}
	rows, err := file.Rows(cfg)
	return rows, found.folders, err
}

// namedConfig reads a file's values for the table's columns or, to infer those, as the types of its own fields.
func (p *pass) namedConfig(found matched, typeOf func(field int) value.Type) (named.Config, error) {
	cfg := named.Config{Columns: found.columns, From: found.from, Unparsed: true, MarkRefused: p.load.ignoresErrors()}
	for i := 0; p.declared != nil && i < len(cfg.Columns); i++ {
		c := &cfg.Columns[i]
		c.Type = typeOf(found.from[i])
		if first, ok := p.declared[c.Name]; ok && first.String() != c.Type.String() {
			return cfg, pgerr.New(pgerr.DatatypeMismatch, "column %q is %s here, and %s in the first file",
				c.Name, c.Type, first).
				WithHint("Create the table yourself, with a type that holds both.")
		}
		p.declared[c.Name] = c.Type
	}
	return cfg, nil
}
