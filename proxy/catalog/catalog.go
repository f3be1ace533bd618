// Package catalog answers the catalog queries that clients send around a load, for a
// proxy that has no upstream: whether a table exists, what its columns are, and
// which types there are.
//
// It runs a query over small relations that it builds from the routed tables: from those
// that the query names or, failing that, from all that the targets list.
package catalog

import (
	"context"
	"slices"
	"strings"

	"copyfan/internal/pgerr"
	"copyfan/proxy/statement"
	"copyfan/targets"
	"copyfan/targets/value"
)

// Session is what an answer depends on.
type Session interface {
	// Find resolves a name as a statement would. It fails with 42P01 or 42501.
	Find(ctx context.Context, name statement.Name) (Table, error)
	// List names every routed table that may exist.
	List(ctx context.Context) ([]statement.Name, error)
	// Schemas lists those that may hold a routed table.
	Schemas(ctx context.Context) ([]string, error)
	// SearchPath lists the schemas in which a bare name is looked up.
	SearchPath() []string
	// Evaluate returns an expression's canonical text in the given type, or nil for NULL.
	Evaluate(ctx context.Context, e statement.Expr, t value.Type) (*string, error)
}

// Table is a table as the client knows it.
type Table struct {
	Schema, Name string
	Columns      []targets.Column
}

// Infer checks an expression that names no column, and types its parameters by the place that it is in.
type Infer func(e statement.Expr, want value.Type) (value.Type, error)

// Answer is a planned query.
type Answer struct {
	Columns []targets.Column
	// Rows computes the result. A nil value is NULL.
	Rows func(context.Context, Session) ([][]*string, error)
}

// Plan returns the answer to a query. It fails with 0A000 if it cannot give a true one.
func Plan(q *statement.CatalogQuery, infer Infer) (Answer, error) {
	switch strings.Join(q.Headings, " ") {
	case npgsqlHeadings:
		return npgsqlTypes(), nil
	case asyncpgHeadings:
		return asyncpgTypes(infer)
	}
	if !q.Flat {
		return Answer{}, refusal()
	}
	return planJoin(q, infer)
}

// Concerns reports whether a query is one for this package to answer or refuse.
func Concerns(q *statement.CatalogQuery) bool {
	headings := strings.Join(q.Headings, " ")
	return headings == npgsqlHeadings || headings == asyncpgHeadings || slices.ContainsFunc(q.From, func(s statement.CatalogSource) bool {
		return strings.HasPrefix(s.Name, "pg_") || strings.HasPrefix(s.Name, "information_schema.")
	})
}

func refusal() error {
	return pgerr.New(pgerr.FeatureNotSupported, "copyfan does not support this query of the system catalogs").
		WithHint("Without its workbench, copyfan answers only simple queries about tables, columns and types.")
}

// ShowsTableOIDs reports whether a query's result may have the OID of a table.
func ShowsTableOIDs(q *statement.CatalogQuery) bool {
	return slices.ContainsFunc(q.Headings, func(heading string) bool { return heading == "oid" || heading == "attrelid" }) &&
		slices.ContainsFunc(q.From, func(s statement.CatalogSource) bool { return s.Name == "pg_class" || s.Name == "pg_attribute" })
}
