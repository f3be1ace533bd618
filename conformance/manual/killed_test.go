package manual

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

func TestKilledLoadOfVersion1(t *testing.T) {
	t.Parallel()
	var rows strings.Builder
	for n := range 3000 {
		fmt.Fprintln(&rows, n+1)
	}
	for ledger, fixture := range map[string]string{"file": "embedded", "redis": "redis", "none": "embedded"} {
		t.Run(ledger, func(t *testing.T) {
			t.Parallel()
			k := restore(t, version1+"killed/"+fixture, ledger)
			equal(t, k.ask(summary), "10|10|2991|3000")
			if ledger != "none" {
				contains(t, k.proxy.Run("loads").OK(t), "committing", "done")
			}

			k.proxy.Restart()
			k.awaitStatus("done (unanswered)")
			equal(t, k.ask(summary), "3000|3000|1|3000")
			equal(t, k.proxy.Psql(rows.String(), "-c", "COPY events FROM STDIN").OK(t), "COPY 3000\n")
			k.awaitTidy()
			equal(t, k.ask(summary), "3000|3000|1|3000")

			if ledger != "none" { // which also remembers the types that were created
				k.proxy.Psql("CREATE TABLE people (feeling mood); INSERT INTO people VALUES ('ok')").OK(t)
				contains(t, k.proxy.Psql("INSERT INTO people VALUES ('glad')").Stderr, "22P02")
			}
		})
	}
}

func TestLedgerIsNotSharedWithAReplicaOfVersion1(t *testing.T) {
	t.Parallel()
	k := restore(t, version1+"killed/redis", "redis")
	leaseUntil := func(end time.Time) {
		for _, load := range k.redis.Keys(t.Context(), "*load:*").Val() {
			must(t, k.redis.HSet(t.Context(), load, "lease", end.UnixMilli()).Err())
		}
	}
	leaseUntil(time.Now().Add(time.Hour))
	k.proxy.Restart()
	contains(t, k.proxy.Psql("INSERT INTO events VALUES (0)").Stderr, "57P03", "0.1")
	equal(t, k.ask(summary), "10|10|2991|3000")

	leaseUntil(time.Now())
	k.awaitStatus("done (unanswered)")
	k.proxy.Psql("INSERT INTO events VALUES (0)").OK(t)
	equal(t, k.ask(summary), "3001|3001|0|3000")
	// Each write of such a replica adds to this list.
	contains(t, fmt.Sprint(k.redis.ZAdd(t.Context(), k.redis.Keys(t.Context(), "*recent").Val()[0], redis.Z{Member: "load"}).Err()), "WRONGTYPE")
}

func TestSpoolInS3OfVersion1(t *testing.T) {
	t.Parallel()
	k := restore(t, version1+"killed/s3", "redis")
	check := func() {
		equal(t, k.ask(summary), "2|2|1|2")
		equal(t, k.ask("SELECT id, quote_nullable(name), kind FROM stock ORDER BY id"), "1|'last'|old\n2|NULL|plain\n3|''|plain\n4|'é'|plain\n5|'e'|rare")
	}
	k.proxy.Restart()
	k.awaitStatus("done (unanswered)")
	check()
	contains(t, k.rerun().Stderr, "already stored by load")
	k.awaitTidy()
	check()
}

func TestKilledDynamoDBLoadOfVersion1(t *testing.T) {
	t.Parallel()
	db := backend.QuietDynamoDB(t)
	stock := backend.Table{Name: "stock", Key: []string{"id"}, Columns: []backend.Column{{Name: "id", Type: backend.Integer}, {Name: "name", Type: backend.Text}}}
	must(t, db.Native.Create(stock))
	// Item 2 is left out, to show that the batch which the log lists is not written again.
	for _, item := range []string{`{"id": {"N": "1"}, "name": {"S": "first"}}`, `{"id": {"N": "3"}, "name": {"S": "old"}}`} {
		callDynamoDB(t, db.URL, "PutItem", `{"TableName": "stock", "Item": `+item+`}`)
	}
	k := restoreBeside(t, db, db.Config, version1+"killed/dynamodb", "file")
	k.proxy.Restart()
	k.awaitStatus("done (unanswered)")
	equal(t, strings.Join(db.Rows(t, stock), " "), "1|first 3|old 4|second")
}

func TestKilledStreamOfVersion1(t *testing.T) {
	t.Parallel()
	k := restore(t, version1+"killed/stream", "file")
	k.proxy.Restart()
	k.awaitStatus("partial")
	equal(t, k.ask(summary), "5980|5980|1|5980")
	equal(t, k.rerun().OK(t), "COPY 7000\n")
	k.awaitTidy()
	equal(t, k.ask(summary), "7000|7000|1|7000")
}

func TestKilledUndoOfVersion1(t *testing.T) {
	t.Parallel()
	k := restore(t, version1+"killed/undo", "file")
	k.proxy.Restart()
	k.awaitTidy()
	equal(t, k.ask("SELECT id, quote_nullable(name) FROM stock ORDER BY id"), "1|'one'\n2|NULL\n3|''")
	equal(t, k.ask("SELECT * FROM days ORDER BY 1, 2"), "1|1\n2|1\n2|2")
	equal(t, k.ask(summary), "0|0||")
}

func TestKilledSchemaChangeOfVersion1(t *testing.T) {
	t.Parallel()
	const key = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'events'::regclass AND contype = 'p'"
	for name, check := range map[string]func(*testing.T, restored){
		"create": func(t *testing.T, k restored) { equal(t, k.ask("SELECT to_regclass('events')"), "") },
		"replace": func(t *testing.T, k restored) {
			equal(t, k.ask("SELECT * FROM events"), "7|ok")
			contains(t, k.proxy.Psql("CREATE TABLE people (feeling mood); INSERT INTO people VALUES ('glad')").Stderr, "22P02")
		},
		"rebuild": func(t *testing.T, k restored) {
			equal(t, k.ask("SELECT string_agg(n::text, ' ' ORDER BY n) FROM events"), "1 2 3")
			equal(t, k.ask(key), "PRIMARY KEY (n)")
		},
		"filled": func(t *testing.T, k restored) {
			k.proxy.Psql("INSERT INTO events (kind) VALUES ('new')").OK(t)
			equal(t, k.ask("SELECT * FROM events ORDER BY n"), "1|plain\n2|plain\n3|plain\n41|new")
			equal(t, k.ask(key), "PRIMARY KEY (n)")
			equal(t, k.ask("SELECT tablename FROM pg_indexes WHERE indexname = 'by_kind'"), "events")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := restore(t, version1+"killed/"+name, "file")
			k.proxy.Restart()
			rig.Eventually(t, "the change is settled", func() bool {
				listed := k.proxy.Run("loads").OK(t)
				return !strings.Contains(listed, "receiving") && !strings.Contains(listed, "committing")
			})
			if name != "replace" { // whose rerun is still waited for
				k.awaitTidy()
			}
			check(t, k)
		})
	}
}

func TestRerunNamesTheChangesThatItSkips(t *testing.T) {
	t.Parallel()
	k := restore(t, version1+"killed/embedded", "file")
	k.proxy.Restart()
	k.awaitStatus("done (unanswered)")
	result := k.proxy.Psql("BEGIN;\n\\copy events FROM PROGRAM 'seq 3000'\nCREATE INDEX by_n ON events (n); COMMIT")
	contains(t, result.Stderr, "already stored", "WARNING", "by_n")
	equal(t, k.ask(summary), "3000|3000|1|3000")
}
