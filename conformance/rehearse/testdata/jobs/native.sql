COPY native (id, name) FROM stdin;
1	one
\.
INSERT INTO native (id, name, price) VALUES (2, 'two', 2.50);
INSERT INTO native (id, name) VALUES (2, 'again');
INSERT INTO native (id, price) VALUES (3, 'NaN');
SELECT id, name, price FROM native WHERE id = 2;
SELECT count(*) FROM native;
