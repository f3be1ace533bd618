// Package reply words what a session sends to its client: errors, notices, settings and rows.
package reply

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/internal/pgerr"
	"copyfan/proxy/relay"
	"copyfan/proxy/setting"
	"copyfan/proxy/statement"
	"copyfan/proxy/wire"
)

// Writer queues replies on a connection, as the session's settings ask.
type Writer struct {
	// Told, when set, is shown each error and warning, even one that the settings hide.
	Told func(e *pgerr.Error, warning bool)

	conn     *wire.Conn
	settings func() *setting.Values
	skipped  func()

	reported     map[string]string
	lastReported *setting.Values
}

// NewWriter returns a writer that asks for the settings in force at each reply. It calls skipped
// for each WARNING that says so, whether or not the client is shown it.
func NewWriter(conn *wire.Conn, settings func() *setting.Values, skipped func()) *Writer {
	return &Writer{conn: conn, settings: settings, skipped: skipped, reported: map[string]string{}}
}

// Error sends an error as an ERROR or a FATAL.
func (w *Writer) Error(severity string, err error) {
	if w.Told != nil {
		w.Told(pgerr.From(err), false)
	}
	if report, ok := errors.AsType[*relay.Error](err); ok {
		w.conn.Send(&report.Response)
		return
	}
	e := pgerr.From(err)
	detail := e.Detail
	if e.Target != "" {
		detail = strings.TrimPrefix(fmt.Sprintf("%s\nThe target is %q.", detail, e.Target), "\n")
	}
	response := &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: e.Code,
		Message: w.toClient(e.Message), Detail: w.toClient(detail), Hint: w.toClient(e.Hint),
		Where: w.toClient(strings.TrimSpace(copyContext(e) + fileContext(e))), TableName: w.toClient(e.Table), ColumnName: w.toClient(e.Column),
	}
	if syntax, ok := errors.AsType[*statement.SyntaxError](err); ok {
		response.Position = int32(syntax.Position)
	}
	w.conn.Send(response)
}

// copyContext words an error's place as PostgreSQL does. pgloader reads the line from it.
func copyContext(e *pgerr.Error) string {
	if e.Line == 0 || e.Table == "" {
		return ""
	}
	where := fmt.Sprintf("COPY %s, line %d", e.Table, e.Line)
	if e.Column != "" {
		where += ", column " + e.Column
	}
	if e.Input != "" || e.Column != "" && strings.HasSuffix(e.Message, `: ""`) {
		where += `: "` + e.Input + `"`
	}
	return where
}

func fileContext(e *pgerr.Error) string {
	if e.File == "" {
		return ""
	}
	return "\nin file " + e.File
}

// Notify sends a notice at once, since it may be news of a load that has long to go.
func (w *Writer) Notify(n pgerr.Notice) {
	code := pgerr.SuccessfulCompletion
	if n.Warning {
		code = pgerr.Warning
	}
	w.sendNotice(code, n)
	_ = w.conn.Flush()
}

// Notice sends a NOTICE.
func (w *Writer) Notice(format string, args ...any) {
	w.sendNotice(pgerr.SuccessfulCompletion, pgerr.Notice{Message: fmt.Sprintf(format, args...)})
}

// Warn sends a WARNING that a statement, or a part of one, was skipped.
func (w *Writer) Warn(format string, args ...any) {
	w.sendNotice(pgerr.Warning, pgerr.Notice{Warning: true, Message: fmt.Sprintf(format, args...)})
}

// Advise sends any other WARNING.
func (w *Writer) Advise(format string, args ...any) {
	w.sendNotice(pgerr.Warning, pgerr.Notice{Warning: true, Advice: true, Message: fmt.Sprintf(format, args...)})
}

// WarnOf sends an error as a WARNING, with its SQLSTATE.
func (w *Writer) WarnOf(err error) {
	e := pgerr.From(err)
	w.sendNotice(e.Code, pgerr.Notice{Warning: true, Advice: true, Message: e.Message, Hint: e.Detail})
}

func (w *Writer) sendNotice(code string, n pgerr.Notice) {
	severity, hidden := "NOTICE", w.settings().HideNotices
	if n.Warning {
		severity, hidden = "WARNING", w.settings().HideWarnings
	}
	if n.Warning && w.Told != nil {
		w.Told(&pgerr.Error{Code: code, Message: n.Message, Target: n.Target}, true)
	}
	if n.Warning && !n.Advice {
		w.skipped()
	}
	if !hidden {
		w.conn.Send(&pgproto3.NoticeResponse{
			Severity: severity, SeverityUnlocalized: severity, Code: code, Message: w.toClient(n.Message), Hint: w.toClient(n.Hint),
		})
	}
}

// ReportSettings sends ParameterStatus for what has changed since it last did.
func (w *Writer) ReportSettings() {
	if w.settings() == w.lastReported {
		return
	}
	w.lastReported = w.settings()
	for _, name := range setting.Reported {
		spelling, text, _ := w.settings().Get(name)
		if old, ok := w.reported[name]; !ok || old != text {
			w.reported[name] = text
			w.conn.Send(&pgproto3.ParameterStatus{Name: spelling, Value: w.toClient(text)})
		}
	}
}

// toClient makes text fit for a field of a message, at any cost: a NUL would end the
// field early, and an error about a character must get through without it.
func (w *Writer) toClient(text string) string {
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", `\0`), "?")
	if encoded, err := w.settings().Encoding.FromUTF8([]byte(text)); err == nil {
		return string(encoded)
	}
	var out []byte
	for _, r := range text {
		encoded, err := w.settings().Encoding.FromUTF8(utf8.AppendRune(nil, r))
		if err != nil {
			encoded = []byte("?")
		}
		out = append(out, encoded...)
	}
	return string(out)
}
