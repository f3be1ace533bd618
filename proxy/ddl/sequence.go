package ddl

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"copyfan/fanout/declared"
	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/scope"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/pgfamily"
	"copyfan/targets/value"
)

// A sequence becomes the counter of the first column whose default it is. These are its facts.
const (
	tableFact     = "table"
	nextFact      = "next"
	irregularFact = "irregular"
	// reachedFact is its next value, where no target's counter says so.
	reachedFact = "reached"
)

func sharedSequence(table string) string { return "its sequence is the counter of " + table }

// createSequence takes the name of the table that the sequence belongs to, or else its own.
func (s definer) createSequence(ctx context.Context, st statement.CreateSequence, of statement.Name) error {
	if o, err := s.findObject(ctx, sequenceSubject, st.Sequence.Name); err != nil {
		return err
	} else if st.IfNotExists && o.exists() {
		s.Client.Notice("relation %q already exists, skipping", o.name.Table)
		return nil
	}
	o, err := s.createObject(ctx, sequenceSubject, st.Sequence.Name, of)
	if err == nil && st.Sequence.Start != nil {
		s.Txn.Facts.Learn(o.subject, nextFact, strconv.FormatInt(*st.Sequence.Start, 10))
	}
	if err == nil && st.Sequence.Irregular {
		s.Txn.Facts.Learn(o.subject, irregularFact, "yes")
	}
	return err
}

// checkUnused keeps CREATE SEQUENCE from replacing one whose numbers would then be given out a second time.
func (s definer) checkUnused(ctx context.Context, st statement.CreateSequence) error {
	if st.IfNotExists {
		return nil
	}
	o, err := s.findReplaced(ctx, sequenceSubject, st.Sequence.Name)
	if err != nil || !o.exists() {
		return err
	}
	inUse := o.facts[tableFact] == "" && o.facts[reachedFact] != ""
	t, column, err := s.holderOf(ctx, o)
	if err == nil && column != "" { // the table may have been created again, with no counter
		i := targets.FindColumn(t.Columns, column)
		inUse = i >= 0 && t.Columns[i].MayCount()
	}
	if err != nil || !inUse {
		return err
	}
	return pgerr.New(pgerr.DuplicateTable, "relation %q already exists", o.name.Table)
}

// giveCounter makes a sequence a column's counter, if a counter would give the same numbers.
func (s definer) giveCounter(ctx context.Context, table statement.Name, c *newColumn, d *statement.ColumnDefault) error {
	sequence := d.Sequence
	if d.Own || sequence.Name.Table == "" {
		sequence.Name = statement.Name{Schema: table.Schema, Table: cmp.Or(sequence.Name.Table, table.Table+"_"+c.Name+"_seq")}
		if err := s.createSequence(ctx, statement.CreateSequence{Sequence: sequence}, table); err != nil {
			return err
		}
	}
	if d.Identity != "" { // the workbench gets its sequence with its table, and not one of that name that an earlier table left
		s.unlist(Ident{Sequence, sequence.Name.Schema, sequence.Name.Table})
	}
	o, err := s.findObject(ctx, sequenceSubject, sequence.Name)
	if err == nil {
		err = s.mayChange(o)
	}
	if err != nil {
		return err
	}
	c.spelled = spellNextval(o.name)
	holder, column, err := s.holderOf(ctx, o)
	switch {
	case err != nil:
		return err
	case !c.NotNull || !c.Type.Is(value.Int2, value.Int4, value.Int8):
		c.Unfilled = "only an integer column that is NOT NULL can have a counter"
	case column != "" && (holder.FullName() != table || column != c.Name):
		c.Unfilled = sharedSequence(holder.Name)
	case o.facts[irregularFact] != "" || sequence.Irregular:
		c.Unfilled = "its sequence does not count up in ones"
	case !o.exists():
		c.Unfilled = "its sequence was not created through copyfan"
	default:
		c.Default = &targets.Default{Kind: targets.Counter}
		if start, _ := strconv.ParseInt(cmp.Or(o.facts[reachedFact], o.facts[nextFact], "1"), 10, 64); start != 1 {
			c.start = &start
		}
		s.Txn.Facts.Learn(o.subject, tableFact, declared.Encode(targets.Name{Schema: table.Schema, Table: table.Table}))
		s.Txn.Facts.Learn(o.subject, columnFact, c.Name)
		return nil
	}
	s.noteUser(o, Ident{Table, table.Schema, table.Table})
	return nil
}

func spellNextval(sequence statement.Name) string {
	return "nextval(" + pgfamily.Quote(quoted(sequence)) + ")"
}

// holderOf returns the column whose counter a sequence is, which is empty if there is none.
func (s definer) holderOf(ctx context.Context, sequence object) (scope.Table, string, error) {
	name, err := declared.Decode[targets.Name](sequence.facts[tableFact])
	if err != nil || name.Table == "" {
		return scope.Table{}, "", err
	}
	t, err := s.ResolveStored(ctx, statement.Name{Schema: name.Schema, Table: name.Table})
	if pgerr.Is(err, pgerr.UndefinedTable) {
		return t, "", nil
	}
	return t, sequence.facts[columnFact], err
}

