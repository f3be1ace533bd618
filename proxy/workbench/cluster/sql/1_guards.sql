-- What a session's database has before its client comes. All of it is in information_schema, which clients leave out of their lists.
-- The client is the database's owner, and no superuser. A function that has the superuser's rights never runs the client's code.
SET search_path = information_schema, pg_temp;
SET check_function_bodies = off;
SET jit = off;
SET allow_system_table_mods = on;

CREATE TABLE _session (secret text, database text);
CREATE TABLE _allowed (extension text);

-- The first to call it is copyfan.
CREATE FUNCTION _open(secret text, database text) RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT AS $$
  INSERT INTO _session SELECT secret, database WHERE NOT EXISTS (SELECT FROM _session)
$$;

-- The mode is 'own' while copyfan is at work, and else 'ddl' for a user with that grant, or empty. It is kept in a
-- setting that only a superuser can change, and that has no other effect, so that it follows savepoints.
CREATE FUNCTION _mode() RETURNS text LANGUAGE sql STABLE AS $$ SELECT pg_catalog.current_setting('backtrace_functions') $$;

-- It returns the values of some settings, as the client's last statement has left them.
CREATE FUNCTION _enter(request json) RETURNS json LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
  PERFORM information_schema._switch(request);
  RETURN (SELECT pg_catalog.json_object_agg(name, pg_catalog.current_setting(name))
    FROM pg_catalog.json_array_elements_text(pg_catalog.json_object_field(request, 'settings')) AS name);
END $$;

CREATE FUNCTION _switch(request json) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM _session WHERE secret = request ->> 'secret') THEN
    RAISE insufficient_privilege;
  END IF;
  PERFORM set_config('backtrace_functions', request ->> 'mode', false);
  PERFORM set_config('copyfan.began', request ->> 'began', false) WHERE request ->> 'began' IS NOT NULL;
  -- Borrowed rows have no statistics, and a nested loop over them could take hours.
  PERFORM set_config('enable_nestloop', (request ->> 'mode' <> 'own')::text, false);
  PERFORM set_config('plan_cache_mode', CASE request ->> 'mode' WHEN 'own' THEN 'force_generic_plan' ELSE 'auto' END, false);
  IF current_setting('restrict_nonsystem_relation_kind', true) <> '' THEN -- pg_dump sets it, and it would hide copyfan's views
    PERFORM set_config('restrict_nonsystem_relation_kind', '', false);
  END IF;
  IF current_setting('session_replication_role') <> request ->> 'role' THEN
    PERFORM set_config('session_replication_role', request ->> 'role', false);
  END IF;
END $$;

CREATE FUNCTION _require_own() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  IF _mode() <> 'own' THEN
    RAISE insufficient_privilege;
  END IF;
END $$;

CREATE FUNCTION _guard() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  PERFORM _require_own();
  RETURN NULL;
END $$;

