BEGIN TRANSACTION;
CREATE TABLE loads_v1 (
	id TEXT PRIMARY KEY, owner TEXT NOT NULL, fence INTEGER NOT NULL, lease INTEGER NOT NULL,
	expires INTEGER, tags TEXT NOT NULL, record BLOB);
INSERT INTO loads_v1 VALUES('20270102-082943-239202-lywliccg','replica-ae5aiexs',1,0,NULL,'["sole%3Acore%2Fpublic.events","open"]',CAST('{"version":1,"id":"20270102-082943-239202-lywliccg","user":"etl","state":"receiving","started":"2027-01-02T08:29:43.239202264Z","updated":"2027-01-02T08:29:43.243387257Z","tables":["public.events"],"targets":{"core":{"rows":0,"in_flight":0,"done":0}},"rows":7000,"bytes":26893,"owner":"replica-ae5aiexs","fence":1,"revision":4,"tags":["sole:core/public.events","open"],"plan":{"steps":[{"id":1,"table":"public.events","place":{"target":"core","name":{"schema":"public","table":"events"}},"mode":"stream","columns":[{"name":"n","type":{"kind":"integer"}}],"on_conflict":"error","writers":1,"rows":0,"batches":3}],"locks":["sole:core/public.events"]}}' AS BLOB));
CREATE TABLE facts_v1 (subject TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (subject, key)) WITHOUT ROWID;
CREATE INDEX loads_v1_expires ON loads_v1 (expires);
COMMIT;
