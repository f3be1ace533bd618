-- The units that the database has. copyfan installs those that a statement needs, and learns here what its DDL has changed.

-- given are the statements that made it, and unit is what _deparse made of that. One that _deparse cannot spell has no unit.
CREATE UNLOGGED TABLE _installed (key text PRIMARY KEY, given jsonb, unit jsonb, removal text);
-- What the client's DDL has named. A command that may have changed other units too has no object.
CREATE UNLOGGED TABLE _commands (class oid, object oid, type text, identity text, dropped boolean);
SELECT _share('_installed'), _share('_commands');
GRANT SELECT ON _objects TO PUBLIC;

CREATE TRIGGER never AFTER TRUNCATE ON _allowed FOR EACH STATEMENT WHEN (false) EXECUTE FUNCTION _guard();

CREATE FUNCTION _note(class oid, object oid, type text, identity text, dropped boolean) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  IF _mode() = '' THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied for changes to the schema', HINT = 'In copyfan''s config, the user needs `ddl: true`.';
  END IF;
  PERFORM set_config('backtrace_functions', 'own', false);
  INSERT INTO _commands VALUES (class, object, type, identity, dropped);
  PERFORM set_config('backtrace_functions', 'ddl', false);
END $$;

CREATE FUNCTION _after_command() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  PERFORM _note(classid, objid, object_type, object_identity, false) FROM pg_event_trigger_ddl_commands()
  WHERE _mode() <> 'own' AND NOT in_extension AND command_tag NOT IN ('GRANT', 'REVOKE', 'COMMENT', 'ALTER DEFAULT PRIVILEGES', 'REINDEX')
    AND schema_name IS DISTINCT FROM 'pg_temp' AND NOT (schema_name IS NULL AND object_identity ~ ' on pg_temp(_\d+)?\.[^"]*$');
  -- A foreign key is checked by its target, or by copyfan once the rows are there. Only its actions run here.
  WITH muted AS (
    UPDATE pg_trigger SET tgqual = (SELECT tgqual FROM pg_trigger WHERE tgrelid = '_allowed'::regclass)
    WHERE tgisinternal AND tgqual IS NULL AND tgfoid::regproc::text ~ 'RI_FKey_(check|noaction|restrict)'
      AND (SELECT relpersistence <> 't' FROM pg_class WHERE oid = tgrelid) RETURNING tgrelid)
  UPDATE pg_class SET relhastriggers = true WHERE oid IN (SELECT tgrelid FROM muted); -- so that it is read again
  -- A sequence gives out no more numbers than a statement uses.
  UPDATE pg_sequence SET seqcache = 1 WHERE seqcache > 1;
  -- A materialized view has the rows that its target has.
  UPDATE pg_class SET relispopulated = true WHERE oid > '_allowed'::regclass AND relkind = 'm' AND NOT relispopulated;
END $$;

CREATE FUNCTION _after_drop() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  lost text;
BEGIN
  IF _mode() <> 'own' THEN
    PERFORM _note(classid, NULL, object_type, object_identity, true) FROM pg_event_trigger_dropped_objects()
    WHERE NOT is_temporary AND NOT coalesce(address_names[1] ~ '^pg_(toast_)?temp', false) AND (original OR normal);
    RETURN;
  END IF;
  SELECT object_identity INTO lost FROM pg_event_trigger_dropped_objects() WHERE normal AND (is_temporary OR address_names[1] ~ '^pg_temp');
  IF FOUND THEN
    RAISE object_in_use USING MESSAGE = format('%s depends on a definition that has been changed elsewhere', lost), HINT = 'Run DISCARD TEMP, and create it again.';
  END IF;
  DELETE FROM _installed WHERE unit IS NULL AND key IN (SELECT 'other ' || object_type || ' ' || object_identity FROM pg_event_trigger_dropped_objects());
END $$;

-- ATTACH gives a partition the indexes of its parent that it lacks, which a dump may be about to create. So it is not shown those.
CREATE FUNCTION _show_indexes(parent regclass, part regclass) RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT AS $$
  SELECT _require_own();
  UPDATE pg_index p SET indislive = part IS NULL OR EXISTS (SELECT FROM pg_index WHERE indrelid = part AND indisunique = p.indisunique
    AND substring(pg_get_indexdef(indexrelid) FROM ' USING .*') = substring(pg_get_indexdef(p.indexrelid) FROM ' USING .*')) WHERE indrelid = parent;
  UPDATE pg_class SET relhasindex = relhasindex WHERE oid = parent -- so that they are read again
$$;

