package bench

import (
	"fmt"
	"time"
)

// goal is what copyfan should do against a baseline. The zero value asks nothing.
type goal struct {
	text    string
	cpu     bool    // it compares CPU time, and not wall time
	speedup float64 // the least that meets it
	slack   float64 // or else the seconds that copyfan may add
}

func faster(times float64) goal { return goal{text: fmt.Sprintf("%gx faster", times), speedup: times} }

func within(times float64) goal {
	return goal{text: fmt.Sprintf("at most %gx its time", times), speedup: 1 / times}
}

func cpuWithin(times float64) goal {
	return goal{text: fmt.Sprintf("at most %gx its CPU", times), cpu: true, speedup: 1 / times}
}

func addsUnder(slack time.Duration) goal {
	return goal{text: "adds under " + duration(slack.Seconds()), slack: slack.Seconds()}
}

// compare judges the medians of two sets of samples.
func (g goal) compare(name string, ours, theirs []sample) Comparison {
	read := func(s sample) float64 { return s.wall }
	if g.cpu {
		read = func(s sample) float64 { return s.cpu }
	}
	c := Comparison{Baseline: name, CPU: g.cpu, Ours: medianOf(ours, read), Theirs: medianOf(theirs, read), Goal: g.text, GoalSpeedup: g.speedup}
	if g.slack > 0 {
		c.GoalSpeedup = c.Theirs / (c.Theirs + g.slack)
	}
	c.Met = c.Speedup() >= c.GoalSpeedup
	return c
}

// limit is a goal that needs no baseline.
type limit struct {
	most float64
	unit string
	read func(Result, []sample) float64
}

var (
	smallMemory   = &limit{200, "MB", peakMemory}
	longRowMemory = &limit{200 + 4*64, "MB", peakMemory} // and four copies of the longest row
	fewCopies     = &limit{5, "Redshift COPYs", copiesRun}
	oneCopy       = &limit{1, "Redshift COPY", copiesRun}
	fewRepeats    = &limit{20, "rows in 1,000 sent again", func(r Result, samples []sample) float64 {
		return medianOf(samples, func(s sample) float64 { return 1000 * float64(s.repeated) / float64(r.Rows) })
	}}
)

func peakMemory(r Result, _ []sample) float64 { return r.PeakMegabytes }

func copiesRun(_ Result, samples []sample) float64 {
	return medianOf(samples, func(s sample) float64 { return float64(s.copies) })
}

// summarize takes copyfan's samples, and then each baseline's.
func (t *trial) summarize(samples [][]sample, peakMegabytes float64) Result {
	ours := samples[0]
	r := Result{
		Case: t.name, Rows: t.rows, PeakMegabytes: peakMegabytes,
		Seconds:    medianOf(ours, func(s sample) float64 { return s.wall }),
		CPUSeconds: medianOf(ours, func(s sample) float64 { return s.cpu }),
	}
	for _, s := range ours {
		r.Runs = append(r.Runs, s.wall)
	}
	for i, b := range t.baselines {
		r.Comparisons = append(r.Comparisons, b.goal.compare(b.name, ours, samples[i+1]))
	}
	if t.limit != nil {
		r.Bound = &Bound{Value: t.limit.read(r, ours), Most: t.limit.most, Unit: t.limit.unit}
	}
	return r
}

func medianOf(samples []sample, read func(sample) float64) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = read(s)
	}
	return median(values)
}
