INSERT INTO orders (id, name, price) VALUES (1, 'old', 1), (2, 'old', 2), (3, 'old', 3), (4, 'old', 4);

-- A new row has its own value or none, and never the one in SET.
INSERT INTO orders (id, name, price) VALUES (1, 'changed', 10), (5, 'new', 50) ON CONFLICT (id) DO UPDATE
  SET name = excluded.name, price = 1.005, paid = true, due = '2024-02-29', placed = '2024-03-01 00:30:00.25+02', raw = '\x005c27', doc = '{"it''s": "\\ 🦉"}';
INSERT INTO orders (id) VALUES (2), (6) ON CONFLICT (id) DO UPDATE SET (name, price) = (E'a\\b''); -- 🦉', NULL);
INSERT INTO orders (id, name) VALUES ($2, 'unused') ON CONFLICT (id) DO UPDATE SET name = $1, price = $3 \bind bound 3 7.5 \g
INSERT INTO orders (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET price = 'dear';
INSERT INTO orders (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET price = 1e20;
INSERT INTO orders (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET price = 1, price = 2;
INSERT INTO orders (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET nope = 1;
INSERT INTO orders (id) VALUES (9), (9) ON CONFLICT (id) DO UPDATE SET price = 1;

BEGIN;
CREATE TEMP TABLE stage (id int, name text) ON COMMIT DROP;
COPY stage FROM STDIN CSV;
4,staged
7,staged
\.
SELECT now() AS began \gset
INSERT INTO orders (id, name, due) SELECT id, name, $1::date FROM stage
  ON CONFLICT (id) DO UPDATE SET name = excluded.name, placed = now(), price = $2 \bind 2025-01-01 44 \g
COMMIT;
SELECT id FROM orders WHERE placed = :'began';
INSERT INTO orders (id) VALUES (4) ON CONFLICT (id) DO UPDATE SET placed = NULL;

BEGIN;
INSERT INTO orders (id) VALUES (1), (99) ON CONFLICT (id) DO UPDATE SET name = 'rolled back';
ROLLBACK;
SELECT id, name, price, paid, due, raw FROM orders \g |sort
