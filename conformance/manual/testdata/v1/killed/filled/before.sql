CREATE TABLE events (n serial, kind text DEFAULT 'plain');
INSERT INTO events (n) VALUES (1), (2), (3);
CREATE INDEX by_kind ON events (kind);
SELECT setval('events_n_seq', 40);
