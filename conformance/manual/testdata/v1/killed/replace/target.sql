CREATE TABLE public.copyfan_declared_types_v1 (
    table_oid bigint NOT NULL,
    column_name character varying(64) NOT NULL,
    declared text NOT NULL
);
CREATE TABLE public.copyfan_fi5qs2q3af_events (
    n integer,
    feeling text
);
CREATE TABLE public.copyfan_markers_v1 (
    load_id character varying(64) NOT NULL,
    marker_key character varying(64) NOT NULL,
    note character varying(255) NOT NULL
);
INSERT INTO public.copyfan_declared_types_v1 VALUES
	('copyfan_fi5qs2q3af_events'::regclass::oid, 'feeling', '{"kind":"enum","name":"public.mood","labels":["sad","ok"]}');
INSERT INTO public.copyfan_fi5qs2q3af_events VALUES
	(7, 'ok');
INSERT INTO public.copyfan_markers_v1 VALUES
	('20270102-082949-997165-4u7mpqor', 'commit/0', '');
ALTER TABLE ONLY public.copyfan_declared_types_v1
    ADD CONSTRAINT copyfan_declared_types_v1_pkey PRIMARY KEY (table_oid, column_name);
ALTER TABLE ONLY public.copyfan_markers_v1
    ADD CONSTRAINT copyfan_markers_v1_pkey PRIMARY KEY (load_id, marker_key);
