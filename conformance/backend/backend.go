// Package backend presents each kind of target to the tests in one way: how to configure
// it, how to open it, and how to make and read its tables without copyfan's code.
//
// To put a new target under the contract suite, add a file here and a line to All.
package backend

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"copyfan/conformance/rig"
	"copyfan/targets"
)

// Kind names a backend and opens it.
type Kind struct {
	Name string
	// Open returns a backend that lasts as long as the test.
	Open func(t testing.TB) *Backend
}

// All lists every backend.
var All = []Kind{
	{"postgres", Postgres},
	{"dsql", DSQL},
	{"mysql", MySQL},
	{"mysql_no_infile", MySQLNoInfile},
	{"mariadb", MariaDB},
	{"sqlite", SQLite},
	{"dynamodb", DynamoDB},
	{"redshift", Redshift},
}

// Exhaustive is set by `make test ALL=1`. Without it, the slow tests that are not the contract's take fewer backends.
var Exhaustive = os.Getenv("COPYFAN_TEST_ALL") == "1"

// Usual is All but for the variants of the MySQL target, unless the run is Exhaustive.
var Usual = slices.DeleteFunc(slices.Clone(All), func(k Kind) bool {
	return !Exhaustive && (k.Name == "mysql_no_infile" || k.Name == "mariadb")
})

// Sample returns the first n of some backends, or in an Exhaustive run all of them.
func Sample(n int, kinds ...Kind) []Kind {
	if Exhaustive {
		return kinds
	}
	return kinds[:n]
}

// Backend is one database.
type Backend struct {
	// Config is the target's entry under `targets:`, on one line: {type: mysql, url: "..."}.
	Config string
	// URL reaches the database directly, for a test that needs more than Native.
	URL string
	// NewTarget opens the target that Config describes. Tests call Target.
	NewTarget func() (targets.Target, error)
	Native    Native
	Lacks     Lacks
}

// Lacks lists what a backend cannot do, beyond what its target's Traits say.
type Lacks struct {
	Defaults      bool // columns have no defaults, so one that is left out reads as NULL
	Constraints   bool // tables hold no NOT NULL or length of their own
	KeylessTables bool // every table needs a key
	FreeNames     bool // table names are only letters, digits and underscores
	MixedCase     bool // names are folded to lower case
	Filters       bool // Query.Where is refused with 0A000
}

// Native works on a database through its own client library, sharing no code with its target.
type Native interface {
	// Create creates the table in the default schema, in the database's nearest types.
	Create(table Table) error
	// Drop drops the table if it exists.
	Drop(table Table) error
	// Read returns every row, in any order, with the table's columns in theirs. NULL, or
	// a missing attribute, is nil. A bytea is its bytes; other values are text that Normalize reads.
	Read(table Table) ([][]*string, error)
	// Leftovers names what loads have left behind: markers, staging tables, staged objects.
	Leftovers() ([]string, error)
}

// Target opens the target until the test ends.
func (b *Backend) Target(t testing.TB) targets.Target {
	t.Helper()
	target, err := b.NewTarget()
	check(t, err)
	rig.Cleanup(t, target.Close)
	return target
}

// CreateTable creates a table that lasts as long as the test. Its name is the definition's
// with a random ending, since a real service is shared; use the table that is returned.
func (b *Backend) CreateTable(t testing.TB, table Table) Table {
	t.Helper()
	table.Name = rig.Unique(table.Name + "_")
	check(t, b.Native.Create(table))
	rig.Cleanup(t, func() error { return b.Native.Drop(table) })
	return table
}

// Rows returns what the table holds as sorted lines, such as `1|Ada|\N`: the values as
// Normalize gives them, joined by bars.
func (b *Backend) Rows(t testing.TB, table Table) []string {
	t.Helper()
	rows, err := b.Native.Read(table)
	check(t, err)
	lines := make([]string, len(rows))
	for i, row := range rows {
		fields := make([]string, len(row))
		for j, field := range row {
			fields[j] = Null
			if field != nil {
				fields[j], err = Normalize(table.Columns[j].Type, *field)
				check(t, err)
			}
		}
		lines[i] = strings.Join(fields, "|")
	}
	slices.Sort(lines)
	return lines
}

// Leftovers names the markers and staged data that are in the database.
func (b *Backend) Leftovers(t testing.TB) []string {
	t.Helper()
	left, err := b.Native.Leftovers()
	check(t, err)
	return left
}

// locate returns a real service's URL from the environment, or else the rig's.
func locate(t testing.TB, variable string, local func(testing.TB) string) string {
	t.Helper()
	if url := os.Getenv(variable); url != "" {
		return url
	}
	return local(t)
}

// urlConfig is the Config of a target that needs only a URL.
func urlConfig(targetType, url string) string {
	return fmt.Sprintf("{type: %s, url: %q}", targetType, url)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("backend: %v", err)
	}
}
