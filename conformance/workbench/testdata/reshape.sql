-- Columns, names and types change, and rows, keys and counters follow.
CREATE TABLE films (id serial PRIMARY KEY, code text UNIQUE, genres text, year text, junk text);
CREATE TABLE roles (film int REFERENCES films, actor text);
\copy films (code, genres, year, junk) from stdin
t1	drama,war	1999	x
t2	\N	\N	y
\.
INSERT INTO roles VALUES (1, 'lead');
ALTER TABLE films ALTER genres TYPE text[] USING string_to_array(genres, ','), ALTER year TYPE int USING year::int, DROP COLUMN junk;
BEGIN;
ALTER TABLE films ADD COLUMN decade int, ADD COLUMN seen boolean NOT NULL DEFAULT false;
UPDATE films SET decade = year / 10 * 10;
ALTER TABLE films RENAME COLUMN code TO title;
COMMIT;
INSERT INTO films (title) VALUES ('t3');
INSERT INTO films (id, title) VALUES (50, 't3');
INSERT INTO roles VALUES (99, 'nobody');
ALTER TABLE films ALTER title TYPE int USING title::int;
BEGIN;
ALTER TABLE films DROP COLUMN seen;
ROLLBACK;
SELECT * FROM films ORDER BY id;
ALTER TABLE roles ADD COLUMN n serial;
CREATE UNIQUE INDEX roles_n ON roles (n);
ALTER TABLE roles ADD PRIMARY KEY USING INDEX roles_n;
INSERT INTO roles (film, actor) VALUES (2, 'extra');
CLUSTER roles USING roles_n;
REINDEX TABLE roles;

CREATE TABLE fares (id serial PRIMARY KEY, zone text);
INSERT INTO fares (zone) VALUES ('old');
CREATE TABLE fares_next (id serial PRIMARY KEY, zone text);
INSERT INTO fares_next (zone) VALUES ('a'), ('b');
BEGIN;
LOCK TABLE fares;
ALTER TABLE fares RENAME TO fares_last;
ALTER TABLE fares_next RENAME TO fares;
DROP TABLE fares_last;
COMMIT;
CREATE TABLE fares_next (id serial PRIMARY KEY, zone text);
INSERT INTO fares_next (zone) SELECT zone || '2' FROM fares WHERE id = 1;
INSERT INTO fares (zone) VALUES ('c') RETURNING id;
SELECT count(*) FROM fares_last;

CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TABLE moods (id int PRIMARY KEY, mood mood DEFAULT 'low');
INSERT INTO moods VALUES (1, 'high');
ALTER TYPE mood ADD VALUE 'even' BEFORE 'high';
INSERT INTO moods VALUES (2, 'even'), (3, DEFAULT);
SELECT * FROM moods ORDER BY mood;
CREATE SCHEMA depot CREATE TABLE bays (id int PRIMARY KEY) CREATE VIEW odd_bays AS SELECT * FROM bays WHERE id % 2 = 1;
INSERT INTO depot.bays SELECT generate_series(1, 4);
SELECT * FROM depot.odd_bays ORDER BY 1;
DROP TABLE depot.bays;
DROP SCHEMA depot CASCADE;
SELECT * FROM depot.odd_bays;

-- A table that was made again takes an update.
CREATE TABLE reels (code text PRIMARY KEY, year text);
INSERT INTO reels VALUES ('a', '1999');
ALTER TABLE reels ALTER year TYPE int USING year::int;
UPDATE reels SET year = year + 1;
