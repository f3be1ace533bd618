package workbench

import (
	"context"
	"errors"
	"slices"

	"copyfan/fanout"
	"copyfan/fanout/borrow"
	"copyfan/fanout/ingest"
	"copyfan/fanout/keyset"
	"copyfan/fanout/spool"
	"copyfan/fanout/step"
	"copyfan/internal/pgerr"
	"copyfan/proxy/ddl"
	"copyfan/proxy/scope"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/sqltext"
)

// Targets keep a primary key that DDL has dropped until rows repeat it. Only then is the table made again without it.

// repeatedKey stops a statement, which is to run again once a table has lost its key.
type repeatedKey struct{ table scope.Table }

func (repeatedKey) Error() string { return "rows repeat a dropped primary key" }

// shedKey needs no grant, as the user who dropped the key had it.
func (s *Session) shedKey(ctx context.Context, in *scope.Scope, t scope.Table) error {
	granted := *in
	granted.Grants.DDL = true
	err := s.Refusal("making it again")
	if err == nil {
		_, err = s.exec(ctx, &granted, "ALTER TABLE "+quoted(t.FullName())+" SET WITHOUT OIDS", func(st *Statement) { st.anew = true })
	}
	if cause := pgerr.From(err); pgerr.Is(err, pgerr.FeatureNotSupported, pgerr.ConfigLimitExceeded) {
		return pgerr.Unsupported("repeating a key of "+t.Name+", whose targets still hold its dropped primary key",
			"Drop the key in each target, or load into a table with no key.").WithDetail("To make the table again without it: %s.", cause.Message)
	}
	if in.ForgetTables(); err == nil {
		t, err = in.ResolveStored(ctx, t.FullName())
	}
	if err == nil && t.HasDroppedKey() {
		return repeatedKey{t}
	}
	return err
}

// prepareForRepeats plans a load that has all its keys looked at before a row is written.
func (s *Session) prepareForRepeats(ctx context.Context, in *scope.Scope, t scope.Table, options fanout.WriteOptions, where string) (scope.Load, error) {
	key := targets.KeyAt(options.Columns, (&targets.Table{Key: t.Key}).KeyIn(options.Columns))
	if t.RowKey() == nil {
		return s.prepare(ctx, in, t, options, where)
	} else if key.At == nil {
		return s.prepareForDefaultKeys(ctx, in, t, options, where)
	}
	options.Alone = false
	return loadFunc(func(ctx context.Context, source ingest.Source) (result fanout.Result, _ error) {
		rows, err := in.Engine.Scratch().PrivateRows()
		if err != nil {
			return result, err
		}
		defer rows.Remove()
		if err = ingest.Drain(source, len(options.Columns), rows.Append); err == nil {
			err = findRepeat(ctx, in, t, key, rows)
		}
		if _, repeats := errors.AsType[repeatedKey](err); repeats {
			if err = s.shedKey(ctx, in, t); err == nil {
				t, err = in.FindTable(ctx, t.FullName())
			}
			if err == nil {
				options.Columns, err = t.Pick(targets.Names(options.Columns))
			}
		}
		var load scope.Load
		if err == nil {
			load, err = s.prepare(ctx, in, t, options, where)
		}
		if err != nil {
			return result, err
		}
		return load.Run(ctx, replayed{source, ingest.From(step.Batches(rows, nil))})
	}), nil
}

// prepareForDefaultKeys plans a load that leaves a part of the key to a default. Only the workbench can tell whether that repeats, unless it is new for each row.
func (s *Session) prepareForDefaultKeys(ctx context.Context, in *scope.Scope, t scope.Table, options fanout.WriteOptions, where string) (scope.Load, error) {
	fillings, err := in.Txn.DDL.Fillings(ctx, t.Table)
	if err != nil {
		return nil, err
	}
	if s.Available() != nil || slices.ContainsFunc(t.RowKey(), func(c targets.Column) bool {
		return targets.FindColumn(options.Columns, c.Name) < 0 && (fillings[c.Name].Kind == targets.Counter || fillings[c.Name].Kind == targets.RandomUUID)
	}) {
		return s.prepare(ctx, in, t, options, where)
	}
	return s.prepareThrough(ctx, in, t, options, where, true)
}

// replayed is a source whose rows have been read, and which still decides what a bad value does.
type replayed struct {
	ingest.Source
	rows ingest.Source
}

func (r replayed) Fill(b *targets.Batch) error { return r.rows.Fill(b) }

// keyBytes of a load's keys stay in memory.
const keyBytes = 8 << 20

// findRepeat returns a repeatedKey if two of some rows have one key, or the table has one of theirs.
func findRepeat(ctx context.Context, in *scope.Scope, t scope.Table, key *targets.Key, rows *spool.Rows) error {
	seen, repeats := keyset.New(in.Engine.Scratch(), keyBytes), false
	defer seen.Close()
	err := targets.Each(step.Batches(rows, nil), func(b *targets.Batch) (err error) {
		for row := 0; err == nil && row < b.Len(); row++ {
			if bytes := key.Of(b, row); bytes != nil {
				err = seen.Add(bytes, 0)
			}
		}
		return err
	})
	if err == nil {
		err = seen.Repeats(func(_, _ int64) { repeats = true })
	}
	if repeats {
		return repeatedKey{t}
	} else if err != nil {
		return err
	}
	if found, err := in.Txn.HasRows(ctx, t.Table); !found {
		return err
	}
	keys := step.Map(step.Batches(rows, nil), func(b *targets.Batch) (*targets.Batch, error) {
		keys := &targets.Batch{Width: len(key.At)}
		for row := range b.Len() {
			if key.Of(b, row) != nil {
				keys.AddFields(b, row, key.At, 0)
			}
		}
		return keys, nil
	})
	return in.Txn.Borrow(ctx, t.Table, borrow.Pick{Keys: keys}, func(b *targets.Batch) error {
		if b.Len() > 0 {
			return repeatedKey{t}
		}
		return nil
	})
}

// mayRepeatKey reports whether the last attempt has given rows to a table with a dropped key, other than as a load whose keys have been looked at.
func (r *run) mayRepeatKey(l *loan) bool {
	if !l.table.HasDroppedKey() || !l.inserted && !l.revised {
		return false
	}
	remade := r.mirror != nil && slices.ContainsFunc(r.mirror.Tables, func(c *ddl.TableChange) bool { return c.Remade && c.Old.Shape.OID == l.oid })
	loaded := r.st.load != nil && r.st.Subject == l.table.FullName() && (&targets.Table{Key: l.table.Key}).KeyIn(r.st.load.Columns) != nil
	return !remade && !loaded
}

// checkDroppedKeys follows the last attempt, which has had all the rows of such tables.
func (r *run) checkDroppedKeys(ctx context.Context) error {
	for _, l := range r.loans.all() {
		if !r.mayRepeatKey(l) {
			continue
		}
		names, err := ddl.ClientNames(ctx, r.in, l.table)
		if err == nil {
			err = r.loans.describe(ctx, l)
		}
		if err != nil {
			return err
		}
		key := sqltext.List(l.table.RowKey(), func(c targets.Column) string { return pgfamily.SQL.Ident(names[c.Name]) })
		tag, err := r.session.link.Do(ctx, "SELECT FROM "+l.from()+" GROUP BY "+key+" HAVING count(*) > 1 LIMIT 1")
		if err != nil {
			return err
		} else if tag != "SELECT 0" {
			return repeatedKey{l.table}
		}
	}
	return nil
}
