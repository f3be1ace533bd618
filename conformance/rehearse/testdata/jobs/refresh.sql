BEGIN;
TRUNCATE people;
COPY people (id, name) FROM stdin;
1	Ada
2	Bo
\.
COMMIT;
\c
INSERT INTO people VALUES (2, 'Bea', 'sad', '2030-01-01 00:00+00'), (3, 'Cy', 'sad', NULL)
  ON CONFLICT (id) DO UPDATE SET name = excluded.name, feels = excluded.feels, seen = excluded.seen;
DELETE FROM people WHERE id = 3;
SELECT id, name, feels FROM people WHERE id = 1;
SELECT id, name, feels FROM people WHERE id = 2;
INSERT INTO people (id, name) VALUES (1, 'again');
INSERT INTO people (id, name, feels) VALUES (4, 'Di', 'cross');
INSERT INTO people (id) VALUES (5);
SELECT count(*) FROM people;
INSERT INTO people (id, name) VALUES (1, 'Al') ON CONFLICT (id) DO UPDATE SET name = excluded.name;
