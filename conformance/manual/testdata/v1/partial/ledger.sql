BEGIN TRANSACTION;
CREATE TABLE loads_v1 (
	id TEXT PRIMARY KEY, owner TEXT NOT NULL, fence INTEGER NOT NULL, lease INTEGER NOT NULL,
	expires INTEGER, tags TEXT NOT NULL, record BLOB);
INSERT INTO loads_v1 VALUES('20270102-082941-002784-s2456eru','replica-dilbraxy',1,0,NULL,'["left%3Acore%2Fpublic.events","open"]',CAST('{"version":1,"id":"20270102-082941-002784-s2456eru","user":"etl","state":"partial","started":"2027-01-02T08:29:41.002784128Z","updated":"2027-01-02T08:29:41.069270035Z","ended":"2027-01-02T08:29:41.016102327Z","tables":["public.events"],"targets":{"core":{"rows":2990,"in_flight":0,"done":1,"total":2}},"rows":3000,"bytes":10893,"digest":"c207bd10f74fa41da58685d72de81115","error":"a row was refused (SQLSTATE 23514, target core, line 2995)","landed":["core/public.events: lines 1-2990"],"owner":"replica-dilbraxy","fence":1,"revision":8,"tags":["left:core/public.events","open"],"plan":{"steps":[{"id":1,"table":"public.events","place":{"target":"core","name":{"schema":"public","table":"events"}},"mode":"deferred","columns":[{"name":"n","type":{"kind":"integer"}}],"on_conflict":"error","writers":1,"rows":3000,"batches":2,"stays":true}],"decided":true,"left":[{"target":"core","name":{"schema":"public","table":"events"}}],"swept":true}}' AS BLOB));
CREATE TABLE facts_v1 (subject TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (subject, key)) WITHOUT ROWID;
CREATE INDEX loads_v1_expires ON loads_v1 (expires);
COMMIT;
