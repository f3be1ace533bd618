-- A unit is what copyfan stores as one definition: a table with its constraints, indexes, triggers and own sequences, a view,
-- a sequence, a type, all functions of one name, an extension or a schema. This file spells them from the catalog.

CREATE VIEW _objects AS
  SELECT kind || ' ' || nspname || '.' || name AS key, kind, nspname::text AS schema, name::text, o.classid, o.oid
  FROM (
    SELECT CASE relkind WHEN 'v' THEN 'view' WHEN 'S' THEN 'sequence' ELSE 'table' END, relname, relnamespace, tableoid, oid
    FROM pg_class c WHERE relkind IN ('r', 'p', 'm', 'v', 'S') AND oid > '_allowed'::regclass::oid
      AND (relkind <> 'S' OR NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND refclassid = c.tableoid AND deptype IN ('a', 'i')))
    UNION ALL SELECT 'type', typname, typnamespace, tableoid, oid FROM pg_type t WHERE oid > '_allowed'::regclass::oid
      AND (typtype IN ('e', 'd', 'r') OR typmodin = '_any_modifier'::regproc AND typelem = 0 OR (SELECT relkind = 'c' FROM pg_class WHERE oid = typrelid))
    UNION ALL SELECT 'function', proname, pronamespace, tableoid, oid FROM pg_proc WHERE prokind IN ('f', 'p') AND oid > '_allowed'::regclass::oid
    UNION ALL SELECT 'extension', extname, extnamespace, tableoid, oid FROM pg_extension WHERE oid > '_allowed'::regclass::oid
    UNION ALL SELECT 'namespace', '', oid, tableoid, oid FROM pg_namespace WHERE oid > '_allowed'::regclass::oid
  ) AS o (kind, name, namespace, classid, oid) JOIN pg_namespace n ON n.oid = namespace
  WHERE nspname !~ '^pg_(toast|temp)' AND (nspname NOT IN ('pg_catalog', 'information_schema') OR kind = 'extension')
    AND (kind <> 'type' AND kind <> 'function' OR NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.classid AND objid = o.oid AND deptype = 'i'))
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.classid AND objid = o.oid AND deptype = 'e');

SET search_path = '';

CREATE FUNCTION information_schema._sequence_options(sequence oid) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s%s', seqincrement, seqmin, seqmax, seqstart, CASE WHEN seqcycle THEN ' CYCLE' END)
  FROM pg_sequence WHERE seqrelid = sequence
$$;

CREATE FUNCTION information_schema._create_sequence(sequence oid) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format('CREATE SEQUENCE IF NOT EXISTS %s AS %s %s', sequence::regclass, seqtypid::regtype, information_schema._sequence_options(sequence))
  FROM pg_sequence WHERE seqrelid = sequence
$$;

CREATE FUNCTION information_schema._attribute(a pg_attribute) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT concat_ws(' ', quote_ident(a.attname), format_type(a.atttypid, a.atttypmod),
    (SELECT 'COLLATE ' || a.attcollation::regcollation FROM pg_type WHERE oid = a.atttypid AND typcollation <> a.attcollation),
    (SELECT format('GENERATED ALWAYS AS (%s) %s', pg_get_expr(adbin, adrelid), CASE a.attgenerated WHEN 's' THEN 'STORED' END)
      FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum AND a.attgenerated <> ''),
    CASE WHEN a.attnotnull THEN 'NOT NULL' END)
$$;

