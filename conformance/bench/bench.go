// Package bench times the copyfan program beside other ways to load the same rows.
// `make bench` runs it, cases.go lists what it measures, and docs/performance.md gives the method.
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Options say what to run, and where the results go.
type Options struct {
	Cases       string  // a regular expression; see choose
	Scale       float64 // multiplies each case's rows
	Repetitions int     // zero is three, or one for what is slow
	Profile     bool    // keep the proxy's CPU profile of each case
	Out         string  // the folder for results and profiles
	Cache       string  // the folder for generated input
}

func (o Options) rounds(slow bool) int {
	if slow {
		return cmp.Or(o.Repetitions, 1)
	}
	return cmp.Or(o.Repetitions, 3)
}

// Run runs each chosen case as a sub-benchmark. A case that fails does not stop the others,
// and a missed goal is no failure.
func Run(b *testing.B, opts Options) {
	cases, err := choose(allCases(), opts.Cases)
	if err = errors.Join(err, os.MkdirAll(opts.Out, 0o755)); err != nil {
		b.Fatal(err)
	}
	report := Report{Version: reportVersion, Machine: describeMachine()}
	for _, c := range cases {
		b.Run(c.name, func(b *testing.B) {
			t := &trial{TB: b, benchCase: c, cache: opts.Cache}
			if !c.fixedSize {
				t.rows = max(int(float64(c.rows)*opts.Scale), 2)
			}
			t.needDisk(c.diskGB * opts.Scale)
			result := t.run(opts)
			report.Results = append(report.Results, result)
			t.check(report.save(filepath.Join(opts.Out, "results"))) // now, so that an interrupted run keeps what it has

			b.ReportMetric(0, "ns/op") // hides the time of the whole case
			b.ReportMetric(result.Seconds, "s")
			for i, comparison := range result.Comparisons {
				b.ReportMetric(comparison.Speedup(), fmt.Sprint("x-baseline-", i+1))
			}
		})
	}
	fmt.Printf("\n%s\nThe results are in %s.\n", report.markdown(), opts.Out)
}

// choose returns the cases whose names match. Those outside the goal group take long, so
// the pattern must also spell out their group: "mysql" is the goals alone, and "wide/mysql" is not.
func choose(all []benchCase, pattern string) (chosen []benchCase, err error) {
	matcher, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, c := range all {
		names = append(names, c.name)
		group, _, _ := strings.Cut(c.name, "/")
		if matcher.MatchString(c.name) && (group == "goal" || strings.Contains(pattern, group)) {
			chosen = append(chosen, c)
		}
	}
	if chosen == nil {
		return nil, fmt.Errorf("%q chooses none of these cases: %s", pattern, strings.Join(names, " "))
	}
	return chosen, nil
}
