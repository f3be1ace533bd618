package dumps

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

var serverAddress = regexp.MustCompile(`(?:127\.0\.0\.1|localhost):\d+`)

const lostDefault = "BEGIN; DROP TABLE things; CREATE TABLE things (id int, v text DEFAULT lower('X')); INSERT INTO things VALUES (7, 'new'); COMMIT"

// TestCrash kills copyfan as it sends the n'th message to a target, for a few values of n or,
// with COPYFAN_TEST_EVERY_STEP=1, for all. Every other time, the ledger is lost too.
// Afterwards the table is the old one or the new one.
func TestCrash(t *testing.T) {
	t.Parallel()
	before := []string{"1|old", "2|old"}
	for name, job := range map[string]struct {
		kinds  []backend.Kind
		script string
		after  []string
	}{
		"key on dsql":         {[]backend.Kind{dsql}, addKey, before},
		"key on dynamodb":     {[]backend.Kind{dynamodb}, addKey, before},
		"replace on mysql":    {[]backend.Kind{mysql}, replace + addKey + "COMMIT", []string{"7|new", "8|new"}},
		"replace on dynamodb": {[]backend.Kind{dynamodb}, replace + addKey + "COMMIT", []string{"7|new", "8|new"}},
		"lost default":        {[]backend.Kind{mysql}, lostDefault, []string{"7|new"}},
		"replace on two":      {[]backend.Kind{sqlite, postgres}, replace + addKey + "COMMIT", []string{"7|new", "8|new"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, countdown := openFragile(t, job.kinds)
			s.run(oldTable)
			countdown.Store(0)
			s.run(job.script)
			steps := -countdown.Load()
			stride := max(steps/4, 1)
			if os.Getenv("COPYFAN_TEST_EVERY_STEP") != "" {
				stride = 1
			}
			for step := steps - 1; step > 0; step -= stride {
				s.run("DROP TABLE things;" + oldTable)
				countdown.Store(step)
				answered := s.Psql(job.script).ExitCode == 0
				countdown.Store(0)
				if step%2 == 0 {
					s.loseLedger()
				}
				s.Restart()
				rig.Eventually(t, "recovery has ended", func() bool { return !unfinished.MatchString(s.Run("loads").OK(t)) })
				rows := s.backends[0].Rows(t, native(s.backends[0], "things", columns("id v")))
				if !slices.Equal(rows, job.after) && (answered || !slices.Equal(rows, before)) {
					t.Fatalf("after a crash at step %d of %d the table holds %q", step, steps, rows)
				}
				s.holds("things", "id v", rows...)
				if job.script == lostDefault && slices.Equal(rows, job.after) {
					s.loseLedger()
					s.Restart()
					s.run("INSERT INTO things (id) VALUES (9)")
					s.holds("things", "id v", "7|new", "9|x")
					continue
				}
				id, _, _ := strings.Cut(rows[0], "|")
				if step%2 != 0 { // with no ledger, a table that is as it was cannot be rebuilt
					s.refuses("23505", addKey+"INSERT INTO things VALUES ("+id+")")
				}
			}
			s.settles()
		})
	}
}

// loseLedger deletes the embedded ledger of a copyfan that it has stopped.
func (s *site) loseLedger() {
	s.Kill()
	files, _ := filepath.Glob(filepath.Join(s.stateDir, "ledger*"))
	for _, file := range files {
		if err := os.Remove(file); err != nil {
			s.t.Fatal(err)
		}
	}
	if len(files) == 0 {
		s.t.Fatal("there is no ledger to lose")
	}
}

var unfinished = regexp.MustCompile(`receiving|committing|undoing`)

// openFragile returns a site that is killed when messages to its targets have counted down to zero.
func openFragile(t *testing.T, kinds []backend.Kind) (*site, *atomic.Int64) {
	var countdown atomic.Int64
	var fragile atomic.Pointer[site]
	s := openThrough(t, func(entry string) string {
		return serverAddress.ReplaceAllStringFunc(entry, func(address string) string {
			link := rig.NewLink(t, "tcp://"+address)
			link.Watch(func([]byte) (pass rig.Verdict) {
				if countdown.Add(-1) == 0 {
					fragile.Load().Kill()
				}
				return pass
			})
			host, _, _ := strings.Cut(address, ":")
			_, port, _ := strings.Cut(link.Address(), ":")
			return host + ":" + port
		})
	}, kinds...)
	fragile.Store(s)
	return s, &countdown
}
