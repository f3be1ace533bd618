BEGIN;
INSERT INTO events VALUES (1), (2);
COPY stock (id, name) FROM STDIN;
1	first
2	\N
3	
1	last
\.
INSERT INTO stock VALUES (4, 'é', DEFAULT), (5, 'e', 'rare');
COMMIT;
