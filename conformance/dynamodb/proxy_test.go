package dynamodb

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"copyfan/conformance/rig"
	standin "copyfan/conformance/standin/dynamodb"
)

// proxied is the real copyfan, with its table t routed to the service's.
type proxied struct {
	*service
	*rig.Copyfan
}

// proxy starts copyfan. route holds the route's further keys, and settings the config's.
func (s *service) proxy(route string, settings ...string) proxied {
	s.t.Helper()
	keys := s.settings
	if s.bucket != "" {
		keys += fmt.Sprintf(", staging: %q, staging_endpoint: %q", s.staging.URL, s.staging.Endpoint)
	}
	return proxied{s, rig.Proxy(s.t, fmt.Sprintf("targets: {kv: {type: dynamodb, region: %s, endpoint: %q%s}}\nroutes: [{match: t, to: [kv], table: %s, %s}]\n%s\n",
		rig.AWSRegion, s.URL, keys, s.table, route, strings.Join(settings, "\n")))}
}

// run gives psql the statements, and the lines as the input of their COPY.
func (p proxied) run(statements string, lines ...string) rig.Result {
	var args []string
	for statement := range strings.SplitSeq(statements, "; ") {
		args = append(args, "-c", statement)
	}
	return p.Psql(strings.Join(lines, "\n")+"\n", args...)
}

