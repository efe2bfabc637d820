"""Joins under a small memory_limit, and sort-merge joins, against the hash join in memory."""

import gc
import logging
import os
import threading
import time
from contextlib import contextmanager
from functools import cache

import pytest

import olap

LIMIT = "6MB"
# Both sides have NULL keys, repeated keys, keys that the other lacks, and computed strings, which
# a join must copy. The right one takes about twice the limit.
LEFT = """(
    SELECT i AS id, nullif(i * 7919 % 30011, i % 30011 // 20 * 20) AS k, i % 5 AS m,
        repeat('left ', 3 + i % 9) || i AS text, [i, NULL] AS list
    FROM range(12000) t(i)
    UNION ALL SELECT -i, NULL, 0, NULL, NULL FROM range(1, 40) t(i)
) a"""
RIGHT = """(
    SELECT i AS id, CASE WHEN i % 97 > 0 THEN i * 104729 % 26003 END AS k, i % 3 AS m,
        CASE WHEN i % 11 > 0 THEN repeat('right ', 40 + i % 13) || i END AS text,
        {'n': i, 'word': 'a word that is not short ' || i} AS record
    FROM range(36000) t(i)
) b"""
# One key of this side is too big for memory.
SKEWED = f"""(
    SELECT id, CASE WHEN id % 8 > 0 THEN 7919 ELSE k END AS k, m, text, record FROM {RIGHT}
) b"""
A, B = "a.id, a.text, a.list", "b.id, b.text, b.record"
KINDS = {
    **dict.fromkeys(("INNER", "LEFT", "RIGHT", "FULL"), f"{A}, {B}"),
    **dict.fromkeys(("SEMI", "ANTI"), A),
}


def connect(**config):
    con = olap.connect(config={"threads": 2, "vector_size": 256, **config})
    con.execute("SET disabled_optimizers = 'join_order'")  # the sides stay as they are written
    return con


@pytest.fixture(scope="module")
def in_memory():
    with connect() as con:
        yield cache(lambda query: con.sql(query).fetchall())


@pytest.fixture
def algorithm():
    return "hash"


@pytest.fixture
def tight(algorithm):
    with connect(memory_limit=LIMIT, join_algorithm=algorithm) as con:
        yield con


@pytest.fixture
def spills(caplog):
    @contextmanager
    def expect():
        caplog.clear()
        with caplog.at_level(logging.INFO, logger="olap.spills"):
            yield
        assert any(each.startswith("a join") for each in caplog.messages)

    return expect


@pytest.fixture
def agree(in_memory, tight, spills):
    def check(columns, rest):
        query = f"SELECT count(*), sum(hash({columns})) FROM {rest}"
        expected = in_memory(query)
        assert expected[0][0] > 0
        with spills():
            assert tight.sql(query).fetchall() == expected

    return check


def reading_text(condition):
    """The condition, and one that is always true but has the table hold the long strings."""
    return f"{condition} AND b.text IS DISTINCT FROM a.text || b.id"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("right", "algorithm"), [(RIGHT, "sort_merge"), (SKEWED, "hash")], ids=["even", "skewed"]
)
def test_each_kind_with_a_further_condition(agree, kind, right):
    on = reading_text("a.k = b.k AND (a.id + b.id) % 3 > 0")
    agree(KINDS[kind], f"{LEFT} {kind} JOIN {right} ON {on}")


@pytest.mark.parametrize(
    "on",
    [
        "a.k::DOUBLE = b.k::DOUBLE AND a.m = b.m",
        "repeat(a.k || ',', 9) = repeat(b.k || ',', 9)",
        "a.k IS NOT DISTINCT FROM b.k",
        "[a.k, 1] = [b.k, 1]",
    ],
)
def test_keys_of_other_shapes(agree, on):
    agree(KINDS["FULL"], f"{LEFT} FULL JOIN {RIGHT} ON {on}")


@pytest.mark.parametrize("word", ["EXISTS", "NOT EXISTS"])
@pytest.mark.parametrize("further", ["", "AND a.id % 7 <> b.id % 7"])
def test_the_right_forms_of_semi_and_anti(in_memory, tight, spills, word, further):
    huge = "(SELECT i AS id, i % 9000 AS k FROM range(200000) t(i)) a"
    query = (
        f"SELECT count(*), sum(hash({B})) FROM {SKEWED}"
        f" WHERE {word} (FROM {huge} WHERE a.k = b.k {further})"
    )
    expected = in_memory(query)
    tight.execute("RESET disabled_optimizers")
    assert "join right" in tight.sql(f"EXPLAIN PIPELINE {query}").fetchone()[-1]
    with spills():
        assert tight.sql(query).fetchall() == expected


