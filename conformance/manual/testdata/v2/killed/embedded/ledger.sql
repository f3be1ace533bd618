CREATE TABLE loads_v1 (
	id TEXT PRIMARY KEY, owner TEXT NOT NULL, fence INTEGER NOT NULL, lease INTEGER NOT NULL,
	expires INTEGER, tags TEXT NOT NULL, record BLOB);
INSERT INTO loads_v1 VALUES('20270103-024332-181964-keieglq6','replica-mk6c75jt',1,0,4952544212299,'[]',CAST('{"version":2,"id":"20270103-024332-181964-keieglq6","user":"etl","state":"done","started":"2027-01-03T02:43:32.181964498Z","updated":"2027-01-03T02:43:32.29902319Z","ended":"2027-01-03T02:43:32.246332622Z","tables":["public.stock"],"targets":{"core":{"rows":0,"in_flight":0,"done":0}},"rows":0,"bytes":0,"digest":"ab94aad879c7dfde5b8c1af1ea600c51","note":"changes the schema","owner":"replica-mk6c75jt","fence":1,"revision":9,"outline":{"phase":"done","needs_spool":true,"swept":true}}' AS BLOB));
INSERT INTO loads_v1 VALUES('20270103-024332-246808-vcnbtzna','replica-mk6c75jt',1,0,4952544212300,'[]',CAST('{"version":2,"id":"20270103-024332-246808-vcnbtzna","user":"etl","state":"done","started":"2027-01-03T02:43:32.246808071Z","updated":"2027-01-03T02:43:32.300457559Z","ended":"2027-01-03T02:43:32.250906845Z","tables":["public.stock"],"targets":{"core":{"rows":2,"in_flight":0,"done":0}},"rows":2,"bytes":9,"work":1,"digest":"241e022b87798226b6961a8f974dad05","owner":"replica-mk6c75jt","fence":1,"revision":11,"outline":{"phase":"done","pivot":"core","swept":true}}' AS BLOB));
INSERT INTO loads_v1 VALUES('20270103-024332-324294-jux3nvuz','replica-mk6c75jt',1,0,NULL,'["open"]',CAST('{"version":2,"id":"20270103-024332-324294-jux3nvuz","user":"etl","state":"committing","started":"2027-01-03T02:43:32.324294542Z","updated":"2027-01-03T02:43:32.348393385Z","tables":["public.stock","public.events"],"targets":{"core":{"rows":0,"in_flight":0,"done":0,"total":3}},"rows":3003,"bytes":10909,"digest":"b63479955265c2581998d6982efe99cf","note":"changes the schema","owner":"replica-mk6c75jt","fence":1,"revision":6,"tags":["open"],"outline":{"phase":"decided","reached":1,"needs_spool":true,"left":[{"place":{"target":"core","name":{"schema":"public","table":"stock"}}},{"place":{"target":"core","name":{"schema":"public","table":"events"}}}]}}' AS BLOB));
INSERT INTO loads_v1 VALUES('20270103-024332-365779-agk2z2hc','replica-mk6c75jt',1,0,NULL,'["open"]',CAST('{"version":2,"id":"20270103-024332-365779-agk2z2hc","user":"etl","state":"receiving","started":"2027-01-03T02:43:32.365779326Z","updated":"2027-01-03T02:43:32.966864918Z","tables":["public.stock"],"targets":{},"rows":0,"bytes":0,"work":2,"waits_for":"20270103-024332-324294-jux3nvuz","owner":"replica-mk6c75jt","fence":1,"revision":0,"tags":["open"],"outline":{"phase":"receiving"}}' AS BLOB));
CREATE INDEX loads_v1_expires ON loads_v1 (expires);
CREATE TABLE facts_v1 (subject TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (subject, key)) WITHOUT ROWID;
INSERT INTO facts_v1 VALUES('definition core public.stock'||char(0)||'app','columns','[{"name":"id","type":{"kind":"integer"},"not_null":true},{"name":"name","type":{"kind":"text"}},{"name":"kind","type":{"kind":"text"},"default":{"kind":0,"value":"cGxhaW4="}}]');
INSERT INTO facts_v1 VALUES('definition core public.stock'||char(0)||'app','key','["id"]');
INSERT INTO facts_v1 VALUES('schema public'||char(0)||'app','stock','table');
INSERT INTO facts_v1 VALUES('table place'||char(0)||'core events','whole','yes');
INSERT INTO facts_v1 VALUES('table place'||char(0)||'core stock','owner stock','{"database":"app","schema":"public","table":"stock"}');
INSERT INTO facts_v1 VALUES('table place'||char(0)||'core stock','whole','yes');
INSERT INTO facts_v1 VALUES('table public.events','whole','yes');
INSERT INTO facts_v1 VALUES('table public.stock'||char(0)||'app','constraint stock_pkey','primary key');
INSERT INTO facts_v1 VALUES('table public.stock'||char(0)||'app','default kind','''plain''');
INSERT INTO facts_v1 VALUES('table public.stock'||char(0)||'app','whole','yes');
CREATE TABLE locks_v2 (
	resource TEXT, load TEXT, waiting INTEGER, modes INTEGER NOT NULL, ticket INTEGER NOT NULL,
	PRIMARY KEY (resource, load, waiting)) WITHOUT ROWID;
INSERT INTO locks_v2 VALUES('content b63479955265c2581998d6982efe99cf','20270103-024332-324294-jux3nvuz',0,16384,1798944212345554);
INSERT INTO locks_v2 VALUES('key core/stock 65cd25','20270103-024332-324294-jux3nvuz',0,16384,1798944212345615);
INSERT INTO locks_v2 VALUES('key core/stock 7324dc','20270103-024332-324294-jux3nvuz',0,16384,1798944212345615);
INSERT INTO locks_v2 VALUES('key core/stock fb95a7','20270103-024332-324294-jux3nvuz',0,16384,1798944212345615);
INSERT INTO locks_v2 VALUES('rows core/events','20270103-024332-324294-jux3nvuz',0,1024,1798944212345615);
INSERT INTO locks_v2 VALUES('rows core/stock','20270103-024332-324294-jux3nvuz',0,4096,1798944212345615);
INSERT INTO locks_v2 VALUES('table core/events','20270103-024332-324294-jux3nvuz',0,4,1798944212331182);
INSERT INTO locks_v2 VALUES('table core/stock','20270103-024332-324294-jux3nvuz',0,36,1798944212325713);
INSERT INTO locks_v2 VALUES('table core/stock','20270103-024332-365779-agk2z2hc',1,128,1798944212373927);
CREATE INDEX locks_v2_load ON locks_v2 (load);
CREATE TABLE waits_v2 (load TEXT PRIMARY KEY, ticket INTEGER NOT NULL, wait BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO waits_v2 VALUES('20270103-024332-365779-agk2z2hc',1798944212373927,CAST('{"load":"20270103-024332-365779-agk2z2hc","ticket":1798944212373927,"holders":["20270103-024332-324294-jux3nvuz"]}' AS BLOB));
