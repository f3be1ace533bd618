-- The user's tables. A partitioned table is one, whose leaves hold its rows. The layout changes with anything that can
-- change a table's rows, or their form, without a word to logical replication. It also changes with a unique index,
-- which need not hold for the changes that came before it. Reading it takes no lock.
WITH listed AS (
  SELECT c.oid, n.nspname, c.relname, family.members, key.indexrelid AS key_index,
    md5(concat_ws(' ', c.oid, n.nspname, c.relname, family.links, key.indexrelid,
      (SELECT string_agg(i.indexrelid::text, ',' ORDER BY i.indexrelid) FROM pg_index i WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid),
      (SELECT string_agg(concat(a.xmin, (SELECT string_agg(e.xmin::text, '.' ORDER BY e.oid) FROM pg_enum e, pg_type t
          WHERE t.oid = a.atttypid AND e.enumtypid IN (t.oid, t.typelem, t.typbasetype))), ',' ORDER BY a.attnum)
        FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0))) AS layout
  FROM pg_class c
  JOIN pg_namespace n ON n.oid = c.relnamespace
  CROSS JOIN LATERAL (
    WITH RECURSIVE member(oid, link) AS (
      SELECT c.oid, ''
      UNION SELECT i.inhrelid, i.xmin::text FROM pg_inherits i JOIN member ON i.inhparent = member.oid WHERE c.relkind = 'p')
    SELECT array_agg(oid) AS members, string_agg(concat(oid, ':', link), ',' ORDER BY oid) AS links FROM member) family
  -- The key is the primary key or, failing that, a unique index of NOT NULL columns.
  LEFT JOIN LATERAL (
    SELECT i.indexrelid FROM pg_index i
    WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
      AND (i.indisprimary OR i.indimmediate)
      AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum = ANY (i.indkey[:i.indnkeyatts - 1]) AND NOT a.attnotnull)
    ORDER BY i.indisprimary DESC, i.indisreplident DESC, i.indexrelid LIMIT 1) key ON true
  WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    AND NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e'))
