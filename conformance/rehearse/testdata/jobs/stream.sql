SET copyfan.commit = stream;
BEGIN;
TRUNCATE people;
INSERT INTO people (id, name) VALUES (9, 'Flo');
COMMIT;
