"""Every aggregate: its examples, its answers against DuckDB's, and its stored states."""

import math
import random

import duckdb
import pyarrow as pa
import pytest

import olap
from olap.functions.aggregate_declarations.declaring import AGGREGATES

EXAMPLES = {sql: value for each in AGGREGATES.values() for sql, value in each.examples.items()}

TYPED = [
    "n::TINYINT",
    "(n + 100)::UBIGINT",
    "n::HUGEINT * 100000000000000000000",
    "(n / 4)::FLOAT",
    "f",
    "(n / 4)::DECIMAL(9, 2)",
    "n > 0",
    "s",
    "DATE '1970-01-01' + n::INTEGER",
    "n * INTERVAL 1 HOUR",
    "CASE WHEN n > -30 THEN [s, NULL] END",
    "CASE WHEN n > -30 THEN {'a': n, 'b': [f]} END",
]
OF_ANY_TYPE = [
    "list({x})",
    "list({x} ORDER BY s DESC NULLS FIRST, i)",
    "list(DISTINCT {x} ORDER BY {x}) FILTER (WHERE i % 3 > 0)",
    "first({x})",
    "last({x})",
    "any_value({x})",
    "first({x} ORDER BY n NULLS FIRST, -i)",
    "last({x} ORDER BY s, i)",
    "any_value({x} ORDER BY -i)",
    "arg_min({x}, -i)",
    "arg_max_null({x}, i % 1000 * 1000 + i // 1000)",
    "arg_max(i, {x}) IS NULL",
    "arg_min({x}, -i, 3)",
    "min({x}, 3)",
    "max({x}, 200)",
    "quantile_disc({x}, 0.3)",
    "quantile_disc({x}, [0.9, 0, 0.55])",
    "histogram({x})::VARCHAR",
    "entropy({x})",
    "list_aggregate(list({x}), 'max')",
    "list_aggregate(list({x}), 'list')",
]
OF_NUMBERS = [
    *(f"{name}(f)" for name in ("median", "mad", "sem", "fsum", "favg")),
    *(f"{name}(f)" for name in ("skewness", "kurtosis", "kurtosis_pop")),
    *(f"{name}(f, n)" for name in AGGREGATES if name.startswith(("corr", "covar", "regr"))),
    *(f"{name}(n::SMALLINT)" for name in ("bit_and", "bit_or", "bit_xor", "median", "mad")),
    "product(1 + f / 100)",
    "geomean(n + 100)",
    "weighted_avg(n, i + 1)",
    "quantile_cont(f, [0.1, 0.5, 1])",
    "quantile_cont(n, -0.2)",
    "quantile_disc(n, 0.2 ORDER BY n DESC)",
    "median(n::DECIMAL(6, 0))",
    "median(n::DECIMAL(30, 1))",
    "mad(n::DECIMAL(6, 1))",
    "median(DATE '2020-01-01' + n::INTEGER)",
    "mad(DATE '2020-01-01' + n::INTEGER)",
    "median(n * INTERVAL 1 HOUR)",
    "median(s)",
    "avg(TIMESTAMP '2020-01-01' + n * INTERVAL 1 SECOND)",
    "decimal_average((n / 4)::DECIMAL(9, 2))",
    "mode(n ORDER BY i)",
    "histogram(n, [10, -10, 0])",
    "histogram_exact(s, ['a', 'text number 7'])",
    "string_agg(s, '; ')",
    "string_agg(DISTINCT n, '' ORDER BY n DESC)",
    "sum(DISTINCT n) FILTER (WHERE i % 2 = 0)",
    "count(DISTINCT 1) FILTER (WHERE n > 30)",
    "covar_pop(DISTINCT n // 10, n % 3)",
    "list_sum(list(n))",
    "list_aggr(list(f), 'quantile_cont', [0.5, 0.6])",
]
# The arguments of a state, and the constants that finish it.
STORED = {
    **dict.fromkeys(["list", "first", "last", "mode", "histogram", "median"], ("[s]", "")),
    **dict.fromkeys(["approx_count_distinct", "entropy"], ("i % 700", "")),
    **dict.fromkeys(["arg_min", "arg_max_null", "arg_min_nulls_last"], ("s, [n, i]", "")),
    **dict.fromkeys(["corr", "regr_slope"], ("f, n", "")),
    **dict.fromkeys(["skewness", "fsum", "mad", "sem", "bit_xor"], ("n", "")),
    "product": ("1 + f / 100", ""),
    "avg": ("n * INTERVAL 1 DAY", ""),
    "decimal_average": ("n::DECIMAL(20, 3)", ""),
    "string_agg": ("s", ", '-'"),
    "quantile_cont": ("f", ", [0.2, 0.7]"),
    "quantile_disc": ("s", ", 0.9"),
    "approx_quantile": ("n", ", 0.5"),
}


