"""How `format_1/` was made: `python tests/storage/make_format_1.py NEW_FOLDER`.

That folder is a record of what version 1 of the format wrote, so it is never made again. Its test
takes the expected rows from the queries here, which read no stored table.
"""

import shutil
import sys
from pathlib import Path

import olap

VALUES = {
    "BOOLEAN": "i % 3 = 0",
    "TINYINT": "i % 200 - 100",
    "SMALLINT": "i // 50",
    "INTEGER": "7",
    "BIGINT": "i * i * 2654435761 % 4294967291 - 2000000000",
    "HUGEINT": "CAST(i - 5 AS HUGEINT) * 1000000000000000000 * 1000",
    "UTINYINT": "255 - i % 7",
    "USMALLINT": "65535 - i",
    "UINTEGER": "4294967295 - i % 4 * 1000003",
    "UBIGINT": "18446744073709551615 - i",
    "FLOAT": "i / 8",
    "DOUBLE": "CASE WHEN i = 2 THEN CAST('-inf' AS DOUBLE) ELSE i / 7 END",
    "DECIMAL(9,2)": "i * 1.25",
    "DECIMAL(38,10)": "i * 123456789012.0123456789",
    "VARCHAR": "CASE WHEN i % 5 = 0 THEN '' ELSE 'grüße, row number ' || i END",
    "BLOB": "'\\x00\\xFF' || i % 3",
    "DATE": "DATE '1969-12-01' + CAST(i AS INTEGER)",
    "TIME": "'23:' || 10 + i % 50 || ':01.5'",
    "TIMESTAMP_S": "'2024-02-29 12:00:' || 10 + i % 50",
    "TIMESTAMP_MS": "'2024-02-29 12:00:00.' || i",
    "TIMESTAMP": "'1900-01-01 00:00:00.001' || i",
    "TIMESTAMP_NS": "'2024-02-29 12:00:00.000001' || i",
    "TIMESTAMPTZ": "'2024-02-29 12:00:00.' || i || '+02'",
    "INTERVAL": "i || ' months 2 days 3 seconds'",
    "BIGINT[]": "CASE WHEN i % 4 = 0 THEN [] ELSE [i, NULL, -i] END",
    "STRUCT(a BIGINT, b VARCHAR[])": "{'a': i, 'b': ['x', NULL]}",
    "MAP(VARCHAR, BIGINT)": "map(['k', 'l'], [i, NULL])",
}
EVERY_TYPE = "i, " + ", ".join(
    f"CASE WHEN i % 11 <> 1 THEN CAST({value} AS {type_}) END AS c{place}"
    for place, (type_, value) in enumerate(VALUES.items())
)


def every_type(rows: int) -> str:
    return f"SELECT {EVERY_TYPE} FROM range({rows}) r(i)"


EVENTS = """
    SELECT DATE '2024-01-31' + CAST(i % 2 AS INTEGER) AS day, i AS id, 5000 - i AS amount,
        'kind ' || i // 100 AS kind, 'user ' || i * 7919 % 1009 AS who
    FROM range(400) r(i)
"""

STATEMENTS = [
    f"CREATE TABLE inline AS {every_type(12)}",
    f"CREATE TABLE compact AS {every_type(600)}",
    "DELETE FROM compact WHERE i % 10 = 3",
    f"""CREATE TABLE wide ENGINE = MergeTree ORDER BY i
        SETTINGS min_bytes_for_wide_part = 0, index_granularity = 32 AS {every_type(80)}""",
    """CREATE TABLE events (
        day DATE NOT NULL, id BIGINT CHECK (id >= 0), amount BIGINT DEFAULT 6 * 7 CODEC(ZSTD(3)),
        kind VARCHAR CODEC(LZ4), who VARCHAR CODEC(NONE),
        INDEX by_amount amount TYPE minmax GRANULARITY 2,
        INDEX by_kind kind TYPE set(4) GRANULARITY 1,
        INDEX by_who who TYPE bloom_filter(0.01) GRANULARITY 1
    ) ENGINE = MergeTree PARTITION BY month(day) ORDER BY id TTL day + INTERVAL 500 YEAR
    SETTINGS index_granularity = 16""",
    """CREATE MATERIALIZED VIEW daily ENGINE = AggregatingMergeTree ORDER BY day AS
        SELECT day, countState() AS n, sumState(amount) AS total, avgState(amount) AS mean,
            minState(who) AS least, uniqExactState(kind) AS kinds
        FROM events GROUP BY day""",
    f"INSERT INTO events FROM ({EVENTS}) WHERE id < 250",
    f"INSERT INTO events FROM ({EVENTS}) WHERE id >= 250",
    "OPTIMIZE TABLE events FINAL",
    "CREATE VIEW \"Früh/Events\" (number) AS SELECT id FROM events WHERE day < DATE '2024-02-01'",
    "CREATE TABLE keyed (k INTEGER PRIMARY KEY, gone INTEGER, old VARCHAR)",
    "INSERT INTO keyed VALUES (1, 0, 'one')",
    "ALTER TABLE keyed DROP COLUMN gone",
    "ALTER TABLE keyed RENAME COLUMN old TO name",
    "ALTER TABLE keyed ADD COLUMN later DOUBLE",
    "CREATE TABLE latest (k INTEGER, v INTEGER) ENGINE = ReplacingMergeTree(v) ORDER BY k",
    "INSERT INTO latest VALUES (1, 2), (2, 1)",
    "INSERT INTO latest VALUES (1, 1), (2, 3)",
    "CREATE TABLE sums (k INTEGER, v BIGINT) ENGINE = SummingMergeTree ORDER BY k",
    "INSERT INTO sums VALUES (1, 2)",
    "INSERT INTO sums VALUES (1, 3)",
    # Last, so that the catalog still has the records of a retired part.
    "CREATE TABLE dropped AS SELECT 1 AS x",
    "DROP TABLE dropped",
]

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    with olap.connect(folder) as con:
        for statement in STATEMENTS:
            con.execute(statement)
    for name in ("locks", "pins", "staging"):  # they hold no data
        shutil.rmtree(folder / name)
