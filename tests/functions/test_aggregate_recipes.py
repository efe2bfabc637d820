"""ClickHouse's aggregates: their examples, their states, and their answers on many rows."""

import itertools
import random
import threading
import time

import pyarrow as pa
import pytest

import olap
from olap.functions.aggregates.reductions import RECIPES

EXAMPLES = {sql: value for each in RECIPES.values() for sql, value in each.examples.items()}

# A name, its parameters and its arguments.
STORED = [
    ("anyLast", "", "s"),
    ("argMax", "", "[s], f"),
    ("uniq", "", "s, n"),
    ("groupArray", "(5)", "(s, n)"),
    ("groupArrayLast", "(5)", "s"),
    ("groupArraySorted", "(4)", "s"),
    ("groupUniqArray", "", "[n % 3]"),
    ("topKWeighted", "(3)", "s, i"),
    ("quantiles", "(0.1, 0.5)", "n"),
    ("quantileExactLow", "", "toDate(i)"),
    ("quantileTiming", "(0.3)", "f"),
    ("quantileTDigestWeighted", "(0.3)", "n, i % 3 + 1"),
    ("sumMap", "", "[s, 'all'], [n, 1]"),
    ("maxMap", "", "map(i % 2, s)"),
    ("groupArrayForEach", "", "[s, 'x']"),
    ("uniqExactMapForEach", "", "[map(s, n)]"),
    ("sumDistinct", "", "n"),
    ("avgWeighted", "", "n, i"),
    ("windowFunnel", "(9, 'strict_increase')", "i, n > 5, n < -5, n = 0"),
    ("sequenceCount", "('(?1)(?t<3)(?2)')", "i, n > 0, n < 0"),
]


@pytest.fixture(scope="module")
def con():
    rng = random.Random(5)
    rows = range(300)
    columns = {
        "i": pa.array(rows, pa.uint16()),
        "n": [rng.choice([None, *[rng.randrange(-9, 10)] * 5]) for _ in rows],
        "f": [rng.uniform(0, 90) for _ in rows],
        "s": [f"a text that is long, {rng.randrange(12)}" for _ in rows],
    }
    with olap.connect(dialect="clickhouse", config={"threads": 3}) as connection:
        connection.register("t", pa.table(columns))
        yield connection


def value(con, sql):
    [(result,)] = con.execute(sql).fetchall()
    return result


@pytest.mark.parametrize("sql", EXAMPLES)
def test_example(con, sql):
    rows = "values('x Nullable(Int32)', 1, 2, 2, NULL, 5)"
    assert value(con, f"SELECT {sql} FROM {rows}") == EXAMPLES[sql]


@pytest.mark.parametrize(("name", "parameters", "arguments"), STORED)
def test_merged_states_give_what_the_aggregate_does(con, name, parameters, arguments):
    state, merge = f"{name}State{parameters}({arguments})", f"{name}Merge"
    states = f"SELECT intDiv(i, 40) AS p, {state} AS a FROM t GROUP BY p ORDER BY p"
    halves = (
        f"SELECT intDiv(p, 3) AS q, {merge}State{parameters}(a) AS b FROM ({states}) GROUP BY q"
    )
    expected = value(con, f"SELECT {name}{parameters}({arguments}) FROM t")
    assert value(con, f"SELECT {merge}{parameters}(b) FROM ({halves} ORDER BY q)") == expected
    assert value(con, f"SELECT finalizeAggregation({state}) FROM t") == expected


@pytest.mark.parametrize(("name", "parameters", "arguments"), STORED)
def test_changed_states_are_refused_or_give_a_value(con, name, parameters, arguments):
    state = f"{name}State{parameters}({arguments})"
    good = value(con, f"SELECT {state} FROM t WHERE i < 3")
    type_ = value(con, f"SELECT typeof({state}) FROM t WHERE i < 3")
    cut = [good[:size] for size in range(len(good))]
    changed = [
        good[:at] + bytes([byte]) + good[at + 1 :]
        for at in range(len(good))
        for byte in (0, 1, 2, 0x80, 0xFF)
    ]
    accepted = f"(SELECT i, TRY_CAST(s AS {type_}) AS a FROM states) WHERE a IS NOT NULL"
    with olap.connect() as reader:
        reader.register("states", pa.table({"i": range(len(cut + changed)), "s": cut + changed}))
        assert value(reader, f"SELECT min(i) FROM {accepted}") == len(cut) + 1
        try:
            merged = f"SELECT {name}Merge{parameters}(a) FROM {accepted} GROUP BY i"
            reader.execute(merged).to_arrow_table()
        except olap.DataError as error:
            assert "overflow" in str(error) or "cannot cast" in str(error)


def test_parameters_and_states_mean_clickhouses_aggregates_in_the_default_dialect():
    with olap.connect() as con:
        states = "SELECT quantileState(range) AS s FROM range(4)"
        assert value(con, "SELECT quantile(range, 0.5) FROM range(4)") == 1
        assert value(con, "SELECT quantile(0.5)(range) FROM range(4)") == 1.5
        assert value(con, f"SELECT quantileMerge(s) FROM ({states})") == 1.5
        assert value(con, "SELECT sumOrDefault(range) FROM range(0)") == 0
        assert value(con, "SELECT medianForEach([range, 1]) FROM range(4)") == [1.5, 1]


