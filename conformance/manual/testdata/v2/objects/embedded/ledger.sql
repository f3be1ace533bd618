CREATE TABLE loads_v1 (
	id TEXT PRIMARY KEY, owner TEXT NOT NULL, fence INTEGER NOT NULL, lease INTEGER NOT NULL,
	expires INTEGER, tags TEXT NOT NULL, record BLOB);
INSERT INTO loads_v1 VALUES('20270103-023220-485327-7ace5q55','replica-sn73lr3n',1,0,4952543540658,'[]',CAST('{"version":2,"id":"20270103-023220-485327-7ace5q55","user":"etl","state":"done","started":"2027-01-03T02:32:20.485327665Z","updated":"2027-01-03T02:32:20.65803082Z","ended":"2027-01-03T02:32:20.59948502Z","tables":["public.events"],"targets":{"core":{"rows":1,"in_flight":0,"done":0}},"rows":1,"bytes":1,"work":1,"origins":["s3://copyfan/in/1 etag:b026324c6904b2a9cb4b88d6d61c81d1:2"],"digest":"cceaf63fb141573ea33b76c256793624","owner":"replica-sn73lr3n","fence":1,"revision":12,"outline":{"phase":"done","pivot":"core","swept":true}}' AS BLOB));
INSERT INTO loads_v1 VALUES('0-content-key-19f0cd7eed43746a18d0dbd924f9e1e6','',0,0,4952543540652,'[]',CAST('{"version":2,"id":"0-content-key-19f0cd7eed43746a18d0dbd924f9e1e6","user":"","state":"done","started":"2027-01-03T02:32:20.651223237Z","updated":"2027-01-03T02:32:20.651223237Z","tables":null,"targets":null,"rows":0,"bytes":0,"note":"000000000000000000000000000000000000000A","owner":"","fence":0,"revision":0,"outline":{"phase":""}}' AS BLOB));
CREATE INDEX loads_v1_expires ON loads_v1 (expires);
CREATE TABLE facts_v1 (subject TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (subject, key)) WITHOUT ROWID;
INSERT INTO facts_v1 VALUES('table place'||char(0)||'core events','whole','yes');
INSERT INTO facts_v1 VALUES('table public.events','whole','yes');
CREATE TABLE locks_v2 (
	resource TEXT, load TEXT, waiting INTEGER, modes INTEGER NOT NULL, ticket INTEGER NOT NULL,
	PRIMARY KEY (resource, load, waiting)) WITHOUT ROWID;
CREATE INDEX locks_v2_load ON locks_v2 (load);
CREATE TABLE waits_v2 (load TEXT PRIMARY KEY, ticket INTEGER NOT NULL, wait BLOB NOT NULL) WITHOUT ROWID;