func (p proxied) refuses(result rig.Result, parts ...string) {
	p.t.Helper()
	if result.ExitCode == 0 {
		p.t.Fatalf("it succeeded: %s%s", result.Stdout, result.Stderr)
	}
	mentions(p.t, result.Stderr, parts...)
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

const (
	copyCSV    = "COPY t FROM STDIN CSV"
	idAndText  = `columns: "id numeric primary key, v text"`
	onConflict = "SET copyfan.on_conflict = "
)

func TestProxyStoresTypedItems(t *testing.T) {
	t.Parallel()
	s := dynalite(t, "id N")
	s.SetTTL(s.table, "expires")
	p := s.proxy(`columns: "id bigint primary key, zip text, ok boolean, raw bytea, doc jsonb, tags text[], at timestamptz, expires timestamptz"`)
	p.run(copyCSV, `9007199254740993,02134,yes,\x00ff,"{""a"":[1.50,null]}","{x,NULL}",2031-05-06 12:38:09.5+05:30,2031-01-01 00:00+00`, `2,"",,,,,,`).OK(t)
	p.holds(`at="2031-05-06T07:08:09.500000Z" doc={a=[1.5 null]} expires=1924992000 id=9007199254740993 ok=true raw=<00ff> tags=["x" null] zip="02134"`, `id=2 zip=""`)
}

func TestProxyStoresWholeSecondsToLive(t *testing.T) {
	t.Parallel()
	s := dynalite(t, "id N")
	s.SetTTL(s.table, "expires")
	p := s.proxy(`columns: "id int primary key, expires timestamptz, boxes box[]", verify: full`)
	p.run(copyCSV, `1,2031-01-01 00:00:00.25+00,"{(1,1),(0,0);(2,2),(1,1)}"`).OK(t)
	p.holds(`boxes=["(1,1),(0,0)" "(2,2),(1,1)"] copyfan_exact_ttl=1924992000.25 expires=1924992001 id=1`)
}

func TestProxyWithNoColumnList(t *testing.T) {
	t.Parallel()
	p := dynalite(t, "ID N", "rank N").proxy("writers: 2")
	result := p.run("COPY t (id, rank, zip) FROM STDIN CSV", "1.0,02,02134")
	result.OK(t)
	mentions(t, result.Stderr, "NOTICE", "columns")
	p.holds(`ID=1 rank=2 zip="02134"`)
}

func TestProxyKeyTemplates(t *testing.T) {
	t.Parallel()
	p := dynalite(t, "pk S, sk S", "by_email S").proxy(`columns: "id numeric, email text", keys: {pk: "ORDER#{id}", sk: ORDER, by_email: "USER#{email}"}`)
	p.refuses(p.run(copyCSV, "1,a", "1.0,b"), "23505", "line 2")
	p.run(copyCSV, "1.0,a", "2,").OK(t)
	p.refuses(p.run(copyCSV, "3,c", "2,d"), "23505", "line 2")
	p.holds(`by_email="USER#a" email="a" id=1 pk="ORDER#1" sk="ORDER"`, `id=2 pk="ORDER#2" sk="ORDER"`)
}

func TestProxyRoutesThatShareATable(t *testing.T) {
	t.Parallel()
	s := dynalite(t, "pk S")
	// The keys of the lines begin as those of the orders do.
	p := s.proxy(`columns: "id int, v text", keys: {pk: "ORDER#{id}"}}, {match: lines, to: [kv], table: ` + s.table +
		`, columns: "id int, n int", keys: {pk: "ORDER#{id}#{n}"}`)
	const copyLines, line = "COPY lines FROM STDIN CSV", `id=1 n=1 pk="ORDER#1#1"`
	p.run(copyLines, "1,1").OK(t)
	p.run(copyCSV, "1,old", "2,old").OK(t)
	equal(t, p.Psql("", "-Atc", "SELECT count(*) FROM t", "-c", "COPY lines TO STDOUT CSV").Stdout, "2\n1,1\n")

	p.refuses(p.run("BEGIN; TRUNCATE t; "+copyLines+"; COMMIT", "1,1"), "23505")
	p.holds(line, `id=1 pk="ORDER#1" v="old"`, `id=2 pk="ORDER#2" v="old"`)
	equal(t, p.Psql("", "-qAtc", "BEGIN", "-c", "TRUNCATE t", "-c", "SELECT count(*) FROM lines", "-c", "ROLLBACK").Stdout, "1\n")

	p.run("BEGIN; TRUNCATE t; "+copyCSV+"; COMMIT", "2,new").OK(t)
	p.holds(line, `id=2 pk="ORDER#2" v="new"`)
	p.run("DELETE FROM t WHERE id < 3").OK(t)
	p.holds(line)
}

func TestProxyChecksEveryRowBeforeTheFirstWrite(t *testing.T) {
	t.Parallel()
	p := dynalite(t, "id N", "email S").proxy(`columns: "id numeric primary key, email text, doc jsonb"`)
	for _, c := range []struct{ line, code, column string }{
		{strings.Repeat("9", 39) + ",,", "22003", "id"},
		{"NaN,,", "22003", "id"},
		{`0,"",`, "23514", "email"},
		{"0," + strings.Repeat("x", 2049) + ",", "22001", "email"},
		{`0,,"""` + strings.Repeat("x", 409600) + `"""`, "54000", "doc"},
		{"0,," + strings.Repeat("[", 40) + strings.Repeat("]", 40), "54000", "doc"},
	} {
		p.refuses(p.run(copyCSV, append(numbered(500, "%d,,"), c.line)...), c.code, "line 501, column "+c.column)
	}
	equal(t, p.Calls("BatchWriteItem")+p.Calls("PutItem"), 0)
	p.run(copyCSV, "2,,").OK(t)
	p.holds("id=2")
}

func TestProxyConflicts(t *testing.T) {
	t.Parallel()
	p := dynalite(t, "id N").proxy(idAndText)
	p.run("SELECT to_regclass('t')").OK(t) // the first lookup may read the table's facts
	before := p.Calls("Scan")
	p.refuses(p.run(copyCSV, "1,a", "1.0,b"), "23505", "line 2")
	p.run(copyCSV, "1,old").OK(t)
	equal(t, p.Calls("BatchGetItem")+p.Calls("Scan")-before, 1)

	p.refuses(p.run(copyCSV, "2,a", "1.00,b"), "23505", "line 2")
	p.holds(`id=1 v="old"`)
	p.run(onConflict+"skip; "+copyCSV, "1,new", "2,first", "2.0,second").OK(t)
	p.holds(`id=1 v="old"`, `id=2 v="first"`)

	p.run(onConflict+"update; "+copyCSV, append(numbered(1000, "1,%d"), "2,")...).OK(t)
	p.holds(`id=1 v="1000"`, "id=2")
}

// Another program takes a key after the load has found it free.
func TestProxyNeverOverwritesAnotherWritersItem(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string][]string{
		"error": {`id=300 v="theirs"`},
		"skip":  append(numbered(299, "id=%d"), `id=300 v="theirs"`),
	} {
		p := dynalite(t, "id N").proxy(idAndText)
		var once sync.Once
		p.onWrites(func(standin.Call) standin.Fault {
			once.Do(func() { p.putDirectly("300", "theirs") })
			return standin.Fault{}
		})
		if result := p.run(onConflict+policy+"; "+copyCSV, numbered(300, "%d,")...); policy == "error" {
			p.refuses(result, "23505", "line 300")
		} else {
			result.OK(t)
		}
		p.holds(want...)
	}
}

