CREATE TABLE public.copyfan_markers_v1 (
    load_id character varying(64) NOT NULL,
    marker_key character varying(64) NOT NULL,
    note character varying(255) NOT NULL
);
CREATE TABLE public.events (
    n integer
);
INSERT INTO public.copyfan_markers_v1 VALUES ('20270103-023417-172301-s4hhbi7q', '1:write:0/0', '2990 rows, lines 1 to 2990, sum a7637dd6901a1196 9907cf984c29050e');
INSERT INTO public.copyfan_markers_v1 VALUES ('20270103-023417-172301-s4hhbi7q', '1:write:1/0', '2990 rows, lines 2991 to 5980, sum 520ab88c292401b5 88e1bca9333fc49a');
INSERT INTO public.events SELECT generate_series(1, 5980);
ALTER TABLE ONLY public.copyfan_markers_v1
    ADD CONSTRAINT copyfan_markers_v1_pkey PRIMARY KEY (load_id, marker_key);