CREATE FUNCTION information_schema._create_type(t pg_type) RETURNS SETOF text LANGUAGE sql STABLE AS $$
  SELECT CASE t.typtype
    WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype,
      (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))
    WHEN 'd' THEN concat_ws(' ', 'CREATE DOMAIN', t.oid::regtype, 'AS', format_type(t.typbasetype, t.typtypmod),
      (SELECT 'COLLATE ' || t.typcollation::regcollation FROM pg_type WHERE oid = t.typbasetype AND typcollation <> t.typcollation),
      'DEFAULT ' || pg_get_expr(t.typdefaultbin, 0), CASE WHEN t.typnotnull THEN 'NOT NULL' END)
    WHEN 'r' THEN (SELECT format('CREATE TYPE %s AS RANGE (SUBTYPE = %s%s)', t.oid::regtype, rngsubtype::regtype,
      ', SUBTYPE_DIFF = ' || nullif(rngsubdiff::oid, 0)::regproc) FROM pg_range WHERE rngtypid = t.oid)
    WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', t.oid::regtype,
      (SELECT string_agg(information_schema._attribute(a), ', ' ORDER BY attnum) FROM pg_attribute a WHERE attrelid = t.typrelid AND NOT attisdropped))
    ELSE format('SELECT information_schema._create_opaque_type(%L, %L)', (SELECT nspname FROM pg_namespace WHERE oid = t.typnamespace), t.typname) END
  UNION ALL (SELECT format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', t.oid::regtype, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE contypid = t.oid AND contype = 'c' ORDER BY conname)
$$;

-- A partition has its own copy of its parent's constraints and indexes, which ATTACH takes over.
CREATE FUNCTION information_schema._constraints(c pg_class) RETURNS TABLE (name name, late boolean, sql text) LANGUAGE sql STABLE AS $$
  SELECT conname, contype = 'f', format('ALTER TABLE %s ADD CONSTRAINT %I %s', c.oid::regclass, conname, pg_get_constraintdef(k.oid))
  FROM pg_constraint k WHERE conrelid = c.oid AND contype IN ('p', 'u', 'x', 'c', 'f') AND (conislocal OR c.relispartition)
    AND NOT EXISTS (SELECT FROM pg_constraint WHERE oid = k.conparentid AND conrelid = c.oid)
  UNION ALL SELECT relname, false, pg_get_indexdef(indexrelid) FROM pg_index JOIN pg_class ON oid = indexrelid
  WHERE indrelid = c.oid AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND conrelid = c.oid AND contype <> 'f')
  ORDER BY 2, 1
$$;

CREATE FUNCTION information_schema._create_relation(c pg_class) RETURNS SETOF text LANGUAGE plpgsql STABLE AS $$
DECLARE
  name text := c.oid::regclass;
  parents text := (SELECT string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = c.oid);
