-- What a Table holds beyond the columns' types. It follows tables.sql.
, index_columns AS NOT MATERIALIZED (
  SELECT i.indexrelid, i.indimmediate, ARRAY(SELECT a.attname FROM unnest(i.indkey[:i.indnkeyatts - 1]) WITH ORDINALITY AS k(attnum, n)
    JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum ORDER BY k.n) AS names
  FROM pg_index i)
SELECT json_build_object(
  'OID', t.oid::int8, 'Schema', t.nspname, 'Name', t.relname, 'Layout', t.layout,
  'Key', key.names, 'KeyDeferrable', NOT key.indimmediate, 'KeyName', (SELECT relname FROM pg_class WHERE oid = t.key_index),
  'Columns', (SELECT json_agg(json_build_object(
      'Name', a.attname, 'TypeOID', a.atttypid::int8, 'Typmod', a.atttypmod, 'Computed', a.attgenerated, 'Identity', a.attidentity <> '',
      'Default', CASE WHEN a.attgenerated = '' THEN coalesce(pg_get_expr(d.adbin, d.adrelid), pg_get_expr(y.typdefaultbin, 0)) END,
      'Sequence', (SELECT json_build_object('Name', s.seqrelid::regclass::text, 'Options',
          concat('INCREMENT BY ', s.seqincrement, CASE WHEN s.seqcycle THEN ' CYCLE' END, ' MINVALUE ', s.seqmin, ' MAXVALUE ', s.seqmax, ' START WITH ', s.seqstart))
        FROM pg_sequence s WHERE s.seqrelid IN (
          SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass
          UNION ALL SELECT objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = t.oid AND refobjsubid = a.attnum AND deptype = 'i')
        LIMIT 1)) ORDER BY a.attnum)
    FROM pg_attribute a JOIN pg_type y ON y.oid = a.atttypid LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    WHERE a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped),
  'Toasted', EXISTS (SELECT FROM pg_class WHERE oid = ANY (t.members) AND pg_relation_size(reltoastrelid) > 0),
  'Leaves', (SELECT json_agg(json_build_object(
      'OID', c.oid::int8, 'Name', c.oid::regclass::text, 'Foreign', c.relkind = 'f', 'Unlogged', c.relpersistence <> 'p',
      'Bytes', pg_table_size(c.oid), 'FullIdentity', c.relreplident = 'f',
      'Identity', (SELECT names FROM index_columns WHERE indexrelid = (SELECT pg_get_replica_identity_index(c.oid)))) ORDER BY c.oid)
    FROM pg_class c WHERE c.oid = ANY (t.members) AND c.relkind <> 'p'),
  'Constraints', (SELECT json_agg(k ORDER BY k."Parent", k."Name") FROM (
    SELECT c.relname AS "Name", pg_get_indexdef(i.indexrelid) AS "SQL", NOT i.indimmediate AS "Deferrable", 0::int8 AS "Parent"
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
    WHERE i.indrelid = t.oid AND i.indisvalid AND NOT i.indisexclusion AND i.indexrelid IS DISTINCT FROM t.key_index
    UNION ALL
    SELECT conname, format('ALTER TABLE %s ADD CONSTRAINT %I %s', t.oid::regclass, conname, pg_get_constraintdef(oid)), condeferrable, confrelid::int8
    FROM pg_constraint WHERE conrelid = t.oid AND contype = 'f' AND conparentid = 0) k),
  'Rules', ARRAY(
    SELECT 'constraint ' || conname FROM pg_constraint WHERE conrelid = t.oid AND contype IN ('c', 'x')
    UNION ALL SELECT 'trigger ' || tgname FROM pg_trigger WHERE tgrelid = t.oid AND NOT tgisinternal
    UNION ALL SELECT 'policy ' || polname FROM pg_policy WHERE polrelid = t.oid
    UNION ALL SELECT 'the expression of column ' || attname FROM pg_attribute WHERE attrelid = t.oid AND attgenerated <> '' AND NOT attisdropped
    UNION ALL SELECT 'the checks of domain ' || contypid::regtype::text FROM pg_constraint
      WHERE contype = 'c' AND contypid IN (SELECT atttypid FROM pg_attribute WHERE attrelid = t.oid AND NOT attisdropped)
    UNION ALL SELECT 'its inheritance from ' || inhparent::regclass::text FROM pg_inherits WHERE inhrelid = t.oid
    ORDER BY 1))
FROM listed t LEFT JOIN index_columns key ON key.indexrelid = t.key_index
WHERE t.oid = ANY ($oids::oid[])
ORDER BY t.nspname, t.relname
