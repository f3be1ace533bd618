-- Staged rows are merged into keyed and keyless tables, in every way that SQL has.
CREATE TABLE parts (id int PRIMARY KEY, name text NOT NULL, qty int, code varchar(8) UNIQUE);
INSERT INTO parts VALUES (1, 'bolt', 5, 'b'), (2, 'nut "hex", \ small', 1, 'n'), (3, '', NULL, NULL), (4, 'cog', 7, 'c');
CREATE TEMP TABLE arrivals (id int, name text, qty int DEFAULT 1);
\copy arrivals from stdin with (format csv, default '?')
1,bolt,2
2,nut,-1
5,pin,?
\.
MERGE INTO parts p USING arrivals a ON p.id = a.id
  WHEN MATCHED AND p.qty + a.qty = 0 THEN DELETE
  WHEN MATCHED THEN UPDATE SET qty = p.qty + a.qty
  WHEN NOT MATCHED THEN INSERT VALUES (a.id, a.name, a.qty);
INSERT INTO parts SELECT * FROM arrivals ON CONFLICT ON CONSTRAINT parts_pkey DO UPDATE SET qty = parts.qty + excluded.qty WHERE parts.qty < 7 RETURNING *;
INSERT INTO parts (id, name) SELECT id + 1, upper(name) FROM arrivals ON CONFLICT (id) DO UPDATE SET name = excluded.name;
INSERT INTO parts VALUES (9, 'again', 0, 'c') ON CONFLICT (code) DO UPDATE SET name = parts.name || '+';
INSERT INTO parts SELECT id * 2, name FROM arrivals a WHERE NOT EXISTS (SELECT FROM parts p WHERE p.id = a.id * 2);
UPDATE parts p SET qty = a.qty * 10 FROM arrivals a WHERE a.id = p.id AND a.qty > 0;
UPDATE parts SET id = id + 100 WHERE id IN (3, 4);
UPDATE parts SET id = 1 WHERE id = 5;
UPDATE parts SET name = NULL WHERE id = 1;
WITH moved AS (DELETE FROM parts WHERE id > 103 RETURNING *) INSERT INTO arrivals SELECT id, name, qty FROM moved;
SELECT p.id, p.name, p.qty, count(a.id) FROM parts p LEFT JOIN arrivals a USING (id) GROUP BY p.id, p.name, p.qty ORDER BY 1;

CREATE TABLE winds (station text, day date, speed numeric(6,2));
\copy winds from stdin csv where speed IS DISTINCT FROM 0
a,2030-01-01,-9999
a,2030-01-01,-9999
b,2030-01-02,4.5
b,2030-01-02,4.5
c,2030-01-03,0
d,,
\.
UPDATE winds SET speed = NULL WHERE speed = -9999;
DELETE FROM winds a USING winds b WHERE a.ctid < b.ctid AND a.station = b.station AND a.speed = b.speed;
BEGIN;
CREATE TEMP TABLE fresh (LIKE winds) ON COMMIT DROP;
INSERT INTO fresh VALUES ('b', '2030-01-02', 6), ('e', '2030-01-05', 1);
DELETE FROM winds w USING fresh f WHERE (w.station, w.day) = (f.station, f.day);
SAVEPOINT s;
UPDATE winds SET station = 'lost';
DROP TABLE fresh;
ROLLBACK TO s;
INSERT INTO winds SELECT DISTINCT * FROM fresh;
SELECT station, count(*) FROM winds GROUP BY 1 ORDER BY 1;
COMMIT;
SELECT * FROM fresh;

