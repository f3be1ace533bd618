-- Whatever decides which rows PostgreSQL stores decides it here too.
CREATE DOMAIN percent AS int CHECK (VALUE BETWEEN 0 AND 100) DEFAULT 50;
CREATE TABLE sales (id serial PRIMARY KEY, price numeric(8,2) CHECK (price > 0), qty int, off percent,
  total numeric(12,2) GENERATED ALWAYS AS (price * qty) STORED, tag text DEFAULT upper('n/a'));
\copy sales (price, qty) from stdin csv
2.50,4
1,1
\.
\copy sales (id, price, qty) from stdin csv
7,1,1
8,-5,1
\.
INSERT INTO sales (id, price, qty, off) VALUES (20, 1, 1, 101);
INSERT INTO sales (id, price, qty) VALUES (21, 3, 3) RETURNING *;
UPDATE sales SET qty = qty + 1 WHERE id = 1;
ALTER TABLE sales ALTER qty SET NOT NULL;
INSERT INTO sales (id, price) VALUES (22, 1);
ALTER TABLE sales ADD CHECK (qty > 2);

CREATE EXTENSION IF NOT EXISTS citext;
CREATE TABLE accounts (email citext PRIMARY KEY, owed money, sizes int4range);
\copy accounts from stdin
Ann@example.test	12.345	[1,3]
\.
\copy accounts from stdin
ann@example.test	1	\N
\.
\copy accounts from stdin
bo@example.test	n/a	\N
\.
SELECT * FROM accounts WHERE email = 'ANN@example.test';
CREATE TABLE handles (id int PRIMARY KEY, name text, live bool);
CREATE UNIQUE INDEX ON handles (lower(name)) WHERE live;
INSERT INTO handles VALUES (1, 'Al', true), (2, 'al', false);
INSERT INTO handles VALUES (3, 'AL', true);
INSERT INTO handles VALUES (3, 'AL', true) ON CONFLICT (lower(name)) WHERE live DO UPDATE SET name = 'Alf';

CREATE TABLE ticks (id int, kind text);
CREATE TABLE alarms (n bigserial PRIMARY KEY, id int);
CREATE FUNCTION sort_tick() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_OP = 'DELETE' THEN INSERT INTO alarms (id) VALUES (-OLD.id); RETURN OLD; END IF;
  IF NEW.kind = 'alarm' THEN INSERT INTO alarms (id) VALUES (NEW.id); RETURN NULL; END IF;
  NEW.kind := initcap(NEW.kind);
  RETURN NEW;
END $$;
CREATE TRIGGER sort_tick BEFORE INSERT OR DELETE ON ticks FOR EACH ROW EXECUTE FUNCTION sort_tick();
\c
\copy ticks from stdin csv
1,alarm
2,tick
3,tock
\.
DELETE FROM ticks WHERE id = 3;
ALTER TABLE ticks DISABLE TRIGGER sort_tick;
INSERT INTO ticks VALUES (4, 'alarm');

CREATE TABLE crews (id int PRIMARY KEY, chief int NOT NULL);
CREATE TABLE hands (id int PRIMARY KEY, crew int NOT NULL REFERENCES crews ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED);
ALTER TABLE crews ADD FOREIGN KEY (chief) REFERENCES hands DEFERRABLE INITIALLY DEFERRED;
BEGIN;
INSERT INTO crews VALUES (1, 7), (2, 8);
INSERT INTO hands VALUES (7, 1), (8, 2), (9, 2);
COMMIT;
BEGIN;
INSERT INTO hands VALUES (10, 3);
COMMIT;
DELETE FROM hands WHERE id = 7;
DELETE FROM crews WHERE id = 2;
TRUNCATE crews;

CREATE TABLE days (day date, n int, PRIMARY KEY (day)) PARTITION BY RANGE (day);
CREATE TABLE days_1 PARTITION OF days FOR VALUES FROM ('2030-01-01') TO ('2030-02-01');
CREATE TABLE days_2 PARTITION OF days FOR VALUES FROM ('2030-02-01') TO ('2030-03-01');
\copy days from stdin csv
2030-01-05,1
2030-02-05,2
\.
INSERT INTO days VALUES ('2031-01-01', 3);
\copy days_1 from stdin csv
2030-02-06,4
\.
\copy days_1 from stdin csv
2030-01-06,5
\.
UPDATE days SET day = day + 31 WHERE n = 5;
SELECT * FROM days_2 ORDER BY 1;
TRUNCATE days_1;
SELECT count(*) FROM days;
DROP TABLE days_2;
SELECT count(*) FROM days;

-- A load sends the workbench only what its rules read.
CREATE TABLE crates (id int PRIMARY KEY, label text, w int, h int, note text, area int GENERATED ALWAYS AS (w * h) STORED, CHECK (note <> 'bad'));
CREATE TABLE kegs (id int, label text, CHECK (kegs::text NOT LIKE '%bad%'));
COPY crates FROM STDIN CSV;
1,one,2,3,fine
\.
COPY crates FROM STDIN CSV;
2,two,2,3,fine
3,three,2,3,bad
\.
\echo :LAST_ERROR_MESSAGE
COPY kegs FROM STDIN CSV;
1,bad
\.

-- A default reads the clock in the session's time zone.
CREATE TABLE punches (id int PRIMARY KEY, stamped timestamp DEFAULT now(), stamped_utc timestamp DEFAULT (now() AT TIME ZONE 'utc'));
SET TimeZone = 'Asia/Tokyo';
INSERT INTO punches (id) VALUES (1);
COPY punches (id) FROM STDIN;
2
\.
SELECT id, round(extract(epoch FROM stamped - stamped_utc) / 3600), stamped - localtimestamp BETWEEN '-1 hour' AND '1 hour' FROM punches ORDER BY id;
RESET TimeZone;
