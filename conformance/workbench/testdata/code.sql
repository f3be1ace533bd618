-- Views, functions and procedures outlast their session.
CREATE TABLE visits (id int PRIMARY KEY, ward text);
INSERT INTO visits VALUES (1, 'east'), (2, 'east'), (3, 'west');
CREATE VIEW by_ward AS SELECT ward, count(*) AS n FROM visits GROUP BY ward;
CREATE VIEW east AS SELECT * FROM visits WHERE ward = 'east';
CREATE MATERIALIZED VIEW wards AS SELECT DISTINCT ward FROM visits;
CREATE FUNCTION busiest() RETURNS text LANGUAGE sql AS 'SELECT ward FROM by_ward ORDER BY n DESC LIMIT 1';
CREATE PROCEDURE admit(name text, INOUT n int DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('INSERT INTO %I SELECT max(id) + 1, $1 FROM %1$I RETURNING id', 'vis' || 'its') INTO n USING name;
END $$;
CREATE AGGREGATE glue(text) (SFUNC = textcat, STYPE = text);
CREATE SEQUENCE tickets START 10 INCREMENT 5;
\c
SELECT busiest(), nextval('tickets');
CALL admit('north');
UPDATE east SET id = id + 10;
SELECT glue(ward ORDER BY id) FROM visits;
SELECT count(*) FROM wards;
REFRESH MATERIALIZED VIEW wards;
\c
DO $$
BEGIN
  IF (SELECT count(*) FROM visits) <> 4 THEN RAISE EXCEPTION 'wrong count'; END IF;
  BEGIN
    INSERT INTO visits VALUES (3, 'twice');
  EXCEPTION WHEN unique_violation THEN
    INSERT INTO visits VALUES (nextval('tickets'), 'caught');
  END;
  CREATE TABLE IF NOT EXISTS visits (other int);
  CREATE TABLE audits AS SELECT * FROM by_ward;
END $$;
DO $$ BEGIN DELETE FROM visits; RAISE EXCEPTION 'too late'; END $$;
CREATE OR REPLACE VIEW by_ward AS SELECT ward, count(*) * 2 AS n FROM visits GROUP BY ward;
ALTER TABLE visits DROP COLUMN ward;
DROP VIEW east;
SELECT * FROM east;
SELECT * FROM by_ward ORDER BY 1;
SELECT pg_try_advisory_lock(4), pg_advisory_xact_lock(5);
SELECT pg_advisory_unlock(4), pg_advisory_unlock(4);
CREATE INDEX visits_ward ON visits (ward);
\d visits
\d by_ward
SELECT column_name, data_type, is_nullable FROM information_schema.columns WHERE table_name = 'audits' ORDER BY ordinal_position;

-- A transaction has one time, whoever is asked for it, so a sweep keeps the rows that were just loaded.
CREATE TABLE marks (id int PRIMARY KEY, stamped timestamptz DEFAULT CURRENT_TIMESTAMP);
CREATE FUNCTION began() RETURNS timestamptz LANGUAGE plpgsql AS $$ BEGIN RETURN current_timestamp(6); END $$;
INSERT INTO marks VALUES (1, '2001-01-01');
BEGIN;
INSERT INTO marks VALUES (2, now());
INSERT INTO marks (id) VALUES (3);
DELETE FROM marks WHERE stamped + interval '0' < CURRENT_TIMESTAMP;
SELECT stamped = began(), stamped = LOCALTIMESTAMP, stamped = transaction_timestamp() AS current_timestamp FROM marks WHERE id = 2;
SELECT CURRENT_TIMESTAMP, localtimestamp(0) FROM marks WHERE id % 9 = 0;
COMMIT;

-- Names that no text of the statement holds.
\c
SELECT nextval(format('%I.%I', $1::text, $2::text)) \bind public tickets \g
\c
SELECT to_regclass($1) \bind marks \g
\c
SELECT ('ma' || 'rks')::regclass;
SELECT count(*) FROM pg_database WHERE datname = current_database();
