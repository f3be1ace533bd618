CREATE TABLE "events" (
  "n" INTEGER /*copyfan:v1 {"type":{"kind":"integer"}}*/
);
WITH RECURSIVE run(n) AS (SELECT 1 UNION SELECT n + 1 FROM run WHERE n < 226) INSERT INTO events SELECT n FROM run;
CREATE TABLE copyfan_markers_v1 (load_id TEXT NOT NULL, marker TEXT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (load_id, marker)) WITHOUT ROWID;
INSERT INTO copyfan_markers_v1 VALUES('20270103-030646-635588-dyie2ceg','commit/0','');
INSERT INTO copyfan_markers_v1 VALUES('20270103-030646-686906-pkfxzmrq','commit/0','');
CREATE TABLE "copyfan_facts_v1" (
  "table_name" TEXT /*copyfan:v1 {"type":{"kind":"character varying","length":400}}*/ NOT NULL,
  "fact_key" TEXT /*copyfan:v1 {"type":{"kind":"character varying","length":300}}*/ NOT NULL,
  "fact_value" TEXT /*copyfan:v1 {"type":{"kind":"text"}}*/ NOT NULL,
  PRIMARY KEY ("table_name", "fact_key")
);
INSERT INTO copyfan_facts_v1 VALUES('place events','"owner events"','{"database":"test_pjwony36ll3k","schema":"public","table":"events"}');
INSERT INTO copyfan_facts_v1 VALUES('public.events events','"migrated"','{"version":1,"migration":"copyfan_u4bqkpkeb6zf","source":"7726412543548289542/test_pjwony36ll3k","columns":{"n":"integer"}}');
