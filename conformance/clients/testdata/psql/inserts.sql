INSERT INTO orders VALUES (1, 'it''s', 1.5, true, '2024-01-31', '2024-01-31 10:00+01', '\x00', '{"a": 1}');
INSERT INTO orders (id, name) VALUES (2, ''), (3, NULL), (4, DEFAULT);
INSERT INTO orders (id, name) VALUES (9, 'lost with the next row'), (1, 'taken');
INSERT INTO orders (id, price) VALUES (9, 'dear');
INSERT INTO orders (id) VALUES (NULL);
\set set_all 'name = excluded.name, price = excluded.price, paid = excluded.paid, due = excluded.due, placed = excluded.placed, raw = excluded.raw, doc = excluded.doc'
\set rest 'NULL, NULL, NULL, NULL, NULL'
INSERT INTO orders VALUES (3, 'replaced', 9, :rest), (5, 'new', 5, :rest) ON CONFLICT (id) DO UPDATE SET :set_all;
INSERT INTO orders VALUES (2, 'first', 1, :rest), (9, 'lost', 1, :rest), (2, 'second', 1, :rest) ON CONFLICT (id) DO UPDATE SET :set_all;
INSERT INTO orders (id, name) VALUES ($1, $2) \bind 6 bound \g
INSERT INTO orders (id, name) VALUES (2, 'skipped'), (7, 'first'), (7, 'second') ON CONFLICT DO NOTHING;
BEGIN;
SELECT now() AS began \gset
INSERT INTO orders VALUES (6, 'stamped', 1, NULL, NULL, now(), NULL, NULL) ON CONFLICT (id) DO UPDATE
  SET name = 'stamped', price = excluded.price, paid = NULL, due = NULL, placed = now(), raw = NULL, doc = NULL;
COMMIT;
SELECT id FROM orders WHERE placed = :'began';
INSERT INTO orders VALUES (6, 'stamped', 1, :rest) ON CONFLICT (id) DO UPDATE SET :set_all;

BEGIN;
INSERT INTO orders (id) VALUES (8);
SELECT count(*) FROM orders;
ROLLBACK;
SELECT id, name, price FROM orders \g |sort
