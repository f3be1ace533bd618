-- Stored tables are empty between statements. copyfan lends them rows, and finds what a statement has made of those.

-- Each row is the text of a record. _placed has where the n'th that was lent to a table went, and _gone those that are no longer there.
CREATE UNLOGGED TABLE _lent (relation oid, turn bigint, stamp bigint, image text);
CREATE UNLOGGED TABLE _placed (relation oid, n bigint, part oid, place tid);
CREATE UNLOGGED TABLE _sifted (image text); -- the parts of rows that a condition reads
CREATE UNLOGGED TABLE _gone (relation oid, stamp bigint, image text);
ALTER TABLE _lent ALTER image SET STORAGE EXTERNAL;
SELECT _share('_lent'), _share('_placed'), _share('_sifted'), _share('_gone');

CREATE FUNCTION _family(relation regclass) RETURNS SETOF oid LANGUAGE sql STABLE AS $$
  SELECT relation UNION SELECT relid FROM pg_catalog.pg_partition_tree(relation)
$$;

-- Hides a table's checks, triggers and rules, which stored rows have passed or need not. It returns what _unmute takes.
CREATE FUNCTION _mute(relation regclass) RETURNS json LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_nestloop = on AS $$
DECLARE
  was json := (SELECT json_agg(c) FROM (SELECT oid, relkind, relchecks, relhastriggers, relhasrules FROM pg_class
    WHERE oid = ANY (ARRAY(SELECT _family(relation))) AND (relchecks > 0 OR relhastriggers OR relhasrules)) AS c);
BEGIN
  PERFORM _require_own();
  IF was IS NOT NULL THEN
    UPDATE pg_class SET relkind = CASE relkind WHEN 'm' THEN 'r' ELSE relkind END, relchecks = 0, relhastriggers = false, relhasrules = false
    WHERE oid = ANY (ARRAY(SELECT (json_array_elements(was) ->> 'oid')::oid));
  END IF;
  RETURN was;
END $$;

CREATE FUNCTION _unmute(was json) RETURNS void LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path FROM CURRENT SET enable_nestloop = on AS $$
BEGIN
  PERFORM _require_own();
  UPDATE pg_class c SET relkind = w.relkind, relchecks = w.relchecks, relhastriggers = w.relhastriggers, relhasrules = w.relhasrules
  FROM json_populate_recordset(NULL::pg_class, was) w WHERE c.oid = w.oid;
END $$;

-- Keeps rows that only pass through a table out of its indexes. Their target will find the keys that repeat.
CREATE FUNCTION _use_indexes(request json) RETURNS json LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT SET enable_nestloop = on AS $$
  SELECT _require_own();
  UPDATE pg_class c SET relhasindex = (request ->> 'use')::boolean
  WHERE oid = ANY (ARRAY(SELECT _family((request ->> 'relation')::oid))) AND EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid);
  SELECT 'null'::json
$$;

-- The columns that no CHECK, generated column or partition bound reads, and that may be left NULL.
CREATE FUNCTION _unread(request json) RETURNS json LANGUAGE sql STABLE SET search_path FROM CURRENT SET enable_nestloop = on AS $$
  SELECT json_agg(attname) FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
  WHERE c.oid = (request ->> 0)::oid AND relkind = 'r' AND NOT relispartition AND attnum > 0 AND NOT (attnotnull OR atthasdef) AND typtype <> 'd'
    AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c' AND conkey && ARRAY[0, attnum]::int2[])
    AND NOT EXISTS (SELECT FROM pg_attrdef WHERE adrelid = c.oid AND adbin::text ~ format(':varattno (0|%s) ', attnum))
$$;

-- TRUNCATE gives back the disk, but is slower than a small DELETE, and would take rows from under a cursor.
CREATE FUNCTION _empty(relation regclass, anew boolean) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_nestloop = on AS $$
DECLARE
  was json;
  part regclass;
BEGIN
  -- A loop over a query would itself be among the cursors.
  FOREACH part IN ARRAY ARRAY(SELECT oid FROM pg_class WHERE oid = ANY (ARRAY(SELECT _family(relation))) AND relkind <> 'p' AND (anew OR pg_relation_size(oid) > 0)) LOOP
    was := _mute(part);
    IF (anew OR pg_relation_size(part) > 256 << 10) AND NOT EXISTS (SELECT FROM pg_cursors WHERE name <> '') THEN
      EXECUTE format('TRUNCATE ONLY %s', part);
    ELSE
      EXECUTE format('DELETE FROM ONLY %s', part);
    END IF;
    PERFORM _unmute(was);
  END LOOP;
