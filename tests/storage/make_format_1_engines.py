"""How `format_1_engines/` was made: `python tests/storage/make_format_1_engines.py NEW_FOLDER`.

Like `format_1/`, it is never made again. It has what that one lacks: ClickHouse's engines, columns,
codecs, TTL rules and states, detached and widened parts, and the entries that are not tables.
"""

import shutil
import sys
from pathlib import Path

import olap

MEASUREMENTS = """
    SELECT toInt64(number) * 1000 AS id, toDateTime('2024-03-01 00:00:00') + number * 15 AS at,
        toInt32(number * number) AS square, 20 + intDiv(number, 9) / 4 AS level,
        toUInt16(number % 7) AS small, concat('sensor ', toString(number % 5)) AS name
    FROM numbers(300)
"""

EVENTS = """
    SELECT toUInt32(number * 7919 % 5003) AS x, number / 4 AS f, toUInt32(number) AS t,
        concat('s', toString(number % 7 * (number % 3))) AS s
    FROM numbers({})
"""
# Each aggregate with its parameters, and its arguments. Those of the second have a large form.
SMALL_STATES = {
    "any": "s",
    "anyLast": "s",
    "argMax": "s, t",
    "avgWeighted": "f, x",
    "corr": "f, x",
    "covarSamp": "f, x",
    "entropy": "s",
    "groupArray": "s",
    "groupArraySorted(3)": "x",
    "groupBitOr": "x",
    "groupBitmap": "x",
    "max": "(s, x)",
    "quantile(0.5)": "f",
    "quantileExact(0.9)": "x",
    "quantileExactWeighted(0.5)": "x, t",
    "quantileTDigest(0.5)": "f",
    "quantileTiming(0.5)": "x",
    "retention": "t = 1, t = 2, t = 999",
    "sequenceCount('(?1)(?2)')": "t, s = 's0', s = 's1'",
    "simpleLinearRegression": "f, x",
    "skewPop": "x",
    "sumForEach": "[x, t]",
    "sumKahan": "f",
    "sumMap": "[s], [x]",
    "topK(1)": "s",
    "uniq": "s",
    "uniqHLL12": "s",
    "varSamp": "f",
    "windowFunnel(10)": "t, s = 's0', s = 's1', s = 's4'",
}
LARGE_STATES = {"groupBitmap": "intDiv(t * 3, 2)", "uniqHLL12": "x"}
STATES = {"small_states": (SMALL_STATES, 40), "large_states": (LARGE_STATES, 50_000)}


def called(aggregate: str, suffix: str, arguments: str) -> str:
    name, parenthesis, parameters = aggregate.partition("(")
    return f"{name}{suffix}{parenthesis}{parameters}({arguments})"


def calls(aggregates: dict[str, str], suffix: str) -> str:
    listed = enumerate(aggregates.items())
    return ", ".join(f"{called(name, suffix, of)} AS c{place}" for place, (name, of) in listed)


