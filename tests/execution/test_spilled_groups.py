"""Aggregation, DISTINCT, LIMIT BY and buffers give under a small memory limit what they give with
memory to spare, and leave nothing behind."""

import logging
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pytest

import olap

ROWS = """(
    SELECT i, nullif(i * 7919 % 40009, 5) AS k, CASE WHEN i % 11 > 0 THEN i % 997 END AS v,
        CASE WHEN i % 13 > 0 THEN repeat((i * 31 % 50021)::VARCHAR, 4 + i % 17) END AS s
    FROM range(80000) r(i)
)"""
MANY_GROUPS = "SELECT repeat(i::VARCHAR, 20) AS s, count(*) FROM range({}) r(i) GROUP BY s"
SMALL = {"memory_limit": "5MB", "vector_size": 256}

needs_proc = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="lists open files")


def run(query: str, **config: object) -> pa.Table:
    with olap.connect(config=config) as con:
        return con.sql(query).to_arrow_reader().read_all()


@pytest.fixture
def spills(caplog):
    caplog.set_level(logging.INFO, "olap.spills")
    return caplog


@pytest.fixture
def check(spills):
    def same_in_little_memory(query: str, owner: str, order: str | None, threads: int = 2) -> None:
        expected = run(query, threads=1)
        assert not spills.messages
        got = run(query, threads=threads, **SMALL)
        assert any(message.startswith(owner) for message in spills.messages)
        if order is not None:
            got, expected = got.sort_by(order), expected.sort_by(order)
        assert len(expected) > 0
        assert got.equals(expected)

    return same_in_little_memory


@pytest.mark.parametrize(
    ("key", "calls"),
    [
        ("k", "count(*), sum(v), avg(v), min(i), first(v), last(v), arg_max(i, v)"),
        ("s", "count(v), sum(i) FILTER (v < 500), bit_xor(i)"),
        (
            "CASE WHEN i % 3 > 0 THEN s ELSE 'the one key that most rows have' END",
            "sum(i), last(i)",
        ),
        ("k", "min(s), max(s), first(s), last(s), arg_min(s, v), any_value(s)"),
        ("k % 2000", "list(s), string_agg(s, '-'), list(i) FILTER (v > 100)"),
        ("k % 2000", "list(s ORDER BY v, i), string_agg(s, '' ORDER BY i DESC), max(s, 3)"),
        ("k % 20000", "median(v), quantile_disc(i, [0.1, 0.9]), mode(v), histogram(v)"),
        ("k % 5000", "approx_count_distinct(s), uniqExact(s), groupBitmap(i::UINTEGER)"),
        ("k % 30000", "list({'a': s, 'b': [v, i]}), sumArray([v, i]), sumMap([v % 3], [i])"),
        ("CASE WHEN i % 2 = 0 THEN k END", "min(s), count(*), last(s)"),
    ],
)
def test_aggregates(check, key, calls):
    check(f"SELECT {key} AS g, {calls} FROM {ROWS} GROUP BY g", "an aggregation", "g")


@pytest.mark.parametrize("threads", [1, 5])
def test_the_order_of_the_source_holds_across_pipelines_and_threads(check, threads):
    both = f"(FROM {ROWS} WHERE i % 2 = 0 UNION ALL FROM {ROWS} WHERE i % 2 = 1)"
    query = f"SELECT k % 5000 AS g, list(s), first(s), last(i) FROM {both} GROUP BY g"
    check(query, "an aggregation", "g", threads)


def test_keys_that_are_not_their_own_bytes(check):
    groups = f"SELECT [s, 'x'] AS l, k / 4 AS f, min(i) AS i, count(*) FROM {ROWS} GROUP BY l, f"
    check(groups, "an aggregation", "i")


@pytest.mark.parametrize(
    ("query", "order"),
    [
        (f"SELECT DISTINCT s FROM {ROWS}", "s"),
        (f"SELECT count(DISTINCT s), sum(DISTINCT i), count(*) FROM {ROWS}", None),
        (f"SELECT k, count(DISTINCT s), sum(DISTINCT v), max(s) FROM {ROWS} GROUP BY k", "k"),
        (f"SELECT s FROM {ROWS} UNION SELECT s || '1' FROM {ROWS}", "s"),
    ],
    ids=["select", "without keys", "by key", "union"],
)
def test_distinct(check, query, order):
    check(query, "a DISTINCT", order)


@pytest.mark.parametrize("operator", ["EXCEPT", "INTERSECT", "EXCEPT ALL", "INTERSECT ALL"])
def test_set_operations(check, operator):
    check(f"SELECT s FROM {ROWS} {operator} SELECT s FROM {ROWS} WHERE i % 3 = 0", "a", "s")


def test_grouping_sets(check):
    groups = (
        f"SELECT 4 * min(i) + grouping(s, k) AS g, s, k, sum(v) FROM {ROWS} GROUP BY CUBE (s, k)"
    )
    check(groups, "an aggregation", "g")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT list(repeat(i::VARCHAR, 100)) AS s FROM range(60000) r(i) GROUP BY i % 120",
        "SELECT DISTINCT repeat(i::VARCHAR, 500) AS s FROM range(50000) r(i)",
        "SELECT i AS s FROM range(60000) r(i) LIMIT 1 BY repeat((i % 55000)::VARCHAR, 600)",
    ],
    ids=["inputs", "groups", "limit by"],
)
def test_a_bucket_that_is_too_large_is_split(check, query):
    check(f"SELECT count(*), bit_xor(hash(s)) FROM ({query})", "a", None)


