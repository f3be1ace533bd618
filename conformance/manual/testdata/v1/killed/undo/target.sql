CREATE TABLE public.copyfan_markers_v1 (
    load_id character varying(64) NOT NULL,
    marker_key character varying(64) NOT NULL,
    note character varying(255) NOT NULL
);
CREATE TABLE public.days (
    day integer NOT NULL,
    n integer NOT NULL
);
CREATE TABLE public.events (
    n integer NOT NULL,
    CONSTRAINT events_n_check CHECK ((n > 0))
);
CREATE TABLE public.stock (
    id integer NOT NULL,
    name text
);
INSERT INTO public.copyfan_markers_v1 VALUES
	('20270102-082945-475013-z7bpwup3', '1:remove:0/0', ''),
	('20270102-082945-475013-z7bpwup3', '2:write:0/0', '2 rows, lines 1 to 2, sum 23dc062b1a5f29bc d6e6ea58daadba6f'),
	('20270102-082945-475013-z7bpwup3', '3:remove:0/0', ''),
	('20270102-082945-475013-z7bpwup3', '4:write:0/0', '1 rows, lines 1 to 1, sum 99778540f6abf442 a56f7f62c5250cec'),
	('20270102-082945-475013-z7bpwup3', '5:write:0/0', 'void'),
	('20270102-082945-475013-z7bpwup3', '4:unwrite:0/0', ''),
	('20270102-082945-475013-z7bpwup3', '3:restore:0/0', '');
INSERT INTO public.days VALUES
	(1, 1),
	(2, 1),
	(2, 2);
INSERT INTO public.stock VALUES
	(3, 'new'),
	(4, 'new');
ALTER TABLE ONLY public.copyfan_markers_v1
    ADD CONSTRAINT copyfan_markers_v1_pkey PRIMARY KEY (load_id, marker_key);
ALTER TABLE ONLY public.days
    ADD CONSTRAINT days_pkey PRIMARY KEY (day, n);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (n);
ALTER TABLE ONLY public.stock
    ADD CONSTRAINT stock_pkey PRIMARY KEY (id);
