BEGIN;
INSERT INTO stock VALUES (1, 'first'), (2, 'first');
INSERT INTO stock VALUES (3, 'second'), (4, 'second');
COMMIT;