def table(rows):
    rng = random.Random(rows)
    numbers = [rng.choice([None, *[rng.randrange(-40, 40)] * 5]) for _ in range(rows)]
    columns = {
        "i": range(rows),
        "g": [min(rng.randrange(60), rng.randrange(60)) for _ in numbers],
        "n": numbers,
        "f": [rng.choice([None, *[rng.uniform(-9, 9)] * 5]) for _ in numbers],
        "s": [rng.choice([None, "", f"text number {rng.randrange(-5, 20)}"]) for _ in numbers],
    }
    return pa.Table.from_batches(pa.table(columns).to_batches(100))


def agree(got, expected):
    if isinstance(expected, dict):
        return agree(list(got.items()), list(expected.items()))
    if isinstance(expected, list | tuple):
        return got is not None and len(got) == len(expected) and all(map(agree, got, expected))
    if isinstance(expected, float) and got is not None:
        both_nan = math.isnan(got) and math.isnan(expected)
        return both_nan or math.isclose(got, expected, rel_tol=1e-7, abs_tol=1e-9)
    return got == expected


@pytest.fixture(scope="module")
def engines():
    with olap.connect(config={"threads": 3}) as ours, duckdb.connect() as theirs:
        theirs.execute("SET threads = 1")
        for each in (ours, theirs):
            each.register("t", table(700))
        yield ours, theirs


def check(engines, calls):
    for ending in ("", "WHERE i < 0", "GROUP BY g ORDER BY g"):
        ours, theirs = (
            each.execute(f"SELECT {', '.join(calls)} FROM t {ending}").fetchall()
            for each in engines
        )
        assert len(ours) == len(theirs)
        for got, expected in zip(ours, theirs, strict=True):
            rows = zip(calls, got, expected, strict=True)
            assert [row for row in rows if not agree(*row[1:])] == []


@pytest.mark.parametrize("sql", EXAMPLES)
def test_example(con, sql):
    rows = "(VALUES (1), (2), (2), (NULL), (5)) AS t(x)"
    assert agree(con.sql(f"SELECT {sql} FROM {rows}").fetchall(), [(EXAMPLES[sql],)])


@pytest.mark.parametrize("value", TYPED)
def test_values_of_any_type_agree_with_duckdb(engines, value):
    check(engines, [call.format(x=value) for call in OF_ANY_TYPE])


@pytest.mark.parametrize("call", OF_NUMBERS)
def test_numbers_agree_with_duckdb(engines, call):
    check(engines, [call])


@pytest.mark.parametrize("name", STORED)
def test_merged_states_give_what_the_aggregate_does(engines, name):
    values, constants = STORED[name]
    con = engines[0]
    expected = con.execute(f"SELECT {name}({values}{constants}) FROM t").fetchall()
    states = f"SELECT i // 90 AS p, {name}State({values}) AS s FROM t GROUP BY p ORDER BY p"
    halves = f"SELECT p // 4 AS q, {name}MergeState(s) AS s FROM ({states}) GROUP BY q ORDER BY q"
    got = con.execute(f"SELECT {name}Merge(s{constants}) FROM ({halves})").fetchall()
    assert agree(got, expected)


