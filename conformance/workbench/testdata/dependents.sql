-- A type or a sequence that is in use goes only with CASCADE, which takes its columns or defaults.
CREATE TYPE shade AS ENUM ('dark', 'light');
CREATE DOMAIN tone AS shade;
CREATE DOMAIN litres AS int DEFAULT 1;
CREATE SEQUENCE lots;
CREATE TABLE paints (id serial PRIMARY KEY, shade shade, sizes litres[], size litres, lot int DEFAULT nextval('lots'), name text);
INSERT INTO paints (shade, name) VALUES ('dark', 'first');
DROP TYPE shade;
DROP DOMAIN litres;
DROP SEQUENCE lots;
DROP SEQUENCE paints_id_seq;
CREATE TABLE tins (LIKE paints);
DROP TABLE paints;
DROP DOMAIN IF EXISTS litres;
DROP SEQUENCE lots;
INSERT INTO tins VALUES (1, 'light', '{2}', 3, 4, 'kept');
DROP DOMAIN litres CASCADE;
DROP TYPE shade CASCADE;
SELECT 'dark'::tone;
SELECT * FROM tins;

CREATE SEQUENCE batches;
CREATE TABLE brushes (id serial, batch int DEFAULT nextval('batches'), name text);
INSERT INTO brushes (name) VALUES ('numbered');
DROP SEQUENCE batches CASCADE;
INSERT INTO brushes (name) VALUES ('no batch');
DROP SEQUENCE brushes_id_seq CASCADE;
INSERT INTO brushes (name) VALUES ('no id');

CREATE TYPE grain AS ENUM ('fine');
CREATE DOMAIN grit AS grain;
DROP TYPE grain;
DROP TYPE grain, grit;