END $$;

-- Empties tables. With anew they get new files, in which rows stand in the order of their arrival.
CREATE FUNCTION _clear(request json) RETURNS json LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  PERFORM _empty(relation::oid, (request ->> 'anew')::boolean) FROM json_array_elements_text(request -> 'relations') AS relation;
  IF (request ->> 'all')::boolean THEN
    PERFORM _empty(own, false) FROM unnest('{_lent, _placed, _gone}'::regclass[]) AS own;
  ELSE
    DELETE FROM _lent WHERE relation::text IN (SELECT json_array_elements_text(request -> 'relations'));
    DELETE FROM _placed WHERE relation::text IN (SELECT json_array_elements_text(request -> 'relations'));
  END IF;
  RETURN 'null';
END $$;

-- A short row may have been put in an earlier page of _lent than its turn. A large loan is spared the sort.
CREATE FUNCTION _in_turn(request json) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN (request ->> 'bytes')::bigint <= 16 << 20 THEN 'ORDER BY turn' ELSE '' END
$$;

-- Moves a table's rows from _lent into it. It returns the transaction whose rows they are there.
CREATE FUNCTION _lend(request json) RETURNS json LANGUAGE plpgsql SET search_path = information_schema, public, pg_temp AS $$
DECLARE
  rel regclass := (request ->> 'relation')::oid;
  columns text[] := ARRAY(SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND NOT attisdropped AND attgenerated = '');
  size bigint := pg_relation_size(rel);
  was json;
  lender xid;
  rows bigint;
BEGIN
  -- Rows that spread over pages would fill the holes that earlier loans have left, and so be read in another order.
  IF (request ->> 'rows')::bigint > 1 AND (size > 8192 OR size > 0 AND (request ->> 'bytes')::bigint > 1024) THEN
    PERFORM _empty(rel, true);
  END IF;
  was := _mute(rel);
  EXECUTE format($sql$WITH placed AS (
      INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE SELECT (r).%3$s FROM (SELECT image::%1$s AS r FROM _lent WHERE relation = $1 %4$s OFFSET 0) AS images
      RETURNING tableoid, ctid)
    INSERT INTO _placed SELECT $1, row_number() OVER (), tableoid, ctid FROM placed WHERE $2$sql$,
    rel, array_to_string(columns, ', '), array_to_string(columns, ', (r).'), _in_turn(request)) USING rel::oid, (request ->> 'changes')::boolean;
  PERFORM _unmute(was);
  IF (request ->> 'rows')::bigint > 20000 AND (request ->> 'joins')::boolean THEN
    PERFORM set_config('default_statistics_target', '10', true);
    EXECUTE format('ANALYZE %s', rel);
  END IF;
  SELECT xmin INTO lender FROM _lent WHERE relation = rel LIMIT 1;
  RETURN to_json(lender::text::bigint);
END $$;

-- Puts in _gone the lent rows that a statement has updated or deleted. All those of a table that has a new file count.
CREATE FUNCTION _find_gone(request json) RETURNS json LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
  rows bigint;
BEGIN
  EXECUTE format($sql$INSERT INTO _gone SELECT $1, stamp, image
    FROM (SELECT stamp, image, row_number() OVER (%s) AS n FROM _lent WHERE relation = $1) AS lent JOIN _placed p USING (n)
    WHERE p.relation = $1 AND NOT EXISTS (SELECT FROM %s t WHERE t.tableoid = p.part AND t.ctid = p.place AND NOT (%s))$sql$,
    _in_turn(request), request ->> 'from', request ->> 'new') USING (request ->> 'relation')::oid;
  GET DIAGNOSTICS rows = ROW_COUNT;
  RETURN to_json(rows);
END $$;

CREATE FUNCTION _temporary(request json) RETURNS json LANGUAGE sql STABLE SET search_path FROM CURRENT SET enable_nestloop = on AS $$
  SELECT json_build_object(
    'relations', (SELECT json_object_agg(relname, relkind) FROM pg_class WHERE oid > '_gone'::regclass AND relnamespace = pg_my_temp_schema()),
    'code', EXISTS (SELECT FROM pg_proc WHERE oid > '_gone'::regclass AND pronamespace = pg_my_temp_schema()) OR EXISTS (SELECT FROM pg_class
      WHERE oid > '_gone'::regclass AND relnamespace = pg_my_temp_schema() AND (relhasrules OR relhastriggers)),
    'cursors', ARRAY(SELECT name FROM pg_cursors WHERE name <> ''))
$$;

