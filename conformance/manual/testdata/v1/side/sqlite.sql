PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE IF NOT EXISTS "tickets" (
  "id" INTEGER /*copyfan:v1 {"type":{"kind":"integer"},"counter":true}*/ NOT NULL,
  "name" TEXT /*copyfan:v1 {"type":{"kind":"text"}}*/
);
INSERT INTO tickets VALUES(1,'first');
CREATE TABLE copyfan_markers_v1 (load_id TEXT NOT NULL, marker TEXT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (load_id, marker)) WITHOUT ROWID;
CREATE TABLE copyfan_counters_v1 (table_name TEXT NOT NULL, column_name TEXT NOT NULL, next INTEGER NOT NULL, PRIMARY KEY (table_name, column_name)) WITHOUT ROWID;
INSERT INTO copyfan_counters_v1 VALUES('tickets','id',41);
COMMIT;
