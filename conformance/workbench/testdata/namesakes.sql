-- Columns whose names differ only in case are as distinct as any others.
CREATE TABLE towns ("CODE" text, "Code" text PRIMARY KEY, "STATE" text DEFAULT 'upper', "State" text DEFAULT 'mixed', "Rank" int, rank int);
\copy towns from stdin
A	a	NY	New York	1	10
A	b	NJ	New Jersey	2	20
\.
\copy towns ("Code", "State") from stdin
c	Ohio
\.
INSERT INTO towns ("Code", "STATE", rank) VALUES ('d', 'TX', 40);
INSERT INTO towns ("CODE") VALUES ('no key');
INSERT INTO towns ("Code") VALUES ('a');
INSERT INTO towns ("Code", state) VALUES ('e', 'neither');
INSERT INTO towns ("Code", "State_2") VALUES ('e', 'neither');
INSERT INTO towns ("Code") VALUES ('a') ON CONFLICT ("CODE") DO NOTHING;
INSERT INTO towns ("Code", "STATE", "State") VALUES ('a', 'no', 'Empire') ON CONFLICT ("Code") DO UPDATE SET "State" = excluded."State", "Rank" = 7;
SELECT "State", "Rank" FROM towns WHERE "Code" = 'a';
\copy (SELECT "State", "STATE" FROM towns WHERE "Rank" = 2) to stdout
SELECT "CODE", max("State"), sum(rank) FROM towns GROUP BY 1 ORDER BY 1;
UPDATE towns SET "State" = "STATE", "STATE" = "State" WHERE "Code" IN ('b', 'c');
DELETE FROM towns WHERE "State" = 'mixed';
SELECT column_name FROM information_schema.columns WHERE table_name = 'towns' ORDER BY ordinal_position;

CREATE TABLE outings (n int, "TOWN" text, "Town" text, town_2 int, "SEAT" int, "Seat" serial);
\copy outings ("TOWN", "Town", "SEAT") from stdin
nowhere	a	5
nowhere	b	5
\.
ALTER TABLE outings ADD PRIMARY KEY ("Seat");
ALTER TABLE outings ADD UNIQUE ("Town"), ADD FOREIGN KEY ("Town") REFERENCES towns ("Code");
INSERT INTO outings ("Seat", "TOWN", "Town") VALUES (8, 'a', 'nowhere');
INSERT INTO outings ("Seat", "Town") VALUES (8, 'a');
ALTER TABLE outings ALTER "Town" SET DEFAULT 'c';
INSERT INTO outings ("Seat") VALUES (9);
SELECT * FROM outings ORDER BY "Seat";
DROP TABLE outings;

CREATE TABLE signs ("TEXT" text);
INSERT INTO signs VALUES ('one'), ('two');
ALTER TABLE signs ADD "Text" text, ADD "WORD" text, ADD "Word" text CHECK ("Word" <> '');
UPDATE signs SET "Text" = upper("TEXT"), "Word" = 'w';
ALTER TABLE signs DROP "WORD";
ALTER TABLE signs RENAME "Word" TO word;
DELETE FROM signs WHERE lower("Text") = 'one';
\copy signs to stdout