func (s definer) startCounter(ctx context.Context, t scope.Table, c newColumn) error {
	if c.start == nil {
		return nil
	}
	return s.Txn.DDL.Alter(ctx, t.Table, declared.Alteration{Kind: declared.SetCounter, Columns: []string{c.Name}, Next: *c.start})
}

// Setval is the function setval.
func Setval(ctx context.Context, in *scope.Scope, args []string) (*string, error) {
	s := definer{Scope: in}
	if err := s.RequireWritable("setval()"); err != nil {
		return nil, err
	}
	next, _ := strconv.ParseInt(args[1], 10, 64)
	if used := len(args) < 3 || args[2] == "t"; used && next < math.MaxInt64 {
		next++
	}
	name, err := statement.ParseName(args[0])
	if err != nil {
		return nil, err
	}
	if s.Rehearsing("setval") {
		return &args[1], nil
	}
	return &args[1], s.moveSequence(ctx, name, next, false)
}

// moveSequence moves the counter that a sequence has become or, failing that, is named after.
func (s definer) moveSequence(ctx context.Context, name statement.Name, next int64, ifExists bool) error {
	o, err := s.findObject(ctx, sequenceSubject, name)
	if err != nil {
		return err
	}
	t, column, err := s.holderOf(ctx, o)
	if err == nil && column == "" {
		t, column, err = s.findCounter(ctx, name)
	}
	movable := err == nil && o.exists() && (column != "" || s.mayChange(o) == nil)
	if movable {
		s.Txn.Facts.Learn(o.subject, reachedFact, strconv.FormatInt(next, 10))
	}
	switch {
	case err != nil:
		return err
	case column != "":
		return s.Txn.DDL.Alter(ctx, t.Table, declared.Alteration{Kind: declared.SetCounter, Columns: []string{column}, Next: next})
	case !o.exists() && ifExists:
		return s.skipAbsent("relation", name.Table)
	case movable:
		s.Txn.Facts.Learn(o.subject, nextFact, strconv.FormatInt(next, 10))
		return nil
	}
	s.Client.Warn("sequence %s was set in no target: it is not the counter of a column in a table of yours", name)
	return nil
}

// findCounter tries each way to read a sequence's name as table_column_seq. The column is empty if none fits.
func (s definer) findCounter(ctx context.Context, name statement.Name) (scope.Table, string, error) {
	stem, ok := strings.CutSuffix(name.Table, "_seq")
	for end := strings.LastIndexByte(stem, '_'); ok && end > 0; end = strings.LastIndexByte(stem[:end], '_') {
		t, err := s.ResolveStored(ctx, statement.Name{Schema: name.Schema, Table: stem[:end]})
		if pgerr.Is(err, pgerr.UndefinedTable) || pgerr.Is(err, pgerr.InsufficientPrivilege) {
			continue
		} else if err != nil {
			return t, "", err
		}
		if i := targets.FindColumn(t.Columns, stem[end+1:]); i >= 0 && t.Columns[i].MayCount() {
			return t, t.Columns[i].Name, nil
		}
	}
	return scope.Table{}, "", nil
}

// SerialSequence is pg_get_serial_sequence. It gives a name that setval understands.
func SerialSequence(ctx context.Context, s *scope.Scope, args []string) (*string, error) {
	name, err := statement.ParseName(args[0])
	if err != nil {
		return nil, err
	}
	t, err := s.ResolveTable(ctx, name)
	if err != nil {
		return nil, err
	}
	column, err := t.Column(args[1])
	if err != nil || !column.MayCount() {
		return nil, err
	}
	return new(pgx.Identifier{t.Routed.Schema, t.Routed.Name + "_" + column.Name + "_seq"}.Sanitize()), nil
}

// NamesCounter reports whether a sequence is named after the counter of a routed table.
func NamesCounter(ctx context.Context, s *scope.Scope, sequence statement.Name) (bool, error) {
	_, column, err := definer{Scope: s}.findCounter(ctx, sequence)
	return column != "", err
}

// sequenceOf returns the sequence that is named after a column.
func (s definer) sequenceOf(ctx context.Context, t *schema.Table, column string) (object, error) {
	schema, table, _ := strings.Cut(t.Name, ".")
	return s.findObject(ctx, sequenceSubject, statement.Name{Schema: schema, Table: table + "_" + column + "_seq"})
}

// RestartSequences takes a table's sequences back to their start. That is for those which no target's counter stands for.
func RestartSequences(ctx context.Context, s *scope.Scope, t *schema.Table) error {
	for _, column := range t.Facts.Under(scope.DefaultFact).Keys() {
		o, err := definer{Scope: s}.sequenceOf(ctx, t, column)
		if err != nil {
			return err
		}
		if o.facts[reachedFact] != "" {
			s.Txn.Facts.Learn(o.subject, reachedFact, "")
		}
	}
	return nil
}

// CounterStart returns the START of the sequence that is named after a column, or nil if none was declared.
func CounterStart(ctx context.Context, s *scope.Scope, t *schema.Table, column string) (*int64, error) {
	o, err := definer{Scope: s}.sequenceOf(ctx, t, column)
	if start, unset := strconv.ParseInt(o.facts[nextFact], 10, 64); unset == nil {
		return &start, err
	}
	return nil, err
}
