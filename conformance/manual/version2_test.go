package manual

import (
	"crypto/md5"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/internal/awsconf"
)

const stock = "SELECT id, quote_nullable(name), quote_nullable(kind) FROM stock ORDER BY id"

func TestKilledLoadOfVersion2(t *testing.T) {
	t.Parallel()
	for ledger, fixture := range map[string]string{"file": "embedded", "redis": "s3", "none": "embedded"} {
		t.Run(ledger, func(t *testing.T) {
			t.Parallel()
			k := restore(t, version2+"killed/"+fixture, ledger)
			k.proxy.Restart()
			k.awaitStatus("done (unanswered)")
			equal(t, k.ask("SELECT tablename FROM pg_indexes WHERE indexname = 'by_name'"), "stock")
			rerun := k.proxy.Psql(strings.Replace(read(t, k.folder+"job.sql"), "INDEX", "INDEX IF NOT EXISTS", 1))
			contains(t, rerun.Stderr, map[string]string{"embedded": "already stored by load", "s3": "has stored the same rows"}[fixture])
			equal(t, k.ask(summary), "3000|3000|1|3000")
			equal(t, k.ask(stock), "1|'new'|'new'\n2|''|NULL\n3|'é'|'plain'")
			k.proxy.Psql("TRUNCATE stock").OK(t) // so no lock is left, nor the wait for one
		})
	}
}

// TestSavingsOfVersion2 has the target refuse the rest of a load, so that the rows which it replaced come back from the spool.
func TestSavingsOfVersion2(t *testing.T) {
	t.Parallel()
	for ledger, fixture := range map[string]string{"file": "embedded", "redis": "s3"} {
		t.Run(ledger, func(t *testing.T) {
			t.Parallel()
			k := restore(t, version2+"killed/"+fixture, ledger)
			equal(t, k.ask("SELECT name FROM stock WHERE id = 1"), "new")
			k.ask("ALTER TABLE events ADD CHECK (n < 0) NOT VALID")
			k.proxy.Restart()
			k.awaitTidy()
			equal(t, k.ask(summary), "0|0||")
			equal(t, k.ask(stock), "1|'old'|'rare'\n2|NULL|''")
		})
	}
}

func TestKilledDynamoDBLoadOfVersion2(t *testing.T) {
	t.Parallel()
	db := backend.QuietDynamoDB(t)
	table := backend.Table{Name: "stock", Key: []string{"id"}, Columns: []backend.Column{{Name: "id", Type: backend.Integer}, {Name: "name", Type: backend.Text}}}
	must(t, db.Native.Create(table))
	// Another program has taken the key of the second statement since, so the first is undone.
	for id, name := range []string{"first", "first", "taken"} {
		callDynamoDB(t, db.URL, "PutItem", fmt.Sprintf(`{"TableName": "stock", "Item": {"id": {"N": "%d"}, "name": {"S": %q}}}`, id+1, name))
	}
	k := restoreBeside(t, db, db.Config, version2+"killed/dynamodb", "file")
	k.proxy.Restart()
	k.awaitStatus("failed")
	equal(t, strings.Join(db.Rows(t, table), " "), "1|old 3|taken")
}

func TestKilledStreamOfVersion2(t *testing.T) {
	t.Parallel()
	k := restore(t, version2+"killed/stream", "file")
	k.proxy.Restart()
	k.awaitStatus("partial")
	equal(t, k.rerun().OK(t), "COPY 7000\n")
	k.awaitTidy()
	equal(t, k.ask(summary), "7000|7000|1|7000")
}

// A drop is a bucket whose object N holds the row N, and the config that loads those which its queue announces.
type drop struct {
	config   string
	announce func(objects ...int)
}

