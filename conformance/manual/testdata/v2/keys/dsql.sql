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
CREATE TABLE public.prices (
    n text NOT NULL,
    span text NOT NULL,
    code text NOT NULL,
    note text,
    CONSTRAINT copyfan_types_1178115738601308585 CHECK (((n IS NULL) OR (n IS NOT NULL)))
);
INSERT INTO public.copyfan_declared_types_v1 VALUES (1178115738601308585, 'n', '{"kind":"numeric"}');
INSERT INTO public.copyfan_declared_types_v1 VALUES (1178115738601308585, 'span', '{"kind":"interval"}');
INSERT INTO public.copyfan_declared_types_v1 VALUES (1178115738601308585, 'code', '{"kind":"character"}');
INSERT INTO public.copyfan_facts_v1 VALUES ('place prices', '"owner prices"', '{"database":"app","schema":"public","table":"prices"}');
INSERT INTO public.prices VALUES ('1.50', '1 day', 'a ', 'old');
ALTER TABLE ONLY public.copyfan_declared_types_v1
    ADD CONSTRAINT copyfan_declared_types_v1_pkey PRIMARY KEY (table_oid, column_name);
ALTER TABLE ONLY public.copyfan_facts_v1
    ADD CONSTRAINT copyfan_facts_v1_pkey PRIMARY KEY (table_name, fact_key);
ALTER TABLE ONLY public.copyfan_markers_v1
    ADD CONSTRAINT copyfan_markers_v1_pkey PRIMARY KEY (load_id, marker_key);
ALTER TABLE ONLY public.prices
    ADD CONSTRAINT prices_pkey PRIMARY KEY (n, span, code);
CREATE UNIQUE INDEX copyfan_key_1178115738601308585 ON public.prices USING btree ((
CASE
    WHEN (strpos(n, '.'::text) > 0) THEN rtrim(rtrim(n, '0'::text), '.'::text)
    ELSE n
END), (
CASE
    WHEN (span = 'infinity'::text) THEN '100000000000000000000000'::numeric
    WHEN (span = '-infinity'::text) THEN '-100000000000000000000000'::numeric
    WHEN (span IS NOT NULL) THEN (((((
    CASE
        WHEN (strpos(span, ' year'::text) > 0) THEN ("substring"("substring"(span, 1, abs((strpos(span, ' year'::text) - 1))), (length(rtrim("substring"(span, 1, abs((strpos(span, ' year'::text) - 1))), '+-0123456789'::text)) + 1)))::numeric(24,0)
        ELSE (0)::numeric
    END * (360)::numeric) + (
    CASE
        WHEN (strpos(span, ' mon'::text) > 0) THEN ("substring"("substring"(span, 1, abs((strpos(span, ' mon'::text) - 1))), (length(rtrim("substring"(span, 1, abs((strpos(span, ' mon'::text) - 1))), '+-0123456789'::text)) + 1)))::numeric(24,0)
        ELSE (0)::numeric
    END * (30)::numeric)) +
    CASE
        WHEN (strpos(span, ' day'::text) > 0) THEN ("substring"("substring"(span, 1, abs((strpos(span, ' day'::text) - 1))), (length(rtrim("substring"(span, 1, abs((strpos(span, ' day'::text) - 1))), '+-0123456789'::text)) + 1)))::numeric(24,0)
        ELSE (0)::numeric
    END) * ('86400000000'::bigint)::numeric) +
    CASE
        WHEN (strpos(span, ':'::text) > 0) THEN ((
        CASE
            WHEN ("substring"("substring"("substring"(span, 1, abs((strpos(span, ':'::text) - 1))), (length(rtrim("substring"(span, 1, abs((strpos(span, ':'::text) - 1))), '+-0123456789'::text)) + 1)), 1, 1) = '-'::text) THEN '-1'::integer
            ELSE 1
        END)::numeric * ((((abs(("substring"("substring"(span, 1, abs((strpos(span, ':'::text) - 1))), (length(rtrim("substring"(span, 1, abs((strpos(span, ':'::text) - 1))), '+-0123456789'::text)) + 1)))::numeric(24,0)) * (60)::numeric) + ("substring"(span, (strpos(span, ':'::text) + 1), 2))::numeric(24,0)) * (60000000)::numeric) + (round((("substring"(span, (strpos(span, ':'::text) + 4)))::numeric(8,6) * (1000000)::numeric)))::numeric(24,0)))
        ELSE (0)::numeric
    END)
    ELSE NULL::numeric
END), rtrim(code, ' '::text));
