CREATE TABLE towns ("CODE" text, "Code" text PRIMARY KEY, "N" int DEFAULT 3, n serial);
\copy towns ("CODE", "Code") from stdin
A	a
A	b
\.
INSERT INTO towns ("CODE") VALUES ('no key');
CREATE INDEX ON towns ("N");
INSERT INTO towns VALUES ('B', 'b', 5, 6) ON CONFLICT ("Code") DO UPDATE SET "CODE" = excluded."CODE", "N" = 5, n = 6;
SELECT * FROM towns WHERE "Code" = 'a';
SELECT * FROM towns WHERE "N" = 5;
DROP TABLE towns;
