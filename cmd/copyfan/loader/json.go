package loader

import (
	"context"
	"errors"
	"slices"
	"strings"

	"copyfan/internal/filestore"
	"copyfan/proxy/copyfile"
	"copyfan/proxy/copyfile/jsonin"
	"copyfan/targets/value"
)

// scanKeys finds the keys that the lines of JSON have, and so the columns that they fill.
func (l *load) scanKeys(ctx context.Context) (err error) {
	isOther := func(o filestore.Object) bool { return l.formatOf(o) != copyfile.JSONLines }
	files := slices.DeleteFunc(slices.Clone(l.objects), isOther)
	if len(files) == 0 {
		return nil
	}
	textual := l.SkipRows > 0 || l.Null != nil || l.Encoding != "" || l.Trim != nil || l.QuotedEmpty != ""
	if textual && len(files) == len(l.objects) {
		return errors.New("--skip-rows, --null, --encoding, --trim and --quoted-empty do not apply to JSON Lines")
	}
	if l.keys = l.Columns; len(l.Columns) > 1 {
		return badInput("JSON Lines names its own fields").
			WithHint("Rename them with --column-map. With one name, --columns loads each line whole into that column.")
	} else if l.Columns != nil {
		return nil
	}
	defer l.screen.Track("reading keys", filestore.TotalSize(files))()
	renamed, _, err := l.renames()
	if err != nil {
		return err
	}
	flagged, columns := slices.Concat(renamed, l.ExcludeColumns), copyfile.Names(l.table)
	unseen := copyfile.Names(copyfile.FoldersFor(l.table, copyfile.PartitionsOf(files[0])).Own(l.table))
	var kept []string
	l.keys, err = copyfile.KeyScan{
		Keep: func(key string) (bool, error) {
			if l.table != nil && findName(columns, key) < 0 && findName(flagged, key) < 0 {
				return false, l.noColumn(key, columns)
			}
			return !slices.ContainsFunc(kept, func(other string) bool { // lines may differ in their capitals
				return strings.EqualFold(other, key) && findName(columns, other) == findName(columns, key)
			}), nil
		},
		Enough: func(keys []string) bool {
			kept = keys
			if i := findName(columns, keys[len(keys)-1]); i >= 0 {
				unseen = slices.DeleteFunc(unseen, func(name string) bool { return name == columns[i] })
			}
			return l.table != nil && len(flagged) == 0 && len(unseen) == 0
		},
	}.Keys(ctx, files)
	if err == nil && l.keys == nil {
		return badInput("the input is empty: no line has a key")
	}
	return err
}

func (p *pass) openJSON(ctx context.Context, o filestore.Object) (copyfile.Part, copyfile.Folders, error) {
	l := p.load
	found, err := p.match(namedFields(l.keys).with(copyfile.PartitionsOf(o)))
	if err != nil {
		return nil, nil, err
	}
	cfg, err := p.namedConfig(found, func(int) value.Type { return value.Type{Kind: value.JSON} })
	if err != nil {
		return nil, nil, err
	}
	stream, err := o.Stream(ctx)
	if err != nil {
		return nil, nil, err
	}
	if l.Columns != nil {
		return jsonin.NewRows(stream, cfg, nil), found.folders, nil
	}
	return jsonin.NewRows(stream, cfg, func(key string) (int, error) {
		field := findName(l.keys, key)
		if field < 0 {
			return 0, l.noColumn(key, l.keys)
		}
		return slices.Index(found.from, field), nil // which is jsonin.Ignored for a field that is left out
	}), found.folders, nil
}