CREATE FUNCTION _try(sql text) RETURNS text LANGUAGE plpgsql SET search_path = '' SET check_function_bodies = off SET enable_nestloop = on AS $$
DECLARE
  nameless text;
  attached text[] := regexp_match(sql, '^ALTER TABLE ((?:"[^"]*"|[^" ])+) ATTACH PARTITION ((?:"[^"]*"|[^" ])+) ');
BEGIN
  PERFORM information_schema._show_indexes(attached[1]::regclass, attached[2]::regclass) WHERE attached IS NOT NULL;
  EXECUTE sql;
  PERFORM information_schema._show_indexes(attached[1]::regclass, NULL) WHERE attached IS NOT NULL;
  RETURN NULL;
EXCEPTION WHEN OTHERS THEN
  -- The indexes of two tables may have got one name while only one of the tables was here.
  nameless := regexp_replace(sql, '^(ALTER TABLE .* ADD) CONSTRAINT ("([^"]|"")+"|\S+) (?=PRIMARY|UNIQUE|EXCLUDE)|^(CREATE (UNIQUE )?INDEX) ("([^"]|"")+"|\S+) (?=ON )', '\1\4 ');
  RETURN CASE WHEN SQLSTATE = '42P07' AND nameless <> sql THEN information_schema._try(nameless) ELSE SQLERRM END;
END $$;

-- Drops units, and then those that have lost a part with them.
CREATE FUNCTION _uninstall(keys text[]) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
  sql text;
BEGIN
  WHILE keys <> '{}' LOOP
    FOR sql IN WITH gone AS (DELETE FROM _installed WHERE key = ANY (keys) RETURNING removal) SELECT removal FROM gone LOOP
      EXECUTE sql;
    END LOOP;
    keys := ARRAY(SELECT key FROM _installed i LEFT JOIN _deparse(NULL) d USING (key) WHERE i.unit IS DISTINCT FROM d.unit AND i.unit IS NOT NULL);
  END LOOP;
END $$;

-- Makes the database have some units, and lack others. One that cannot be made whole is left out, and returned with the reason.
CREATE FUNCTION _install(request json) RETURNS json LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
  wanted jsonb := request -> 'units';
  keys text[];
  done int[];
  failures text[];
  moved boolean := true;
  stuck boolean := false;
  sql text;
BEGIN
  PERFORM _uninstall(ARRAY(SELECT key FROM _installed WHERE (request -> 'missing')::jsonb ? key
    OR wanted -> key <> given AND wanted -> key IS DISTINCT FROM unit -> 'statements'));
  keys := ARRAY(SELECT key FROM json_array_elements_text(request -> 'order') WITH ORDINALITY AS o (key, n)
    WHERE NOT EXISTS (SELECT FROM _installed i WHERE i.key = o.key) ORDER BY n);
  IF keys = '{}' THEN
    RETURN '{}';
  END IF;
  done := array_fill(0, ARRAY[cardinality(keys)]);
  -- Each unit goes as far as it can, until none can go on. Then a foreign key to a table that the user cannot see is left out.
  WHILE moved OR NOT stuck LOOP
    stuck := NOT moved;
    moved := false;
    FOR i IN 1..cardinality(keys) LOOP
      LOOP
        sql := wanted -> keys[i] ->> done[i];
        failures[i] := CASE WHEN sql IS NOT NULL THEN _try(sql) END;
        EXIT WHEN sql IS NULL OR failures[i] IS NOT NULL AND NOT (stuck AND sql ~ '^ALTER TABLE .* FOREIGN KEY ');
        done[i] := done[i] + 1;
        moved := true;
      END LOOP;
    END LOOP;
  END LOOP;
  INSERT INTO _installed SELECT key, wanted -> key, unit, removal FROM _deparse(keys);
  INSERT INTO _installed SELECT key, wanted -> key, NULL, _removal_of_other(key) FROM unnest(keys, failures) AS u (key, failure)
    WHERE key LIKE 'other %' AND failure IS NULL;
  PERFORM _uninstall(ARRAY(SELECT key FROM unnest(keys, failures) AS u (key, failure) WHERE failure IS NOT NULL));
  RETURN (SELECT coalesce(json_object_agg(key, failure), '{}') FROM unnest(keys, failures) AS u (key, failure) WHERE failure IS NOT NULL);
END $$;

