package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/zap"

	"copyfan/internal/pgerr"
	"copyfan/proxy/setting"
	"copyfan/proxy/wire"
)

// maxNameBytes is where PostgreSQL cuts the name of a database.
const maxNameBytes = 63

// login takes a client from its first byte to its first ReadyForQuery. It returns
// false with no error for a connection that only came to cancel another's statement.
func (s *session) login() (bool, error) {
	server := s.server
	if !server.beginLogin() {
		return false, pgerr.New(pgerr.TooManyConnections, "too many connections are logging in; the limit is %d", server.limits.Unauthenticated)
	}
	defer server.endLogin()
	late := pgerr.New(pgerr.QueryCanceled, "canceling authentication due to timeout")
	ctx, cancel := context.WithTimeoutCause(server.alive, server.limits.LoginTime, late)
	defer cancel()
	// Until it says who it is, a connection is no reason to put off a shutdown.
	greeting, stop := context.WithTimeoutCause(server.accepting, server.limits.LoginTime, late)
	defer stop()

	policy := server.policy.Load()
	hello, err := s.conn.Startup(greeting, policy.tls)
	if err != nil {
		return false, err
	}
	if hello.Cancel != nil {
		server.cancel(hello.Cancel)
		return false, nil
	}
	s.joinRehearsal()
	s.user = strings.ToValidUTF8(hello.User, "?")
	s.log = s.log.With(zap.String("user", s.user))
	if err := s.authenticate(ctx, hello, policy); err != nil {
		return false, err
	}
	if err := s.applyStartup(hello.Parameters); err != nil {
		refusal := *pgerr.From(err)
		refusal.Logged = "a startup parameter was refused"
		return false, &refusal
	}
	s.joinBeside(ctx)
	s.key = make([]byte, hello.KeyBytes)
	_, _ = rand.Read(s.key)
	if err := server.register(s); err != nil {
		return false, err
	}
	s.conn.MaxMessageBytes, s.conn.WriteTime = server.limits.MessageBytes, server.limits.IdleInCopy
	s.conn.Send(&pgproto3.AuthenticationOk{})
	s.warnIfLost("role")
	s.warnIfLost("session_replication_role")
	s.client.ReportSettings()
	s.conn.Send(&pgproto3.BackendKeyData{ProcessID: s.id, SecretKey: s.key})
	s.ready()
	return true, nil
}

func (s *session) authenticate(ctx context.Context, hello *wire.Hello, policy *policy) error {
	account, known := policy.accounts.Find(hello.User)
	switch {
	case policy.tls != nil && !hello.Encrypted && !s.conn.Local():
		return pgerr.New(pgerr.InvalidAuthorization, "connections from other machines must use TLS").WithHint("Connect with sslmode=verify-full or sslmode=require.")
	case !s.server.trust:
		return s.conn.Authenticate(ctx, hello, account.Verifier)
	case !known:
		return pgerr.New(pgerr.InvalidAuthorization, "role %q does not exist", s.user)
	}
	return nil
}

// applyStartup makes the startup parameters the session's defaults. They win over PGOPTIONS.
func (s *session) applyStartup(parameters []wire.Parameter) error {
	var options, direct [][2]string
	s.database = s.user
	for _, p := range parameters {
		var err error
		switch text := strings.ToValidUTF8(p.Value, "?"); p.Name {
		case "database":
			s.database = cmp.Or(strings.ToValidUTF8(text[:min(len(text), maxNameBytes)], ""), s.user)
		case "options":
			options, err = setting.SplitOptions(text)
		case "replication":
			if !slices.Contains([]string{"false", "off", "no", "0"}, text) {
				err = pgerr.Unsupported("replication connections", "Connect to the database itself.")
			}
		default:
			direct = append(direct, [2]string{strings.ToValidUTF8(p.Name, "?"), text})
		}
		if err != nil {
			return err
		}
	}
	values := setting.Defaults(s.user)
	for _, pair := range append(options, direct...) {
		if setting.OfTransaction(pair[0]) {
			continue
		}
		var err error
		if values, err = values.With(pair[0], pair[1]); err != nil {
			return err
		}
	}
	s.initial, s.settings = values, settings{current: values, lasting: values}
	return nil
}
