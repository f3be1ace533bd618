BEGIN;
INSERT INTO stock VALUES (1, 'new', 'new'), (2, '', NULL), (3, 'é', 'plain') ON CONFLICT (id) DO UPDATE SET name = excluded.name, kind = excluded.kind;
\copy events FROM PROGRAM 'seq 3000'
CREATE INDEX by_name ON stock (name);
COMMIT;
