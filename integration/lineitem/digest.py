"""Print the row count and a hash of every value of a copy of a table.

Arguments: FORMAT GLOB [COLUMNS]. COLUMNS is a JSON object of DuckDB's types; without it the table is lineitem.
"""

import json
import sys

import duckdb

LINEITEM: dict[str, str] = {
    "id": "BIGINT", "orderkey": "BIGINT", "partkey": "INTEGER", "suppkey": "INTEGER", "linenumber": "INTEGER",
    "quantity": "DECIMAL(18,4)", "extendedprice": "DECIMAL(18,4)", "discount": "DECIMAL(18,4)", "tax": "DOUBLE",
    "returnflag": "VARCHAR", "linestatus": "VARCHAR", "shipdate": "DATE", "receiptdate": "DATE",
    "shipinstruct": "VARCHAR", "shipmode": "VARCHAR", "remark": "VARCHAR", "updated_at": "TIMESTAMP",
}
# Debezium's JSON has days and microseconds since 1970.
FROM_EPOCH: dict[str, str] = {"DATE": "DATE '1970-01-01' + {0}::INTEGER", "TIMESTAMP": "make_timestamp({0}::BIGINT)"}


def rows(file_format: str, columns: dict[str, str]) -> str:
    texts = dict.fromkeys(columns, "VARCHAR")
    delimited = f"read_csv($1, columns = {columns}, auto_detect = false, header = false"
    record = ", ".join(f"{name} VARCHAR" for name in columns)
    decoded = ", ".join(f"{FROM_EPOCH.get(kind, '{0}').format(name)} AS {name}" for name, kind in columns.items())
    # Debezium's changes are lines of offset, key and value. Each key's last one counts, unless it is a delete.
    latest = ("SELECT value FROM read_csv($1, columns = {place: 'BIGINT', key: 'VARCHAR', value: 'VARCHAR'}, auto_detect = false, "
              "header = false, delim = '\t', quote = '') QUALIFY row_number() OVER (PARTITION BY key ORDER BY place DESC) = 1")
    fields = f"SELECT unnest(from_json(value, '{json.dumps(texts)}')) FROM ({latest}) WHERE value <> 'null'"
    return {
        "parquet": "read_parquet($1, hive_partitioning = true)",
        "csv": f"{delimited}, quote = '\"', escape = '\"', nullstr = 'null')",
        "tsv": f"{delimited}, delim = '\t', quote = '', nullstr = ['\\N', 'NULL'])",
        "tail": f"(SELECT value.* FROM read_ndjson($1, columns = {{value: 'STRUCT({record})'}}))",
        "debezium": f"(SELECT {decoded} FROM read_ndjson($1, columns = {texts}))",
        "debezium-changes": f"(SELECT {decoded} FROM ({fields}))",
    }[file_format]


def main(file_format: str, glob: str, columns_json: str = "") -> None:
    columns: dict[str, str] = json.loads(columns_json) if columns_json else LINEITEM
    values = ", ".join(f"{name}::{sql_type}" for name, sql_type in columns.items())
    duckdb.execute("SET enable_progress_bar = false")
    query = f"SELECT count(*), sum(hash({values})::HUGEINT) FROM {rows(file_format, columns)}"
    print(*duckdb.execute(query, [glob]).fetchall()[0])


main(*sys.argv[1:])
