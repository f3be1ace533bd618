package manual

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/conformance/standin/redshift"
)

// These hold what releases 0.1 and 0.2 stored. Their READMEs say how each file was made.
const version1, version2 = "testdata/v1/", "testdata/v2/"

const routeAll = `routes: [{match: "*", to: [db]}]`

func execute(t *testing.T, driver, source, statements string) {
	t.Helper()
	db, err := sql.Open(driver, source)
	must(t, err)
	defer db.Close()
	_, err = db.Exec(statements)
	must(t, err)
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// TestDeclaredTypesOfVersion1 gives a server with a new ledger a table that only its target remembers.
func TestDeclaredTypesOfVersion1(t *testing.T) {
	t.Parallel()
	for name, restoreIn := range map[string]func(t *testing.T, folder string) (target string){
		"postgres": restorePostgres, "dsql": restoreDSQL, "mysql": restoreMySQL,
		"sqlite": restoreSQLite, "redshift": restoreRedshift, "dynamodb": restoreDynamoDB,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := rig.Proxy(t, "targets: {db: "+restoreIn(t, version1+"types/")+"}\n"+routeAll)
			conn := rig.Connect(t, proxy.URL())
			described, err := conn.PgConn().Prepare(t.Context(), "", "SELECT id, code, tags, amount, at, note FROM kinds_v1", nil)
			must(t, err)
			var types []string
			for _, field := range described.Fields {
				if typ, known := conn.TypeMap().TypeForOID(field.DataTypeOID); known {
					types = append(types, typ.Name)
				}
			}
			equal(t, strings.Join(types, " "), "int4 uuid _int4 numeric timestamptz varchar")

			contains(t, proxy.Psql("INSERT INTO kinds_v1 (id, feeling) VALUES (2, 'glad')").Stderr, "22P02")
			proxy.Psql("INSERT INTO kinds_v1 (id, at) VALUES (2, '2025-01-01 01:00:00.12345+01')").OK(t)
			stored := proxy.Psql("COPY kinds_v1 (id, code, tags, feeling, at, note) TO STDOUT (DELIMITER '|', NULL '')").OK(t)
			equal(t, strings.Join(slices.Sorted(strings.Lines(stored)), ""),
				"1|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|{1,2}|ok|2024-02-29 10:00:00.125+00|new\n2||||2025-01-01 00:00:00.123+00|new\n")
		})
	}
}

func restorePostgres(t *testing.T, folder string) string {
	url := rig.Postgres(t)
	execute(t, "pgx", url, read(t, folder+"postgres.sql"))
	return fmt.Sprintf("{type: postgres, url: %q}", url)
}

func restoreDSQL(t *testing.T, folder string) string {
	url := rig.Postgres(t)
	execute(t, "pgx", url, read(t, folder+"dsql.sql")+
		"UPDATE copyfan_declared_types_v1 SET table_oid = to_regclass('kinds_v1')::oid WHERE table_oid = 446662") // version 1's OID, which a dump does not keep
	return fmt.Sprintf("{type: dsql, url: %q}", url)
}

func restoreMySQL(t *testing.T, folder string) string {
	url := rig.MySQL(t)
	db := rig.OpenMySQL(t, url)
	for statement := range strings.SplitSeq(strings.TrimSpace(read(t, folder+"mysql.sql")), ";\n") {
		_, err := db.Exec(statement)
		must(t, err)
	}
	return fmt.Sprintf("{type: mysql, url: %q}", url)
}

func restoreSQLite(t *testing.T, folder string) string {
	path := filepath.Join(t.TempDir(), "old.db")
	must(t, os.WriteFile(path, []byte(read(t, folder+"sqlite.sqlite3")), 0o600))
	return fmt.Sprintf("{type: sqlite, path: %q}", path)
}