func TestProxyResendsUnprocessedItems(t *testing.T) {
	t.Parallel()
	p := dynalite(t, "id N").proxy(idAndText + ", sole_writer: true")
	p.onWrites(func(c standin.Call) standin.Fault { return standin.Fault{Unprocessed: 7 * min(1, 2/c.Number)} })
	p.run(copyCSV, numbered(25, "%d,")...).OK(t)
	p.holds(numbered(25, "id=%d")...)
	equal(t, p.Calls("BatchWriteItem"), 3)
}

func TestProxyOutlastsThrottling(t *testing.T) {
	t.Parallel()
	// Its queue of requests would make other tests' time out.
	p := newService(t, rig.Dynalite(t)).withTable("id N").proxy(idAndText + ", writers: 32")
	var until atomic.Pointer[time.Time]
	p.onWrites(func(standin.Call) standin.Fault {
		if until.CompareAndSwap(nil, new(time.Now().Add(1500*time.Millisecond))); time.Now().Before(*until.Load()) {
			return standin.Throttled
		}
		return standin.Fault{}
	})
	p.run(copyCSV, numbered(6400, "%d,")...).OK(t)
	p.holds(numbered(6400, "id=%d")...)
}

func TestProxyGivesUpOnEndlessThrottling(t *testing.T) {
	t.Parallel()
	s := dynalite(t, "id N")
	s.settings = ", request_timeout: 1s"
	p := s.proxy(idAndText, "retry_deadline: 2s")
	p.onWrites(func(c standin.Call) standin.Fault {
		if c.Number > 3 {
			return standin.Throttled
		}
		return standin.Fault{}
	})
	r := p.run(copyCSV, numbered(1000, "%d,")...)
	t.Log(r.Stderr)
	p.refuses(r, "ProvisionedThroughputExceededException")
	p.holds()
}

func TestProxyRefresh(t *testing.T) {
	t.Parallel()
	s := dynalite(t, "id N")
	odd, p := s.putOddItem(), s.proxy(idAndText)
	p.run(copyCSV, "2,old").OK(t)
	p.onWrites(func(c standin.Call) standin.Fault {
		if bytes.Contains(c.Body, []byte("poison")) {
			return standin.Invalid
		}
		return standin.Fault{}
	})
	const refresh = "BEGIN; TRUNCATE t; " + copyCSV + "; COMMIT"
	p.refuses(p.run(refresh, append(numbered(500, "%d,new"), "0,poison")...), "line 501")
	p.holds(odd, `id=2 v="old"`)

	p.onWrites(func(c standin.Call) standin.Fault {
		if bytes.Contains(c.Body, []byte(`"Key":{"id":{"N":"2"}}`)) {
			t.Error("an item that is in the load was deleted first")
		}
		return standin.Fault{}
	})
	p.run(refresh, "2.0,new", "3,new").OK(t)
	p.holds(`id=2 v="new"`, `id=3 v="new"`)
}

