package operations_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"copyfan/conformance/rig"
)

const localHTTP = "http: 127.0.0.1:0\n"

func TestMetrics(t *testing.T) {
	t.Parallel()
	p, db, loader, load := startBlocked(t, localHTTP)
	must(t, load.pipe.Close())
	url := "http://" + httpAddress(t, p) + "/metrics"
	awaitMetric := func(line string) (page string) {
		rig.Eventually(t, "the metrics have "+line, func() bool {
			page = get(t, url, nil)
			return strings.Contains(page, "\n"+line+"\n")
		})
		return page
	}
	matches(t, awaitMetric(`copyfan_batches_in_flight{target="main"} 1`),
		`^copyfan_loads{state="committing"} 1$`, `^copyfan_spool_bytes [1-9]`, `^copyfan_connections{state="open"} 1$`, `^copyfan_memory_bytes [1-9]`)

	// The stuck batch loses its connection, and is tried again.
	rig.Eventually(t, "a batch waits for its lock", func() bool {
		return db.rows("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted AND transactionid = pg_current_xact_id()::xid") != ""
	})
	awaitMetric(`copyfan_retries_total{target="main"} 1`)
	db.run("ROLLBACK")
	must(t, load.result())
	equal(t, rig.Code(loader.startCopy("orders").send(1).finish()), "23505")
	loader.run("INSERT INTO orders VALUES (0, 'a')")
	page := awaitMetric(`copyfan_loads_ended_total{state="done"} 2`)
	matches(t, page, `^copyfan_received_rows_total 12002$`, `^copyfan_written_rows_total{target="main"} 12001$`, `^copyfan_received_bytes_total 3\.\d+e\+06$`,
		`^copyfan_loads_ended_total{state="failed"} 1$`, `^copyfan_load_duration_seconds_count 3$`, `^copyfan_batch_duration_seconds_count{target="main"} [1-9]`,
		`^copyfan_loads{state="committing"} 0$`, `^copyfan_spool_bytes 0$`, `^copyfan_ledger_up 1$`, `^copyfan_partial_loads 0$`)
	lacks(t, page, "orders", `"ann"`)
}

func TestProbes(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	p, db := startTwoTargets(t, localHTTP+"redis: "+redis.URL)
	base := "http://" + httpAddress(t, p)
	equal(t, get(t, base+"/readyz", nil), "200 ok\n")

	redis.Stop()
	equal(t, get(t, base+"/readyz", nil), "503 the ledger cannot be reached\n")
	equal(t, get(t, base+"/healthz", nil), "200 ok\n")
	matches(t, get(t, base+"/metrics", nil), "^copyfan_ledger_up 0$")
	redis.Restart()
	rig.Eventually(t, "the server is ready", func() bool { return get(t, base+"/readyz", nil) == "200 ok\n" })

	load := connect(t, urlFor(p, "ann")).startCopy("orders").send(2)
	awaitLoad(connect(t, urlFor(p, "root")), "receiving")
	p.Signal(syscall.SIGTERM)
	rig.Eventually(t, "the server drains", func() bool { return get(t, base+"/readyz", nil) == "503 shutting down\n" })
	must(t, load.finish())
	equal(t, p.Wait(), 0)
	equal(t, db.rows("SELECT count(*) FROM orders"), "2\n")
}

func TestLoopbackNeedsItsOwnName(t *testing.T) {
	t.Parallel()
	p := rig.Proxy(t, localHTTP)
	for _, path := range []string{"/", "/status.json", "/metrics"} {
		for host, status := range map[string]string{
			"localhost:9543": "200", "[::1]:9543": "200", "127.0.0.1": "200", "example.test:9543": "421", "127.0.0.1.example.test": "421",
		} {
			equal(t, get(t, "http://"+httpAddress(t, p)+path, nil, func(r *http.Request) { r.Host = host })[:3], status)
		}
	}
}

func TestExposedPageNeedsAnAdmin(t *testing.T) {
	t.Parallel()
	const exposed = "http: 0.0.0.0:0\n"
	matches(t, rig.Configure(t, exposed).Run("serve").Stderr, "needs users with passwords")
	matches(t, rig.Configure(t, exposed+users).Run("serve").Stderr, "needs tls, or else insecure_without_tls")

	db, role := connect(t, rig.Postgres(t)), rig.Unique("role")
	db.run("BEGIN; CREATE ROLE " + role + " PASSWORD '" + password + "'")
	verifier := strings.TrimSpace(db.rows("SELECT rolpassword FROM pg_authid WHERE rolname = '" + role + "'"))
	db.run("ROLLBACK")
	dir := t.TempDir()
	certificate, trusting := writeCertificate(t, dir)
	p := rig.Proxy(t, exposed+certificate+users+fmt.Sprintf("  - {name: hashed, password: %q, admin: true}", verifier))
	base := "https://" + httpAddress(t, p)
	for _, path := range []string{"/", "/status.json"} {
		equal(t, get(t, base+path, trusting)[:3], "401")
		for login, status := range map[[2]string]string{
			{"root", password}: "200", {"hashed", password}: "200",
			{"root", "wrong"}: "401", {"root", ""}: "401", {"hashed", verifier}: "401", {"ann", password}: "401", {"nobody", password}: "401",
		} {
			equal(t, get(t, base+path, trusting, func(r *http.Request) { r.SetBasicAuth(login[0], login[1]) })[:3], status)
		}
	}
	_, renewed := writeCertificate(t, dir)
	must(t, connect(t, urlFor(p, "root")).try("RELOAD"))
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		equal(t, get(t, base+path, renewed)[:3], "200")
	}
}
