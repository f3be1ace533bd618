CREATE TABLE sales (day int, amount numeric) PARTITION BY RANGE (day);
CREATE TABLE sales_1 PARTITION OF sales FOR VALUES FROM (1) TO (10);
INSERT INTO sales_1 VALUES (1, 5);
CREATE TABLE people (twice int GENERATED ALWAYS AS (id * 2) STORED, id int, name text DEFAULT lower('X'));
