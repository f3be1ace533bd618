package fanout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"copyfan/fanout/spool"
	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// A plan is everything needed to finish or undo a load. It is stored in the load's record.
type plan struct {
	Steps []*step `json:"steps"`
	// Schema is the DDL that is yet to be finished or taken back.
	Schema *schema `json:"schema,omitempty"`
	// Pivot is the target whose one commit is the point of no return, if there is one.
	Pivot string `json:"pivot,omitempty"`
	// Decided is set once the client has committed and the spool is durable.
	Decided bool `json:"decided,omitempty"`
	// Reached counts the steps that may have begun, and are not yet undone.
	Reached int `json:"reached,omitempty"`
	// Attempt counts an operator's resumes, each of which needs fresh marker keys.
	Attempt int `json:"attempt,omitempty"`

	// Locks are the tags by which the load keeps others waiting.
	Locks []string `json:"locks,omitempty"`
	// Left are the places where a rerun must take this load into account.
	Left []Place `json:"left,omitempty"`
	// Closes are what earlier loads left that this one, once done, has dealt with.
	Closes []closure `json:"closes,omitempty"`
	// Contents are what skip_repeats must remember once the load is done.
	Contents []string `json:"contents,omitempty"`
	// Swept is set once nothing that the ended load no longer needs is left.
	Swept bool `json:"swept,omitempty"`

	// answering is the tag that keeps a rerun waiting while the load's answer is on its way.
	answering string
}

type closure struct {
	Load      string `json:"load"`
	Place     Place  `json:"place"`
	Completes bool   `json:"completes,omitempty"` // the missing rows were written
}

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

// usesBatches reports whether the load may have committed anything before its end.
func (p *plan) usesBatches() bool { return p.Decided || len(p.in(stream)) > 0 }

// on returns the plan's steps in a target.
func (p *plan) on(target string) []*step {
	return p.where(func(s *step) bool { return s.Place.Target == target })
}

// at returns the plan's steps in a place.
func (p *plan) at(place Place) []*step {
	return p.where(func(s *step) bool { return s.Place == place })
}

func (p *plan) in(m mode) []*step {
	return p.where(func(s *step) bool { return s.Mode == m })
}

func (p *plan) where(keep func(*step) bool) (kept []*step) {
	for _, s := range p.Steps {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// remove takes out a step that has had no effect.
func (p *plan) remove(s *step) {
	if s.rows != nil {
		s.rows.Remove()
	}
	if s.series != nil && s.series.gathering != nil {
		s.series.gathering.keys.close()
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(other *step) bool { return other == s })
	p.Contents = slices.DeleteFunc(p.Contents, func(id string) bool { return id == s.content })
}

func (s *step) deletesAll() bool { return s.Delete && len(s.Where) == 0 }

// emptiesFor reports whether s deletes every row of the route that write loads.
func (s *step) emptiesFor(write *step) bool {
	return s.deletesAll() && (len(s.Options.Keys) == 0 || maps.Equal(s.Options.Keys, write.Options.Keys))
}

func (s *step) deletedForGood() bool { return s.Delete && s.NoRollback && s.Rows > 0 }

func addNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