-- What the transaction has done to each stored table, index and sequence, and to some that a statement may have dropped.
CREATE FUNCTION _activity(request json) RETURNS json LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_nestloop = on AS $$
BEGIN
  RETURN json_build_object(
    'relations', (SELECT json_object_agg(id, json_build_object('kind', relkind, 'file', relfilenode::bigint,
        'name', CASE WHEN relkind <> 'i' THEN json_build_object('schema', (SELECT nspname FROM pg_namespace WHERE oid = relnamespace), 'table', relname) END,
        'table', (SELECT indrelid::bigint FROM pg_index WHERE indexrelid = id), 'root', CASE WHEN relispartition THEN pg_partition_root(id)::oid::bigint END,
        'scans', pg_stat_get_xact_numscans(id), 'blocks', pg_stat_get_xact_blocks_fetched(id), 'inserted', pg_stat_get_xact_tuples_inserted(id),
        'updated', pg_stat_get_xact_tuples_updated(id), 'deleted', pg_stat_get_xact_tuples_deleted(id)))
      FROM (SELECT oid FROM pg_class c WHERE oid > '_gone'::regclass AND relkind IN ('r', 'p', 'm', 'i', 'S') AND relpersistence <> 't'
          AND relnamespace <> 'pg_toast'::regnamespace AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
        UNION SELECT json_array_elements_text(request)::oid) AS listed (id) LEFT JOIN pg_class ON oid = id),
    'temporary', _temporary(NULL), 'defined', EXISTS (SELECT FROM _commands), 'advisory', _advisory_locks());
END $$;

CREATE FUNCTION _advisory_locks() RETURNS json LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT AS $$ SELECT json_agg(a) FROM _advisory a $$;

-- Gives some sequences their next values, and returns those of others, and of all that are temporary.
CREATE FUNCTION _sequences(request json) RETURNS json LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_nestloop = on AS $$
DECLARE
  s record;
  next numeric;
  found jsonb := '{}';
BEGIN
  FOR s IN SELECT *, (request -> 'set' ->> seqrelid::text)::numeric AS wanted FROM pg_sequence WHERE request -> 'set' -> seqrelid::text IS NOT NULL LOOP
    IF s.wanted - s.seqincrement BETWEEN s.seqmin AND s.seqmax AND s.wanted <> s.seqstart THEN
      PERFORM setval(s.seqrelid, (s.wanted - s.seqincrement)::bigint, true);
    ELSE
      PERFORM setval(s.seqrelid, greatest(s.seqmin, least(s.seqmax, s.wanted))::bigint, false);
    END IF;
  END LOOP;
  FOR s IN SELECT * FROM pg_sequence JOIN pg_class ON oid = seqrelid
    WHERE (request -> 'get')::jsonb @> to_jsonb(seqrelid::bigint) OR relnamespace = pg_my_temp_schema()
  LOOP
    EXECUTE format('SELECT last_value::numeric + is_called::int * $1 FROM %s', s.seqrelid::regclass) INTO next USING s.seqincrement;
    found := found || jsonb_build_object(s.seqrelid, least(greatest(next, -9223372036854775808), 9223372036854775807));
  END LOOP;
  RETURN found;
END $$;

-- A sequence, with the columns that it fills.
CREATE FUNCTION _sequence(request json) RETURNS json LANGUAGE sql STABLE SET search_path FROM CURRENT SET enable_nestloop = on AS $$
  SELECT json_build_object('name', _name(seqrelid), 'start', seqstart, 'irregular', seqincrement <> 1 OR seqcycle, 'fills', (
    SELECT json_agg(json_build_object('table', c.unit -> 'shape' -> 'name', 'column', a ->> 'name'))
    FROM _installed c, jsonb_array_elements(c.unit -> 'shape' -> 'columns') a WHERE a -> 'sequence' ->> 'oid' = seqrelid::text))
  FROM pg_sequence WHERE seqrelid = (request ->> 0)::oid
$$;

SET session_replication_role = replica; -- so that they do not fire yet
CREATE EVENT TRIGGER copyfan_after_command ON ddl_command_end EXECUTE FUNCTION _after_command();
CREATE EVENT TRIGGER copyfan_after_drop ON sql_drop EXECUTE FUNCTION _after_drop();
-- pg_dump leaves out the members of an extension.
ALTER EXTENSION plpgsql ADD EVENT TRIGGER copyfan_after_command;
ALTER EXTENSION plpgsql ADD EVENT TRIGGER copyfan_after_drop;
ALTER EVENT TRIGGER copyfan_after_command ENABLE ALWAYS;
ALTER EVENT TRIGGER copyfan_after_drop ENABLE ALWAYS;
