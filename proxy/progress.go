package proxy

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"copyfan/fanout/ledger"
	"copyfan/internal/pgerr"
	"copyfan/proxy/admin"
)

const defaultProgressInterval = 10 * time.Second

// progress returns the record of the session's latest load, or nil. Any goroutine may call it.
func (s *session) progress() *ledger.Record {
	if txn := s.latest.Load(); txn != nil {
		return txn.Progress()
	}
	return nil
}

// reportProgress sends a NOTICE now and then until stop is called. It runs on a timer,
// because the session's own goroutine may be waiting for the client or for a target.
func (s *session) reportProgress() (stop func()) {
	if s.current.HideNotices {
		return func() {}
	}
	var mu sync.Mutex
	var timer *time.Timer
	interval, started := s.server.progressInterval, time.Now()
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(interval, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			return
		}
		if r := s.progress(); r != nil && r.State.Active() {
			s.conn.Interject(progressNotice(r))
		}
		// Some clients read nothing until they have sent their last row. Ever longer
		// gaps keep what waits for them to a few kilobytes, however long that takes.
		timer.Reset(max(interval, time.Since(started)/10))
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}

func progressNotice(r *ledger.Record) *pgproto3.NoticeResponse {
	text := fmt.Sprintf("load %s is %s after %s: %d rows received; %s", r.ID, r.State, r.Age().Round(time.Second), r.Rows, admin.Progress(r))
	return &pgproto3.NoticeResponse{
		Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: pgerr.SuccessfulCompletion,
		Message: strings.Trim(strconv.QuoteToASCII(text), `"`), // ASCII suits every client encoding
	}
}
