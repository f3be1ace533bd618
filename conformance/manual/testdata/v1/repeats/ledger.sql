BEGIN TRANSACTION;
CREATE TABLE loads_v1 (
	id TEXT PRIMARY KEY, owner TEXT NOT NULL, fence INTEGER NOT NULL, lease INTEGER NOT NULL,
	expires INTEGER, tags TEXT NOT NULL, record BLOB);
INSERT INTO loads_v1 VALUES('20270102-082954-444790-jcxxp7nl','replica-sxqgp2e4',1,0,4952478594502,'[]',CAST('{"version":1,"id":"20270102-082954-444790-jcxxp7nl","user":"etl","state":"done","started":"2027-01-02T08:29:54.444790759Z","updated":"2027-01-02T08:29:54.502031341Z","ended":"2027-01-02T08:29:54.449971887Z","tables":["public.events"],"targets":{"core":{"rows":3,"in_flight":0,"done":0}},"rows":3,"bytes":6,"digest":"0afdb0a43613eb7bc1d63e8bd66aa64f","owner":"replica-sxqgp2e4","fence":1,"revision":8,"plan":{"steps":null,"pivot":"core","swept":true}}' AS BLOB));
INSERT INTO loads_v1 VALUES('0-content-b197ab39e3e1276d0f8e6f37d75b139a93cb6558456be6d11510abb54ac6fca9','',0,0,4952478594500,'[]',CAST('{"version":1,"id":"0-content-b197ab39e3e1276d0f8e6f37d75b139a93cb6558456be6d11510abb54ac6fca9","user":"","state":"done","started":"2027-01-02T08:29:54.50051877Z","updated":"2027-01-02T08:29:54.50051877Z","tables":null,"targets":null,"rows":0,"bytes":0,"note":"20270102-082954-444790-jcxxp7nl","owner":"","fence":0,"revision":0}' AS BLOB));
CREATE TABLE facts_v1 (subject TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (subject, key)) WITHOUT ROWID;
CREATE INDEX loads_v1_expires ON loads_v1 (expires);
COMMIT;
