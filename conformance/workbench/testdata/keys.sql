-- A primary key that was dropped no longer decides which rows are stored, and another can take its place.
CREATE TABLE meters (id int PRIMARY KEY, site text);
INSERT INTO meters VALUES (1, 'north');
ALTER TABLE meters DROP CONSTRAINT meters_pkey;
ALTER TABLE meters DROP CONSTRAINT IF EXISTS meters_pkey;
\copy meters from stdin
2	south
\.
INSERT INTO meters VALUES (1, 'x') ON CONFLICT (id) DO NOTHING;
ALTER TABLE meters ADD PRIMARY KEY (id);
INSERT INTO meters VALUES (2, 'again');

ALTER TABLE meters DROP CONSTRAINT meters_pkey;
BEGIN;
INSERT INTO meters VALUES (2, 'undone');
ROLLBACK;
\copy meters from stdin
3	east
1	west
\.
ALTER TABLE meters ADD PRIMARY KEY (id);
DELETE FROM meters a USING meters b WHERE a.id = b.id AND a.site < b.site;
ALTER TABLE meters ADD PRIMARY KEY (id);
INSERT INTO meters VALUES (3, 'again');

CREATE TABLE gauges (id int PRIMARY KEY, day date NOT NULL, n int CHECK (n > 0));
BEGIN;
ALTER TABLE gauges DROP CONSTRAINT gauges_pkey;
\copy gauges from stdin
1	2026-01-01	5
1	2026-01-02	6
\.
ALTER TABLE gauges ADD PRIMARY KEY (id, day);
COMMIT;
INSERT INTO gauges VALUES (1, '2026-01-02', 7);
ALTER TABLE gauges DROP CONSTRAINT gauges_pkey;
UPDATE gauges SET day = '2026-01-01';
INSERT INTO gauges VALUES (NULL, '2026-01-03', 1);

CREATE TABLE valves (id serial PRIMARY KEY, code int NOT NULL);
CREATE TABLE seals (valve int REFERENCES valves);
INSERT INTO valves (code) VALUES (10), (20);
ALTER TABLE valves DROP CONSTRAINT valves_pkey CASCADE;
INSERT INTO seals VALUES (99);
ALTER TABLE valves ADD PRIMARY KEY (code);
INSERT INTO valves VALUES (1, 30);
INSERT INTO valves (code) VALUES (30);

CREATE TABLE shifts (crew text, hours int DEFAULT 8, PRIMARY KEY (crew, hours));
ALTER TABLE shifts DROP CONSTRAINT shifts_pkey;
\copy shifts (crew) from stdin
night
night
\.

CREATE TABLE pipes (a int PRIMARY KEY, b int NOT NULL);
INSERT INTO pipes VALUES (1, 1);
ALTER TABLE pipes DROP CONSTRAINT pipes_pkey, ADD PRIMARY KEY (b);
INSERT INTO pipes VALUES (1, 2);
ALTER TABLE pipes DROP CONSTRAINT pipes_pkey;
INSERT INTO pipes VALUES (3, 2) ON CONFLICT DO NOTHING;
