CREATE TABLE public.copyfan_facts_v1 (
    table_name character varying(400) NOT NULL,
    fact_key character varying(300) NOT NULL,
    fact_value text NOT NULL
);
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
INSERT INTO public.copyfan_facts_v1 VALUES ('place stock', '"owner stock"', '{"database":"app","schema":"public","table":"stock"}');
INSERT INTO public.copyfan_markers_v1 VALUES ('20270103-030304-276763-pttx2pw2', '1:write:0/0', 'saved 100000001');
INSERT INTO public.copyfan_markers_v1 VALUES ('20270103-030304-276763-pttx2pw2', '2:write:0/0', '');
INSERT INTO public.copyfan_markers_v1 VALUES ('20270103-030304-276763-pttx2pw2', '3:write:0/0', '');
INSERT INTO public.events SELECT generate_series(1, 2990);
INSERT INTO public.stock VALUES (1, 'new', 'new');
INSERT INTO public.stock VALUES (2, '', NULL);
INSERT INTO public.stock VALUES (3, 'é', 'plain');
ALTER TABLE ONLY public.copyfan_facts_v1
    ADD CONSTRAINT copyfan_facts_v1_pkey PRIMARY KEY (table_name, fact_key);
ALTER TABLE ONLY public.copyfan_markers_v1
    ADD CONSTRAINT copyfan_markers_v1_pkey PRIMARY KEY (load_id, marker_key);
ALTER TABLE ONLY public.stock
    ADD CONSTRAINT stock_pkey PRIMARY KEY (id);
