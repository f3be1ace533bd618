package operations_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"copyfan/conformance/rig"
)

// render returns the page as Chromium has it once its script has run. With
// COPYFAN_SCREENSHOT set to a PNG file's path, it also takes a picture.
func render(t *testing.T, url string) string {
	cmd := exec.Command(rig.Program(t, "chromium"), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--user-data-dir="+t.TempDir(),
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server",
		"--enable-logging=stderr", "--window-size=1280,1200", "--virtual-time-budget=1500", "--dump-dom")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // without which it will not start as root
	}
	if path := os.Getenv("COPYFAN_SCREENSHOT"); path != "" {
		cmd.Args = append(cmd.Args, "--screenshot="+path)
	}
	cmd.Args = append(cmd.Args, url)
	result := rig.Run(t, cmd)
	lacks(t, result.Stderr, ":CONSOLE") // a script's error, or a breach of the content security policy
	return result.OK(t)
}

func TestStatusPage(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)>`
	url, db := postgresWithOrders(t)
	p := rig.Proxy(t, localHTTP+users+fmt.Sprintf(`targets:
  core: {type: postgres, url: %q}
  archive: {type: sqlite, path: archive.db}
routes:
  - {match: orders, to: [core], writers: 2}
  - {match: "*", to: [core, archive]}`, url))
	root := connect(t, urlFor(p, "root"))
	for _, table := range []string{"events", pgx.Identifier{markup}.Sanitize()} {
		root.run("CREATE TABLE " + table + " (id bigint PRIMARY KEY, note text)")
		must(t, root.startCopy(table).send(40).finish())
	}
	root.run("DELETE FROM events WHERE note <> '" + rowValue + "'")
	equal(t, rig.Code(root.try("INSERT INTO events VALUES (1, '"+rowValue+"'), (1, '')")), "23505")

	db.run("BEGIN; INSERT INTO orders VALUES (1, 'in the way')")
	must(t, connect(t, urlFor(p, "ann")).startCopy("orders").send(12_000).pipe.Close())
	root.startCopy("events").send(5000)
	base := "http://" + httpAddress(t, p)
	var report string
	rig.Eventually(t, "a batch is stuck, and the chart has rows", func() bool {
		report = get(t, base+"/status.json", nil)
		_, rates, _ := strings.Cut(report, `"rates":`)
		rates, _, _ = strings.Cut(rates, "]")
		return strings.Contains(report, `"in_flight":1`) && strings.ContainsAny(rates, "123456789") && strings.Count(rates, "{") > 1
	})

	page := render(t, base+"/")
	matches(t, page, `>Ready<`, `id="count">2<`, `<polyline id="written"[^>]* points="[\d.]+,[\d.]+ `,
		`(?s)id="running".*public.events.*receiving.*<b[^>]*>archive</b>.*public.orders.*committing.*12,000.*\d of \d+ batches.*<progress[^>]*max="12000".*id="failures"`,
		`(?s)id="failures".*public.events.*SQLSTATE 23505.*The tables are as they were.*id="done"`,
		`(?s)id="done".*public.&lt;img src=x onerror=alert\(1\)&gt;`)
	lacks(t, page+report, rowValue, markup, "rig-s3cret")
}
