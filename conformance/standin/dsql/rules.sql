-- The parts of Aurora DSQL that are easiest to play inside PostgreSQL: the sys schema,
-- the types that a column may have, and the sizes of values, rows and keys.
CREATE SCHEMA sys;

CREATE FUNCTION sys.dsql_major_version() RETURNS int RETURN 1;

CREATE TABLE sys.outcomes (job_id text, status text, details text, ends_at timestamptz);

CREATE VIEW sys.jobs AS
SELECT job_id, CASE WHEN clock_timestamp() < ends_at THEN 'processing' ELSE status END AS status, details
FROM sys.outcomes;

-- A table with no key has a hidden one, whose index the catalog may list.
CREATE VIEW sys.pg_index AS
SELECT indexrelid, indrelid, indkey, indnkeyatts, indisunique, indisprimary, indisexclusion, indisvalid, indnullsnotdistinct, indexprs, indpred FROM pg_index
UNION ALL
SELECT 0, oid, '-9'::int2vector, 1::int2, true, true, false, true, false, NULL, NULL FROM pg_class
WHERE relkind = 'r' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary);

-- The service enforces its limits with no constraint.
CREATE VIEW sys.pg_constraint AS SELECT * FROM pg_constraint WHERE conname <> 'sys_limits';

CREATE FUNCTION sys.run_job(id text, statement text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ends_at timestamptz := clock_timestamp() + interval '30 ms';
    detail text;
BEGIN
    EXECUTE statement;
    INSERT INTO sys.outcomes VALUES (id, 'completed', NULL, ends_at);
EXCEPTION WHEN integrity_constraint_violation THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    INSERT INTO sys.outcomes VALUES (id, 'failed', SQLERRM || ': ' || detail, ends_at);
END $$;

CREATE FUNCTION sys.refuse(code text, message text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = code, MESSAGE = message;
END $$;

-- A domain counts as its base type.
CREATE FUNCTION sys.vet_types(relation regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    c record;
BEGIN
    FOR c IN
        SELECT base.typname, atttypmod FROM pg_attribute JOIN pg_type own ON own.oid = atttypid
        JOIN pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid) WHERE attrelid = relation AND attnum > 0
    LOOP
        IF c.typname <> ALL ('{int2,int4,int8,float4,float8,numeric,bpchar,varchar,text,bytea,date,time,timetz,timestamp,
                timestamptz,interval,bool,uuid,json,jsonb,inet,cidr,macaddr}')
            OR c.typname = 'bpchar' AND c.atttypmod - 4 > 4096 OR c.typname = 'varchar' AND c.atttypmod - 4 > 65535 THEN
            PERFORM sys.refuse('0A000', format('datatype %s not supported', c.typname));
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION sys.vet_table(relation regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    c record;
    key int2[] := (SELECT conkey FROM pg_constraint WHERE conrelid = relation AND contype = 'p');
    size text;
    row_size text := '0';
    key_size text := '0';
    too_wide text := 'false';
    infinite text := 'false';
BEGIN
    PERFORM sys.vet_types(relation);
    IF cardinality(key) > 8 OR (SELECT relnatts FROM pg_class WHERE oid = relation) > 255 THEN
        PERFORM sys.refuse('54011', 'too many columns');
    END IF;
    FOR c IN
        SELECT attname, attnum, atttypmod, attidentity, typname,
            (SELECT seqcache FROM pg_sequence WHERE seqrelid = pg_get_serial_sequence(relation::text, attname)::regclass) AS cache
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid WHERE attrelid = relation AND attnum > 0
    LOOP
        IF c.attnum = ANY (key) AND c.typname = ANY ('{bytea,interval,timetz,json,jsonb}') THEN
            PERFORM sys.refuse('0A000', format('datatype %s is not supported in a key', c.typname));
        END IF;
        IF c.cache IS NOT NULL AND (c.attidentity = '' OR c.typname <> 'int8' OR c.cache BETWEEN 2 AND 65535) THEN
            PERFORM sys.refuse('0A000', 'a counter must be a bigint identity with CACHE 1, or 65536 or more');
        END IF;
        IF c.typname = 'numeric' AND c.atttypmod < 0 THEN
            EXECUTE format('ALTER TABLE %s ALTER %I TYPE numeric(18,6)', relation, c.attname);
        END IF;
        IF c.typname = 'interval' THEN -- the service is PostgreSQL 16, in which every interval is finite
            infinite := infinite || format(' OR NOT isfinite(%I)', c.attname);
        END IF;
        CONTINUE WHEN c.typname IN ('json', 'jsonb'); -- the service measures these after its own compression
        size := format('coalesce(%s(%I), 0)',
            CASE WHEN c.typname IN ('bpchar', 'varchar', 'text', 'bytea') THEN 'octet_length' ELSE 'pg_column_size' END, c.attname);
        row_size := row_size || ' + ' || size;
        too_wide := too_wide || format(' OR %s > %s', size,
            CASE c.typname WHEN 'bpchar' THEN 4096 WHEN 'varchar' THEN 65535 ELSE 1048576 END);
        IF c.attnum = ANY (key) THEN
            key_size := key_size || ' + ' || size;
        END IF;
    END LOOP;
    EXECUTE format($check$ALTER TABLE %s DROP CONSTRAINT IF EXISTS sys_limits, ADD CONSTRAINT sys_limits CHECK (CASE
        WHEN %s THEN sys.refuse('54000', 'maximum column size exceeded')
        WHEN %s > 2097152 THEN sys.refuse('54000', 'maximum row size exceeded')
        WHEN %s > 1024 THEN sys.refuse('54000', 'key size too large')
        WHEN %s THEN sys.refuse('22007', 'invalid input syntax for type interval')
        ELSE true END)$check$, relation, too_wide, row_size, key_size, infinite);
END $$;

CREATE FUNCTION sys.vet_new_tables() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE
    relation oid;
BEGIN
    FOREACH relation IN ARRAY ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands() WHERE command_tag = 'CREATE TABLE') LOOP
        PERFORM sys.vet_table(relation);
    END LOOP;
    PERFORM sys.vet_types(objid) FROM pg_event_trigger_ddl_commands() WHERE command_tag = 'ALTER TABLE' AND object_type = 'table';
END $$;

CREATE EVENT TRIGGER vet_new_tables ON ddl_command_end WHEN TAG IN ('CREATE TABLE', 'ALTER TABLE') EXECUTE FUNCTION sys.vet_new_tables();