@pytest.mark.parametrize("where", ["", "WHERE k IS NOT NULL", "WHERE k = 7919"])
def test_in_knows_of_nulls_in_other_partitions(agree, where):
    values = f"SELECT repeat(k || ',', 70) FROM {SKEWED} {where}"
    agree(f"a.id, repeat(a.k || ',', 70) IN ({values})", LEFT)


def test_a_correlated_mark(agree):
    agree(f"a.id, a.text < ANY (SELECT b.text FROM {SKEWED} WHERE b.k = a.k)", LEFT)


def test_a_single_join_keeps_its_match_while_pages_turn(agree):
    value = f"SELECT b.text FROM {SKEWED} WHERE b.k = a.k AND b.id BETWEEN a.id AND a.id"
    agree(f"a.id, ({value})", "(SELECT i AS id, 7919 + i % 2 AS k FROM range(200) t(i)) a")


def test_a_single_join_refuses_a_second_row(tight):
    with pytest.raises(olap.DataError, match="more than one row"):
        tight.sql(f"SELECT max((SELECT text FROM {RIGHT} WHERE b.k = a.k)) FROM {LEFT}").fetchall()


@pytest.mark.parametrize("kind", ["SEMI", "ANTI"])
def test_one_key_is_too_big_on_both_sides(agree, kind):
    left = SKEWED.removesuffix("b") + "a"
    agree("a.id, a.text", f"{left} {kind} JOIN {SKEWED} ON {reading_text('a.k = b.k + b.id % 2')}")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("on", ["a.k = b.k OR a.id = b.id", "a.m <> b.m AND a.k <> b.k"])
def test_joins_without_an_equality(in_memory, spills, kind, on):
    left = f"(FROM {LEFT} WHERE id BETWEEN -1 AND 3) a"
    on = on if "<>" in on and kind not in ("SEMI", "ANTI") else reading_text(f"({on})")
    query = f"SELECT count(*), sum(hash({KINDS[kind]})) FROM {left} {kind} JOIN {RIGHT} ON {on}"
    with connect(memory_limit=LIMIT) as con, spills():
        assert con.sql(query).fetchall() == in_memory(query)


@pytest.mark.parametrize(("kind", "name"), [("", ">="), ("LEFT", "<")])
def test_an_asof_join_with_a_key(agree, kind, name):
    on = f"a.m + a.k % 9 = b.id % 50 AND a.id {name} b.id"
    agree(f"{A}, {B}", f"{LEFT} ASOF {kind} JOIN {RIGHT} ON {on}")


@pytest.mark.parametrize(
    "select",
    [
        f"SELECT id, list, (SELECT text FROM {RIGHT} WHERE b.id = a.k) FROM {{}}",
        f"SELECT id, text, repeat(k || ',', 70) IN (SELECT repeat(k || ',', 70) FROM {RIGHT})"
        " FROM {}",
        f"SELECT a.id, b.text, b.record FROM {{}} JOIN {RIGHT} ON a.k = b.id LIMIT 50 OFFSET 900",
    ],
    ids=["single", "mark", "inner"],
)
def test_a_sorted_left_side_keeps_its_order(in_memory, tight, spills, select):
    query = select.replace("{}", f"(FROM {LEFT} WHERE id < 3000 ORDER BY m, id DESC) a")
    with spills():
        assert tight.sql(query).fetchall() == in_memory(query)


def test_a_range_join_says_that_it_is_out_of_memory(tight):
    with pytest.raises(olap.OperationalError, match="out of memory"):
        tight.sql(f"SELECT max(b.text) FROM {LEFT} ASOF JOIN {RIGHT} ON a.id >= b.id").fetchall()


def test_runtime_filters_pass_all_that_match(agree):
    many = "range(300000) a(id)"
    agree("a.id, b.text", f"{many} JOIN {RIGHT} ON a.id = b.k")


def test_joins_above_and_below_a_join(agree):
    third = RIGHT.removesuffix("b") + "c"
    joined = f"{LEFT} FULL JOIN {RIGHT} ON a.k = b.k LEFT JOIN {third} ON c.id = b.k"
    agree(f"{A}, {B}, c.text", joined)
    agree(f"{A}, b.text, c.text", f"{LEFT} JOIN ({RIGHT} JOIN {third} ON c.id = b.k) ON a.k = b.id")


def test_strings_outlast_their_partition(in_memory, tight):
    query = (
        f"SELECT a.m, min(b.text), max(a.text) FROM {LEFT} JOIN {RIGHT} USING (k)"
        " GROUP BY ALL ORDER BY ALL"
    )
    assert tight.sql(query).fetchall() == in_memory(query)


