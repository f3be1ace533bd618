CREATE TABLE hard (k text PRIMARY KEY, n numeric(10,2), f float8, d date, t text, j jsonb, big numeric);
INSERT INTO hard (k, n) VALUES ('nan', 'NaN');
INSERT INTO hard (k, f) VALUES ('inf', 'Infinity');
INSERT INTO hard (k, d) VALUES ('end', 'infinity');
INSERT INTO hard (k, d) VALUES ('bc', '0044-03-15 BC');
INSERT INTO hard (k, big) VALUES ('digits', 1234567890123456789012345678901234567890.5);
INSERT INTO hard (k) VALUES ('');
\set long `printf '%01100d' 1`
INSERT INTO hard (k) VALUES (:'long');
\copy hard (k, t) FROM PROGRAM 'printf 70k,%070000d 1' csv
\copy hard (k, t) FROM PROGRAM 'printf 1m,%01100000d 1' csv
SELECT count(*) FROM hard;
CREATE TABLE numbered (id serial PRIMARY KEY, word text);
INSERT INTO numbered (word) VALUES ('one');
\c
INSERT INTO tickets (id) VALUES (1);