func restoreRedshift(t *testing.T, folder string) string {
	b := backend.Redshift(t)
	rig.Cleanup(t, func() error { return b.Native.Drop(backend.Table{Name: "kinds_v1"}) })
	_, err := backend.RedshiftQuery(b.URL, read(t, folder+"redshift.sql"))
	must(t, err)
	return b.Config
}

func callDynamoDB(t *testing.T, endpoint, operation, body string) []byte {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, endpoint, strings.NewReader(body))
	must(t, err)
	request.Header = http.Header{
		"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {"DynamoDB_20120810." + operation}, "X-Amz-Date": {"20240101T000000Z"},
		"Authorization": {"AWS4-HMAC-SHA256 Credential=none, SignedHeaders=host, Signature=none"}, // the emulator checks only its form
	}
	return send(t, request)
}

func restoreDynamoDB(t *testing.T, folder string) string {
	endpoint := rig.Dynalite(t)
	var tables []struct {
		Table json.RawMessage
		Items []json.RawMessage
	}
	must(t, json.Unmarshal([]byte(read(t, folder+"dynamodb.json")), &tables))
	var created struct {
		TableDescription struct{ TableName, TableID string }
	}
	for _, table := range slices.Backward(tables) { // the definition is kept under the ID of its table, which is new
		id := created.TableDescription.TableID
		must(t, json.Unmarshal(callDynamoDB(t, endpoint, "CreateTable", string(table.Table)), &created))
		name := created.TableDescription.TableName
		rig.Eventually(t, "the table is active", func() bool {
			return strings.Contains(string(callDynamoDB(t, endpoint, "DescribeTable", fmt.Sprintf(`{"TableName": %q}`, name))), `"ACTIVE"`)
		})
		for _, item := range table.Items {
			item = regexp.MustCompile(`(kinds_v1|prices)/[\w-]+`).ReplaceAll(item, []byte("$1/"+id))
			callDynamoDB(t, endpoint, "PutItem", fmt.Sprintf(`{"TableName": %q, "Item": %s}`, name, item))
		}
	}
	return fmt.Sprintf("{type: dynamodb, region: %s, endpoint: %q}", rig.AWSRegion, endpoint)
}

func TestSQLiteCountersOfVersion1(t *testing.T) {
	t.Parallel()
	db := backend.SQLite(t)
	execute(t, "sqlite3", db.URL, read(t, version1+"side/sqlite.sql"))
	rig.Proxy(t, "targets: {db: "+db.Config+"}\n"+routeAll).Psql("INSERT INTO tickets (name) VALUES ('next')").OK(t)
	tickets := backend.Table{Name: "tickets", Columns: []backend.Column{{Name: "id", Type: backend.Integer}, {Name: "name", Type: backend.Text}}}
	equal(t, strings.Join(db.Rows(t, tickets), " "), "1|first 41|next")
}

// TestRedshiftLocksOfVersion1 matters while replicas of two releases run: both must lock the same tables.
func TestRedshiftLocksOfVersion1(t *testing.T) {
	t.Parallel()
	db := backend.RedshiftOn(redshift.Start(t, redshift.Options{}), rig.Bucket)
	ask := func(query string) (text string) {
		rows, err := backend.RedshiftQuery(db.URL, query)
		must(t, err)
		for _, row := range rows {
			text += *row[0] + " "
		}
		return text
	}
	const locks = "SELECT relname FROM pg_class WHERE relname LIKE 'copyfan_lock%' ORDER BY 1"
	ask(read(t, version1+"side/redshift.sql"))
	before := ask(locks)
	proxy := rig.Proxy(t, "targets: {db: "+db.Config+"}\n"+routeAll)
	contains(t, proxy.Psql("INSERT INTO tickets VALUES (2)").Stderr, "23505")
	proxy.Psql("INSERT INTO tickets VALUES (3)").OK(t)
	equal(t, ask("SELECT id FROM tickets ORDER BY id"), "1 2 3 ")
	equal(t, ask("SELECT max(version) FROM copyfan_versions_v1 GROUP BY table_name"), "3 ")
	equal(t, ask(locks), before)
}
