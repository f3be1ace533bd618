BEGIN TRANSACTION;
CREATE TABLE "copyfan_facts_v1" (
  "table_name" TEXT /*copyfan:v1 {"type":{"kind":"character varying","length":400}}*/ NOT NULL,
  "fact_key" TEXT /*copyfan:v1 {"type":{"kind":"character varying","length":300}}*/ NOT NULL,
  "fact_value" TEXT /*copyfan:v1 {"type":{"kind":"text"}}*/ NOT NULL,
  PRIMARY KEY ("table_name", "fact_key")
);
INSERT INTO "copyfan_facts_v1" VALUES('place events','"owner events"','{"database":"test_gfpvdm2ripny","schema":"public","table":"events"}');
INSERT INTO "copyfan_facts_v1" VALUES('public.events events','"migrated"','{"version":1,"migration":"copyfan_zirmi6zrcb4c","source":"7726268967574899082/test_gfpvdm2ripny","columns":{"n":"integer"}}');
CREATE TABLE copyfan_markers_v1 (load_id TEXT NOT NULL, marker TEXT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (load_id, marker)) WITHOUT ROWID;
CREATE TABLE "events" (
  "n" INTEGER /*copyfan:v1 {"type":{"kind":"integer"}}*/
);
INSERT INTO "events" VALUES(1);
INSERT INTO "events" VALUES(2);
COMMIT;
