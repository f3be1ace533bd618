CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE people (id int PRIMARY KEY, name varchar(10) NOT NULL, feels mood DEFAULT 'glad', seen timestamptz DEFAULT now());
CREATE TABLE tickets (id int PRIMARY KEY, code text DEFAULT md5(random()::text));
CREATE TABLE leaving (id int PRIMARY KEY);
CREATE TABLE clubs (id int PRIMARY KEY);
CREATE TABLE fans (id int PRIMARY KEY, club int REFERENCES clubs ON DELETE CASCADE);
