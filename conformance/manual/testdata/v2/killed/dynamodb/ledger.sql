CREATE TABLE loads_v1 (
	id TEXT PRIMARY KEY, owner TEXT NOT NULL, fence INTEGER NOT NULL, lease INTEGER NOT NULL,
	expires INTEGER, tags TEXT NOT NULL, record BLOB);
INSERT INTO loads_v1 VALUES('20270103-023216-703738-3ueg6xvn','replica-m7knec4x',1,0,NULL,'["open"]',CAST('{"version":2,"id":"20270103-023216-703738-3ueg6xvn","user":"etl","state":"committing","started":"2027-01-03T02:32:16.703738905Z","updated":"2027-01-03T02:32:16.779554062Z","tables":["public.stock"],"targets":{"core":{"rows":0,"in_flight":0,"done":0,"total":2}},"rows":3,"bytes":19,"digest":"9fce962d20ca41d3f05959a82ca17b7a","owner":"replica-m7knec4x","fence":1,"revision":6,"tags":["open"],"outline":{"phase":"decided","reached":1,"needs_spool":true,"left":[{"place":{"target":"core","name":{"table":"stock"}}}]}}' AS BLOB));
CREATE INDEX loads_v1_expires ON loads_v1 (expires);
CREATE TABLE facts_v1 (subject TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (subject, key)) WITHOUT ROWID;
INSERT INTO facts_v1 VALUES('table place'||char(0)||'core stock','whole','yes');
INSERT INTO facts_v1 VALUES('table public.stock','whole','yes');
CREATE TABLE locks_v2 (
	resource TEXT, load TEXT, waiting INTEGER, modes INTEGER NOT NULL, ticket INTEGER NOT NULL,
	PRIMARY KEY (resource, load, waiting)) WITHOUT ROWID;
INSERT INTO locks_v2 VALUES('content 9fce962d20ca41d3f05959a82ca17b7a','20270103-023216-703738-3ueg6xvn',0,16384,1798943536757418);
INSERT INTO locks_v2 VALUES('key core/stock 65cd25','20270103-023216-703738-3ueg6xvn',0,16384,1798943536757905);
INSERT INTO locks_v2 VALUES('key core/stock 7324dc','20270103-023216-703738-3ueg6xvn',0,16384,1798943536757905);
INSERT INTO locks_v2 VALUES('key core/stock fb95a7','20270103-023216-703738-3ueg6xvn',0,16384,1798943536757905);
INSERT INTO locks_v2 VALUES('rows core/stock','20270103-023216-703738-3ueg6xvn',0,4096,1798943536757905);
INSERT INTO locks_v2 VALUES('table core/stock','20270103-023216-703738-3ueg6xvn',0,4,1798943536704929);
CREATE INDEX locks_v2_load ON locks_v2 (load);
CREATE TABLE waits_v2 (load TEXT PRIMARY KEY, ticket INTEGER NOT NULL, wait BLOB NOT NULL) WITHOUT ROWID;
