CREATE TABLE makers (id integer NOT NULL, name text);
CREATE TABLE parts (id bigint NOT NULL, maker integer, code varchar(8), tags text[], photo bytea);
CREATE SEQUENCE parts_id_seq;
ALTER SEQUENCE parts_id_seq OWNED BY parts.id;
ALTER TABLE ONLY parts ALTER COLUMN id SET DEFAULT nextval('parts_id_seq'::regclass);
COPY makers FROM stdin;
1	Acme
\.
COPY parts FROM stdin;
7	1	a	{x,y}	\\x00ff
\.
SELECT setval('parts_id_seq', 7);
ALTER TABLE ONLY makers ADD CONSTRAINT makers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY parts ADD CONSTRAINT parts_pkey PRIMARY KEY (id);
CREATE UNIQUE INDEX parts_code ON parts (code);
ALTER TABLE ONLY parts ADD CONSTRAINT parts_maker FOREIGN KEY (maker) REFERENCES makers (id);
SELECT * FROM parts;
INSERT INTO makers VALUES (1, 'again');
INSERT INTO parts (id, maker, code) VALUES (20, 1, 'a');
INSERT INTO parts (id, maker, code) VALUES (21, 9, 'b');
INSERT INTO parts (maker, code) VALUES (1, 'c');
