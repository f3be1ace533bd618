-- What Redshift has and PostgreSQL lacks. Sessions search this schema before pg_catalog.
CREATE SCHEMA redshift;

-- Keys are recorded here, and enforced nowhere.
CREATE TABLE redshift.pg_constraint (conrelid oid, conname name, contype "char", conkey smallint[]);

CREATE VIEW redshift.svv_columns AS
SELECT c.table_schema::text, c.table_name::text, c.ordinal_position::int, c.column_name::text,
    CASE c.data_type WHEN 'jsonb' THEN 'super' WHEN 'bytea' THEN 'binary varying' ELSE c.data_type END::text AS data_type,
    coalesce(c.character_maximum_length, substring(c.domain_name FROM '^varbyte_([0-9]+)$')::int)::int AS character_maximum_length,
    c.numeric_precision::int, c.numeric_scale::int, c.is_nullable::text,
    CASE c.identity_generation
        WHEN 'ALWAYS' THEN '"identity"(1, 0, ''1,1''::text)'
        WHEN 'BY DEFAULT' THEN 'default_identity(1, 0, ''1,1''::text)'
        ELSE c.column_default
    END::text AS column_default,
    col_description(to_regclass(format('%I.%I', c.table_schema, c.table_name)), c.ordinal_position) AS remarks
FROM information_schema.columns c;

CREATE VIEW redshift.stv_slices AS SELECT n / 2 AS node, n AS slice FROM generate_series(0, 3) AS n;

-- A session's process id also serves as the id of its open transaction.
CREATE VIEW redshift.svv_transactions AS
SELECT pid::bigint AS xid, pid, granted FROM pg_locks WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database());

CREATE VIEW redshift.sys_query_history AS
SELECT pid AS session_id, pid::bigint AS transaction_id, application_name AS query_text,
    CASE state WHEN 'active' THEN 'running' ELSE 'success' END::char(10) AS status, state_change::timestamp AS end_time
FROM pg_stat_activity WHERE datname = current_database();

CREATE TABLE redshift.sys_load_error_detail (
    file_name char(256), line_number bigint, column_name char(127), error_code int, error_message char(512)
);

CREATE VIEW redshift.stl_load_errors AS
SELECT file_name AS filename, line_number, column_name AS colname, error_code AS err_code, error_message::char(100) AS err_reason
FROM redshift.sys_load_error_detail;

CREATE FUNCTION redshift.from_hex(text) RETURNS bytea IMMUTABLE LANGUAGE sql AS $$ SELECT decode($1, 'hex') $$;
CREATE FUNCTION redshift.json_parse(text) RETURNS jsonb IMMUTABLE LANGUAGE sql AS $$ SELECT $1::jsonb $$;

-- The average of integers is an integer.
CREATE FUNCTION redshift.quotient(bigint[]) RETURNS bigint IMMUTABLE LANGUAGE sql AS $$ SELECT $1[2] / nullif($1[1], 0) $$;
CREATE AGGREGATE redshift.avg(int) (sfunc = int4_avg_accum, stype = bigint[], initcond = '{0,0}', finalfunc = redshift.quotient);
