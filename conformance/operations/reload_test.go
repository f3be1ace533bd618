package operations_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/conformance/rig"
)

func TestReload(t *testing.T) {
	t.Parallel()
	url, db := postgresWithOrders(t)
	db.run("CREATE TABLE moved (LIKE orders)")
	dir := t.TempDir()
	certificate, _ := writeCertificate(t, dir)
	target := fmt.Sprintf("targets: {main: {type: postgres, url: %q}}\n", url)
	p := rig.Proxy(t, certificate+target+users+"routes: [{match: orders, to: [main]}]")
	login := func(user string, trusting *tls.Config) error {
		config, err := pgconn.ParseConfig(urlFor(p, user))
		must(t, err)
		config.TLSConfig, config.Fallbacks = trusting, nil
		conn, err := pgconn.ConnectConfig(t.Context(), config)
		if err != nil {
			return err
		}
		return conn.Close(t.Context())
	}
	root, ann := connect(t, urlFor(p, "root")), connect(t, urlFor(p, "ann"))
	running := ann.startCopy("orders").send(5000)
	awaitLoad(root, "receiving")

	_, renewed := writeCertificate(t, dir)
	good := "routes: [{match: orders, to: [main], table: moved}]\n" + strings.ReplaceAll(users, "ann", "cyd") + certificate + target
	p.WriteConfig(good)
	p.Signal(syscall.SIGHUP)
	rig.Eventually(t, "the reload is logged", func() bool { return strings.Contains(p.Log(), "reloaded routes") })
	must(t, login("cyd", renewed))
	equal(t, rig.Code(login("ann", renewed)), "28P01")

	must(t, running.send(5000).finish())
	equal(t, rig.Code(ann.try("INSERT INTO orders VALUES (0, 'a')")), "42501")
	must(t, connect(t, urlFor(p, "cyd")).startCopy("orders").send(7).finish())
	equal(t, db.rows("SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM moved)"), "10000|7\n")

	routes := root.rows("SHOW ROUTES")
	for bad, message := range map[string]string{
		good + "colour: red": `unknown key "colour"`,
		good + "auth: trust": "auth has changed, which needs a restart",
		strings.Replace(good, "server.key", "missing.key", 1): "tls: open",
		strings.Replace(good, "[main]", "[other]", 1):         `there is no target "other"`,
		strings.ReplaceAll(good, "main", "other"):             `target "other" is new or has changed, which needs a restart`,
		strings.Replace(good, "disable", "allow", 1):          `target "main" is new or has changed`,
	} {
		p.WriteConfig(strings.Replace(bad, "moved", "elsewhere", 1))
		err := root.try("RELOAD")
		matches(t, fmt.Sprint(err), message, "F0000")
		equal(t, root.rows("SHOW ROUTES"), routes)
	}
	must(t, login("cyd", renewed))

	p.WriteConfig(good + "lease: 1m\nlimits: {connections: 9}")
	result := rig.Psql(t, urlFor(p, "root"), "RELOAD;")
	equal(t, result.OK(t), "RELOAD\n")
	matches(t, result.Stderr, "WARNING: 55P02: changes to these keys need a restart: limits, lease$")
}