BEGIN
  RETURN NEXT CASE c.relkind
    WHEN 'S' THEN information_schema._create_sequence(c.oid)
    WHEN 'v' THEN format('CREATE VIEW %s%s AS %s', name, ' WITH (' || array_to_string(c.reloptions, ', ') || ')', rtrim(pg_get_viewdef(c.oid), ';'))
    WHEN 'm' THEN format('CREATE MATERIALIZED VIEW %s AS %s WITH NO DATA', name, rtrim(pg_get_viewdef(c.oid), ';'))
    ELSE concat_ws(' ', format('CREATE TABLE %s (%s)', name, (SELECT string_agg(information_schema._attribute(a), ', ' ORDER BY attnum)
        FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND (attislocal OR c.relispartition))),
      CASE WHEN NOT c.relispartition THEN 'INHERITS (' || parents || ')' END, 'PARTITION BY ' || pg_get_partkeydef(c.oid)) END;
  RETURN QUERY SELECT unnest(CASE deptype
      WHEN 'i' THEN ARRAY[format('ALTER TABLE %s ALTER %I ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)', name, attname,
        CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, objid::regclass, information_schema._sequence_options(objid))]
      ELSE ARRAY[information_schema._create_sequence(objid), format('ALTER SEQUENCE %s OWNED BY %s.%I', objid::regclass, name, attname)] END)
    FROM pg_depend JOIN pg_sequence ON seqrelid = objid JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
    WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid AND classid = refclassid AND deptype IN ('a', 'i') ORDER BY attnum;
  RETURN QUERY SELECT format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s', name, attname, pg_get_expr(adbin, adrelid))
    FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE adrelid = c.oid AND attgenerated = '' ORDER BY attnum;
  RETURN QUERY SELECT format('ALTER TABLE %s ALTER %I SET NOT NULL', name, attname)
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND attnotnull AND NOT attislocal AND NOT c.relispartition ORDER BY attnum;
  RETURN QUERY SELECT sql FROM information_schema._constraints(c);
  IF c.relispartition THEN
    RETURN NEXT format('ALTER TABLE %s ATTACH PARTITION %s %s', parents, name, pg_get_expr(c.relpartbound, c.oid));
  END IF;
  RETURN QUERY SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgparentid = 0 ORDER BY tgname;
  RETURN QUERY SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = c.oid AND rulename <> '_RETURN' ORDER BY rulename;
  RETURN QUERY SELECT format('ALTER TABLE %s %s %s %I', name, CASE state WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE REPLICA' END, what, own)
    FROM (SELECT 'TRIGGER', tgname, tgenabled FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
      UNION ALL SELECT 'RULE', rulename, ev_enabled FROM pg_rewrite WHERE ev_class = c.oid) AS fired (what, own, state) WHERE state <> 'O' ORDER BY what, own;
END $$;

CREATE FUNCTION information_schema._name(relation oid) RETURNS json LANGUAGE sql STABLE AS $$
  SELECT json_build_object('schema', nspname, 'table', relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = relation
$$;

-- A column with the type that its domains come down to.
CREATE FUNCTION information_schema._column(a pg_attribute) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE
  t pg_type := (SELECT pg_type FROM pg_type WHERE oid = a.atttypid);
  modifier int := a.atttypmod;
  is_array boolean := false;
  checked boolean := false;
  fallback text := pg_get_expr(t.typdefaultbin, 0);
BEGIN
  LOOP
    IF t.typtype = 'd' THEN
      checked := checked OR t.typnotnull OR EXISTS (SELECT FROM pg_constraint WHERE contypid = t.oid);
      modifier := t.typtypmod;
      t := (SELECT pg_type FROM pg_type WHERE oid = t.typbasetype);
    ELSIF t.typcategory = 'A' AND t.typstorage <> 'p' AND NOT is_array THEN
      is_array := true;
      t := (SELECT pg_type FROM pg_type WHERE oid = t.typelem);
    ELSE
      EXIT;
    END IF;
  END LOOP;
  RETURN json_build_object('number', a.attnum, 'name', a.attname, 'oid', t.oid::bigint, 'modifier', modifier, 'array', is_array,
    'type', format_type(t.oid, modifier), 'labels', (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
    'opaque', t.typmodin = 'information_schema._any_modifier'::regproc, 'checked', checked,
    'collated', (SELECT NOT collisdeterministic FROM pg_collation WHERE oid = a.attcollation),
    'not_null', a.attnotnull, 'generated', a.attgenerated <> '', 'identity', a.attidentity,
    'default', coalesce((SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum), fallback),
    'sequence', (SELECT json_build_object('oid', seqrelid::bigint, 'name', information_schema._name(seqrelid), 'start', seqstart, 'irregular', seqincrement <> 1 OR seqcycle,
        'owned', EXISTS (SELECT FROM pg_depend WHERE objid = seqrelid AND refobjid = a.attrelid AND refobjsubid = a.attnum AND deptype IN ('a', 'i')))
      FROM pg_sequence WHERE seqrelid = coalesce(
        CASE WHEN a.attidentity <> '' THEN pg_get_serial_sequence(a.attrelid::regclass::text, a.attname)::regclass END,
        (SELECT min(refobjid) FROM pg_attrdef d JOIN pg_depend ON classid = d.tableoid AND objid = d.oid AND refclassid = 'pg_class'::regclass AND refobjsubid = 0
          WHERE adrelid = a.attrelid AND adnum = a.attnum AND pg_get_expr(adbin, adrelid) ~ '^nextval\([^()]*\)$'))));
END $$;

-- What copyfan must know of a relation in order to store its rows, and to hold its rules.
CREATE FUNCTION information_schema._shape(c pg_class) RETURNS json LANGUAGE sql STABLE AS $$
  SELECT json_build_object('oid', c.oid::bigint, 'name', information_schema._name(c.oid), 'kind', c.relkind, 'temporary', c.relpersistence = 't',
    'columns', (SELECT json_agg(information_schema._column(a) ORDER BY attnum) FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
    'constraints', (SELECT json_agg(sql) FROM information_schema._constraints(c)),
    'parents', (SELECT json_agg(information_schema._name(inhparent) ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = c.oid),
    'bound', pg_get_expr(c.relpartbound, c.oid),
    'on_insert', EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled <> 'D' AND tgtype & 20 <> 0)
      OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type IN ('2', '3')),
    'on_delete', EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled <> 'D' AND tgtype & 56 <> 0)
      OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '4'))
$$;

-- The stored tables that an object, or any part of it, depends on.
CREATE FUNCTION information_schema._uses(class oid, object oid) RETURNS SETOF oid LANGUAGE sql STABLE AS $$
  SELECT DISTINCT used.oid FROM (SELECT class, object UNION SELECT classid, objid FROM pg_depend
    WHERE refclassid = class AND refobjid = object AND deptype IN ('a', 'i') AND classid <> 'pg_class'::regclass) AS part (class, object)
  JOIN pg_depend d ON d.classid = part.class AND d.objid = part.object
  JOIN pg_class used ON used.oid = CASE d.refclassid
    WHEN 'pg_type'::regclass THEN (SELECT typrelid FROM pg_type WHERE oid = d.refobjid)
    WHEN 'pg_class'::regclass THEN coalesce((SELECT refobjid FROM pg_depend JOIN pg_sequence ON seqrelid = objid
      WHERE classid = d.refclassid AND objid = d.refobjid AND deptype IN ('a', 'i') LIMIT 1), d.refobjid) END
  WHERE used.relkind IN ('r', 'p', 'm') AND used.oid <> _uses.object AND used.relnamespace <> 'pg_catalog'::regnamespace
$$;

-- With no keys, it spells every unit.
CREATE FUNCTION information_schema._deparse(keys text[]) RETURNS TABLE (key text, unit jsonb, removal text)
LANGUAGE sql STABLE SET search_path = '' SET enable_nestloop = on SET quote_all_identifiers = off AS $$
  SELECT key, jsonb_strip_nulls(jsonb_build_object('kind', kind, 'schema', schema, 'name', name, 'statements', jsonb_agg(sql ORDER BY place, n),
      'uses', (SELECT jsonb_agg(information_schema._name(used) ORDER BY used::regclass::text) FROM unnest(array_agg(DISTINCT o.oid)) AS one, information_schema._uses(classid, one) AS used),
      'shape', (SELECT information_schema._shape(c) FROM pg_class c WHERE kind = 'table' AND c.oid = min(o.oid)))),
    string_agg(DISTINCT (SELECT format('DROP %s IF EXISTS %s CASCADE', CASE WHEN kind = 'function' THEN 'ROUTINE' WHEN kind = 'type' THEN 'TYPE' ELSE type END, identity)
      FROM pg_identify_object(classid, o.oid, 0)), '; ')
  FROM information_schema._objects o, LATERAL (SELECT CASE kind WHEN 'function' THEN o.oid::regprocedure::text END) AS overload (place), LATERAL ROWS FROM (unnest(CASE kind
    WHEN 'function' THEN ARRAY[pg_get_functiondef(o.oid)]
    WHEN 'namespace' THEN ARRAY[format('CREATE SCHEMA IF NOT EXISTS %I', schema)]
    WHEN 'extension' THEN ARRAY[format('SELECT information_schema._create_extension(%L, %L)', name, schema), format('CREATE EXTENSION IF NOT EXISTS %I SCHEMA %I', name, schema)]
    WHEN 'type' THEN ARRAY(SELECT information_schema._create_type(t) FROM pg_type t WHERE t.oid = o.oid)
    ELSE ARRAY(SELECT information_schema._create_relation(c) FROM pg_class c WHERE c.oid = o.oid) END)) WITH ORDINALITY AS statement (sql, n)
  WHERE keys IS NULL OR key = ANY (keys) GROUP BY key, kind, schema, name, classid
$$;

SET search_path = information_schema, pg_temp;
