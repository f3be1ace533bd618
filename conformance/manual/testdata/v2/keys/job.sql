CREATE TABLE prices (n numeric, span interval, code bpchar, note text, PRIMARY KEY (n, span, code));
INSERT INTO prices VALUES (1.50, '1 day', 'a ', 'old');
