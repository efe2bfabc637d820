"""Keys and indexes prune as well for what is written in ClickHouse's dialect."""

import re

import pytest

import olap

# Neither `user` nor `url` rises with the rows, so the ranges of the columns do not help there.
TABLES = {
    "monthly": ") ENGINE = MergeTree PARTITION BY toYYYYMM(ts) ORDER BY (site, toDate(ts), ts)",
    "zoned": ") ENGINE = MergeTree PARTITION BY toStartOfMonth(local) ORDER BY local",
    "hashed": ") ENGINE = MergeTree PARTITION BY user % 4 ORDER BY (intDiv(user, 8), n)",
    "coded": ") ENGINE = MergeTree PARTITION BY kind ORDER BY (code, n)",
    "widened": ") ENGINE = MergeTree PARTITION BY toYear(ts) ORDER BY toUInt64(user % 100)",
    "indexed": """,
        INDEX users user TYPE bloom_filter(0.001), INDEX urls lower(url) TYPE bloom_filter(0.001),
        INDEX lengths length(url) TYPE set(8), INDEX products user * site TYPE set(0)
    ) ENGINE = MergeTree ORDER BY ts""",
}


@pytest.fixture(scope="module")
def con():
    with olap.connect(dialect="clickhouse") as con:
        for name, layout in TABLES.items():
            con.execute(
                f"CREATE TABLE {name} (ts DateTime, local DateTime64(3, 'Asia/Tokyo'), site UInt8,"
                " user UInt32, url String, code FixedString(4), kind Enum8('b' = 1, 'a' = 5),"
                f" n Nullable(Int32){layout} SETTINGS index_granularity = 8, allow_nullable_key = 1"
            )
            con.execute(
                f"INSERT INTO {name} SELECT t, t, number % 5, u,"
                " concat('HTTP://example.org/', toString(u)), toString(u),"
                " if(number % 9 = 0, 'a', 'b'), nullIf(u, 7) FROM (SELECT number,"
                " number * 389 % 1001 AS u, toDateTime('2024-11-25 00:00:00') + number * 10800 AS t"
                " FROM numbers(1000))"
            )
        yield con


@pytest.mark.parametrize(
    ("table", "where", "index"),
    [
        ("monthly", "toYYYYMM(ts) = 202412", "Partition key"),
        ("monthly", "ts < '2024-12-01 00:00:00'", "Partition key"),
        ("monthly", "toStartOfWeek(ts) = '2024-12-15'", "Partition key"),
        ("monthly", "toUnixTimestamp(ts + 60) < 1733011200", "Partition key"),
        ("monthly", "site = 3", "Primary key"),
        ("monthly", "site - 1 < 0", "Primary key"),
        ("monthly", "(site, toDate(ts)) IN ((1, '2024-12-02'), (2, '2025-01-02'))", "Primary key"),
        ("monthly", "toStartOfFiveMinutes(ts) = '2024-12-02 03:00:00'", "Partition key"),
        ("zoned", "toStartOfMonth(local) = '2024-12-01'", "Partition key"),
        ("zoned", "toDate(local) = '2025-01-01'", "Primary key"),
        ("zoned", "local >= '2025-03-25 00:00:00.5'", "Partition key"),
        ("zoned", "toStartOfDay(local) = '2025-01-10 00:00:00'", "Primary key"),
        ("hashed", "user % 4 = 1", "Partition key"),
        ("hashed", "intDiv(user, 8) IN (3, 100)", "Primary key"),
        ("coded", "kind = 'a'", "Partition key"),
        ("coded", "kind > 'b'", "Partition key"),
        ("coded", "code = '77'", "Primary key"),
        ("coded", "startsWith(code, '77')", "Primary key"),
        ("widened", "toYear(ts) = 2024", "Partition key"),
        ("widened", "toUInt64(user % 100) = 5", "Primary key"),
        ("widened", "user % 100 = 5", "Primary key"),
        ("indexed", "user IN (5, 500)", "Skip index users"),
        ("indexed", "toUInt64(user) = 5", "Skip index users"),
        ("indexed", "lower(url) = 'http://example.org/5'", "Skip index urls"),
        ("indexed", "length(url) = 20", "Column ranges"),
        ("indexed", "user * site = 389", "Skip index products"),
    ],
)
def test_an_index_drops_most_granules_and_no_row(con, table, where, index):
    query = f"SELECT sum(user), count() FROM {table} WHERE {where}"
    plan = con.execute(f"EXPLAIN {query}").fetchone()[1]
    found = re.search(rf"{index}.* (\d+)/(\d+) granules", plan)
    assert found and 2 * int(found[1]) <= int(found[2]), plan
    unpruned = f"SELECT sumIf(user, {where}), countIf({where}) FROM {table}"
    assert con.execute(query).fetchall() == con.execute(unpruned).fetchall()


@pytest.mark.parametrize(
    "where",
    [
        "toMonth(ts) < 12",
        "toDayOfWeek(ts) >= 6",
        "toISOWeek(ts) = 1",
        "toHour(local) = 9",
        "toString(site) < '10'",
        "ifNull(n, 2000) > 1500",
    ],
)
@pytest.mark.parametrize("table", ["monthly", "zoned", "coded"])
def test_what_is_not_monotonic_loses_no_row(con, table, where):
    (count,) = con.execute(f"SELECT count() FROM {table} WHERE {where}").fetchone()
    assert count == con.execute(f"SELECT countIf({where}) FROM {table}").fetchone()[0] > 0
