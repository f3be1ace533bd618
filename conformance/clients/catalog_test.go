package clients

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"copyfan/conformance/rig"
)

const catalogTables = `
	CREATE SCHEMA crm;
	CREATE TABLE orders (id int PRIMARY KEY, name varchar(9), tags text[], placed timestamptz NOT NULL);
	CREATE TABLE crm.orders (only_here int);
	CREATE TABLE crm."Leads" (id int);
	CREATE TABLE secrets (id int)`

// catalogPair connects to PostgreSQL, and to a copyfan in front of it whose user may not see "secrets".
func catalogPair(t *testing.T, settings ...string) (oracle, proxy *pgx.Conn) {
	url := rig.Postgres(t)
	oracle = rig.Connect(t, url)
	_, err := oracle.Exec(t.Context(), catalogTables)
	must(t, err)
	return oracle, rig.Connect(t, rig.Proxy(t, fmt.Sprintf(`
auth: trust
users: [{name: etl, tables: ["orders*", "crm.*"]}]
targets: {db: {type: postgres, url: %q}}
routes: [{match: "*", to: [db]}]
%s`, url, strings.Join(settings, "\n"))).URL())
}

// ask sends parameters and takes results in the binary format wherever pgx can.
func ask(conn *pgx.Conn, query string, args ...any) (lines []string) {
	rows, _ := conn.Query(context.Background(), query, args...)
	for rows.Next() {
		var line string
		values, err := rows.Values()
		for i, v := range values {
			line += fmt.Sprintf("%s=%v ", rows.FieldDescriptions()[i].Name, v)
		}
		lines = append(lines, line+outcome(err))
	}
	return append(lines, outcome(rows.Err()))
}

func TestCatalogAgreesWithPostgres(t *testing.T) {
	t.Parallel()
	oracle, proxy := catalogPair(t)
	const classes = " FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace ON pg_catalog.pg_namespace.oid = pg_catalog.pg_class.relnamespace WHERE "
	// Each is asked about every name.
	queries := []string{
		"SELECT pg_catalog.pg_class.relname" + classes + "pg_catalog.pg_class.relname = $1::VARCHAR AND pg_catalog.pg_class.relkind = ANY (ARRAY['r'::VARCHAR, 'v'::VARCHAR])" +
			" AND pg_catalog.pg_table_is_visible(pg_catalog.pg_class.oid) AND pg_catalog.pg_namespace.nspname != 'pg_catalog'",
		"SELECT relname, nspname, pg_table_is_visible(pg_class.oid)" + classes + "nspname IN ('crm', 'public') AND $1 = relname ORDER BY nspname",
		"SELECT relname" + classes + "relname = $1 AND relkind = 'S'",
		"SELECT relkind FROM pg_class WHERE oid = $1::text::regclass",
		"SELECT relname FROM pg_class WHERE oid = to_regclass('crm.orders') AND relname <> $1",
		"SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1",
		"SELECT EXISTS (SELECT FROM information_schema.tables WHERE table_schema = 'crm' AND table_name = $1)",
		"SELECT EXISTS (SELECT * FROM pg_tables WHERE schemaname = 'public' AND tablename = $1) AS there",
		"SELECT 1 FROM information_schema.tables WHERE table_schema = 'public' AND table_name = $1 AND table_type = 'BASE TABLE' LIMIT 1",
		"SELECT column_name, data_type, udt_name, is_nullable FROM information_schema.columns WHERE table_schema = 'public' AND table_name = $1 ORDER BY ordinal_position",
		"SELECT a.attname, t.typname, atttypmod, attnotnull FROM pg_attribute a, pg_type t WHERE attrelid = $1::text::regclass::oid AND t.oid = atttypid AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
		"SELECT to_regclass($1)::text AS name",
		"SELECT nspname FROM pg_namespace WHERE nspname IN ('public', 'crm', $1) ORDER BY nspname",
		"SELECT schemaname, tablename FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema') AND tablename NOT IN ('secrets', $1) ORDER BY schemaname, tablename",
		"SELECT nspname, relname" + classes + "relkind = 'r' AND relpersistence != 't' AND pg_table_is_visible(pg_class.oid) AND nspname != 'pg_catalog' AND relname NOT IN ('secrets', $1) ORDER BY relname",
		"SELECT b.relname FROM pg_class a, pg_class b WHERE a.oid = to_regclass($1) AND a.relnamespace = b.relnamespace AND b.relkind = 'r' AND b.relname <> 'secrets' ORDER BY b.relname",
	}
	for _, path := range []string{"public", "crm, public"} {
		for _, conn := range []*pgx.Conn{oracle, proxy} {
			_, err := conn.Exec(t.Context(), "SET search_path = "+path)
			must(t, err)
		}
		for _, query := range queries {
			for _, name := range []string{"orders", "Leads", "orders_missing"} {
				want, got := ask(oracle, query, name), ask(proxy, query, name)
				if slices.Equal(got, []string{"42501"}) { // a name outside the grants, whether or not it exists
					got[0] = "42P01"
				}
				wantSame(t, fmt.Sprintf("%s, of %s, along %s", query, name, path), want, got)
			}
		}
	}
}

