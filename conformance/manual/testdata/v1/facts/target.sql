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
    amount integer
);
CREATE TABLE public.sales_1 (
    day integer,
    amount integer
);
INSERT INTO public.sales_1 VALUES
	(1, 5);
ALTER TABLE ONLY public.copyfan_markers_v1
    ADD CONSTRAINT copyfan_markers_v1_pkey PRIMARY KEY (load_id, marker_key);
CREATE INDEX by_name ON public.people USING btree (name);
