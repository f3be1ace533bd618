CREATE TABLE public.copyfan_markers_v1 (
    load_id character varying(64) NOT NULL,
    marker_key character varying(64) NOT NULL,
    note character varying(255) NOT NULL
);
CREATE TABLE public.events (
    n integer
);
CREATE TABLE public.stock (
    id integer NOT NULL,
    name text,
    kind text DEFAULT 'plain'::text
);
INSERT INTO public.copyfan_markers_v1 VALUES
	('20270102-083045-082073-w3kzhdt4', '1:write:0/0', '2 rows, lines 1 to 2, sum aa727753b93611a3 6162cc34bef6946c');
INSERT INTO public.events VALUES
	(1),
	(2);
INSERT INTO public.stock VALUES
	(1, 'old', 'old');
ALTER TABLE ONLY public.copyfan_markers_v1
    ADD CONSTRAINT copyfan_markers_v1_pkey PRIMARY KEY (load_id, marker_key);
ALTER TABLE ONLY public.stock
    ADD CONSTRAINT stock_pkey PRIMARY KEY (id);