PREPARE bump (int, int) AS UPDATE parts SET qty = coalesce(qty, 0) + $2 WHERE id = $1 RETURNING qty;
EXECUTE bump (1, 2 + 1);
UPDATE parts SET qty = qty + $1 WHERE id = $2 RETURNING qty \bind 4 1 \g
BEGIN;
DECLARE slow CURSOR FOR SELECT id FROM parts ORDER BY id;
FETCH 2 slow;
DELETE FROM parts WHERE id % 2 = 0;
FETCH ALL slow;
CLOSE slow;
ROLLBACK;
COPY (SELECT name, sum(qty) OVER (ORDER BY id) FROM parts ORDER BY id) TO STDOUT (FORMAT csv);
CREATE TABLE totals AS SELECT station, count(*) AS n FROM winds GROUP BY 1;
SELECT id, name INTO names FROM parts WHERE id < 3;
BEGIN READ ONLY;
UPDATE parts SET qty = 0;
ROLLBACK;

-- Values that are equal though their text is not.
CREATE TABLE spans (id int PRIMARY KEY, span interval, doc jsonb, parts int[]);
INSERT INTO spans VALUES (1, '1 day', '1.0', '{10}'), (2, '2 days', '2', '{9}');
SELECT id FROM spans WHERE span = '24 hours';
SELECT id FROM spans WHERE parts < '{10}';
DELETE FROM spans WHERE doc = '1.00';
CREATE TABLE documents (doc jsonb PRIMARY KEY, v text);
INSERT INTO documents VALUES ('{"a": 1.0}', 'first');
INSERT INTO documents VALUES ('{"a": 1.00}', 'refused');
INSERT INTO documents VALUES ('{"a": 1.00}', 'merged'), ('{"a": "1.0"}', 'new') ON CONFLICT (doc) DO UPDATE SET v = excluded.v;
SELECT (doc ->> 'a')::float8, jsonb_typeof(doc -> 'a'), v FROM documents ORDER BY v;
CREATE TABLE lists (amounts numeric[] NOT NULL, spans interval[]);
INSERT INTO lists VALUES ('{1.0}', '{1 day}'), ('{1.00}', '{24:00:00}');
ALTER TABLE lists ADD PRIMARY KEY (amounts);
DELETE FROM lists WHERE spans::text = '{24:00:00}';
ALTER TABLE lists ADD PRIMARY KEY (amounts);
INSERT INTO lists VALUES ('{1}', NULL);
CREATE UNIQUE INDEX lists_spans ON lists (spans);
INSERT INTO lists VALUES ('{2}', '{24:00:00}');
DROP INDEX lists_spans;
INSERT INTO lists VALUES ('{3}', '{24:00:00}');
SELECT amounts::float8[], spans FROM lists ORDER BY 1;

-- Conditions that only PostgreSQL can apply, to some of the columns.
CREATE TABLE people (team text, id int, name text, age text, born timestamptz, note text NOT NULL DEFAULT '', PRIMARY KEY (team, id));
INSERT INTO people (team, id, name, age, born) SELECT chr(97 + i % 3), i / 3, 'n"\' || i, i, timestamptz '2000-01-01 23:00Z' + i * interval '1 day' FROM generate_series(1, 30) i;
BEGIN;
INSERT INTO people VALUES ('z', 1, '  ', 'unknown'), ('z', 2, NULL, NULL), ('z', 3, '', '7');
UPDATE people p SET name = 'nobody' WHERE coalesce(btrim(p.name), '') = '';
UPDATE people SET note = note || 'a' WHERE name LIKE '%"\\1_' AND NOT id % 2 = 0;
UPDATE people SET note = note || 'b' WHERE CASE WHEN age ~ '^\d+$' THEN age::int % $1 = 0 END \bind 7 \g
SET LOCAL TimeZone = 'Asia/Tokyo';
DELETE FROM people WHERE extract(day FROM born) = 5;
UPDATE people SET note = note || 'c' WHERE people::text LIKE '%nobody%';
UPDATE people SET note = note || 'd' WHERE length(name) > 0;
WITH old AS (DELETE FROM people WHERE id % 4 = 3 RETURNING *) SELECT count(*), (SELECT count(*) FROM people) FROM old;
COMMIT;
DELETE FROM people WHERE age::int % 2 = 0;
DELETE FROM people WHERE lower(missing) = '';
SELECT avg(id) FROM people;