func TestCatalogTypesAgreeWithPostgres(t *testing.T) {
	t.Parallel()
	oracle, proxy := catalogPair(t)
	rows, _ := proxy.Query(t.Context(), "SELECT oid FROM pg_type")
	oids, err := pgx.CollectRows(rows, pgx.RowTo[uint32])
	if err != nil || len(oids) < 40 {
		t.Fatalf("got %d types and the error %v", len(oids), err)
	}
	const about = `SELECT t.oid::regtype::text, typname, nspname, typtype, typcategory, typarray, typdelim, typinput = 'array_in'::regproc
		FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid = $1`
	for _, oid := range oids {
		wantSame(t, about, ask(oracle, about, oid), ask(proxy, about, oid))
	}
	for _, name := range []string{"int", "character varying[]", "_int4", "hstore"} {
		for _, query := range []string{"SELECT oid FROM pg_type WHERE oid = $1::text::regtype", "SELECT oid FROM pg_type WHERE oid = to_regtype($1)"} {
			wantSame(t, query+name, ask(oracle, query, name), ask(proxy, query, name))
		}
	}

	// Npgsql cannot be installed here. These have the form and the result's columns of the queries with which it connects.
	const npgsql = `SELECT ns.nspname, t.oid, t.typname, t.typtype, t.typnotnull, t.elemtypoid FROM (
		SELECT oid, typname, typnamespace, typnotnull, CASE typcategory WHEN 'A' THEN 'a' ELSE typtype END AS typtype,
			CASE typcategory WHEN 'A' THEN typelem END AS elemtypoid FROM pg_type) t JOIN pg_namespace ns ON ns.oid = typnamespace`
	all, ours := ask(oracle, npgsql), ask(proxy, npgsql)
	if wrong := slices.DeleteFunc(slices.Clone(ours), func(row string) bool { return slices.Contains(all, row) }); len(wrong) > 0 || len(ours) != len(oids)+1 {
		t.Errorf("of %d rows for Npgsql, PostgreSQL lacks %q", len(ours), wrong)
	}
	for _, query := range []string{
		"SELECT t.oid, enumlabel FROM pg_enum JOIN pg_type t ON t.oid = enumtypid ORDER BY oid, enumsortorder",
		`SELECT t.oid, attname, atttypid FROM pg_type t JOIN pg_class c ON c.oid = typrelid JOIN pg_attribute ON attrelid = typrelid
			WHERE (typtype = 'c' AND relkind = 'c') AND attnum > 0 AND NOT attisdropped ORDER BY t.oid, attnum`,
	} {
		wantSame(t, query, []string{"<nil>"}, ask(proxy, query))
	}
}

func TestCatalogHidesAndRefuses(t *testing.T) {
	t.Parallel()
	_, whole := catalogPair(t)
	_, proxy := catalogPair(t, "workbench: off")
	for _, query := range []string{
		"SELECT tablename FROM pg_tables WHERE tablename = 'secrets'",
		"SELECT tablename FROM pg_tables WHERE schemaname IN ('public', 'crm') AND tablename NOT IN ('orders', 'Leads')",
		"SELECT column_name FROM information_schema.columns WHERE table_name = 'secrets'",
		"SELECT attname FROM pg_attribute WHERE attrelid = to_regclass('secrets')",
	} {
		wantSame(t, query, []string{"<nil>"}, ask(proxy, query))
		wantSame(t, query, []string{"<nil>"}, ask(whole, query+" AND 'the workbench' LIKE '%'"))
	}
	// With no workbench, an answer to any of these would have to make up a column, or drop a clause.
	for _, query := range []string{
		"SELECT tablename FROM pg_tables WHERE tablename = 'orders' OR true",
		"SELECT tablename FROM pg_tables WHERE tablename LIKE 'orders%'",
		"SELECT tableowner FROM pg_tables WHERE tablename = 'orders'",
		"SELECT attname FROM pg_attribute WHERE attrelid = 'orders'::regclass ORDER BY attnum DESC",
		"SELECT conname FROM pg_constraint WHERE conrelid = 'orders'::regclass",
		"SELECT count(*) FROM pg_type a, pg_type b, pg_type c, pg_type d, pg_type e",
		"SELECT EXISTS (SELECT 1 FROM pg_tables WHERE tablename ~ 'orders')",
	} {
		_, err := proxy.Exec(t.Context(), query)
		if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != "0A000" || !strings.Contains(e.Hint, "workbench") {
			t.Errorf("%s: got %v, want 0A000 with a hint that names the workbench", query, err)
		}
	}
}