def test_under_a_grouping_and_a_sort_that_spill_too(in_memory):
    groups = f"SELECT b.text, count(*) AS n FROM {LEFT} RIGHT JOIN {RIGHT} USING (k) GROUP BY 1"
    query = f"{groups} ORDER BY n, b.text"
    with connect(memory_limit="16MB") as con:
        assert con.sql(query).fetchall() == in_memory(query)


def test_in_a_recursion(agree):
    step = f"SELECT b.k, n + 1, b.text FROM r JOIN {RIGHT} ON r.k = b.id WHERE n < 3"
    walk = f"WITH RECURSIVE r(k, n, text) AS (SELECT i, 0, '' FROM range(9) t(i) UNION ALL {step})"
    agree("k, n, text", f"({walk} FROM r)")


def test_limits_streams_and_numbering_above(in_memory, tight):
    rows = f"SELECT a.id, b.text FROM {LEFT} LEFT JOIN {RIGHT} USING (k)"
    count = in_memory(f"SELECT count(*) FROM ({rows})")[0][0]
    assert sum(each.num_rows for each in tight.sql(rows).to_arrow_reader(1000)) == count
    assert len(tight.sql(f"{rows} LIMIT 700 OFFSET 5").fetchall()) == 700
    one_pipeline = f"FROM range(9000) a(k) JOIN {RIGHT} USING (k)"
    numbered = f"SELECT count(*), max(n) FROM (SELECT row_number() OVER () n, text {one_pipeline})"
    query = f"{numbered} WHERE n > 0 OR text = ''"
    assert tight.sql(query).fetchall() == in_memory(query)


def test_explain_analyze_counts_the_rows_on_both_sides_of_the_cut(tight):
    query = f"SELECT max(text) FROM range(500) a(id) LEFT JOIN {RIGHT} USING (id)"
    lines = tight.sql(f"EXPLAIN ANALYZE {query}").fetchone()[-1].splitlines()
    place = next(number for number, line in enumerate(lines) if "join left" in line)
    assert "(500 rows" in lines[place - 1]
    assert "(500 rows" in lines[place]


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="lists open files by /proc")
def test_an_interrupt_leaves_no_file_open(tmp_path):
    def open_files():
        links = [os.path.realpath(f"/proc/self/fd/{each}") for each in os.listdir("/proc/self/fd")]
        return [link for link in links if link.startswith(str(tmp_path))]

    def interrupt_once_spilled():
        deadline = time.monotonic() + 20
        while not open_files() and time.monotonic() < deadline:
            time.sleep(0.005)
        seen.extend(open_files())
        con.interrupt()

    seen = []
    query = "SELECT count(*) FROM range(10) a(i) LEFT JOIN range(10000000000) b(i) USING (i)"
    with connect(memory_limit=LIMIT, temp_directory=str(tmp_path)) as con:
        thread = threading.Thread(target=interrupt_once_spilled)
        gc.disable()
        try:
            thread.start()
            with pytest.raises(olap.OperationalError, match="interrupted"):
                con.sql(query).fetchall()
            thread.join()
            assert seen
            assert not open_files()
        finally:
            gc.enable()


@pytest.mark.parametrize("kind", KINDS)
def test_sort_merge_in_memory(in_memory, kind):
    joined = f"{LEFT} {kind} JOIN {RIGHT} ON a.k = b.k"
    query = f"SELECT count(*), sum(hash({KINDS[kind]})) FROM {joined}"
    with connect(join_algorithm="sort_merge") as con:
        assert "Sort-merge join" in con.sql(f"EXPLAIN PIPELINE {query}").fetchone()[-1]
        assert con.sql(query).fetchall() == in_memory(query)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("SORT_MERGE", "sort_merge"),
        ("full_sorting_merge", "sort_merge"),
        ("grace_hash", "hash"),
        ("default", "auto"),
        ("direct, parallel_hash", "auto"),
    ],
)
def test_the_names_of_the_algorithms(con, given, meant):
    con.execute(f"SET join_algorithm = '{given}'")
    assert con.sql("SELECT current_setting('join_algorithm')").fetchall() == [(meant,)]


def test_an_unknown_algorithm_is_refused(con):
    with pytest.raises(olap.ProgrammingError, match="'auto', 'hash' or 'sort_merge'"):
        con.execute("SET join_algorithm = 'hash, quick'")
    with pytest.raises(olap.NotSupportedError, match="Give it by SET"):
        con.execute("SELECT 1 SETTINGS join_algorithm = 'hash'")