func TestProxyReportsWriteUnits(t *testing.T) {
	t.Parallel()
	p := dynalite(t, "id N").proxy(idAndText + ", max_write_units: 100")
	lines := numbered(40, "%d,"+strings.Repeat("x", 1500))
	mentions(t, p.run("SET copyfan.dry_run = on; "+copyCSV, lines...).Stderr, "80 write units")
	p.holds()
	start := time.Now()
	mentions(t, p.run(copyCSV, lines...).Stderr, "80 write units")
	if took := time.Since(start); took < 400*time.Millisecond {
		t.Errorf("80 units at 100 a second took %v", took)
	}
	equal(t, len(p.items()), 40)
}

func TestProxyFinishesALoadAfterACrash(t *testing.T) {
	t.Parallel()
	p := dynalite(t).proxy("writers: 2")
	p.run("CREATE TABLE t (v text)").OK(t)
	p.onWrites(func(c standin.Call) standin.Fault {
		if c.Number == 12 {
			p.Kill()
		}
		return standin.Fault{}
	})
	p.refuses(p.run(copyCSV, slices.Repeat([]string{"same"}, 1000)...))
	p.Restart()
	rig.Eventually(t, "the load is finished", func() bool { return len(p.items()) >= 1000 })
	p.Stop()
	equal(t, len(p.items()), 1000)
}

func TestProxyKeylessCopiesOfOneTransactionStayApart(t *testing.T) {
	t.Parallel()
	p := dynalite(t).proxy("writers: 2")
	p.Psql("CREATE TABLE t (v text);\nBEGIN;\nCOPY t FROM STDIN;\na\n\\.\nCOPY t FROM STDIN;\na\n\\.\nCOMMIT;\n").OK(t)
	equal(t, len(p.items()), 2)
}

func TestProxyCreatesATable(t *testing.T) {
	t.Parallel()
	p := dynalite(t).proxy("writers: 2")
	p.run("CREATE TABLE t (id int PRIMARY KEY, v text DEFAULT 'x'); "+copyCSV+"; INSERT INTO t (id) VALUES (3)", "1,a", "2,").OK(t)
	p.holds(`id=1 v="a"`, "id=2", `id=3 v="x"`)
}

func TestProxyBulkPut(t *testing.T) {
	t.Parallel()
	p := dynalite(t, "id N").stageIn(rig.S3(t)).proxy(idAndText + ", bulk_import: true, sole_writer: true")
	p.RefuseStaged("poison")
	p.refuses(p.run(copyCSV, "1,a", "2,poison"), "COMPLETED_WITH_ERRORS")
	p.holds()
	p.run(onConflict+"update; "+copyCSV, append(numbered(450, "1,%d"), "2,b")...).OK(t)
	p.holds(`id=1 v="450"`, `id=2 v="b"`)
	p.refuses(p.run(onConflict+"update; "+copyCSV, "1,new", "3,new", "4,poison"), "COMPLETED_WITH_ERRORS")
	p.holds(`id=1 v="450"`, `id=2 v="b"`)
	equal(t, []int{p.Calls("StartBulkPutItems"), p.stagedObjects()}, []int{3, 0})
}

func importThroughTheProxy(t *testing.T, s *service) {
	p := s.proxy(`columns: "id int, zip text", keys: {pk: "ORDER#{id}"}, bulk_import: true`)
	p.run(copyCSV, "1,02134", "2,").OK(t)
	p.holds(`id=1 pk="ORDER#1" zip="02134"`, `id=2 pk="ORDER#2"`)
	equal(t, []int{p.Calls("ImportTable"), p.stagedObjects()}, []int{1, 0})
}
