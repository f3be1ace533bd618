CREATE TYPE mood AS ENUM ('ok', 'bad');
CREATE SEQUENCE tickets START 100;
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.name := upper(new.name); RETURN new; END';
CREATE TABLE people (id int PRIMARY KEY, name text CHECK (name <> ''), twice int GENERATED ALWAYS AS (id * 2) STORED, feeling mood);
CREATE TRIGGER shouts BEFORE INSERT ON people FOR EACH ROW EXECUTE FUNCTION shout();
CREATE UNIQUE INDEX by_initial ON people (left(name, 1));
CREATE TABLE pets (id int PRIMARY KEY CHECK (id > 0), owner int REFERENCES people DEFERRABLE);
CREATE VIEW names AS SELECT name FROM people;
INSERT INTO people (id, name) VALUES (1, 'ada');
SELECT nextval('tickets');
\connect other
CREATE TABLE pets (name text);
INSERT INTO pets VALUES ('of another database');