CLICKHOUSE_STATEMENTS = [
    """CREATE TABLE codecs (
        id Int64 CODEC(Delta, ZSTD(2)), at DateTime CODEC(DoubleDelta), square Int32
        CODEC(DoubleDelta, LZ4), level Float64 CODEC(Gorilla), small UInt16 CODEC(T64, LZ4HC),
        name LowCardinality(String), INDEX words name TYPE tokenbf_v1(256, 2, 0) GRANULARITY 1
    ) ENGINE = MergeTree ORDER BY (id, at) PRIMARY KEY id SAMPLE BY id
    SETTINGS index_granularity = 128, min_bytes_for_wide_part = 0 COMMENT 'readings'""",
    f"INSERT INTO codecs {MEASUREMENTS}",
    "DELETE FROM codecs WHERE id = 5000",
    "ALTER TABLE codecs ADD COLUMN unit String DEFAULT 'mm'",
    """CREATE TABLE kinds (
        k UInt8 COMMENT 'the key', raw String EPHEMERAL '', twice UInt16 ALIAS k * 2,
        size UInt64 DEFAULT length(raw), next UInt16 MATERIALIZED k + 1, maybe Nullable(Int8),
        mood Enum8('sad' = -1, 'glad' = 5), code FixedString(2), id UUID,
        moment DateTime64(3, 'Asia/Tokyo'), n Nested(a UInt8, b String),
        CONSTRAINT small CHECK k < 100, CONSTRAINT odd ASSUME k % 2 = 1
    ) ENGINE = Memory""",
    """INSERT INTO kinds (k, raw, mood, code, id, moment, n.a, n.b) VALUES (2, 'abc', 'glad', 'de',
        '00112233-4455-6677-8899-aabbccddeeff', '2024-05-06 07:08:09.123', [1, 2], ['x', 'y'])""",
    """CREATE TABLE replacing (k UInt8, v UInt8, gone UInt8)
        ENGINE = ReplacingMergeTree(v, gone) ORDER BY k""",
    "INSERT INTO replacing VALUES (1, 1, 0), (2, 5, 0)",
    "INSERT INTO replacing VALUES (1, 2, 1), (2, 4, 1)",
    "OPTIMIZE TABLE replacing FINAL",
    "CREATE TABLE collapsing (k UInt8, v UInt8, sign Int8) ENGINE = CollapsingMergeTree(sign)"
    " ORDER BY k",
    "INSERT INTO collapsing VALUES (1, 10, 1), (2, 20, 1)",
    "INSERT INTO collapsing VALUES (1, 10, -1)",
    """CREATE TABLE versioned (k UInt8, sign Int8, v UInt8)
        ENGINE = VersionedCollapsingMergeTree(sign, v) ORDER BY k""",
    "INSERT INTO versioned VALUES (1, -1, 1), (1, 1, 2)",
    "INSERT INTO versioned VALUES (1, 1, 1)",
    """CREATE TABLE totals (k UInt8, n UInt64, first UInt8, top SimpleAggregateFunction(max, UInt8))
        ENGINE = SummingMergeTree((n, top)) ORDER BY k""",
    "CREATE TABLE feed (k UInt8, v UInt8) ENGINE = Null",
    "CREATE MATERIALIZED VIEW feeder TO totals AS SELECT k, v AS n, v AS first, v AS top FROM feed",
    "INSERT INTO feed VALUES (1, 3)",
    "INSERT INTO feed VALUES (1, 4)",
    """CREATE TABLE months (day Date, v UInt8)
        ENGINE = MergeTree PARTITION BY toYYYYMM(day) ORDER BY v""",
    "INSERT INTO months VALUES ('2024-01-05', 1), ('2024-02-05', 2), ('2024-02-06', 3)",
    "DELETE FROM months WHERE v = 3",
    "ALTER TABLE months DETACH PARTITION 202402",
    """CREATE TABLE lifetimes (k UInt8, gone Date, rolled Date, blanked Date, debug UInt8, n UInt64,
        note String DEFAULT 'none' TTL blanked) ENGINE = MergeTree ORDER BY k
        TTL gone, blanked DELETE WHERE debug = 1, rolled GROUP BY k SET n = sum(n)""",
    *(
        f"CREATE TABLE {table} ENGINE = AggregatingMergeTree ORDER BY k AS"
        f" SELECT 1 AS k, {calls(aggregates, 'State')} FROM ({EVENTS.format(rows)})"
        for table, (aggregates, rows) in STATES.items()
    ),
    "SYSTEM STOP MERGES",
    """INSERT INTO lifetimes VALUES (1, '2000-01-01', '2140-01-01', '2140-01-01', 0, 1, 'a'),
        (2, '2140-01-01', '2140-01-01', '2000-01-01', 1, 2, 'b'),
        (3, '2140-01-01', '2140-01-01', '2000-01-01', 0, 3, 'c'),
        (4, '2140-01-01', '2000-01-01', '2140-01-01', 0, 4, 'd'),
        (4, '2140-01-01', '2000-01-01', '2140-01-01', 0, 5, 'e')""",
]

STATEMENTS = [
    "CREATE SCHEMA shop",
    "CREATE TYPE size AS ENUM ('S', 'M')",
    "CREATE SEQUENCE serial START 10 INCREMENT 5",
    "CREATE MACRO gross(net) AS net * 2",
    """CREATE TABLE shop.items (id BIGINT DEFAULT nextval('serial'), fit size, net INTEGER,
        half INTEGER AS (net // 2))""",
    "CREATE UNIQUE INDEX by_net ON shop.items (net)",
    "INSERT INTO shop.items (fit, net) VALUES ('M', 8)",
]

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    for dialect, statements in (("duckdb", STATEMENTS), ("clickhouse", CLICKHOUSE_STATEMENTS)):
        with olap.connect(folder, dialect=dialect) as con:
            for statement in statements:
                con.execute(statement)
    for name in ("locks", "pins", "staging"):  # they hold no data
        shutil.rmtree(folder / name)