func newDrop(t *testing.T) drop {
	bucket, moto := rig.S3(t), rig.Moto(t)
	settings, err := awsconf.Load(rig.AWSRegion)
	must(t, err)
	client := sqs.NewFromConfig(settings, func(o *sqs.Options) { o.BaseEndpoint = &moto })
	queue, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new(rig.Unique("drop-"))})
	must(t, err)
	return drop{
		config: fmt.Sprintf(`s3: {endpoint: %q}
auth: trust
users: [{name: etl, tables: ["*"], sources: ["s3://copyfan/in/"]}]
ingest: [{queue: %q, match: "s3://copyfan/in/", table: events, user: etl, gather_time: 50ms}]
`, bucket, *queue.QueueUrl),
		announce: func(objects ...int) {
			var records []string
			for _, n := range objects {
				row := fmt.Sprintln(n)
				put, err := http.NewRequestWithContext(t.Context(), http.MethodPut, fmt.Sprint(bucket, "/copyfan/in/", n), strings.NewReader(row))
				must(t, err)
				send(t, put)
				records = append(records, fmt.Sprintf(`{"eventName": "ObjectCreated:Put", "s3": {"bucket": {"name": "copyfan"},
					"object": {"key": "in/%d", "size": %d, "eTag": "%x", "sequencer": "0A"}}}`, n, len(row), md5.Sum([]byte(row))))
			}
			event := `{"Records": [` + strings.Join(records, ",") + "]}"
			_, err := client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: queue.QueueUrl, MessageBody: &event})
			must(t, err)
		},
	}
}

// TestLoadedObjectsOfVersion2 leaves one place at a time that knows of object 1.
func TestLoadedObjectsOfVersion2(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ fixture, ledger string }{
		"ledger": {"embedded", "file"}, "notes": {"embedded", "none"}, "notes in S3": {"s3", "none"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDrop(t)
			k := restore(t, version2+"objects/"+c.fixture, c.ledger, d.config)
			if c.ledger != "none" {
				must(t, os.RemoveAll(filepath.Join(k.proxy.StateDir, "spool")))
			}
			d.announce(1, 2)
			k.proxy.Restart()
			rig.Eventually(t, "the new object is loaded", func() bool { return k.ask("SELECT max(n) FROM events") == "2" })
			equal(t, k.ask(summary), "2|2|1|2")
		})
	}
}

func TestFactsOfVersion2(t *testing.T) {
	t.Parallel()
	for _, ledger := range []string{"file", "none"} {
		t.Run(ledger, func(t *testing.T) {
			t.Parallel()
			k := restore(t, version2+"facts", ledger)
			k.proxy.Restart()
			equal(t, k.proxy.Psql("\\connect other\nSELECT name FROM pets", "-qAt").OK(t), "of another database\n")
			if ledger == "none" { // the targets have the rules, and not the function that the trigger calls
				contains(t, k.proxy.Psql("INSERT INTO people (id, name) VALUES (2, 'bo')").Stderr, "55000")
				equal(t, k.ask("SELECT count(*) FROM people"), "1")
				return
			}
			refusals := k.proxy.Psql(`\set ON_ERROR_STOP off
				INSERT INTO people (id, name) VALUES (2, '');
				INSERT INTO people (id, name) VALUES (2, 'al');
				INSERT INTO people (id, name, feeling) VALUES (2, 'bo', 'glad');
				INSERT INTO pets VALUES (1, 7);
				INSERT INTO people (id, name, feeling) VALUES (nextval('tickets'), 'bo', 'ok');
				SELECT string_agg(name, ' ' ORDER BY name) FROM names`, "-qAt")
			contains(t, refusals.Stderr, "23514", "23505", "22P02", "23503")
			equal(t, refusals.Stdout, "ADA BO\n")
			equal(t, k.ask("SELECT id, name, twice, feeling FROM people ORDER BY id"), "1|ADA|2|\n101|BO|202|ok")
		})
	}
}

// TestKeysByValueOfVersion2 meets a stored key with another spelling of each of its parts.
func TestKeysByValueOfVersion2(t *testing.T) {
	t.Parallel()
	for name, restoreIn := range map[string]func(t *testing.T, folder string) (target string){
		"dsql": restoreDSQL, "mysql": restoreMySQL, "dynamodb": restoreDynamoDB,
		"sqlite": func(t *testing.T, folder string) string {
			db := backend.SQLite(t)
			execute(t, "sqlite3", db.URL, read(t, folder+"sqlite.sql"))
			return db.Config
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := rig.Proxy(t, "workbench: off\ntargets: {db: "+restoreIn(t, version2+"keys/")+"}\n"+routeAll)
			const insert = "INSERT INTO prices VALUES (1.5, '24 hours', 'a', 'new')"
			contains(t, proxy.Psql(insert).Stderr, "23505")
			equal(t, proxy.Psql("SET copyfan.on_conflict = 'update';"+insert+"; SELECT note FROM prices", "-qAt").OK(t), "new\n")
		})
	}
}
