package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const reportVersion = 1

// Report is the results of some cases, as they are stored in JSON.
type Report struct {
	Version int      `json:"version"`
	Machine string   `json:"machine"`
	Results []Result `json:"results"`
}

// Result holds the medians of one case.
type Result struct {
	Case          string       `json:"case"`
	Rows          int          `json:"rows"`
	Seconds       float64      `json:"seconds"`
	Runs          []float64    `json:"runs"` // the seconds of each
	CPUSeconds    float64      `json:"proxy_cpu_seconds"`
	PeakMegabytes float64      `json:"proxy_peak_megabytes"`
	Comparisons   []Comparison `json:"comparisons,omitempty"`
	Bound         *Bound       `json:"bound,omitempty"`
}

// Comparison is copyfan's seconds beside a baseline's.
type Comparison struct {
	Baseline    string  `json:"baseline"`
	CPU         bool    `json:"cpu,omitempty"` // the seconds are CPU time
	Ours        float64 `json:"copyfan_seconds"`
	Theirs      float64 `json:"baseline_seconds"`
	Goal        string  `json:"goal,omitempty"`
	GoalSpeedup float64 `json:"goal_speedup,omitempty"`
	Met         bool    `json:"met"`
}

// Speedup is above 1 when copyfan is the faster.
func (c Comparison) Speedup() float64 { return c.Theirs / c.Ours }

// Bound is a figure that has a limit.
type Bound struct {
	Value float64 `json:"value"`
	Most  float64 `json:"most"`
	Unit  string  `json:"unit"`
}

// save writes NAME.json, NAME.md and the chart as NAME.svg.
func (r Report) save(name string) error {
	text, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	write := func(suffix, content string) error { return os.WriteFile(name+suffix, []byte(content), 0o644) }
	return errors.Join(write(".json", string(text)+"\n"), write(".md", r.markdown()), write(".svg", chart(r.Results)))
}

// split parts the results that have a goal from the rest.
func (r Report) split() (goals, others []Result) {
	for _, result := range r.Results {
		if result.Bound != nil || slices.ContainsFunc(result.Comparisons, func(c Comparison) bool { return c.Goal != "" }) {
			goals = append(goals, result)
		} else {
			others = append(others, result)
		}
	}
	return goals, others
}

func (r Report) markdown() string {
	const heading = "\n| Case | Rows | Time | Proxy CPU | Peak RSS | Baseline | Its time | Speed-up |"
	const rule = "\n|---|--:|--:|--:|--:|---|--:|--:|"
	text := "Measured on " + r.Machine + ".\n"
	goals, others := r.split()
	if len(goals) > 0 {
		text += heading + " Goal | Met |" + rule + "---|---|\n"
	}
	for _, result := range goals {
		text += result.tableRows()
	}
	if len(others) > 0 {
		text += heading + rule + "\n"
	}
	for _, result := range others {
		text += result.tableRows()
	}
	return text
}

// tableRows is a row for each comparison and bound. Only the first has copyfan's own figures.
func (r Result) tableRows() (text string) {
	own := []string{r.Case, message.NewPrinter(language.English).Sprint(r.Rows), duration(r.Seconds), duration(r.CPUSeconds), fmt.Sprintf("%.0f MB", r.PeakMegabytes)}
	add := func(cells ...string) {
		text += "| " + strings.Join(slices.Concat(own, cells), " | ") + " |\n"
		clear(own)
	}
	verdicts := map[bool]string{true: "yes", false: "**no**"}
	for _, c := range r.Comparisons {
		cells := []string{c.Baseline, duration(c.Theirs), threeDigits(c.Speedup()) + "x"}
		if c.CPU {
			cells[1] += " of CPU"
		}
		if c.Goal != "" {
			cells = append(cells, c.Goal, verdicts[c.Met])
		} else if r.Bound != nil {
			cells = append(cells, "", "")
		}
		add(cells...)
	}
	if b := r.Bound; b != nil {
		add("", "", "", fmt.Sprintf("at most %g %s", b.Most, b.Unit), fmt.Sprintf("%s: %.0f", verdicts[b.Value <= b.Most], b.Value))
	}
	return text
}

func duration(seconds float64) string {
	if seconds < 1 {
		return threeDigits(seconds*1000) + " ms"
	}
	return threeDigits(seconds) + " s"
}

func threeDigits(x float64) string {
	if x >= 100 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}
