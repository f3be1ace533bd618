package upstream

import (
	"fmt"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

func TestCreatedTablesShowInTheCatalog(t *testing.T) {
	t.Parallel()
	old, oracle := rig.Postgres(t), rig.Postgres(t)
	open(t, old).do(`CREATE TABLE notes (id int)`)
	open(t, oracle).do(`CREATE TABLE notes (id int)`)
	proxy := rig.Proxy(t, fmt.Sprintf("upstream: %q\ntargets: {db: %s}\nroutes: [{match: 'new_*', to: [db]}, {match: 'crm.*', to: [db]}]", old, backend.SQLite(t).Config))
	const script = `CREATE TABLE new_orders (id int PRIMARY KEY, item varchar(9) NOT NULL, placed date);
CREATE SCHEMA crm;
CREATE TABLE crm.leads (id int);
\d new_orders
\d crm.leads
\dt leads
SELECT schemaname, tablename FROM pg_tables WHERE schemaname IN ('public', 'crm') ORDER BY 2;
SELECT table_schema, column_name, data_type FROM information_schema.columns WHERE table_name = 'new_orders' ORDER BY ordinal_position;
SELECT pg_catalog.pg_class.relname FROM pg_catalog.pg_class WHERE pg_table_is_visible(oid) AND relkind = 'r' AND relname !~ '^pg_' ORDER BY 1;
SELECT to_regclass('new_orders'), to_regclass('new_nothing');
SELECT attname FROM pg_attribute WHERE attrelid = 'crm.leads'::regclass AND attnum > 0;
SELECT attname FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 ORDER BY attnum \bind new_orders \g
SELECT attname FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 \bind notes \g
SELECT to_regclass($1), $2::int \bind crm.leads 1 \g
BEGIN;
DROP TABLE new_orders;
CREATE TABLE new_orders (other text);
\d new_orders
ROLLBACK;
INSERT INTO new_orders VALUES (1, 'tea');
TABLE new_orders;
DROP TABLE crm.leads;
SELECT count(*) FROM information_schema.tables WHERE table_name = 'leads';
`
	if got, want := rig.Psql(t, proxy.URL(), script).OK(t), rig.Psql(t, oracle, script).OK(t); got != want {
		t.Errorf("through copyfan:\n%s\non PostgreSQL:\n%s", got, want)
	}
	open(t, old).want(`SELECT tablename FROM pg_tables WHERE schemaname IN ('public', 'crm')`, "notes")
}
