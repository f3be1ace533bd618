package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"copyfan/conformance/rig"
	"copyfan/conformance/standin/front"
)

// settleTime lets copyfan remove its spool and markers, which it does after its answer.
const settleTime = 120 * time.Millisecond

// trial is a case while it runs.
type trial struct {
	testing.TB
	benchCase // with its rows scaled

	cache  string
	stores []*store
	source *bucket // holds input
	proxy  *rig.Copyfan

	proxyEnv []string
	coolers  []func() // each closes a baseline's connection
}

// load loads the rows once. Whatever is not to be timed is done before it is made.
type load func() sample

// sample is one load. Times are in seconds.
type sample struct {
	wall, cpu float64
	stored    int // the rows that each store should now have
	copies    int // Redshift's
	repeated  int // the rows that were throttled, and so sent again
	pieces    int // if set, the times are those of one among so many small loads
}

func (t *trial) check(err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// output runs a program, however long it takes, and fails the case if that fails.
func (t *trial) output(cmd *exec.Cmd) string {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%.2000s\n%.2000s", cmd.Path, err, out, stderr.String())
	}
	return string(out)
}

// timed measures work that stores every row. The CPU time includes the programs that it runs.
func (t *trial) timed(work func()) sample {
	cpu, start := t.ownCPU(), time.Now()
	work()
	return sample{wall: time.Since(start).Seconds(), cpu: t.ownCPU() - cpu, stored: t.rows}
}

// run takes turns between copyfan and the baselines, and starts each round with another of them.
func (t *trial) run(opts Options) Result {
	if t.command != nil {
		return t.runCommand(opts)
	}
	for _, target := range t.to {
		t.stores = append(t.stores, target.open(t))
	}
	t.source = startBucket(t)
	t.startProxy(opts)
	loads := []load{t.throughProxy()}
	for _, b := range t.baselines {
		loads = append(loads, b.prepare(t, t.stores[0]))
	}
	reset := t.prepareReset()

	samples := make([][]sample, len(loads))
	for round := range opts.rounds(t.once) {
		for turn := range loads {
			i := (round + turn) % len(loads)
			if i > 0 && round >= opts.rounds(t.baselines[i-1].slow) {
				continue
			}
			reset()
			runtime.GC()
			took := loads[i]()
			for _, cool := range t.coolers {
				cool()
			}
			t.checkStored(took.stored)
			samples[i] = append(samples[i], took)
		}
	}
	result := t.summarize(samples, t.peakMegabytes(t.proxy.Pid()))
	if status := t.proxy.Stop(); status != 0 { // which also completes a profile
		t.Fatalf("copyfan ended with status %d", status)
	}
	return result
}

// throughProxy is the trial's client, with copyfan's CPU time in place of its own.
func (t *trial) throughProxy() load {
	send := t.client(t, t.front())
	return func() sample {
		if t.cold {
			t.proxy.Stop()
			t.proxy.Restart(t.proxyEnv...)
			send = t.client(t, t.front())
		}
		cpu := t.processCPU(t.proxy.Pid())
		copies, refused := t.stores[0].counts()
		took := send()
		took.copies, took.repeated = t.stores[0].counts()
		took.copies, took.repeated = took.copies-copies, took.repeated-refused
		time.Sleep(settleTime)
		took.cpu = (t.processCPU(t.proxy.Pid()) - cpu) / float64(max(took.pieces, 1))
		return took
	}
}

// front is copyfan, as a client sees it.
func (t *trial) front() *store {
	if t.tls {
		return &store{url: strings.Replace(t.proxy.URL(), "sslmode=disable", "sslmode=require", 1)}
	}
	return &store{url: t.proxy.URL()}
}

// prepareReset returns a function that empties the tables, and gives them any rows that the case starts with.
func (t *trial) prepareReset() func() {
	var fill sender
	old := pieces(t.shape.rows(int(t.before*float64(t.rows)), oldRows), 0, 0)
	if len(old) > 0 {
		fill = t.to[0].connect(t, t.stores[0])
	}
	return func() {
		for _, s := range t.stores {
			s.empty()
		}
		for _, p := range old {
			t.check(fill(p))
		}
	}
}

func (t *trial) checkStored(want int) {
	for i, s := range t.stores {
		if got := s.count(); got != want {
			t.Fatalf("%s has %d rows, and should have %d", t.to[i].name, got, want)
		}
	}
}

func (t *trial) startProxy(opts Options) {
	var targets, names []string
	for i, s := range t.stores {
		targets, names = append(targets, t.to[i].name+": "+s.config), append(names, t.to[i].name)
	}
	route := fmt.Sprintf("match: %s, to: [%s], writers: %d", table, strings.Join(names, ", "), t.writers)
	if t.upsert {
		route += ", on_conflict: update"
	}
	if t.soleWriter {
		route += ", sole_writer: true"
	}
	if t.format.typed || t.stores[0].schemaless {
		route += fmt.Sprintf(", columns: %q", t.definition(nil))
	}
	config := fmt.Sprintf("workbench: auto\ntargets: {%s}\nroutes: [{%s}]\n", strings.Join(targets, ", "), route)
	config += fmt.Sprintf("s3: {endpoint: %q}\nauth: trust\nusers: [{name: etl, tables: ['*'], sources: ['s3://%s']}]\n", t.source.url, rig.Bucket)
	if t.tls {
		config += t.tlsConfig()
	}
	if opts.Profile {
		t.proxyEnv = append(t.proxyEnv, "COPYFAN_CPU_PROFILE="+filepath.Join(opts.Out, strings.ReplaceAll(t.name, "/", "-")+".pprof"))
	}
	t.proxy = rig.Proxy(t, config, rig.Env(t.proxyEnv...))
}

func (t *trial) tlsConfig() string {
	dir := t.TempDir()
	cert, key := filepath.Join(dir, "server.crt"), filepath.Join(dir, "server.key")
	_, err := front.SelfSignedPair(cert, key)
	t.check(err)
	return fmt.Sprintf("tls: {cert: %q, key: %q}\n", cert, key)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