def test_stored_states_open_in_the_other_dialect(tmp_path):
    with olap.connect(tmp_path, dialect="clickhouse") as con:
        con.execute(
            "CREATE TABLE t (a AggregateFunction(groupConcat('\\'\\\\'), String)) ORDER BY ()"
        )
        con.execute(
            "INSERT INTO t SELECT groupConcatState('\\'\\\\')(toString(number)) FROM numbers(2)"
        )
    with olap.connect(tmp_path) as con:
        assert value(con, "SELECT finalizeAggregation(a) FROM t") == "0'\\1"


@pytest.mark.parametrize("count", [65_536, 65_537, 250_000])
def test_uniq_is_exact_for_small_sets_and_close_for_large_ones(con, count):
    rows = f"(SELECT number % {count} AS x FROM numbers(300000))"
    states = f"SELECT uniqState(toString(x)) AS a FROM {rows} GROUP BY x % 7"
    close = pytest.approx(count, rel=0.012 * (count > 65_536))
    assert value(con, f"SELECT uniq(x) FROM {rows}") == close
    assert value(con, f"SELECT uniqMerge(a) FROM ({states})") == close


@pytest.mark.parametrize("piece", [3000, 20_000, 290_000])
def test_merged_samples_stand_for_all_their_values(con, piece):
    states = (
        f"SELECT quantileState(number) AS a FROM numbers(300000) GROUP BY intDiv(number, {piece})"
    )
    got = value(con, f"SELECT quantilesMerge(0.1, 0.5, 0.98)(a) FROM ({states})")
    assert got == pytest.approx([30_000, 150_000, 294_000], abs=9000)


def test_the_first_and_last_values_are_those_of_the_source_on_any_thread(con):
    got = con.execute("""
        SELECT groupArray(2)(number), groupArrayLast(2)(number), anyLast(nullIf(number, 399999)),
               sumForEach([1, number % 2]), sumMap([number % 3], [1]).2
        FROM numbers(400000)""").fetchall()
    sums = [400_000, 200_000], [133_334, 133_333, 133_333]
    assert got == [([0, 1], [399_998, 399_999], 399_998, *sums)]


def longest_chain(events, window):
    """Of distinct rows, by trying every order."""
    for length in (3, 2, 1):
        for chain in itertools.permutations(events, length):
            times = [time for time, _ in chain]
            in_steps = all(bits >> step & 1 for step, (_, bits) in enumerate(chain))
            if in_steps and times == sorted(times) and times[-1] - times[0] <= window:
                return length
    return 0


def test_a_row_is_one_step_at_most_with_strict_once(con):
    rng = random.Random(1)
    users = [[(rng.randrange(4), rng.randrange(8)) for _ in range(4)] for _ in range(300)]
    rows = [{"user": u, "at": t, "bits": b} for u, each in enumerate(users) for t, b in each]
    con.register("events", pa.Table.from_pylist(rows))
    got = con.execute("""
        SELECT windowFunnel(1, 'strict_once')(at, bits % 2 = 1, bits % 4 >= 2, bits >= 4)
        FROM events GROUP BY user ORDER BY user""").fetchall()
    assert got == [(longest_chain(each, 1),) for each in users]


def test_windows_and_patterns_count_the_seconds_of_a_timestamp():
    with olap.connect() as con:
        got = con.execute("""
            SELECT windowFunnel(2)(ts, i = 0, i = 1, i = 2),
                   sequenceMatch('(?1)(?t>1)(?2)')(ts, i = 0, i = 1),
                   sequenceMatch('(?1)(?t>2)(?2)')(ts, i = 0, i = 1)
            FROM (SELECT range AS i, TIMESTAMP '2020-01-01' + i * INTERVAL '1.1 s' AS ts
                  FROM range(3))""").fetchall()
        assert got == [(2, True, False)]


def test_both_zeros_are_one_value_inside_a_list():
    with olap.connect() as con:
        con.register("t", pa.table({"x": [[1.0], [0.0], [-0.0]]}))
        got = con.execute("""
            SELECT mode(x), entropy(x) < 1, cardinality(histogram(x)), len(groupUniqArray(x))
            FROM t""").fetchall()
        assert got == [([0.0], True, 2, 2)]


def test_an_interrupt_ends_the_sort_of_one_large_group():
    keys = "repeat('x', 60) || hash(range)"  # slow to compare, so the sort takes most of the time
    query = f"SELECT len(list(range ORDER BY {keys})) FROM range(250000)"
    with olap.connect(config={"threads": 1}) as con:
        start = time.process_time()
        con.execute(query).fetchall()
        end = time.process_time()

        def interrupt_halfway():
            while time.process_time() - end < (end - start) / 2:
                time.sleep(0.002)
            con.interrupt()

        watcher = threading.Thread(target=interrupt_halfway)
        watcher.start()
        with pytest.raises(olap.OperationalError, match="interrupted"):
            con.execute(query).fetchall()
        watcher.join()
        assert time.process_time() - end < 0.8 * (end - start)
