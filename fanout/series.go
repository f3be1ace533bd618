package fanout

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"copyfan/targets"
)

// A step costs a place in the plan and, when deferred, a file and a transaction. So in a long
// transaction, such as one of an INSERT for each row, like statements share a step: a series.
// No savepoint comes between them, so whatever takes one back takes back all.
const (
	// seriesReach is how many of the newest steps can still take a statement. A shorter plan has no series.
	seriesReach = 16
	// lineBits of a deferred series' line are the line in its statement, and the rest that statement's number.
	lineBits = 36
)

// A series is the part of a step that is open to more statements.
type series struct {
	continued bool // it has had a second statement, and so is in the plan

	// Of a deferred step:
	relay     relay
	filtered  targets.Rows // reads from relay
	gathering *gathering
}

// stepFor returns the step that is to take a statement's rows: the one made for it, or an earlier one.
func (t *Txn) stepFor(s *step, opts LoadOptions) (*step, error) {
	steps := t.planned().Steps
	if len(steps) < seriesReach || opts.DryRun {
		return s, nil
	}
	// Those that have just gone out of reach give their memory back.
	if err := seal(steps[max(0, len(steps)-2*seriesReach) : len(steps)-seriesReach]); err != nil {
		return nil, err
	}
	s.savepoints, s.shareable = t.savepoints, s.mayShare(opts)
	overtakes := false
	for _, earlier := range slices.Backward(steps[len(steps)-seriesReach:]) {
		switch {
		case earlier.Place != s.Place:
			overtakes = overtakes || s.mustFollow(earlier)
			continue
		case !s.isLike(earlier):
		case earlier.series != nil && !overtakes:
			earlier.written, earlier.series.continued = targets.Written{}, true
			return earlier, nil
		default:
			s.series = &series{}
		}
		return s, earlier.seal()
	}
	return s, nil
}

// mayShare reports whether the step's rows mean the same among those of other statements.
func (s *step) mayShare(opts LoadOptions) bool {
	if s.Mode == stream || opts.SkipRepeats || opts.Locate != nil || verifies(opts.Verify) {
		return false
	}
	// A deferred step keeps one whole row for each key.
	keepsOld := func(c targets.Column) bool {
		return s.UpdateColumns != nil && !slices.Contains(s.UpdateColumns, c.Name) && !slices.Contains(s.table.Key, c.Name)
	}
	return s.Mode == live || s.OnConflict == targets.ConflictError || !s.table.OrderMatters && s.Set == nil && !slices.ContainsFunc(s.Columns, keepsOld)
}

// isLike takes a table that was described again, as it is after DDL, for another.
func (s *step) isLike(other *step) bool {
	return s.shareable && other.shareable && s.savepoints == other.savepoints && s.table == other.table && s.Table == other.Table &&
		s.Mode == other.Mode && s.OnConflict == other.OnConflict && s.upsertClause() == other.upsertClause() &&
		slices.EqualFunc(s.Columns, other.Columns, func(a, b targets.Column) bool { return a.Name == b.Name })
}

// mustFollow reports whether the step's rows may depend on what a step does to another table.
func (s *step) mustFollow(other *step) bool {
	return other.Place.Target == s.Place.Target &&
		(other.Delete || slices.ContainsFunc(other.table.Referrers, func(r targets.Referrer) bool { return r.Table == s.Place.Name }))
}

// spoolMore takes one statement's rows into a deferred series.
func (j *job) spoolMore(s *step, statement int, rows targets.Rows, rerun *rerun) error {
	r := s.series
	if r.gathering == nil {
		r.filtered, r.gathering = rerun.filter(s, &r.relay), j.gather(s, j.dir.NewRows(s.file("rows")))
	}
	r.relay.rows, r.relay.statement = rows, int64(statement)
	if err := targets.Each(r.filtered, r.gathering.add); !errors.Is(err, errStatementEnd) {
		return err
	}
	return nil
}

// seal closes a series, so that its rows can be read. After a failure it fails again.
func (s *step) seal() error {
	if r := s.series; r != nil && r.gathering != nil {
		err := targets.Each(r.filtered, r.gathering.add)
		if err == nil {
			err = r.gathering.into(s)
		}
		if err != nil {
			return s.blame(err)
		}
		r.gathering.keys.close()
		s.Batches = s.rows.Len()
	}
	s.series = nil
	return nil
}

func seal(steps []*step) error {
	for _, s := range steps {
		if err := s.seal(); err != nil {
			return err
		}
	}
	return nil
}

var errStatementEnd = errors.New("the statement has no more rows")

// A relay is one stream of many statements' rows. It pauses after each with
// errStatementEnd, and ends if it is then read with no new statement.
type relay struct {
	rows      targets.Rows
	statement int64
	out       targets.Batch
}

func (r *relay) Next() (*targets.Batch, error) {
	if r.rows == nil {
		return nil, io.EOF
	}
	b, err := r.rows.Next()
	if err != nil {
		if r.rows, r.out = nil, (targets.Batch{}); err == io.EOF {
			err = errStatementEnd
		}
		return nil, err
	}
	r.out = *b
	r.out.Lines = make([]int64, b.Len())
	for i, line := range b.Lines {
		r.out.Lines[i] = r.statement<<lineBits | line
	}
	return &r.out, nil
}

// splitLine returns a line as its statement counts it, and in a series which statement that is.
func splitLine(line int64) (own int64, statement string) {
	if line>>lineBits == 0 {
		return line, ""
	}
	return line & (1<<lineBits - 1), fmt.Sprintf("COPY or INSERT number %d", line>>lineBits)
}
