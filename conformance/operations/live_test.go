package operations_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	dsql "copyfan/conformance/standin/dsql"
	redshift "copyfan/conformance/standin/redshift"
	"copyfan/targets"
)

func configureOne(t *testing.T, b *backend.Backend) *rig.Copyfan {
	return rig.Configure(t, fmt.Sprintf("targets: {db: %s}\nroutes: [{match: '*', to: [db]}]", b.Config))
}

// leavesNothing checks that the scratch table that a report names is gone, with all that its loads made.
func leavesNothing(t *testing.T, b *backend.Backend, report string) {
	t.Helper()
	matches(t, report, `^db ok drop table copyfan_check_\w+`)
	tables, err := b.Target(t).(targets.Lister).Tables(t.Context())
	must(t, err)
	for _, table := range tables {
		lacks(t, report, " table "+table.Table+" ")
	}
	equal(t, len(b.Leftovers(t)), 0)
}

func TestLiveCheckPasses(t *testing.T) {
	t.Parallel()
	for _, kind := range backend.Usual {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			b := kind.Open(t)
			report := configureOne(t, b).Run("check", "--live").OK(t)
			matches(t, report, "^db ok load 6000 rows", "^db ok fail a load", "^db ok refresh", "^db ok store extreme", "^No problems found")
			equal(t, strings.Contains(report, "unproven"), kind.Name != "sqlite")
			leavesNothing(t, b, report)
		})
	}
}

func TestLiveCheckFindsAChangedValue(t *testing.T) {
	t.Parallel()
	cluster := dsql.Start(t, dsql.Options{})
	cluster.Garble("\t9007199254740993\t", "\t9007199254740992\t")
	b := backend.DSQLStandIn(t, cluster)
	report := failedCheck(t, configureOne(t, b), "--live")
	matches(t, report, `^db FAILED load .*: row 2, column big \(bigint\): sent "9007199254740993", and read back "9007199254740992"$`,
		"^problem: target db: load ")
	lacks(t, report, "unproven", "refresh")
	leavesNothing(t, b, report)
}

func TestLiveCheckFindsALostRow(t *testing.T) {
	t.Parallel()
	server := redshift.Start(t, redshift.Options{})
	server.Inject("COPY", 0, 0, redshift.LoseRow) // the first tries the bucket, and the second stores the table's owner
	b := backend.RedshiftOn(server, rig.Bucket)
	report := failedCheck(t, configureOne(t, b), "--live")
	matches(t, report, "^db FAILED load .*: Redshift loaded 5999 rows of the 6000")
	leavesNothing(t, b, report)
}

func TestLiveCheckCleansUpAfterAnInterrupt(t *testing.T) {
	t.Parallel()
	cluster := dsql.Start(t, dsql.Options{})
	b := backend.DSQLStandIn(t, cluster)
	cmd := configureOne(t, b).Command("check", "--live")
	var report strings.Builder
	cmd.Stdout, cmd.Env = &report, append(cmd.Env, "TMPDIR="+shortTempDir(t))
	started := make(chan struct{})
	interrupt := sync.OnceFunc(func() {
		<-started
		_ = cmd.Process.Signal(os.Interrupt) // otherwise the check passes, and the test does not
	})
	var commits atomic.Int32
	cluster.OnCommit(func(int) dsql.Fault {
		if commits.Add(1) > 1 { // the first stores the table's owner
			interrupt()
		}
		return dsql.None
	})
	must(t, cmd.Start())
	close(started)
	equal(t, cmd.Wait() != nil, true)
	matches(t, report.String(), "^db stopped load", "^problem: live: the check was interrupted")
	leavesNothing(t, b, report.String())
}

// shortTempDir returns a folder with room in its name for a socket's. It must be empty in the end.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "live")
	must(t, err)
	rig.Cleanup(t, func() error { return os.Remove(dir) })
	return dir
}

func TestCheckWarnsOfAForeignKeyWithNoIndex(t *testing.T) {
	t.Parallel()
	cluster := dsql.Start(t, dsql.Options{})
	_, err := rig.Connect(t, cluster.Postgres).Exec(t.Context(), `CREATE TABLE parent (id int PRIMARY KEY);
		CREATE TABLE bare (id int PRIMARY KEY, parent int REFERENCES parent);
		CREATE TABLE indexed (parent int REFERENCES parent, id int, PRIMARY KEY (parent, id))`)
	must(t, err)
	report := configureOne(t, backend.DSQLStandIn(t, cluster)).Run("check", "parent").OK(t)
	matches(t, report, "^warning: .*foreign key bare_parent_fkey of table bare has no index")
	lacks(t, report, "indexed_parent_fkey")
}
