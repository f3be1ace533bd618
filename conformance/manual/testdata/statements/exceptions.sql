-- ddl.md: comments, grants, owners, policies, foreign tables, publications, storage settings, `CREATE DATABASE`, and an index
skipped COMMENT ON TABLE t IS 'x'
skipped GRANT SELECT ON t TO PUBLIC
skipped REVOKE ALL ON t FROM PUBLIC
skipped ALTER TABLE t OWNER TO someone
skipped CREATE POLICY p ON t USING (id > 1)
skipped CREATE FOREIGN TABLE f (id int) SERVER elsewhere
skipped CREATE PUBLICATION p FOR TABLE t
skipped ALTER TABLE t SET (fillfactor = 50)
skipped CREATE DATABASE other
skipped CREATE INDEX ON t (lower(v))

-- ddl.md: Targets keep a dropped primary key, so adding it again is free
skipped ALTER TABLE t DROP CONSTRAINT t_pkey
ok ALTER TABLE t ADD PRIMARY KEY (id)

-- ddl.md: of an object that copyfan does not keep gives PostgreSQL's NOTICE
ok DROP INDEX IF EXISTS absent
ok DROP TRIGGER IF EXISTS absent ON t

-- ddl.md: such as PostGIS or a function in C, are skipped too
skipped CREATE EXTENSION postgis
skipped CREATE FUNCTION native() RETURNS trigger LANGUAGE c AS 'absent'
ok SET search_path = ''
skipped COPY public.spatial_ref_sys (srid) FROM STDIN <<< \.↵
42P01 COPY public.spatial_ref_sys (srid) FROM STDIN <<< 4326↵
ok RESET search_path

-- ddl.md: A table whose trigger was skipped takes no changes until that is dropped
skipped CREATE TRIGGER native BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION native()
0A000 INSERT INTO t VALUES (2, 'x')
ok DROP TRIGGER native ON t

-- ddl.md: a table with no columns, roles and large objects
0A000 CREATE TABLE bare ()
0A000 CREATE ROLE someone
42501 SELECT lo_create(0)

-- ddl.md: While the parent holds them, `DETACH PARTITION` is refused
skipped CREATE TABLE days (n int) PARTITION BY RANGE (n); CREATE TABLE early PARTITION OF days FOR VALUES FROM (0) TO (10)
ok INSERT INTO days VALUES (1); CREATE TABLE late (n int); INSERT INTO late VALUES (11)
0A000 ALTER TABLE days DETACH PARTITION early
0A000 ALTER TABLE days ATTACH PARTITION late FOR VALUES FROM (10) TO (20)

-- ddl.md: A type may be created again with the same definition
ok CREATE TYPE mood AS ENUM ('low'); CREATE TYPE mood AS ENUM ('low')
ok CREATE SEQUENCE idle; CREATE SEQUENCE idle

-- statements.md: The workbench also takes a comparison that a target cannot make
ok CREATE TABLE spans (i interval, j jsonb, a int[])
ok SELECT count(*) FROM spans WHERE i = '24 hours'
ok SELECT count(*) FROM spans WHERE j = '1'
ok DELETE FROM spans WHERE a < '{2}'

-- statements.md: and so are copyfan's own
42501 SELECT * FROM copyfan_markers_v1

-- loading.md: `PROGRAM` and `COPY TO` a file are 42501
42501 COPY t FROM PROGRAM 'true'
42501 COPY t TO '/dev/null'
42501 COPY t FROM '/dev/null'

-- statements.md: With no such counter, it is skipped with a WARNING
skipped SELECT setval('absent_seq', 5)

-- statements.md: With no table named, skipped with a WARNING
skipped ANALYZE
skipped VACUUM

-- statements.md: `PREPARE TRANSACTION`, `SET TRANSACTION SNAPSHOT` | Refused
0A000 BEGIN; DELETE FROM t; PREPARE TRANSACTION 'x'
0A000 BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '00000003-0000001B-1'
ok ROLLBACK

-- statements.md: `role` | Skipped with a WARNING
skipped SET ROLE someone
ok RESET ROLE

-- statements.md: A WARNING says that the targets' own stay
skipped SET session_replication_role = replica
ok RESET session_replication_role

-- statements.md: Refused unless set to PostgreSQL's default
0A000 SET array_nulls = off
0A000 SET bytea_output = escape
0A000 SET timezone_abbreviations = 'India'
0A000 SET transform_null_equals = on
ok SET bytea_output = hex

-- statements.md: While it is off, statements that hold a backslash are refused
ok SET standard_conforming_strings = off
0A000 SELECT 'a\\b'
ok RESET standard_conforming_strings

-- statements.md: Printing one in any style but `postgres` is refused
ok SET IntervalStyle = iso_8601
0A000 SELECT '1 day'::interval
ok RESET IntervalStyle

-- copy.md: which are refused with 0A000
0A000 COPY t FROM STDIN (ENCODING 'EUC_TW') <<< 2	x↵
0A000 COPY t FROM STDIN (ENCODING 'EUC_JIS_2004') <<< 2	x↵
0A000 COPY t FROM STDIN (ENCODING 'SHIFT_JIS_2004') <<< 2	x↵
0A000 COPY t FROM STDIN (ENCODING 'JOHAB') <<< 2	x↵
0A000 COPY t FROM STDIN (ENCODING 'MULE_INTERNAL') <<< 2	x↵

-- copy.md: Differences from PostgreSQL
22P04 COPY t FROM STDIN <<< 2	x↵\.↵3	y↵
0A000 COPY t FROM STDIN (FORMAT csv, QUOTE E'\n') <<< 2,x↵
ok COPY t FROM STDIN (FREEZE) <<< ↵

-- workbench.md: `WHERE CURRENT OF`, binary cursors, `LISTEN`, `NOTIFY`, large objects and roles are refused
0A000 BEGIN; DECLARE c CURSOR FOR SELECT * FROM t FOR UPDATE; FETCH c; DELETE FROM t WHERE CURRENT OF c
0A000 DECLARE c BINARY CURSOR WITH HOLD FOR SELECT 1
0A000 LISTEN x
0A000 NOTIFY x

-- workbench.md: `COMMIT` inside a procedure or `DO` fails
2D000 DO 'BEGIN DELETE FROM t; COMMIT; END'
