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
    id integer NOT NULL,
    name text,
    twice integer,
    feeling text,
    CONSTRAINT copyfan_types_657545628374071585 CHECK (((id IS NULL) OR (id IS NOT NULL)))
);
CREATE TABLE public.pets (
    id integer NOT NULL,
    owner integer
);
CREATE TABLE public.pets_e7a20699 (
    name text,
    copyfan_row_id uuid DEFAULT gen_random_uuid() NOT NULL
);
INSERT INTO public.copyfan_declared_types_v1 VALUES (657545628374071585, 'feeling', '{"kind":"enum","name":"public.mood","labels":["ok","bad"]}');
INSERT INTO public.copyfan_facts_v1 VALUES ('place people', '"owner people"', '{"database":"app","schema":"public","table":"people"}');
INSERT INTO public.copyfan_facts_v1 VALUES ('public.people people', '"rule  row"', '{"kind":"row","columns":["twice"]}');
INSERT INTO public.copyfan_facts_v1 VALUES ('public.people people', '"rule  on insert"', '{"kind":"on insert"}');
INSERT INTO public.copyfan_facts_v1 VALUES ('public.people people', '"rule  unique"', '{"kind":"unique"}');
INSERT INTO public.copyfan_facts_v1 VALUES ('public.people people', '"unit"', '{"kind":"table","schema":"public","name":"people","statements":["CREATE TABLE public.people (id integer NOT NULL, name text, twice integer GENERATED ALWAYS AS ((id * 2)) STORED, feeling public.mood)","CREATE UNIQUE INDEX by_initial ON public.people USING btree (\"left\"(name, 1))","ALTER TABLE public.people ADD CONSTRAINT people_name_check CHECK ((name \u003c\u003e ''''::text))","ALTER TABLE public.people ADD CONSTRAINT people_pkey PRIMARY KEY (id)","CREATE TRIGGER shouts BEFORE INSERT ON public.people FOR EACH ROW EXECUTE FUNCTION public.shout()"],"columns":["id","name","twice","feeling"]}');
INSERT INTO public.copyfan_facts_v1 VALUES ('place pets', '"owner pets"', '{"database":"app","schema":"public","table":"pets"}');
INSERT INTO public.copyfan_facts_v1 VALUES ('public.people people', '"referrer public.pets pets_owner_fkey"', '{"schema":"public","table":"pets"}');
INSERT INTO public.copyfan_facts_v1 VALUES ('public.pets pets', '"rule  row"', '{"kind":"row"}');
INSERT INTO public.copyfan_facts_v1 VALUES ('public.pets pets', '"rule pets_owner_fkey"', '{"kind":"foreign key","columns":["owner"],"parent":{"schema":"public","table":"people"},"parent_columns":["id"],"deferrable":true,"withheld":true}');
INSERT INTO public.copyfan_facts_v1 VALUES ('public.pets pets', '"unit"', '{"kind":"table","schema":"public","name":"pets","statements":["CREATE TABLE public.pets (id integer NOT NULL, owner integer)","ALTER TABLE public.pets ADD CONSTRAINT pets_id_check CHECK ((id \u003e 0))","ALTER TABLE public.pets ADD CONSTRAINT pets_pkey PRIMARY KEY (id)","ALTER TABLE public.pets ADD CONSTRAINT pets_owner_fkey FOREIGN KEY (owner) REFERENCES public.people(id) DEFERRABLE"],"uses":[{"schema":"public","table":"people"}],"columns":["id","owner"]}');
INSERT INTO public.copyfan_facts_v1 VALUES ('place pets', '"displaced {\"database\":\"other\",\"schema\":\"public\",\"table\":\"pets\"}"', 'pets_e7a20699');
INSERT INTO public.copyfan_facts_v1 VALUES ('place pets_e7a20699', '"owner pets_e7a20699"', '{"database":"other","schema":"public","table":"pets"}');
INSERT INTO public.people VALUES (1, 'ADA', 2, NULL);
INSERT INTO public.pets_e7a20699 VALUES ('of another database', '44ef0abe-7a9d-44d3-abaa-556008000000');
ALTER TABLE ONLY public.copyfan_declared_types_v1
    ADD CONSTRAINT copyfan_declared_types_v1_pkey PRIMARY KEY (table_oid, column_name);
ALTER TABLE ONLY public.copyfan_facts_v1
    ADD CONSTRAINT copyfan_facts_v1_pkey PRIMARY KEY (table_name, fact_key);
ALTER TABLE ONLY public.copyfan_markers_v1
    ADD CONSTRAINT copyfan_markers_v1_pkey PRIMARY KEY (load_id, marker_key);
ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pets_e7a20699
    ADD CONSTRAINT pets_e7a20699_pkey PRIMARY KEY (copyfan_row_id);
ALTER TABLE ONLY public.pets
    ADD CONSTRAINT pets_pkey PRIMARY KEY (id);
