package proxy

import (
	"context"
	"slices"
	"strings"

	"copyfan/fanout"
	"copyfan/internal/filestore"
	"copyfan/internal/pgerr"
	"copyfan/proxy/copyfile"
	"copyfan/proxy/copyin"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// A fileLoad is a COPY whose data the proxy fetches itself.
type fileLoad struct {
	statement.CopyFrom
	where    string
	location string
	finder   filestore.Finder
	exact    bool // the location is one object, whatever its name looks like
	// found, when set, are the objects or the one manifest, and the location only names them.
	found []filestore.Object

	manifest, hasFormat bool
	objects             []filestore.Object // as they are stored
	input               copyfile.Input
}

func (s *session) finder() filestore.Finder {
	return filestore.Finder{S3: s.server.s3, Grants: s.tx.Grants.Sources, Notify: s.client.Notify}
}

func (s *session) copyFromSource(ctx context.Context, st statement.CopyFromSource, c *call) (string, error) {
	rows, err := s.loadFiles(ctx, &fileLoad{CopyFrom: st.Copy.CopyFrom, where: st.Copy.Where, location: st.Location, finder: s.finder()}, c)
	return countTag("COPY", rows), err
}

// loadFiles is copyFrom with objects in place of the socket. They make one load.
func (s *session) loadFiles(ctx context.Context, l *fileLoad, c *call) (int64, error) {
	table, err := s.findCopied(ctx, l.Table)
	if err != nil {
		return 0, err
	}
	in, err := l.open(ctx, table, s.server.limits.RowBytes)
	if err != nil {
		return 0, err
	}
	decoding := s.decoderConfig(in)
	decoding.Notify = l.finder.Notify
	rows, err := l.input.Rows(ctx, decoding)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	options := s.tx.LoadOptions(in.table, in.columns)
	options.Alone, options.Locate = c.alone, rows.Locate
	options.Origin = fanout.Origin{Name: l.location, Version: filestore.Version(l.objects)}
	load, err := s.prepareCopy(ctx, in, options)
	if err != nil {
		return 0, err
	}
	result, err := load.Run(ctx, rows)
	if err != nil {
		located := in.blame(err)
		rows.Locate(located)
		return 0, located
	}
	rows.Finish()
	return result.Rows, nil
}

// open settles all that the rows depend on.
func (l *fileLoad) open(ctx context.Context, table scope.Table, maxRowBytes int) (in copyIn, err error) {
	in.where = l.where
	in.table, l.input = table, copyfile.Input{Listed: l.Columns != nil, MaxRowBytes: maxRowBytes}
	if in.options, err = l.prepare(ctx); err != nil {
		return in, err
	}
	if in.columns, err = l.columns(ctx, table); err != nil {
		return in, in.blame(err)
	}
	return in, nil
}

// prepare checks the options, finds the objects and settles their format.
func (l *fileLoad) prepare(ctx context.Context) (copyin.Options, error) {
	own, options, err := l.parseOptions()
	if err != nil {
		return options, err
	}
	if err = l.find(ctx); err != nil {
		return options, err
	}
	in := &l.input
	textual := slices.IndexFunc(own, func(o copyin.Option) bool {
		return !slices.Contains([]string{"on_error", "reject_limit", "log_verbosity", "freeze"}, o.Name)
	})
	if !l.hasFormat {
		first := max(slices.IndexFunc(in.Objects, func(o filestore.Object) bool { return o.Size != 0 }), 0)
		in.Format, in.Guessed = copyfile.FormatOf(in.Objects[first]), true
	}
	switch {
	case !in.Format.HasNames():
	case textual < 0:
		in.Objects = copyfile.WithoutEmpty(in.Objects, l.finder.Notify)
	default:
		return options, pgerr.New(pgerr.SyntaxError, "cannot specify %s for FORMAT %s",
			strings.ToUpper(own[textual].Name), in.Format)
	}
	return options, nil
}

func (l *fileLoad) find(ctx context.Context) (err error) {
	switch {
	case l.found != nil && l.manifest:
		l.objects, err = l.finder.ListedIn(ctx, l.found[0])
	case l.found != nil:
		l.objects = l.found
	case l.manifest:
		l.objects, err = l.finder.Manifest(ctx, l.location)
	case l.exact:
		l.objects = make([]filestore.Object, 1)
		l.objects[0], err = l.finder.One(ctx, l.location)
	default:
		l.objects, err = l.finder.Find(ctx, l.location)
	}
	if err == nil {
		l.input.Objects, err = l.finder.Unzip(ctx, l.objects)
	}
	return err
}

func (l *fileLoad) parseOptions() (own []copyin.Option, options copyin.Options, err error) {
	if own, err = l.takeFileOptions(); err == nil {
		options, err = copyin.ParseOptions(own)
	}
	return own, options, err
}

// takeFileOptions notes the options that only files have, and returns those that are COPY's own.
func (l *fileLoad) takeFileOptions() (own []copyin.Option, err error) {
	for _, o := range copyOptions(l.Options) {
		switch {
		case o.Name == "format" && l.hasFormat:
			return nil, pgerr.New(pgerr.SyntaxError, "conflicting or redundant options")
		case o.Name == "format" && copyfile.Format(o.Value).HasNames():
			l.input.Format, l.hasFormat = copyfile.Format(o.Value), true
		case o.Name == "manifest":
			if l.manifest, err = o.Bool(); err != nil {
				return nil, err
			}
		default:
			l.hasFormat = l.hasFormat || o.Name == "format"
			own = append(own, o)
		}
	}
	return own, nil
}

// columns are those that the statement lists or, failing that, those that the files name.
func (l *fileLoad) columns(ctx context.Context, t scope.Table) (columns []targets.Column, err error) {
	if !l.input.Format.HasNames() {
		return t.Pick(l.Columns)
	}
	if l.input.Listed || !t.Open {
		if columns, err = t.Pick(l.Columns); err != nil {
			return nil, err
		}
	}
	names, err := l.input.Names(ctx, copyfile.Table{Columns: columns, Open: t.Open, Check: func(name string) error {
		_, err := t.Pick([]string{name})
		return err
	}})
	if err != nil {
		return nil, err
	}
	return t.Pick(names)
}
