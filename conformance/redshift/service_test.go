package redshift

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"copyfan/conformance/rig"
	standin "copyfan/conformance/standin/redshift"
	"copyfan/internal/pgerr"
	"copyfan/targets"
	"copyfan/targets/redshift"
	"copyfan/targets/s3stage"
	"copyfan/targets/sqltext/sqltest"
)

func TestProtectedTables(t *testing.T) {
	t.Parallel()
	start(t, standin.Options{}, rig.Bucket).run(t,
		testCase{"a masked table loads beside one with capitals", func(c *client) {
			masked, plain := c.create(pairs), c.create("id int")
			c.Protect(plain, standin.Masking)
			exact := rig.Connect(c.t, c.URL).PgConn()
			must(c.t, exact.Exec(c.ctx, "SET enable_case_sensitive_identifier TO true").Close())
			must(c.t, exact.Exec(c.ctx, `CREATE TABLE "Mixed" ("Id" int PRIMARY KEY); CREATE TABLE "Bare" (id int)`).Close())
			c.Protect(masked, standin.Masking)
			for id, end := range []string{"ROLLBACK", "COMMIT"} {
				c.exec("BEGIN")
				c.csv(`"Bare"`, "1\n") // with no key, so that the setting comes before BEGIN, and a rollback restores it
				c.csv(plain, "1\n")
				c.exec(end)
				c.csv(masked, fmt.Sprintf("1%d,after\n", id))
			}
			c.wantRows(masked, "10|after", "11|after")
			c.wantRows(plain, "1")
			c.csv(`"Mixed"`, "1\n")
			wantError(c.t, c.tryCSV(`"Mixed"`, "1\n"), "23505", "line 1")
		}},
		testCase{"hidden rows are not taken for missing ones", func(c *client) {
			keyed, keyless := c.create(pairs), c.create("id int")
			c.Protect(keyed, standin.RowSecurity)
			c.Protect(keyless, standin.RowSecurity)
			wantError(c.t, c.tryCSV(keyed, "1,a\n"), "42501", "")
			c.csv(keyless, "1\n")
			wantError(c.t, c.try("TRUNCATE "+keyless), "42501", "")
			c.wantRows(keyed)
			c.wantRows(keyless, "1")
		}},
	)
}

func open(t *testing.T, server *standin.Server, cfg redshift.Config) sqltest.DB {
	t.Helper()
	cfg.Staging = s3stage.Config{URL: "s3://" + rig.Bucket, Endpoint: server.Endpoint}
	target, err := redshift.New(cfg)
	must(t, err)
	rig.Cleanup(t, target.Close)
	return sqltest.DB{T: t, Target: target}
}

func TestErrorsOfDescribe(t *testing.T) {
	t.Parallel()
	server := standin.Start(t, standin.Options{})
	describe := func(url string) *pgerr.Error {
		_, err := open(t, server, redshift.Config{URL: url}).Target.Describe(t.Context(), targets.Name{Table: "t"})
		return pgerr.From(err)
	}
	server.Inject("SVV_COLUMNS", standin.CatalogRace)
	if e := describe(server.URL); e.Class != pgerr.Retry || e.Code == pgerr.UndefinedTable {
		t.Errorf("another table's DROP gave %v of class %d", e, e.Class)
	}
	if e := describe(strings.Replace(server.URL, standin.User, standin.SHA256User, 1)); e.Class != pgerr.Fatal || !strings.Contains(e.Hint, "SHA-256") {
		t.Errorf("a SHA-256 password gave %v with the hint %q", e, e.Hint)
	}
}

func TestLocksOfAVanishedHostAreFreed(t *testing.T) {
	t.Parallel()
	const limit = 2 * time.Second
	server := standin.Start(t, standin.Options{})
	native(t, server.URL, "CREATE TABLE t ("+pairs+")")
	link := rig.NewLink(t, server.URL)
	holder := open(t, server, redshift.Config{URL: link.URL, IdleLimit: limit})
	waiter := open(t, server, redshift.Config{URL: server.URL, IdleLimit: limit})
	bystander := rig.Connect(t, server.URL).PgConn()
	must(t, bystander.Exec(t.Context(), "BEGIN; SELECT * FROM t").Close())

	_, err := holder.Begin().Write(t.Context(), holder.Plan("t"), targets.RowsOf(sqltest.Batch(2, "1|lost")))
	must(t, err)
	loaded := make(chan error, 1)
	go func() { loaded <- waiter.Load("t", "1|kept") }()
	select {
	case err := <-loaded:
		t.Fatalf("a holder that is alive lost its lock: %v", err)
	case <-time.After(2 * limit):
	}

	silence, end := context.WithTimeout(t.Context(), time.Minute)
	defer end()
	link.Watch(func([]byte) rig.Verdict { <-silence.Done(); return rig.LoseAsk })
	must(t, <-loaded)
	must(t, silence.Err())
	waiter.Equal(waiter.Rows("t"), "1|kept")
	must(t, bystander.Exec(t.Context(), "COMMIT").Close())
}
