"""A table's order saves work, and never changes an answer."""

import re

import numpy as np
import pyarrow as pa
import pytest

import olap

ROWS = 450_000
RANDOM = np.random.default_rng(13)


def batch():
    keys = RANDOM.integers(-100_000, 100_000, ROWS)
    return pa.table(
        {
            "k": pa.array(keys, mask=RANDOM.random(ROWS) < 0.001),
            "s": pa.array(keys + 10**6).cast(pa.string()),
            "v": RANDOM.integers(0, 2**40, ROWS),
            "tag": pa.array(RANDOM.choice(["a", "b", "a tag too long to be inline", None], ROWS)),
        }
    )


@pytest.fixture(scope="module")
def con():
    """Two parts that overlap, with deleted rows; and the same rows as a frame."""
    with olap.connect(config={"threads": 3}) as connection:
        connection.execute(
            "CREATE TABLE t (k BIGINT, s VARCHAR, v BIGINT, tag VARCHAR)"
            " ENGINE = MergeTree ORDER BY k"
        )
        for _ in range(2):
            connection.register("batch", batch()).execute("INSERT INTO t FROM batch")
        connection.execute("DELETE FROM t WHERE v % 50 = 0 OR k > 99990")
        connection.register("frame", connection.sql("FROM t").to_arrow_table())
        yield connection


def analyze(con, query):
    return con.execute(f"EXPLAIN ANALYZE {query}").fetchone()[1]


def work(con, query):
    """The blocks and the granules that the query's one scan reads."""
    found = re.search(r"read ([\d,]+) blocks of ([\d,]+) granules", analyze(con, query))
    return [int(number.replace(",", "")) for number in found.groups()]


@pytest.mark.parametrize("where", ["", "WHERE v % 7 = 1"])
@pytest.mark.parametrize("order", ["k", "k DESC", "k NULLS FIRST", "k DESC NULLS FIRST", "s DESC"])
def test_top_n_reads_only_the_granules_at_its_end(con, order, where):
    query = f"SELECT * FROM {{}} {where} ORDER BY {order}, v LIMIT 40 OFFSET 3"
    con.execute("SET disabled_optimizers = 'read_in_order'")
    expected = con.sql(query.format("frame")).fetchall()
    con.execute("RESET disabled_optimizers")
    assert con.sql(query.format("frame")).fetchall() == expected
    assert con.sql(query.format("t")).fetchall() == expected
    con.execute("SET threads = 1")
    _, granules = work(con, query.format("t"))
    con.execute("SET threads = 3")
    assert granules <= 6


@pytest.mark.parametrize(
    "query",
    [
        "SELECT k, count(*), sum(v), max(tag) FROM {} GROUP BY k",
        "SELECT tag, k, min(s) FROM {} WHERE v % 3 = 0 GROUP BY tag, k HAVING count(*) > 1",
        "SELECT DISTINCT k, [tag] FROM {}",
    ],
)
def test_groups_of_the_sort_key_are_finished_range_by_range(con, query):
    assert "range by range" in analyze(con, query.format("t"))
    ordered = query + " ORDER BY ALL"
    assert (
        con.sql(ordered.format("t")).to_arrow_table()
        == con.sql(ordered.format("frame")).to_arrow_table()
    )


def test_a_limit_stops_an_aggregation_in_order(con):
    con.execute("SET threads = 1")
    _, granules = work(con, "SELECT k, sum(v) FROM t GROUP BY k LIMIT 5")
    con.execute("SET threads = 3")
    assert granules < ROWS * 2 / 8192 / 4


def test_other_columns_are_read_only_where_rows_survive(con):
    (value,) = con.sql("SELECT v FROM frame LIMIT 1").fetchone()
    blocks, granules = work(con, f"SELECT * FROM t WHERE xor(v, {value}) = 0")
    assert blocks == granules + 3


def test_codes_group_and_join_as_their_strings_do(con):
    names = "(VALUES ('a', 1), ('a tag too long to be inline', 2), (NULL, 3), ('z', 4)) n(tag, n)"
    twice = "(VALUES ('a', 1), ('a', 2)) n(tag, n)"
    for source in [
        f"LEFT JOIN {names} USING (tag)",
        f"FULL JOIN {names} ON t.tag IS NOT DISTINCT FROM n.tag",
        f"JOIN {twice} USING (tag)",
    ]:
        query = f"SELECT t.tag, n, count(*), sum(v) FROM {{}} t {source} GROUP BY ALL ORDER BY ALL"
        assert con.sql(query.format("t")).fetchall() == con.sql(query.format("frame")).fetchall()


