CREATE TABLE copyfan_lock_8826e91d05472e45_v1 (unused boolean);
CREATE TABLE copyfan_lock_v1 (unused boolean);
CREATE TABLE copyfan_markers_v1 (load_id character varying(64) NOT NULL, marker_key character varying(64) NOT NULL, note character varying(255) NOT NULL);
CREATE TABLE copyfan_versions_v1 (table_name character varying(600) NOT NULL, version bigint NOT NULL);
CREATE TABLE tickets (id integer NOT NULL, PRIMARY KEY (id));
INSERT INTO copyfan_versions_v1 VALUES ('"public"."tickets"', 2);
INSERT INTO tickets VALUES (1), (2);
