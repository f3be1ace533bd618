package dynamodb

import (
	"strings"
	"testing"
	"time"

	"copyfan/conformance/rig"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/dynamodb"
	"copyfan/targets/value"
)

// direct drives the target as the engine does.
type direct struct {
	*service
	target *dynamodb.Target
	opts   targets.PutOptions
}

func (s *service) open(timeout time.Duration) *direct {
	s.t.Helper()
	return s.openWith(dynamodb.Config{RequestTimeout: timeout})
}

func (s *service) openWith(cfg dynamodb.Config) *direct {
	s.t.Helper()
	cfg.Region, cfg.Endpoint, cfg.Staging = rig.AWSRegion, s.URL, s.staging
	target := must(dynamodb.New(cfg))(s.t)
	rig.Cleanup(s.t, target.Close)
	return &direct{service: s, target: target, opts: targets.PutOptions{Load: "load"}}
}

func (d *direct) describe() *targets.Table {
	d.t.Helper()
	return must(d.target.Describe(d.t.Context(), targets.Name{Table: d.table}))(d.t)
}

func (d *direct) plan(declared string, options targets.Options) targets.Plan {
	d.t.Helper()
	return must(d.target.Plan(targets.Spec{Table: d.describe(), Columns: columns(declared), Options: options}))(d.t)
}

func (d *direct) write(p targets.Plan, lines ...string) (targets.Written, error) {
	return d.target.Put(d.t.Context(), p, targets.RowsOf(batch(d.t, p, lines...)), d.opts)
}

func (d *direct) existing(p targets.Plan, lines ...string) []int {
	d.t.Helper()
	return must(d.target.Existing(d.t.Context(), p, batch(d.t, p, lines...)))(d.t)
}

func (d *direct) scan(q targets.Query) *targets.Batch {
	d.t.Helper()
	all := new(targets.Batch)
	check(d.t, d.target.Scan(d.t.Context(), q, func(b *targets.Batch) error {
		all.Width = b.Width
		all.AddRows(b, 0, b.Len())
		return nil
	}))
	return all
}

// columns reads a list such as "id int4, tags text[]".
func columns(declared string) (list []targets.Column) {
	for column := range strings.SplitSeq(declared, ", ") {
		name, typ, _ := strings.Cut(column, " ")
		typ, array := strings.CutSuffix(typ, "[]")
		list = append(list, targets.Column{Name: name, Type: value.Named(typ, nil, array)})
	}
	return list
}

// batch parses lines whose fields are separated by bars.
func batch(t testing.TB, p targets.Plan, lines ...string) *targets.Batch {
	t.Helper()
	b := &targets.Batch{Width: len(p.Columns())}
	for i, line := range lines {
		for j, field := range strings.Split(line, "|") {
			if field == `\N` {
				b.AddNull()
			} else {
				b.Add(must(value.NewParser(p.Columns()[j].Type, &value.Settings{}).Text(nil, []byte(field)))(t))
			}
		}
		b.EndRow(int64(i + 1))
	}
	return b
}

// rowText spells a row of canonical values as batch takes it.
func rowText(b *targets.Batch, row int) string {
	fields := make([]string, b.Width)
	for i := range fields {
		field, null := b.Field(row, i)
		if fields[i] = string(field); null {
			fields[i] = `\N`
		}
	}
	return strings.Join(fields, "|")
}

func fails(t *testing.T, err error, code string, class pgerr.Class) *pgerr.Error {
	t.Helper()
	if !pgerr.Is(err, code) || pgerr.From(err).Class != class {
		t.Fatalf("got %v, want SQLSTATE %s of class %d", err, code, class)
	}
	return pgerr.From(err)
}
