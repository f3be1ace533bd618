CREATE TABLE "prices" (
  "n" TEXT /*copyfan:v1 {"type":{"kind":"numeric"}}*/ NOT NULL,
  "span" TEXT /*copyfan:v1 {"type":{"kind":"interval"}}*/ NOT NULL,
  "code" TEXT /*copyfan:v1 {"type":{"kind":"character"}}*/ NOT NULL,
  "note" TEXT /*copyfan:v1 {"type":{"kind":"text"}}*/,
  PRIMARY KEY ("n", "span", "code")
);
INSERT INTO prices VALUES('1.50','1 day','a ','old');
CREATE UNIQUE INDEX "prices_copyfan_numbers" ON "prices" ((CASE WHEN instr("n", '.') > 0 THEN rtrim(rtrim("n", '0'), '.') ELSE "n" END), (CASE WHEN "span" = 'infinity' THEN 100000000000000000000000 WHEN "span" = '-infinity' THEN -100000000000000000000000 WHEN "span" IS NOT NULL THEN (CASE WHEN instr("span", ' year') > 0 THEN CAST(substring(substring("span", 1, abs(instr("span", ' year') - 1)), length(rtrim(substring("span", 1, abs(instr("span", ' year') - 1)), '+-0123456789')) + 1) AS INTEGER) ELSE 0 END * 360 + CASE WHEN instr("span", ' mon') > 0 THEN CAST(substring(substring("span", 1, abs(instr("span", ' mon') - 1)), length(rtrim(substring("span", 1, abs(instr("span", ' mon') - 1)), '+-0123456789')) + 1) AS INTEGER) ELSE 0 END * 30 + CASE WHEN instr("span", ' day') > 0 THEN CAST(substring(substring("span", 1, abs(instr("span", ' day') - 1)), length(rtrim(substring("span", 1, abs(instr("span", ' day') - 1)), '+-0123456789')) + 1) AS INTEGER) ELSE 0 END) * 86400000000 + CASE WHEN instr("span", ':') > 0 THEN CASE WHEN substring(substring(substring("span", 1, abs(instr("span", ':') - 1)), length(rtrim(substring("span", 1, abs(instr("span", ':') - 1)), '+-0123456789')) + 1), 1, 1) = '-' THEN -1 ELSE 1 END * ((abs(CAST(substring(substring("span", 1, abs(instr("span", ':') - 1)), length(rtrim(substring("span", 1, abs(instr("span", ':') - 1)), '+-0123456789')) + 1) AS INTEGER)) * 60 + CAST(substring("span", instr("span", ':') + 1, 2) AS INTEGER)) * 60000000 + CAST(round(CAST(substring("span", instr("span", ':') + 4) AS decimal(8,6)) * 1000000) AS INTEGER)) ELSE 0 END END), (rtrim("code", ' ')));
CREATE TABLE copyfan_markers_v1 (load_id TEXT NOT NULL, marker TEXT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (load_id, marker)) WITHOUT ROWID;
CREATE TABLE "copyfan_facts_v1" (
  "table_name" TEXT /*copyfan:v1 {"type":{"kind":"character varying","length":400}}*/ NOT NULL,
  "fact_key" TEXT /*copyfan:v1 {"type":{"kind":"character varying","length":300}}*/ NOT NULL,
  "fact_value" TEXT /*copyfan:v1 {"type":{"kind":"text"}}*/ NOT NULL,
  PRIMARY KEY ("table_name", "fact_key")
);
INSERT INTO copyfan_facts_v1 VALUES('place prices','"owner prices"','{"database":"app","schema":"public","table":"prices"}');
