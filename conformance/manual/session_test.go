package manual

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// example returns the one code block of a page that holds a text.
func example(t *testing.T, name, language, holding string) string {
	t.Helper()
	found := slices.DeleteFunc(examples(page(t, name), language), func(block string) bool { return !strings.Contains(block, holding) })
	if len(found) != 1 {
		t.Fatalf("%s has %d examples with %q", name, len(found), holding)
	}
	return found[0]
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestReadmeSession(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	port := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	must(t, listener.Close())
	dir := t.TempDir()
	must(t, os.Symlink(filepath.Join(rig.Root(t), "examples"), filepath.Join(dir, "examples")))
	script := strings.NewReplacer("bin/copyfan serve", `"$COPYFAN" serve --listen 127.0.0.1:`+port, "6543", port).
		Replace(example(t, "README.md", "sh", "serve &"))

	shell := exec.Command("bash", "-ec", "trap 'kill $!; wait' EXIT\n"+script)
	shell.Dir = dir
	shell.Env = []string{"COPYFAN=" + rig.Binary(t), "PATH=" + filepath.Dir(rig.Program(t, "psql")) + ":" + os.Getenv("PATH")}
	result := rig.Run(t, shell)
	contains(t, result.OK(t), "CREATE TABLE\nCOPY 5\n", " 5\n(1 row)")
	contains(t, result.Stderr, "no --config")

	db := backend.SQLite(t)
	execute(t, "sqlite3", db.URL, fmt.Sprintf("ATTACH '%s/copyfan-data/copyfan.db' AS stored; CREATE TABLE orders AS SELECT * FROM stored.orders", dir))
	rows := db.Rows(t, backend.Table{Name: "orders", Columns: []backend.Column{{Name: "id", Type: backend.Bigint}, {Name: "customer", Type: backend.Text}}})
	if want := []string{"1|Harbour Books", "2|Café Zürich", "3|北京书店", `4|The "Corner" Shop`, "5|Northside Garage"}; !slices.Equal(rows, want) {
		t.Errorf("the file holds %q, want %q", rows, want)
	}
}

func sqliteConfig(db *backend.Backend) string {
	return "targets: {db: " + db.Config + "}\nroutes: [{match: \"*\", to: [db]}]\n"
}

func TestStatementExamples(t *testing.T) {
	t.Parallel()
	db, dir := backend.SQLite(t), t.TempDir()
	proxy := rig.Proxy(t, sqliteConfig(db))
	proxy.Psql("CREATE TABLE orders (id bigint PRIMARY KEY, price numeric(12,2)); INSERT INTO orders VALUES (1, 5)").OK(t)

	must(t, os.WriteFile(filepath.Join(dir, "orders.csv"), []byte("id,price\n1,7.50\n2,3.00\n"), 0o600))
	proxy.Psql("\\cd " + dir + "\n" + example(t, "docs/upstream.md", "sql", "TEMP TABLE stage")).OK(t)
	contains(t, proxy.Psql(`\copy orders to stdout csv`).OK(t), "1,7.50\n2,3.00\n")
}

func TestUpsertExample(t *testing.T) {
	t.Parallel()
	proxy := rig.Proxy(t, sqliteConfig(backend.SQLite(t)))
	upsert := example(t, "docs/statements.md", "sql", "updated_at")
	const create = "CREATE TABLE orders (id bigint PRIMARY KEY, price numeric(12,2), updated_at timestamptz);"
	proxy.Psql("SET copyfan.dry_run = on;" + create + upsert).OK(t)
	proxy.Psql(create + "INSERT INTO orders VALUES (1, 5);" + upsert).OK(t)
	equal(t, proxy.Psql("SELECT id, price FROM orders WHERE updated_at IS NOT NULL; SELECT count(*) FROM orders", "-At").OK(t), "1|7.50\n2\n")
}

func TestFirstMistakesAreExplained(t *testing.T) {
	t.Parallel()
	config := sqliteConfig(backend.SQLite(t))
	for mistaken, want := range map[string]string{
		strings.Replace(config, "[db]", "db", 1):       "to must be a list",
		strings.Replace(config, `"*"`, "*", 1):         "needs quotes",
		config + "users: [{name: etl, password: any}]": "has no `tables`",
	} {
		result := rig.Configure(t, mistaken).Run("check")
		contains(t, result.Stdout+result.Stderr, want)
	}
	proxy := rig.Proxy(t, config)
	contains(t, proxy.Psql("", "-c", "COPY orders FROM STDIN").Stderr, "Create it first")
	load := exec.Command(rig.Binary(t), "load", project+"/examples/orders.csv", "--table", "Orders", "--url", proxy.URL())
	contains(t, rig.Run(t, load).Stderr, "only in double quotes")
}
