package proxy

import (
	"context"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
	"copyfan/proxy/expr"
	"copyfan/proxy/relay"
	"copyfan/proxy/reply"
	"copyfan/proxy/statement"
	"copyfan/proxy/upstream"
)

func (s *session) guard() upstream.Guard {
	user := s.tx.Grants
	user.Name = s.user // which the account of anyone lacks
	return upstream.Guard{User: user, Routed: s.hasRoute}
}

// forwarded is a statement that the guard has passed.
type forwarded struct {
	*statement.Parsed
	outline *statement.Outline
	effects upstream.Effects
	relay.Description
}

// admit checks a statement for the upstream, and has it described there.
func (s *session) admit(ctx context.Context, q *statement.Parsed, p *expr.Parameters) (f forwarded, err error) {
	f.Parsed = q
	if f.outline, err = q.Outline(); err != nil {
		return f, err
	}
	if f.effects, err = s.guard().Pass(ctx, s.upstream, f.outline); err != nil || f.outline.Copy {
		return f, err
	}
	if f.Description, err = s.upstream.Describe(ctx, q.SQL, p.OIDs(0)); err != nil {
		return f, relay.Shift(err, q.Offset)
	}
	return f, p.HandOver(f.OIDs)
}

// planForward passes a statement to the upstream, and its answer to the client, byte for byte.
func (s *session) planForward(ctx context.Context, q *statement.Parsed, p *expr.Parameters) (routine, error) {
	f, err := s.admit(ctx, q, p)
	return s.planAdmitted(f), err
}

func (s *session) planAdmitted(f forwarded) routine {
	return routine{Shape: reply.Relayed(f.Fields), run: func(ctx context.Context, c *call) (tag string, err error) {
		if s.server.rehearsal != nil && f.effects.Lasting {
			return s.leaveOut(ctx, f)
		}
		if f.outline.NoBlock {
			if err := s.requireNoBlock("this statement", c); err != nil {
				return "", err
			}
		}
		err = s.onUpstream(ctx, f, func() error {
			tag, err = s.relay(ctx, f, c)
			return err
		})
		return tag, relay.Shift(err, f.Offset)
	}}
}

// onUpstream notes what a statement is about to do there. In a dry run, what would last is taken back.
func (s *session) onUpstream(ctx context.Context, f forwarded, run func() error) error {
	s.upstream.HasTemps = s.upstream.HasTemps || f.effects.Temps
	if s.server.rehearsal != nil {
		return s.rehearseOnUpstream(ctx, f, run)
	}
	if !f.effects.Lasting || !s.current.DryRun {
		s.upstream.Wrote = s.upstream.Wrote || f.effects.Lasting
		return run()
	}
	if f.outline.NoBlock || f.effects.Counts {
		return pgerr.Unsupported("a dry run of this statement on the upstream", "No rollback would take it back. Leave it out of the dry run.")
	}
	err := s.upstream.Rehearse(ctx, run)
	if err == nil {
		s.client.Notice("dry run: the statement was rolled back on the upstream")
	}
	return err
}

func (s *session) relay(ctx context.Context, f forwarded, c *call) (string, error) {
	var answer *relay.Reply
	var err error
	if f.outline.Copy {
		answer, err = s.upstream.Copy(ctx, f.SQL)
	} else {
		answer, err = s.upstream.Run(ctx, relay.Request{SQL: f.SQL, OIDs: f.OIDs, Bind: c.args.Bind, NoBlock: f.outline.NoBlock})
	}
	if err != nil {
		return "", err
	}
	return answer.Each(func(msg pgproto3.BackendMessage) error {
		err := s.pass(msg, c)
		if _, wantsData := msg.(*pgproto3.CopyInResponse); !wantsData || err != nil {
			return err
		}
		return s.receiveCopy(ctx, func(data io.Reader) error {
			return answer.Feed(func(w io.Writer) error {
				_, err := io.Copy(w, data)
				return err
			})
		})
	})
}

// receiveCopy hands over the data that follows a CopyInResponse.
func (s *session) receiveCopy(ctx context.Context, take func(io.Reader) error) error {
	data := s.conn.CopyIn(ctx, s.server.limits.IdleInCopy)
	defer data.Close()
	s.flush()
	return take(data)
}
