package proxy

import (
	"context"
	"strings"

	"copyfan/fanout/schema"
	"copyfan/internal/pgerr"
	"copyfan/proxy/admin"
	"copyfan/proxy/expr"
	"copyfan/proxy/query"
	"copyfan/proxy/reply"
	"copyfan/proxy/setting"
	"copyfan/proxy/statement"
	"copyfan/targets"
)

// settings are those in force, and those that a commit leaves: the same without SET LOCAL.
type settings struct {
	current, lasting *setting.Values
	rehearsal        schema.Rehearsal // of copyfan.dry_run, with which it rolls back
}

func (s *session) inForce() *setting.Values { return s.current }

// rehearsalInForce returns nil outside a dry run.
func (s *session) rehearsalInForce() *schema.Rehearsal {
	if !s.current.DryRun {
		return nil
	}
	s.rehearsal.Keys.History = &s.tried
	return &s.rehearsal
}

func (s *session) set(_ context.Context, st statement.Set, c *call) (string, error) {
	if st.Local && !s.tx.explicit && !c.inList {
		s.client.WarnOf(pgerr.New(pgerr.NoActiveTransaction, "SET LOCAL and SET TRANSACTION can only be used in transaction blocks"))
	}
	return st.Tag, s.assign(st.Assignments, st.Local)
}

func (s *session) assign(assignments []statement.Assignment, local bool) error {
	for _, a := range assignments {
		change := func(v *setting.Values) (*setting.Values, error) {
			if a.Reset {
				return v.Reset(a.Name, s.initial)
			}
			return v.With(a.Name, a.Value)
		}
		next := s.settings
		var err error
		if next.current, err = change(s.current); err != nil {
			return err
		}
		if next.current.Isolation != s.current.Isolation && s.tx.queried {
			return pgerr.New(pgerr.ActiveTransaction, "SET TRANSACTION ISOLATION LEVEL must be called before any query")
		}
		if !local && !setting.OfTransaction(a.Name) {
			if next.lasting, err = change(s.lasting); err != nil {
				return err
			}
		}
		if next.current.DryRun != s.current.DryRun {
			s.tx.ForgetTables()
			next.rehearsal.Keys.ForgetAll() // real statements may come between
		}
		s.settings = next
		s.warnIfLost(a.Name)
	}
	return nil
}

func (s *session) warnIfLost(name string) {
	if lost := s.current.Lost(name); lost != "" {
		s.client.Warn("%s", lost)
	}
}

func (s *session) resetAll(context.Context, statement.ResetAll, *call) (string, error) {
	s.current, s.lasting = s.initial.InTransactionOf(s.current), s.initial
	return "RESET", nil
}

func (s *session) planShow(st statement.Show) (routine, error) {
	q, isListing := admin.Show(s.tx.Scope, st.Name, s.server.targets)
	switch {
	case isListing:
	case strings.EqualFold(st.Name, "all"):
		q = s.showSettings([]targets.Column{{Name: "name"}, {Name: "setting"}, {Name: "description"}}, s.current.Names())
	default:
		spelling, _, err := s.current.Get(st.Name)
		if err != nil {
			return routine{}, err
		}
		q = s.showSettings([]targets.Column{{Name: spelling}}, []string{st.Name})
	}
	return routine{Shape: reply.Shape{Columns: q.Columns}, run: func(ctx context.Context, c *call) (string, error) {
		_, err := q.Run(ctx, c.args, c.emit)
		return "SHOW", err
	}}, nil
}

// showSettings gives the values alone when there is one column.
func (s *session) showSettings(columns []targets.Column, names []string) query.Query {
	return query.Query{Columns: columns, Run: func(_ context.Context, _ expr.Args, emit query.Emit) (int64, error) {
		rows := make([][]*string, len(names))
		for i, name := range names {
			spelling, text, _ := s.current.Get(name)
			if rows[i] = []*string{&spelling, &text, nil}; len(columns) == 1 {
				rows[i] = rows[i][1:2]
			}
		}
		return int64(len(rows)), query.EmitText(rows, emit)
	}}
}