CREATE FUNCTION _share(shared regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON %1$s TO PUBLIC;
    CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %1$s EXECUTE FUNCTION _guard();
    ALTER TABLE %1$s ENABLE ALWAYS TRIGGER guard', shared);
END $$;

CREATE FUNCTION _create_extension(name text, schema text) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  IF _mode() = '' OR name NOT IN (SELECT extension FROM _allowed) THEN
    RETURN false;
  END IF;
  EXECUTE format('CREATE EXTENSION IF NOT EXISTS %I SCHEMA %I', name, schema);
  RETURN true;
END $$;

-- A type of an extension that is not here takes any text, and any modifiers.
CREATE FUNCTION _any_modifier(cstring[]) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT -1';

CREATE FUNCTION _create_opaque_type(schema text, name text) RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  stem text := format('information_schema._opaque_%s', md5(schema || '.' || name));
BEGIN
  PERFORM _require_own();
  EXECUTE format($sql$CREATE TYPE %1$I.%2$I;
    CREATE FUNCTION %3$s_in(cstring) RETURNS %1$I.%2$I LANGUAGE internal IMMUTABLE STRICT AS 'textin';
    CREATE FUNCTION %3$s_out(%1$I.%2$I) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
    CREATE TYPE %1$I.%2$I (INPUT = %3$s_in, OUTPUT = %3$s_out, TYPMOD_IN = _any_modifier, LIKE = text);
    ALTER TYPE %1$I.%2$I OWNER TO SESSION_USER$sql$, schema, name, stem);
END $$;

-- These would seem to succeed, and reach nothing that lasts.
DO $$
DECLARE
  routine regprocedure;
BEGIN
  FOR routine IN SELECT oid FROM pg_proc WHERE proname IN ('lo_creat', 'lo_create', 'lo_from_bytea', 'pg_notify', 'pg_logical_emit_message') LOOP
    EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', routine);
    INSERT INTO pg_init_privs SELECT oid, tableoid, 0, 'i', proacl FROM pg_proc WHERE oid = routine; -- or pg_dump would repeat it
  END LOOP;
END $$;

-- The client knows the database by the name that it connected with.
CREATE TEMP TABLE naming AS SELECT c.oid::regclass AS view, pg_get_viewdef(c.oid) AS query FROM pg_class c
  WHERE relnamespace = 'information_schema'::regnamespace AND relkind = 'v';
ALTER FUNCTION current_database RENAME TO _current_database;
CREATE FUNCTION pg_catalog.current_database() RETURNS name LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
  SELECT database::name FROM _session
$$;
DO $$
DECLARE
  v record;
BEGIN
  FOR v IN SELECT * FROM naming WHERE query LIKE '%current_database()%' LOOP
    EXECUTE format('CREATE OR REPLACE VIEW %s AS %s', v.view, v.query);
  END LOOP;
END $$;

CREATE VIEW information_schema.pg_database AS SELECT (jsonb_populate_record(d, jsonb_build_object('datname', current_database(), 'datacl', NULL))).*, d.tableoid
  FROM pg_catalog.pg_database d WHERE datname = _current_database();
GRANT SELECT ON information_schema.pg_database TO PUBLIC;

-- The client's transaction began before this server joined it.
ALTER FUNCTION now RENAME TO _now;
ALTER FUNCTION transaction_timestamp RENAME TO _transaction_timestamp;
CREATE FUNCTION pg_catalog.now() RETURNS timestamptz STABLE
  RETURN coalesce(nullif(current_setting('copyfan.began', true), '')::timestamptz, _now());
CREATE FUNCTION pg_catalog.transaction_timestamp() RETURNS timestamptz STABLE RETURN now();

-- Advisory locks hold among all sessions and replicas, so these functions only note what is asked for.
-- copyfan takes the locks, and runs the statement again with those that others have among the denied.
CREATE UNLOGGED TABLE _advisory (key text, shared boolean, lasting boolean, tried boolean, denied boolean, held boolean);

CREATE FUNCTION _advise(action text, wanted text) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  sharing boolean := action LIKE '%shared';
BEGIN
  IF action LIKE '%unlock%' THEN
    -- One that a single statement takes and gives up must last until that statement's rows are committed.
    WITH released AS (DELETE FROM _advisory WHERE ctid = ANY (ARRAY(SELECT ctid FROM _advisory
      WHERE lasting AND (wanted IS NULL OR key = wanted AND shared = sharing) LIMIT CASE WHEN wanted IS NOT NULL THEN 1 END)) RETURNING *),
    kept AS (INSERT INTO _advisory SELECT key, shared, false, tried FROM released WHERE held IS NOT TRUE)
    SELECT true INTO sharing FROM released;
  ELSE
    INSERT INTO _advisory SELECT wanted, sharing, action NOT LIKE '%xact%', action LIKE '%try%'
    WHERE action NOT LIKE '%try%' OR NOT EXISTS (SELECT FROM _advisory WHERE denied AND key = wanted AND shared = sharing);
  END IF;
  RETURN FOUND;
END $$;

CREATE FUNCTION _set_advisory(locks json) RETURNS json LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT AS $$
  SELECT _require_own();
  DELETE FROM _advisory;
  INSERT INTO _advisory SELECT * FROM json_populate_recordset(NULL::_advisory, locks);
  SELECT 'null'::json
$$;

DO $$
DECLARE
  f record;
BEGIN
  FOR f IN SELECT oid::regprocedure AS routine, proname, pronargs, prorettype::regtype AS result, pg_get_function_arguments(oid) AS arguments
    FROM pg_proc WHERE proname ~ '^pg_(try_)?advisory_'
  LOOP
    EXECUTE format('ALTER FUNCTION %s RENAME TO %I', f.routine, '_' || f.proname);
    EXECUTE format($sql$CREATE FUNCTION pg_catalog.%I(%s) RETURNS %s LANGUAGE plpgsql STRICT AS $f$ BEGIN %s information_schema._advise(%1$L, %5$s); END $f$ $sql$,
      f.proname, f.arguments, f.result, CASE WHEN f.result = 'void'::regtype THEN 'PERFORM' ELSE 'RETURN' END,
      (ARRAY['NULL', '$1::pg_catalog.text', $e$pg_catalog.concat($1, ',', $2)$e$])[f.pronargs + 1]);
  END LOOP;
END $$;
