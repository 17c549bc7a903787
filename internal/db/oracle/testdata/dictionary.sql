-- The parts of Oracle's data dictionary that Ladle reads, over H2's own. The
-- names and values are those of the Oracle Database Reference.
CREATE SCHEMA ladle;

CREATE VIEW all_users AS SELECT schema_name username FROM information_schema.schemata;

CREATE VIEW all_objects AS
SELECT table_schema owner, table_name object_name, CASE table_type WHEN 'VIEW' THEN 'VIEW' ELSE 'TABLE' END object_type,
  DB_OBJECT_ID('TABLE', table_schema, table_name) object_id
FROM information_schema.tables WHERE table_type IN ('BASE TABLE', 'VIEW');

CREATE VIEW all_synonyms AS
SELECT synonym_schema owner, synonym_name, synonym_for_schema table_owner, synonym_for table_name, NULL db_link
FROM information_schema.synonyms;

-- DROPPED is NULL, as for a partitioned table.
CREATE VIEW all_tables AS
SELECT table_schema owner, table_name, row_count_estimate num_rows, row_count_estimate blocks,
  'N' temporary, 'N' secondary, 'NO' nested, NULL dropped, NULL iot_type, NULL iot_name
FROM information_schema.tables WHERE table_type = 'BASE TABLE';

CREATE TABLE column_collations (collated VARCHAR, collation VARCHAR);
CREATE VIEW all_tab_cols AS
SELECT table_schema owner, table_name, column_name, ordinal_position column_id, LEFT(is_nullable, 1) nullable,
  COALESCE((SELECT collation FROM column_collations WHERE collated = column_name), 'USING_NLS_COMP') collation,
  'NO' hidden_column, CASE is_generated WHEN 'ALWAYS' THEN 'YES' ELSE 'NO' END virtual_column,
  CASE data_type
    WHEN 'NUMERIC' THEN 'NUMBER' WHEN 'DECFLOAT' THEN 'NUMBER' WHEN 'INTEGER' THEN 'NUMBER'
    WHEN 'REAL' THEN 'BINARY_FLOAT' WHEN 'DOUBLE PRECISION' THEN 'BINARY_DOUBLE'
    WHEN 'CHARACTER VARYING' THEN 'VARCHAR2' WHEN 'CHARACTER' THEN 'CHAR' WHEN 'CHARACTER LARGE OBJECT' THEN 'CLOB'
    WHEN 'BINARY VARYING' THEN 'RAW' WHEN 'BINARY LARGE OBJECT' THEN 'BLOB'
    WHEN 'TIMESTAMP' THEN CASE datetime_precision WHEN 0 THEN 'DATE' ELSE 'TIMESTAMP(' || datetime_precision || ')' END
    WHEN 'TIMESTAMP WITH TIME ZONE' THEN 'TIMESTAMP(' || datetime_precision || ') WITH TIME ZONE'
    ELSE data_type END data_type,
  CASE data_type WHEN 'NUMERIC' THEN numeric_precision END data_precision,
  CASE data_type WHEN 'NUMERIC' THEN numeric_scale WHEN 'INTEGER' THEN 0 END data_scale,
  character_maximum_length char_length, 'C' char_used, character_maximum_length data_length,
  is_identity identity_column,
  CASE WHEN is_identity = 'YES' THEN '"' || table_schema || '"."ISEQ$$_' || table_name || '".nextval'
    ELSE REGEXP_REPLACE(column_default, 'NEXT VALUE FOR (.*)', '\1."NEXTVAL"') END data_default
FROM information_schema.columns;

CREATE VIEW all_tab_identity_cols AS
SELECT table_schema owner, table_name, column_name, identity_generation generation_type
FROM information_schema.columns WHERE is_identity = 'YES';

CREATE VIEW all_constraints AS
SELECT k.table_schema owner, k.table_name, k.constraint_name,
  CASE k.constraint_type WHEN 'FOREIGN KEY' THEN 'R' ELSE LEFT(k.constraint_type, 1) END constraint_type,
  'ENABLED' status, 'VALIDATED' validated, 'NOT DEFERRABLE' "DEFERRABLE",
  r.unique_constraint_schema r_owner, r.unique_constraint_name r_constraint_name
FROM information_schema.table_constraints k LEFT JOIN information_schema.referential_constraints r
  ON r.constraint_schema = k.constraint_schema AND r.constraint_name = k.constraint_name;

CREATE VIEW all_cons_columns AS
SELECT constraint_schema owner, constraint_name, column_name, ordinal_position position FROM information_schema.key_column_usage;

CREATE VIEW all_indexes AS
SELECT index_schema owner, index_name, table_schema table_owner, table_name, 'VALID' status,
  CASE index_type_name WHEN 'INDEX' THEN 'NONUNIQUE' ELSE 'UNIQUE' END uniqueness
FROM information_schema.indexes;

CREATE VIEW all_ind_columns AS
SELECT index_schema index_owner, index_name, column_name, ordinal_position column_position FROM information_schema.index_columns;

-- H2 has neither ORDER nor SCALE, so a sequence's comment stands for them.
CREATE VIEW all_sequences AS
SELECT sequence_schema sequence_owner, sequence_name, increment increment_by, LEFT(cycle_option, 1) cycle_flag,
  CASE remarks WHEN 'ORDER' THEN 'Y' ELSE 'N' END order_flag, CASE remarks WHEN 'SCALE' THEN 'Y' ELSE 'N' END scale_flag,
  CASE cache WHEN 1 THEN 0 ELSE cache END cache_size, base_value last_number
FROM information_schema.sequences
UNION ALL
SELECT table_schema, 'ISEQ$$_' || table_name, identity_increment, LEFT(identity_cycle, 1), 'N', 'N', identity_cache, identity_base
FROM information_schema.columns WHERE is_identity = 'YES';

-- Tests fill these themselves.
CREATE TABLE all_triggers (owner VARCHAR, trigger_name VARCHAR, table_owner VARCHAR, table_name VARCHAR,
  status VARCHAR, trigger_type VARCHAR, triggering_event VARCHAR);
CREATE TABLE all_dependencies (owner VARCHAR, name VARCHAR, type VARCHAR,
  referenced_owner VARCHAR, referenced_name VARCHAR, referenced_type VARCHAR);
CREATE TABLE nls_database_parameters (parameter VARCHAR, value VARCHAR) AS VALUES ('NLS_CHARACTERSET', 'AL32UTF8');
CREATE TABLE server_facts (database_role VARCHAR, is_cluster BOOLEAN, may_flash_back BOOLEAN) AS VALUES ('PRIMARY', FALSE, TRUE);

CREATE TABLE session_marks (sid INTEGER PRIMARY KEY, module VARCHAR, client_info VARCHAR);

CREATE VIEW gv$session AS
SELECT 1 inst_id, session_id sid, session_id saddr, 1 serial#, user_name username, 'USER' type, m.module, m.client_info,
  CASE WHEN executing_statement IS NULL THEN 'INACTIVE' ELSE 'ACTIVE' END status, 'WAITED SHORT TIME' state, 'db file read' event,
  DATEDIFF(SECOND, executing_statement_start, CURRENT_TIMESTAMP) last_call_et
FROM information_schema.sessions LEFT JOIN session_marks m ON sid = session_id;

CREATE VIEW gv$transaction AS
SELECT 1 inst_id, session_id ses_addr, 7 xidusn, 3 xidslot, session_id xidsqn FROM information_schema.sessions WHERE contains_uncommitted;
