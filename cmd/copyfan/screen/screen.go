// Package screen is what a command shows while it works.
package screen

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"copyfan/internal/pgerr"
)

const (
	redrawEvery = 200 * time.Millisecond
	barWidth    = 16
	clearLine   = "\r\x1b[K"
)

// A Screen keeps messages and the progress bar from writing over each other.
type Screen struct {
	Out         io.Writer
	Terminal    bool
	Bytes, Rows atomic.Int64 // of the pass that is under way
	mu          sync.Mutex
}

func (s *Screen) write(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Terminal {
		text = clearLine + text
	}
	_, _ = io.WriteString(s.Out, text)
}

// Say shows a line.
func (s *Screen) Say(format string, args ...any) { s.write(fmt.Sprintf(format+"\n", args...)) }

// Columns shows lines whose cells are parted by tabs.
func (s *Screen) Columns(text string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(w, text)
	_ = w.Flush()
	s.write(aligned.String())
}

// Track draws the bar of a pass over so many bytes, until stop is called.
func (s *Screen) Track(activity string, total int64) (stop func()) {
	if !s.Terminal {
		return func() {}
	}
	s.Bytes.Store(0)
	s.Rows.Store(0)
	started, done := time.Now(), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for ticks := time.Tick(redrawEvery); ; {
			select {
			case <-done:
				s.write("")
				return
			case <-ticks:
				s.write(activity + " " + progress(s.Bytes.Load(), total, s.Rows.Load(), time.Since(started)))
			}
		}
	})
	return func() { close(done); drawing.Wait() }
}

// progress fits in 80 columns with its activity. A pipe has no total, and so no bar.
func progress(bytes, total, rows int64, elapsed time.Duration) string {
	text := fmt.Sprintf("%s, %.1f MB/s", pgerr.Count(rows, "row", "rows"), float64(bytes)/1e6/elapsed.Seconds())
	if total <= 0 || bytes == 0 {
		return text
	}
	share := min(float64(bytes)/float64(total), 1)
	filled := int(share * barWidth)
	text = fmt.Sprintf("[%s%s] %d%% %s", strings.Repeat("=", filled), strings.Repeat(" ", barWidth-filled), int(100*share), text)
	if share == 1 {
		return text + ", finishing"
	}
	return fmt.Sprintf("%s, %s left", text, time.Duration(float64(elapsed)*(1-share)/share).Round(time.Second))
}
