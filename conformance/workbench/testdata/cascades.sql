-- A foreign key's actions are part of the statement, also where the target takes it in batches.
CREATE TABLE clans (id int PRIMARY KEY);
CREATE TABLE houses (id int PRIMARY KEY, clan int REFERENCES clans ON DELETE CASCADE);
CREATE TABLE heirs (id int PRIMARY KEY, house int REFERENCES houses ON DELETE SET NULL);
INSERT INTO clans VALUES (1), (2), (3), (4);
INSERT INTO houses VALUES (1, 1), (2, 2), (3, 3);
INSERT INTO heirs VALUES (1, 1), (2, 2), (3, 3);
DELETE FROM clans WHERE id = 1;
BEGIN;
DELETE FROM clans WHERE id % 2 = 0;
TABLE houses;
COMMIT;

CREATE TABLE folders (id int PRIMARY KEY, parent int REFERENCES folders ON DELETE CASCADE);
INSERT INTO folders VALUES (1, NULL), (2, 1), (3, NULL);
BEGIN;
DELETE FROM folders WHERE id = 1;
TABLE folders;
COMMIT;

CREATE TABLE drives (id int PRIMARY KEY);
CREATE TABLE shortcuts (id int PRIMARY KEY, drive int REFERENCES drives ON UPDATE CASCADE ON DELETE CASCADE);
INSERT INTO drives VALUES (1), (2);
INSERT INTO shortcuts VALUES (1, 1);
UPDATE drives SET id = 10 WHERE id = 1;
UPDATE drives SET id = 20 WHERE id = 2;

-- What a cascade reaches keeps its rules.
CREATE TABLE pins (id int PRIMARY KEY, shortcut int REFERENCES shortcuts DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE mounts (id int PRIMARY KEY, drive int REFERENCES drives ON DELETE SET NULL CHECK (drive IS NOT NULL));
INSERT INTO pins VALUES (1, 1);
INSERT INTO mounts VALUES (1, 20);
DELETE FROM drives WHERE id = 10;
DELETE FROM drives WHERE id = 20;