-- The key of a unit that _deparse cannot spell has its type and identity.
CREATE FUNCTION _removal_of_other(key text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT pg_catalog.format('SELECT information_schema._try(%L)', pg_catalog.format('DROP %s CASCADE', pg_catalog.substr(key, 7)))
$$;

-- The object whose unit holds another.
CREATE FUNCTION _holder(class regclass, object oid) RETURNS oid LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
  SELECT CASE class
    WHEN 'pg_class'::regclass THEN coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = object),
      (SELECT reltype FROM pg_class WHERE oid = object AND relkind = 'c'),
      (SELECT refobjid FROM pg_depend JOIN pg_sequence ON seqrelid = objid WHERE classid = class AND objid = object AND deptype IN ('a', 'i') LIMIT 1), object)
    WHEN 'pg_trigger'::regclass THEN (SELECT tgrelid FROM pg_trigger WHERE oid = object)
    WHEN 'pg_rewrite'::regclass THEN (SELECT ev_class FROM pg_rewrite WHERE oid = object)
    WHEN 'pg_constraint'::regclass THEN (SELECT greatest(conrelid, contypid) FROM pg_constraint WHERE oid = object)
    ELSE object END
$$;

-- Returns what the client's DDL has changed, and takes that to be installed.
CREATE FUNCTION _changes(request json) RETURNS json LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_nestloop = on AS $$
DECLARE
  held oid[] := ARRAY(SELECT _holder(class, object) FROM _commands);
  keys text[] := ARRAY(SELECT key FROM _objects o WHERE oid = ANY (held) OR NOT EXISTS (SELECT FROM _installed i WHERE i.key = o.key));
  changes jsonb;
  others jsonb;
BEGIN
  -- A table that owned a sequence may have lost it to another.
  keys := keys || ARRAY(SELECT i.key FROM _commands c, _installed i, jsonb_array_elements_text(i.unit -> 'statements') AS s (sql)
    WHERE c.type = 'sequence' AND starts_with(sql, 'ALTER SEQUENCE ' || c.identity || ' OWNED BY '));
  IF EXISTS (SELECT FROM _commands WHERE dropped OR type LIKE '% column') OR EXISTS (SELECT FROM pg_class WHERE oid = ANY (held) AND relhassubclass)
    OR EXISTS (SELECT FROM _installed WHERE key = ANY (keys) AND key LIKE 'type %')
    OR EXISTS (SELECT key FROM _installed WHERE unit IS NOT NULL EXCEPT SELECT key FROM _objects) THEN
    keys := NULL;
  END IF;
  changes := (SELECT jsonb_agg(jsonb_build_object('key', key, 'old', i.unit, 'new', d.unit, 'removal', d.removal, 'anew', anew) ORDER BY key)
    FROM (SELECT * FROM _installed WHERE unit IS NOT NULL AND (keys IS NULL OR key = ANY (keys))) i FULL JOIN _deparse(keys) d USING (key),
      LATERAL (SELECT (request ->> 'anew')::bool AND (d.unit -> 'shape' ->> 'oid')::oid = ANY (held)) asked (anew)
    WHERE i.unit IS DISTINCT FROM d.unit OR anew);
  others := (SELECT jsonb_agg(DISTINCT jsonb_build_object('key', 'other ' || type || ' ' || identity, 'dropped', dropped)) FROM _commands
    WHERE type ~ '^(aggregate|cast|collation|conversion|operator|text search)' AND type !~ ' of access method');
  DELETE FROM _commands;
  DELETE FROM _installed WHERE key IN (SELECT jsonb_array_elements(coalesce(changes, '[]') || coalesce(others, '[]')) ->> 'key');
  INSERT INTO _installed SELECT c ->> 'key', c -> 'new' -> 'statements', c -> 'new', c ->> 'removal' FROM jsonb_array_elements(changes) c WHERE c -> 'new' <> 'null';
  RETURN json_build_object('units', changes, 'others', others);
END $$;

-- Takes a unit that _deparse cannot spell to be installed, now that copyfan has its statements.
CREATE FUNCTION _adopt(request json) RETURNS json LANGUAGE sql SET search_path FROM CURRENT AS $$
  INSERT INTO _installed VALUES (request ->> 'key', request -> 'statements', NULL, _removal_of_other(request ->> 'key')) RETURNING 'null'::json
$$;

-- A relation's shape, by its OID.
CREATE FUNCTION _describe(request json) RETURNS json LANGUAGE sql STABLE SET search_path FROM CURRENT SET enable_nestloop = on AS $$
  SELECT coalesce((SELECT (unit -> 'shape')::json FROM _installed JOIN pg_namespace n ON key = 'table ' || nspname || '.' || relname WHERE n.oid = relnamespace), _shape(c))
  FROM pg_class c WHERE oid = (request ->> 0)::oid
$$;
