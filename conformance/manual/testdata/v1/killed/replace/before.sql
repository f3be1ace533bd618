CREATE TABLE events (n int);
INSERT INTO events VALUES (1);
