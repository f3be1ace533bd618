BEGIN;
INSERT INTO stock VALUES (1, 'first'), (2, 'first') ON CONFLICT (id) DO UPDATE SET name = excluded.name;
INSERT INTO stock VALUES (3, 'second');
COMMIT;