def test_a_range_of_a_sorted_table_spills(tmp_path, spills):
    groups = "SELECT a, count(*) AS n, max(repeat(b::VARCHAR, 8)) AS s FROM t GROUP BY a, b"
    query = f"SELECT count(*), sum(n * n), bit_xor(hash(s || a)) FROM ({groups})"
    with olap.connect(tmp_path, config={"threads": 2}) as con:
        con.execute("CREATE TABLE t (a INT, b INT) ENGINE = MergeTree ORDER BY a")
        con.execute("INSERT INTO t SELECT i // 131072, i % 100000 FROM range(600000) r(i)")
        assert "range by range" in str(con.execute(f"EXPLAIN PIPELINE {query}").fetchall())
        expected = con.execute(query).fetchall()
        con.execute("SET memory_limit = '12MB'")
        assert con.execute(query).fetchall() == expected
    assert spills.messages


@pytest.mark.parametrize("grouping", ["", "GROUP BY i < 0"])
def test_one_group_must_fit(grouping):
    with pytest.raises(olap.OperationalError, match=r"out of memory.*memory_limit"):
        run(f"SELECT median(i) FROM range(1000000) r(i) {grouping}", **SMALL)


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT DISTINCT ON (s) i, s, [k, v] FROM {ROWS}",
        f"SELECT DISTINCT ON (s) i, s FROM {ROWS} ORDER BY v, i DESC",
        f"SELECT i, s FROM {ROWS} LIMIT 2 OFFSET 1 BY coalesce(s, ''), k % 2",
        f"SELECT i FROM {ROWS} LIMIT 1 BY s LIMIT 50000",
    ],
    ids=["in order", "sorted", "offset", "limited"],
)
def test_limit_by(check, query):
    check(query, "a DISTINCT ON", None)


def test_limit_by_keeps_no_keys_of_rows_that_are_sorted_by_them(spills):
    latest = f"SELECT DISTINCT ON (s) s, i FROM {ROWS} ORDER BY s, i DESC"
    assert run(latest, **SMALL) == run(f"SELECT s, max(i) AS i FROM {ROWS} GROUP BY s ORDER BY s")
    assert not any("DISTINCT ON" in message for message in spills.messages)


@pytest.mark.parametrize(
    "query",
    [
        f"WITH c AS MATERIALIZED (SELECT *, [s] AS l FROM {ROWS}) "
        "SELECT s, l FROM c WHERE k < 20000 UNION ALL SELECT NULL, l FROM c",
        f"(FROM {ROWS} UNION ALL FROM {ROWS}) OFFSET 79990",
    ],
    ids=["shared", "ordered"],
)
def test_buffers(check, query):
    check(query, "a buffer", None)


def open_files(folder: Path, process: object = "self") -> list[str]:
    targets = []
    for link in Path(f"/proc/{process}/fd").iterdir():
        with suppress(OSError):  # closed meanwhile
            targets.append(os.readlink(link))
    return [each for each in targets if each.startswith(f"{folder}/") and "(deleted)" in each]


@pytest.fixture
def on_spill(spills):
    """Calls what is appended to it, on the worker that begins to spill."""
    calls = []

    def notice(record):
        for call in calls:
            call()
        return True

    spills.handler.addFilter(notice)
    yield calls
    spills.handler.removeFilter(notice)


@needs_proc
def test_files_lie_in_the_folder_of_the_database_and_go_with_the_query(tmp_path, on_spill):
    seen = []
    on_spill.append(lambda: seen.extend(open_files(tmp_path)))
    with olap.connect(tmp_path, config=SMALL) as con:
        con.sql(MANY_GROUPS.format(100000)).to_arrow_reader().read_all()
        assert len(seen) == 1
        assert not open_files(tmp_path)
        con.execute(f"SET temp_directory = '{tmp_path.parent}'; RESET temp_directory")
        assert con.execute("SELECT current_setting('temp_directory')").fetchone() == (
            str(tmp_path),
        )


@needs_proc
def test_files_go_after_an_error_and_an_interrupt(tmp_path, on_spill, spills):
    failing = MANY_GROUPS.replace("count(*)", "sum((i * 10000)::INT)").format(300000)
    with olap.connect(config={**SMALL, "temp_directory": tmp_path}) as con:
        with pytest.raises(olap.DataError) as kept:
            con.execute(failing).fetchall()
        assert spills.messages
        assert not open_files(tmp_path), kept
        on_spill.append(con.interrupt)
        with pytest.raises(olap.OperationalError, match="interrupted") as kept:
            con.execute(MANY_GROUPS.format(10**10)).fetchall()
        assert not open_files(tmp_path), kept
    assert not list(tmp_path.iterdir())


def start(script: str, folder: Path) -> subprocess.Popen:
    config = {**SMALL, "temp_directory": str(folder)}
    opening = f"import olap; con = olap.connect(config={config})\n"
    command = [sys.executable, "-c", opening + script]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@needs_proc
def test_a_kill_leaves_no_file(tmp_path):
    script = f"""
import logging
logging.basicConfig(level="INFO")
con.execute({MANY_GROUPS.format(10**10)!r}).fetchall()
"""
    with start(script, tmp_path) as child:
        try:
            assert "spills to disk" in child.stdout.readline()
            assert open_files(tmp_path, child.pid)
        finally:
            child.send_signal(signal.SIGKILL)
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_a_clear_error_after_which_the_connection_works(tmp_path):
    script = f"""
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
try:
    con.execute({MANY_GROUPS.format(300000)!r}).fetchall()
except olap.OperationalError as error:
    print(error)
print(len(con.execute({MANY_GROUPS.format(100)!r}).fetchall()))
"""
    with start(script, tmp_path) as child:
        error, count = child.stdout.read().splitlines()
    assert f"cannot spill to '{tmp_path}'" in error
    assert "SET temp_directory" in error
    assert count == "100"
