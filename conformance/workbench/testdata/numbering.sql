-- A sequence goes on where it was, whatever becomes of the column that has it.
CREATE SEQUENCE laps;
CREATE TABLE heats (id int NOT NULL DEFAULT nextval('laps') PRIMARY KEY, name text);
INSERT INTO heats (name) VALUES ('first'), ('second');
DROP TABLE heats;
CREATE TABLE heats (id int NOT NULL DEFAULT nextval('laps') PRIMARY KEY, name text);
INSERT INTO heats (name) VALUES ('third');
ALTER TABLE heats ALTER id DROP DEFAULT;
SELECT nextval('laps');

CREATE TABLE tolls (id serial PRIMARY KEY, name text);
INSERT INTO tolls (name) VALUES ('old');
BEGIN;
CREATE TABLE tolls_new (LIKE tolls INCLUDING ALL);
INSERT INTO tolls_new (name) VALUES ('new');
ALTER TABLE tolls RENAME TO tolls_old;
ALTER TABLE tolls_new RENAME TO tolls;
ALTER SEQUENCE tolls_id_seq OWNED BY tolls.id;
DROP TABLE tolls_old;
COMMIT;
SELECT last_value FROM tolls_id_seq;
SELECT nextval('tolls_id_seq');

CREATE TABLE drafts (id serial PRIMARY KEY);
CREATE TABLE finals (LIKE drafts INCLUDING ALL, title text);
ALTER SEQUENCE drafts_id_seq OWNED BY finals.id;
\connect
SELECT pg_get_serial_sequence('drafts', 'id') IS NULL, pg_get_serial_sequence('finals', 'id');
DROP TABLE drafts;
INSERT INTO finals (title) VALUES ('one');

CREATE TABLE posts (id serial PRIMARY KEY, name text);
INSERT INTO posts (name) VALUES ('one');
ALTER SEQUENCE posts_id_seq INCREMENT BY 5;
INSERT INTO posts (name) VALUES ('six'), ('eleven');

-- The clock stands still for a transaction.
CREATE TABLE syncs (id int PRIMARY KEY, seen timestamptz DEFAULT now(), plain timestamp(3) DEFAULT current_timestamp);
INSERT INTO syncs (id) VALUES (1);
BEGIN;
INSERT INTO syncs VALUES (2, DEFAULT, DEFAULT);
\copy syncs (id) from stdin
3
\.
SELECT count(*) FILTER (WHERE seen = now()) FROM syncs;
DELETE FROM syncs WHERE seen <> now();
COMMIT;
SELECT count(*), count(DISTINCT plain) FROM syncs;
DROP TABLE syncs;
