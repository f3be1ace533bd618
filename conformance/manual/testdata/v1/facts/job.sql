CREATE DOMAIN code AS varchar(3) NOT NULL DEFAULT 'abc';
CREATE SEQUENCE tickets START 100;
CREATE TABLE sales (day int, amount int) PARTITION BY RANGE (day);
CREATE TABLE sales_1 PARTITION OF sales FOR VALUES FROM (1) TO (10);
INSERT INTO sales_1 VALUES (1, 5);
CREATE TABLE people (id int, name text DEFAULT lower('X'), twice int GENERATED ALWAYS AS (id * 2) STORED);
CREATE INDEX by_name ON people (name);
CREATE VIEW everyone AS SELECT * FROM people;