@pytest.mark.parametrize("name", STORED)
def test_changed_states_are_refused_or_give_a_value(engines, name):
    values, constants = STORED[name]
    con, call = engines[0], f"{name}State({values})"
    ((good, type_),) = con.execute(f"SELECT {call}, typeof({call}) FROM t WHERE i < 4").fetchall()
    cut = [good[:size] for size in range(len(good))]
    changed = [
        good[:at] + bytes([byte]) + good[at + 1 :]
        for at in range(len(good))
        for byte in (0, 1, 2, 0x80, 0xFF)
    ]
    con.register("states", pa.table({"i": range(len(cut + changed)), "s": cut + changed}))
    accepted = f"(SELECT i, TRY_CAST(s AS {type_}) AS s FROM states) WHERE s IS NOT NULL"
    assert con.execute(f"SELECT min(i) FROM {accepted}").fetchall() == [(len(cut) + 1,)]
    try:
        con.execute(
            f"SELECT {name}Merge(s{constants})::VARCHAR FROM {accepted} GROUP BY i"
        ).fetchall()
    except olap.DataError as error:
        assert "out of range" in str(error)


@pytest.mark.parametrize("groups", [3, 40_000])
def test_rows_come_in_the_order_of_the_source_on_any_thread(groups):
    rows = "SELECT range AS i FROM range(280000) UNION ALL SELECT range FROM range(280000, 320000)"
    with olap.connect(config={"threads": 4}) as con:
        wrong = con.execute(f"""
            SELECT count(*) FILTER (WHERE NOT is_right), count(*) FROM (
                SELECT list(i) = list(i ORDER BY i) AND first(i) = min(i) AND last(i) = max(i)
                    AND mode(i) = min(i) AND arg_max(i, 0, 3) = min(i, 3)
                    AND string_agg('a long text ' || i) = string_agg('a long text ' || i ORDER BY i)
                    AND median(i) = (min(i) + max(i)) / 2 AS is_right
                FROM ({rows}) GROUP BY i % {groups})""").fetchall()
    assert wrong == [(0, groups)]


@pytest.mark.parametrize("count", [256, 257, 3000, 20_000, 300_000])
@pytest.mark.parametrize("value", ["x", "x / 8", "'a rather long text ' || x"])
def test_distinct_values_are_estimated_closely(con, value, count):
    rows = f"(SELECT range % {count} AS x FROM range(300000))"
    ((estimate,),) = con.execute(f"SELECT approx_count_distinct({value}) FROM {rows}").fetchall()
    assert estimate == pytest.approx(count, rel=0.05 * (count > 256))


def test_quantiles_and_common_values_are_estimated_closely(con):
    ((digest, sample, common),) = con.execute("""
        SELECT approx_quantile(x, [0, 0.01, 0.5, 0.99, 1]), reservoir_quantile(x, [0.1, 0.5]),
               approx_top_k(CASE WHEN x % 10 = 0 THEN -1 WHEN i > 390000 THEN -2 ELSE x END, 2)
        FROM (SELECT range AS i, range * 7919 % 400000 AS x FROM range(400000))""").fetchall()
    assert digest == pytest.approx([0, 4000, 200_000, 396_000, 399_999], abs=400)
    assert sample == pytest.approx([40_000, 200_000], abs=10_000)
    assert common == [-1, -2]


def test_collected_rows_count_against_the_memory_limit():
    with olap.connect(config={"memory_limit": "16MB"}) as con:
        for call in (
            "median(range)",
            "list(range)",
            "mode(range)",
            "sum(range / 2 ORDER BY range)",
        ):
            with pytest.raises(olap.OperationalError, match="out of memory"):
                con.execute(f"SELECT {call} FROM range(5000000)").fetchall()
        assert con.execute("SELECT list(range) FROM range(2)").fetchall() == [([0, 1],)]
