BEGIN;
DROP TABLE events;
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TABLE events (n int, feeling mood);
INSERT INTO events VALUES (7, 'ok');
COMMIT;
