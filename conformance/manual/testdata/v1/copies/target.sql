CREATE TABLE public.copyfan_declared_types_v1 (
    table_oid bigint NOT NULL,
    column_name character varying(64) NOT NULL,
    declared text NOT NULL
);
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
CREATE TABLE public.people (
    id integer,
    name text
);
CREATE TABLE public.sales (
    day integer,
    amount text,
    CONSTRAINT copyfan_types_748826691132697881 CHECK (true)
);
CREATE TABLE public.sales_1 (
    day integer,
    amount text,
    CONSTRAINT copyfan_types_3408926314631408549 CHECK (true)
);
INSERT INTO public.copyfan_declared_types_v1 VALUES
	(748826691132697881, 'amount', '{"kind":"numeric"}'),
	(3408926314631408549, 'amount', '{"kind":"numeric"}');
INSERT INTO public.copyfan_facts_v1 VALUES
	('public.sales sales', '"partitioned"', 'yes'),
	('public.sales sales', '"child public.sales_1"', '{"schema":"public","table":"sales_1"}'),
	('public.sales_1 sales_1', '"parent public.sales"', '{"schema":"public","table":"sales"}'),
	('public.people people', '"generated twice"', '0'),
	('public.people people', '"unfilled \u0000name"', 'its default is an expression that copyfan cannot pass on');
INSERT INTO public.sales_1 VALUES
	(1, '5');
ALTER TABLE ONLY public.copyfan_declared_types_v1
    ADD CONSTRAINT copyfan_declared_types_v1_pkey PRIMARY KEY (table_oid, column_name);
ALTER TABLE ONLY public.copyfan_facts_v1
    ADD CONSTRAINT copyfan_facts_v1_pkey PRIMARY KEY (table_name, fact_key);
ALTER TABLE ONLY public.copyfan_markers_v1
    ADD CONSTRAINT copyfan_markers_v1_pkey PRIMARY KEY (load_id, marker_key);