@pytest.mark.parametrize(
    "value",
    [
        "[n]",
        "[n]::BIGINT[1]",
        "{'n': n}",
        "MAP {1: n}",
        "to_seconds(n)",
        "n > 0",
        "n::TINYINT",
        "CASE WHEN n < 0 THEN -9223372036854775808 ELSE 9223372036854775807 - n END",
        "18446744073709551615 - (n + 100)::UBIGINT",
        "n::HUGEINT * 10000000000000000000",
        "n::DECIMAL(38, 20)",
        "CASE n % 9 WHEN 1 THEN 'nan' WHEN 2 THEN '-nan' WHEN 3 THEN 'inf' ELSE n::TEXT END::FLOAT",
        "CASE n % 9 WHEN 1 THEN '-inf' WHEN 2 THEN '-0.0' ELSE n::TEXT END::DOUBLE",
        "'a long common start ' || n",
        "repeat(chr(1114111), abs(n)::INT % 5)",
        "unhex(repeat('ff', abs(n)::INT % 11))",
        "CASE WHEN n > 90 THEN DATE 'infinity' ELSE DATE '1970-01-01' + n::INT END",
        "md5(n::TEXT)::UUID",
        "['z', 'a', 'm'][abs(n) % 3 + 1]::ENUM('z', 'a', 'm')",
    ],
)
def test_top_n_finds_its_rows_whatever_the_marks_tell(value):
    """One part lacks the column, and some granules have only NULLs or none."""
    with olap.connect(config={"threads": 1}) as con:
        con.execute(
            "CREATE TEMP TABLE source AS SELECT i, CASE WHEN i NOT BETWEEN 32 AND 50 AND i <> 99"
            f" THEN {value} END AS v"
            " FROM (SELECT i, (i + 70) % 200 - 100 AS n FROM range(200) r(i))"
        )
        (type_,) = con.execute("SELECT typeof(v) FROM source").fetchone()
        con.execute(
            "CREATE TABLE t (i BIGINT) ENGINE = MergeTree SETTINGS index_granularity = 8;"
            f"INSERT INTO t VALUES (200); ALTER TABLE t ADD COLUMN v {type_};"
            "INSERT INTO t FROM source WHERE i < 120; INSERT INTO t FROM source WHERE i >= 120"
        )
        for order in ["ASC", "DESC", "ASC NULLS FIRST", "DESC NULLS FIRST"]:
            query = f"SELECT i FROM t ORDER BY v {order}, i DESC"
            everything = con.execute(query).fetchall()
            for count in (1, 25, 190):
                assert con.execute(f"{query} LIMIT {count}").fetchall() == everything[:count]


@pytest.mark.parametrize("order", ["k DESC, v", "k NULLS FIRST, v"])
def test_the_first_rows_of_partitions_are_looked_for_where_they_are_likeliest(con, order):
    window = f"row_number() OVER (PARTITION BY v % 1000 ORDER BY {order})"
    query = f"SELECT k, v FROM {{}} QUALIFY {window} <= 2 ORDER BY v"
    assert "best first by k" in analyze(con, query.format("t"))
    assert con.sql(query.format("t")).fetchall() == con.sql(query.format("frame")).fetchall()


@pytest.mark.parametrize("kind", ["INNER", "LEFT", "SEMI", "ANTI", "FULL"])
def test_a_top_n_stops_early_below_a_join_that_takes_each_row_on_its_own(con, kind):
    query = f"SELECT k, v FROM t {kind} JOIN range(9) ON v % 11 = range ORDER BY k, v LIMIT 20"
    con.execute("SET disabled_optimizers = 'read_in_order'")
    expected = con.sql(query).fetchall()
    con.execute("RESET disabled_optimizers")
    assert con.sql(query).fetchall() == expected
    assert ("up to the top-N's cutoff" in analyze(con, query)) == (kind != "FULL")


def test_few_join_keys_prune_a_table_that_happens_to_lie_in_their_order(con):
    con.execute("CREATE TABLE rising AS SELECT range AS id FROM range(600000)")
    query = "SELECT id FROM rising JOIN (VALUES (5), (599000), (-1)) v(id) USING (id) ORDER BY id"
    assert con.sql(query).fetchall() == [(5,), (599000,)]
    assert work(con, query)[1] == 2
