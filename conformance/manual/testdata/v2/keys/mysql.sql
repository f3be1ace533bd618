CREATE TABLE `copyfan_facts_v1` (
  `table_name` varchar(400) COLLATE utf8mb4_0900_bin NOT NULL COMMENT 'copyfan:v1 {"type":{"kind":"character varying","length":400}}',
  `fact_key` varchar(300) COLLATE utf8mb4_0900_bin NOT NULL COMMENT 'copyfan:v1 {"type":{"kind":"character varying","length":300}}',
  `fact_value` longtext COLLATE utf8mb4_0900_bin NOT NULL COMMENT 'copyfan:v1 {"type":{"kind":"text"}}',
  PRIMARY KEY (`table_name`,`fact_key`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `copyfan_facts_v1` VALUES ('place prices','\"owner prices\"','{\"database\":\"app\",\"schema\":\"public\",\"table\":\"prices\"}');
CREATE TABLE `copyfan_markers_v1` (
  `load_id` varbinary(64) NOT NULL,
  `marker` varbinary(64) NOT NULL,
  `note` varbinary(255) NOT NULL,
  PRIMARY KEY (`load_id`,`marker`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1;
CREATE TABLE `prices` (
  `n` varchar(334) COLLATE utf8mb4_0900_bin NOT NULL COMMENT 'copyfan:v1 {"type":{"kind":"numeric"}}',
  `span` varchar(100) COLLATE utf8mb4_0900_bin NOT NULL COMMENT 'copyfan:v1 {"type":{"kind":"interval"}}',
  `code` varchar(334) COLLATE utf8mb4_0900_bin NOT NULL COMMENT 'copyfan:v1 {"type":{"kind":"character"}}',
  `note` longtext COLLATE utf8mb4_0900_bin COMMENT 'copyfan:v1 {"type":{"kind":"text"}}',
  PRIMARY KEY (`n`,`span`,`code`),
  UNIQUE KEY `copyfan_twin_bc9a66886ccb7818` ((unhex(sha2((case when (locate(_utf8mb4'.',`n`) > 0) then trim(trailing _utf8mb4'.' from trim(trailing _utf8mb4'0' from `n`)) else `n` end),256))),((case when (`span` = _utf8mb4'infinity') then 100000000000000000000000 when (`span` = _utf8mb4'-infinity') then -(100000000000000000000000) when (`span` is not null) then ((((((case when (locate(_utf8mb4' year',`span`) > 0) then cast(substring_index(substring_index(`span`,_utf8mb4' year',1),_utf8mb4' ',-(1)) as decimal(24,0)) else 0 end) * 360) + ((case when (locate(_utf8mb4' mon',`span`) > 0) then cast(substring_index(substring_index(`span`,_utf8mb4' mon',1),_utf8mb4' ',-(1)) as decimal(24,0)) else 0 end) * 30)) + (case when (locate(_utf8mb4' day',`span`) > 0) then cast(substring_index(substring_index(`span`,_utf8mb4' day',1),_utf8mb4' ',-(1)) as decimal(24,0)) else 0 end)) * 86400000000) + (case when (locate(_utf8mb4':',`span`) > 0) then ((case when (substr(substring_index(substring_index(`span`,_utf8mb4':',1),_utf8mb4' ',-(1)),1,1) = _utf8mb4'-') then -(1) else 1 end) * ((((abs(cast(substring_index(substring_index(`span`,_utf8mb4':',1),_utf8mb4' ',-(1)) as decimal(24,0))) * 60) + cast(substr(`span`,(locate(_utf8mb4':',`span`) + 1),2) as decimal(24,0))) * 60000000) + cast(round((cast(substr(`span`,(locate(_utf8mb4':',`span`) + 4)) as decimal(8,6)) * 1000000),0) as decimal(24,0)))) else 0 end)) end)),(unhex(sha2(trim(trailing _utf8mb4' ' from `code`),256))))
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_bin ROW_FORMAT=DYNAMIC;
INSERT INTO `prices` VALUES ('1.50','1 day','a','old');
