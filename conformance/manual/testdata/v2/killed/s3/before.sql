CREATE TABLE stock (id int PRIMARY KEY, name text, kind text DEFAULT 'plain');
INSERT INTO stock VALUES (1, 'old', 'rare'), (2, NULL, '');
