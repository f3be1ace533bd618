package fanout

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// mode is how a step reaches its target.
type mode string

const (
	live     mode = "live"
	deferred mode = "deferred"
	stream   mode = "stream"
)

// A step is what one statement does in one target: it writes rows, or deletes them.
type step struct {
	ID     int    `json:"id"` // names its files and markers
	Table  string `json:"table"`
	Place  Place  `json:"place"`
	Mode   mode   `json:"mode"`
	Delete bool   `json:"delete,omitempty"`
	// Truncate is set on the delete of a TRUNCATE.
	Truncate bool `json:"truncate,omitempty"`
	// Counted is set on a delete that must remove no more than the Rows that its client was told of.
	Counted bool `json:"counted,omitempty"`

	Where         []targets.Condition  `json:"where,omitempty"`
	Columns       []targets.Column     `json:"columns,omitempty"`
	Key           []string             `json:"key,omitempty"` // of a table that the load creates
	OnConflict    targets.Conflict     `json:"on_conflict,omitempty"`
	UpdateColumns []string             `json:"update_columns,omitempty"`
	Set           []targets.Assignment `json:"set,omitempty"`
	KeyOnly       bool                 `json:"key_only,omitempty"`
	Options       targets.Options      `json:"options,omitzero"`
	Writers       int                  `json:"writers,omitempty"`
	Keyed         bool                 `json:"keyed,omitempty"`
	NoRollback    bool                 `json:"no_rollback,omitempty"`
	// Refresh is set on a write that follows a delete of every row, and on that
	// delete when the write removes the old rows in its stead.
	Refresh bool `json:"refresh,omitempty"`

	Rows    int64 `json:"rows"`
	Batches int   `json:"batches,omitempty"` // in the spool or, of a stream, issued so far
	Settled int   `json:"settled,omitempty"` // of a stream: the batches before this one have landed
	Drops   bool  `json:"drops,omitempty"`   // some spooled rows are to be left out

	// How far the step has come.
	Prepared bool `json:"prepared,omitempty"` // old rows are saved, or existing keys looked for
	Cleared  bool `json:"cleared,omitempty"`  // an undo has emptied the table, to put the old rows back
	Undone   bool `json:"undone,omitempty"`   // an undo has begun to take it back
	Stays    bool `json:"stays,omitempty"`    // rows landed that could not be taken back
	Torn     bool `json:"torn,omitempty"`     // and some batch may have landed in part

	table   *targets.Table
	plan    targets.Plan
	rows    *spool.Rows    // those to write or, of a delete, the saved ones
	dropped targets.Bitmap // by place in rows
	bytes   int64
	digest  rowSum
	sums    []rowSum // of each batch in rows, when this process cut them
	written targets.Written

	series     *series // while it is open
	shareable  bool
	savepoints int // how many the client had made

	sample   targets.Batch // the first row, by which to tell whether an earlier run's rows are still there
	verifier *verifier
	locate   func(*pgerr.Error)
	content  string // its entry in the plan's Contents
	reported bool   // the client has been told which streamed lines stay
}

func (s *step) file(kind string) string { return kind + "-" + strconv.Itoa(s.ID) }

// overwrites reports whether running the step twice leaves what running it once does.
func (s *step) overwrites() bool {
	return s.Delete || s.Refresh || s.Keyed && s.OnConflict != targets.ConflictError
}

// ordered reports whether the step's batches must land one after another.
func (s *step) ordered() bool {
	resolves := !s.Delete && s.OnConflict != targets.ConflictError
	return s.table.SelfReferring || s.table.Triggered || s.table.NoRollback || resolves && (s.table.OrderMatters || !s.Keyed)
}

func (s *step) spec() targets.Spec {
	if s.Delete {
		// Rows that a failed delete never reached are still there when the rest is put back.
		conflict := targets.ConflictError
		if s.table.Key != nil {
			conflict = targets.ConflictSkip
		}
		return targets.Spec{Table: s.table, Image: true, OnConflict: conflict, Options: targets.Options{MaxWriteUnits: s.Options.MaxWriteUnits}}
	}
	return targets.Spec{
		Table: s.table, Step: s.ID, Columns: s.Columns, Options: s.Options,
		OnConflict: s.OnConflict, UpdateColumns: s.UpdateColumns, Set: s.Set, KeyOnly: s.KeyOnly,
	}
}

// query picks the rows that a delete removes, or those of a write's route.
func (s *step) query() targets.Query {
	return targets.Query{Table: s.table, Where: s.Where, Truncate: s.Truncate, Keys: s.Options.Keys}
}

// bind has the step's target plan it.
func (e *Engine) bind(s *step, table *targets.Table) (err error) {
	s.table = table
	if s.plan, err = e.cfg.Targets[s.Place.Target].Plan(s.spec()); err != nil {
		return blame(s.Place.Target, err)
	}
	s.Keyed, s.NoRollback = s.plan.Keyed(), table.NoRollback
	return nil
}

// blame names the step's target and table in an error. One that comes at the commit
// has no statement to tell the client whose line it means.
func (s *step) blame(err error) error {
	e := pgerr.From(blame(s.Place.Target, err))
	_, e.Table, _ = strings.Cut(s.Table, ".")
	if s.locate != nil {
		s.locate(e)
	} else if line, statement := splitLine(e.Line); statement != "" {
		e.Line, e.Detail = line, strings.TrimSpace(e.Detail+" The row is from the transaction's "+statement+".")
	}
	return e
}

// lineName spells a line of the input, as file:line when it came from files.
func (s *step) lineName(line int64) string {
	if s.locate != nil {
		place := pgerr.Error{Line: line}
		s.locate(&place)
		return fmt.Sprintf("%s:%d", place.File, place.Line)
	}
	if own, statement := splitLine(line); statement != "" {
		return fmt.Sprintf("%d (%s)", own, statement)
	}
	return fmt.Sprint(line)
}

// revive gives a step that was read from a record its table, plan and rows.
func (j *job) revive(ctx context.Context, s *step) error {
	if s.plan == nil {
		var table *targets.Table
		err := j.engine.retry(ctx, nil, func(ctx context.Context) (err error) {
			table, err = j.target(s).Describe(ctx, s.Place.Name)
			return err
		})
		if pgerr.Is(err, pgerr.UndefinedTable) && s.Key != nil {
			table, err = importedTable(s.Place.Name, s.Columns, s.Key), nil
		}
		if err != nil {
			return blame(s.Place.Target, err)
		}
		if err := j.engine.bind(s, table); err != nil {
			return err
		}
	}
	if s.rows != nil || s.Mode == stream {
		return nil
	}
	if s.Drops {
		data, err := j.dir.Get(s.file("drops"))
		if err != nil {
			return err
		}
		s.dropped = decodeBitmap(data)
	}
	var err error
	s.rows, err = j.dir.OpenRows(s.file("rows"), s.Batches)
	return err
}

func (s *step) deletesAll() bool { return s.Delete && len(s.Where) == 0 }

// emptiesFor reports whether s deletes every row of the route that write loads.
func (s *step) emptiesFor(write *step) bool {
	return s.deletesAll() && (len(s.Options.Keys) == 0 || maps.Equal(s.Options.Keys, write.Options.Keys))
}

func (s *step) deletedForGood() bool { return s.Delete && s.NoRollback && s.Rows > 0 }
