CREATE TABLE loads_v1 (
	id TEXT PRIMARY KEY, owner TEXT NOT NULL, fence INTEGER NOT NULL, lease INTEGER NOT NULL,
	expires INTEGER, tags TEXT NOT NULL, record BLOB);
INSERT INTO loads_v1 VALUES('20270103-023416-934455-fqznrrrn','replica-xim4c5pf',1,0,4952543657102,'[]',CAST('{"version":2,"id":"20270103-023416-934455-fqznrrrn","user":"etl","state":"done","started":"2027-01-03T02:34:16.934455065Z","updated":"2027-01-03T02:34:17.1026997Z","ended":"2027-01-03T02:34:17.020043159Z","tables":["public.events"],"targets":{"core":{"rows":1,"in_flight":0,"done":1}},"rows":1,"bytes":1,"work":1,"digest":"cceaf63fb141573ea33b76c256793624","owner":"replica-xim4c5pf","fence":1,"revision":9,"outline":{"phase":"done","needs_spool":true,"swept":true}}' AS BLOB));
INSERT INTO loads_v1 VALUES('20270103-023417-020544-l6lwd3je','replica-xim4c5pf',1,0,4952543657103,'[]',CAST('{"version":2,"id":"20270103-023417-020544-l6lwd3je","user":"etl","state":"done","started":"2027-01-03T02:34:17.020544737Z","updated":"2027-01-03T02:34:17.103893706Z","ended":"2027-01-03T02:34:17.03200536Z","tables":["public.events"],"targets":{"core":{"rows":0,"in_flight":0,"done":0}},"rows":0,"bytes":0,"work":1,"digest":"ac8f30f4356688aafb03e4c716f0ea85","owner":"replica-xim4c5pf","fence":1,"revision":11,"outline":{"phase":"done","pivot":"core","swept":true}}' AS BLOB));
INSERT INTO loads_v1 VALUES('20270103-023417-172301-s4hhbi7q','replica-xim4c5pf',1,0,NULL,'["open"]',CAST('{"version":2,"id":"20270103-023417-172301-s4hhbi7q","user":"etl","state":"receiving","started":"2027-01-03T02:34:17.172301245Z","updated":"2027-01-03T02:34:17.18590836Z","tables":["public.events"],"targets":{"core":{"rows":0,"in_flight":0,"done":0}},"rows":7000,"bytes":26893,"owner":"replica-xim4c5pf","fence":1,"revision":2,"tags":["open"],"outline":{"phase":"receiving","needs_spool":true}}' AS BLOB));
CREATE INDEX loads_v1_expires ON loads_v1 (expires);
CREATE TABLE facts_v1 (subject TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (subject, key)) WITHOUT ROWID;
INSERT INTO facts_v1 VALUES('table place'||char(0)||'core events','whole','yes');
INSERT INTO facts_v1 VALUES('table public.events','whole','yes');
CREATE TABLE locks_v2 (
	resource TEXT, load TEXT, waiting INTEGER, modes INTEGER NOT NULL, ticket INTEGER NOT NULL,
	PRIMARY KEY (resource, load, waiting)) WITHOUT ROWID;
INSERT INTO locks_v2 VALUES('rows core/events','20270103-023417-172301-s4hhbi7q',0,16384,1798943657183756);
INSERT INTO locks_v2 VALUES('table core/events','20270103-023417-172301-s4hhbi7q',0,4,1798943657174697);
CREATE INDEX locks_v2_load ON locks_v2 (load);
CREATE TABLE waits_v2 (load TEXT PRIMARY KEY, ticket INTEGER NOT NULL, wait BLOB NOT NULL) WITHOUT ROWID;
