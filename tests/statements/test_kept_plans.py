"""A query that is run again skips planning, unless anything that went into its plan has changed."""

import gc
import subprocess
import sys
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import olap
from olap.plan.printing import format_plan
from olap.statements import parsing, planning, rows

Steps = Callable[[], tuple[int, int]]


@pytest.fixture
def steps(monkeypatch: pytest.MonkeyPatch) -> Steps:
    """How often a query was bound and optimized since the last call."""
    counts = [0, 0]

    def count(place: int, stage: Callable[..., Any]) -> Callable[..., Any]:
        def counted(*arguments: Any) -> Any:
            counts[place] += 1
            return stage(*arguments)

        return counted

    monkeypatch.setattr(planning, "bind_query", count(0, planning.bind_query))
    monkeypatch.setattr(rows, "optimize", count(1, rows.optimize))

    def taken() -> tuple[int, int]:
        (bound, optimized), counts[:] = counts, [0, 0]
        return bound, optimized

    return taken


def twice(con: olap.Connection, query: str, *parameters: object) -> list[tuple[Any, ...]]:
    first = con.execute(query, parameters).fetchall()
    assert con.sql(query, parameters).fetchall() == first
    return first


@pytest.mark.parametrize(
    "query",
    [
        "SELECT 1",
        "SELECT count(*), min(k) FROM t",
        "SELECT s.a FROM t WHERE k = 9000",
        "SELECT count(*) FROM t a JOIN t b USING (k) WHERE a.k < 5 AND b.k > 2",
        "SELECT count(_part) FROM t",
        "SELECT count(*) FROM t FINAL",
        "SELECT doubled(x) FROM frame",
        "SELECT sum(x) FROM files",
        "SELECT 'a'::mood, sum(range) FROM range(5)",
    ],
)
def test_a_repeated_query_is_planned_once(
    con: olap.Connection, steps: Steps, tmp_path: Path, query: str
) -> None:
    pq.write_table(pa.table({"x": [1, 2]}), tmp_path / "a.parquet")
    con.register("frame", pa.table({"x": [1, 2]})).execute(f"""
        CREATE TABLE t ENGINE = ReplacingMergeTree ORDER BY k
            AS SELECT range AS k, {{'a': range}} AS s FROM range(20000);
        CREATE VIEW files AS FROM '{tmp_path}/*.parquet';
        CREATE MACRO doubled(x) AS 2 * x;
        CREATE TYPE mood AS ENUM ('a')""")
    steps()
    first = con.sql(query).fetchall()
    assert steps() == (1, 1)
    con.execute("CREATE TABLE other AS SELECT 1")
    steps()
    assert twice(con, query) == twice(con.cursor(), query) == first
    assert steps() == (0, 0)


@pytest.mark.parametrize(
    ("query", "change", "after"),
    [
        ("SELECT count(*) FROM t", "INSERT INTO t VALUES (7)", 3),
        ("SELECT count(*) FROM t WHERE x > 5", "INSERT INTO t VALUES (7)", 1),
        ("SELECT count(x) FROM t WHERE x IS NOT NULL", "UPDATE t SET x = NULL WHERE x = 1", 1),
        ("SELECT min(x) FROM t", "DELETE FROM t WHERE x = 1", 2),
        ("SELECT typeof(min(x)) FROM t", "ALTER TABLE t ALTER x TYPE BIGINT", "BIGINT"),
        ("SELECT max(x) FROM t", "CREATE OR REPLACE TABLE t AS SELECT 9 AS x", 9),
        ("SELECT max(x) FROM t", "CREATE TEMP TABLE t AS SELECT 9 AS x", 9),
        ("SELECT max(x) FROM t", "USE s", 5),
        ("SELECT max(x) FROM v", "CREATE OR REPLACE VIEW v AS FROM s.t", 5),
        ("SELECT max(x) FROM v", "INSERT INTO t VALUES (7)", 7),
        ("SELECT m(1)", "CREATE OR REPLACE MACRO m(a) AS a + 2", 3),
        ("SELECT abs(-1)", "CREATE MACRO abs(a) AS 8", 8),
        ("SELECT typeof(1::n)", "DROP TYPE n; CREATE TYPE n AS BIGINT", "BIGINT"),
        ("SELECT 7 / 2", "SET integer_division = true", 3),
        ("SELECT x FROM t ORDER BY x LIMIT 1", "SET default_order = 'desc'", 2),
        ("SELECT hour(to_timestamp(0))", "SET TimeZone = 'Asia/Tokyo'", 9),
        ("SELECT getvariable('a')", "SET VARIABLE a = 4", 4),
        ("SELECT current_setting('threads')", "SET threads = 77", 77),
        ("SELECT count(*) FROM duckdb_tables()", "DROP TABLE s.t", 1),
        ("SELECT count(*) FROM information_schema.tables", "DROP VIEW v", 2),
        ("SELECT count(*) FROM (DESCRIBE t)", "ALTER TABLE t ADD y INT", 2),
        ("SELECT count(*) FROM range((SELECT max(x) FROM t))", "INSERT INTO t VALUES (7)", 7),
        ("SELECT #1 FROM (PIVOT t ON x USING sum(x))", "INSERT INTO t VALUES (0)", 0),
    ],
)
def test_a_change_is_seen(con: olap.Connection, query: str, change: str, after: object) -> None:
    con.execute("""
        SET TimeZone = 'UTC';
        CREATE TABLE t (x INT); INSERT INTO t VALUES (1), (2);
        CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 5 AS x;
        CREATE VIEW v AS FROM t; CREATE MACRO m(a) AS a + 1; CREATE TYPE n AS INT""")
    assert twice(con, query) != [(after,)]
    con.execute(change)
    assert twice(con, query) == [(after,)]


def test_a_dropped_table_is_an_error_with_its_place(con: olap.Connection) -> None:
    con.execute("CREATE TABLE t (x INT)")
    twice(con, "FROM t")
    con.execute("DROP TABLE t")
    with pytest.raises(olap.ProgrammingError, match=r'no table "t"(.|\n)*line 1'):
        con.sql("FROM t")


def test_each_transaction_sees_its_own_rows(con: olap.Connection) -> None:
    query, other = "SELECT count(*) FROM t", con.cursor()
    con.execute("CREATE TABLE t AS SELECT 1 AS x")
    assert twice(con, query) == [(1,)]
    con.execute("BEGIN; INSERT INTO t VALUES (2)")
    assert (twice(con, query), twice(other, query), twice(con, query)) == ([(2,)], [(1,)], [(2,)])
    con.rollback()
    assert twice(con, query) == [(1,)]


def test_another_process_is_seen_and_gets_its_space_back(tmp_path: Path) -> None:
    with olap.connect(tmp_path) as con:
        con.execute("CREATE TABLE t AS SELECT hash(range) AS x FROM range(100000)")
        assert twice(con, "SELECT count(*) FROM t WHERE x > 0") == [(100000,)]
        assert list((tmp_path / "parts").iterdir())
        script = "import olap, sys; olap.connect(sys.argv[1]).execute('TRUNCATE t; CHECKPOINT')"
        subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
        assert not list((tmp_path / "parts").iterdir())
        assert twice(con, "SELECT count(*) FROM t WHERE x > 0") == [(0,)]


def test_the_optimizer_follows_its_settings(con: olap.Connection, steps: Steps) -> None:
    twice(con, "SELECT 1 + 2")
    con.execute("SET disabled_optimizers = 'constant_folding'")
    steps()
    twice(con, "SELECT 1 + 2")
    assert steps() == (0, 1)


def test_parameters_count_with_their_types(con: olap.Connection) -> None:
    for value in (1, 1.0, True, "1", 0.0, -0.0, None, [1], [1.0]):
        assert repr(twice(con, "SELECT ?", value)) == repr([(value,)])


def test_frames_are_those_of_the_moment(con: olap.Connection) -> None:
    query = "SELECT count(x), sum(x) FROM frame"
    values = np.array([1.0, 2.0])
    frame: object = {"x": values}
    assert con.execute(query).fetchall() == [(2, 3)]
    values[0] = 5
    assert con.execute(query).fetchall() == [(2, 7)]
    frame = pa.table({"x": [4, None]})
    assert con.execute(query).fetchall() == [(1, 4)]
    for column, answer in ([6, 7], (2, 13)), ([None, 7], (1, 7)):
        assert twice(con.register("frame", pa.table({"x": column})), query) == [answer]
    assert con.unregister("frame").execute(query).fetchall() == [(1, 4)]
    del frame


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_files_are_those_of_the_moment(con: olap.Connection, tmp_path: Path, ending: str) -> None:
    query = f"SELECT count(x), sum(x) FROM '{tmp_path}/*/*.{ending}' WHERE p = 1"

    def write(folder: str, name: str, values: str) -> None:
        (tmp_path / folder).mkdir(exist_ok=True)
        con.execute(f"COPY (SELECT unnest({values}) AS x) TO '{tmp_path}/{folder}/{name}.{ending}'")

    write("p=1", "a", "[1]")
    write("p=2", "a", "[100]")
    assert twice(con, query) == [(1, 1)]
    write("p=1", "a", "[2, NULL, 3]")
    assert twice(con, query) == [(2, 5)]
    write("p=1", "b", "[4]")
    assert twice(con, query) == [(3, 9)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT now()::VARCHAR",
        "SELECT moment()::VARCHAR",
        "SELECT random()",
        "SELECT uuid()",
        "SELECT nextval('numbers')",
        "SELECT drawn(1)",
        "FROM drawn_rows()",
        "SELECT max(range) FROM range((random() * 1e15)::BIGINT, 1e15::BIGINT, 1e15::BIGINT)",
    ],
)
def test_what_varies_is_not_frozen(con: olap.Connection, query: str) -> None:
    numbers = iter(range(9))
    con.create_function("drawn", lambda _: next(numbers), [int], int)
    registry = olap.api.extensions.Registry(con._session)
    registry.create_table_function("drawn_rows", lambda: pa.table({"n": [next(numbers)]}))
    con.execute("CREATE SEQUENCE numbers; CREATE MACRO moment() AS now()")
    answers = set()
    for _ in range(3):
        time.sleep(0.001)
        answers.add(con.execute(query).fetchone())
    assert len(answers) == 3
    assert next(numbers) in (0, 3)


def test_no_frame_or_table_is_kept_alive(con: olap.Connection) -> None:
    con.execute("CREATE TABLE t AS SELECT range AS x FROM range(50000)")
    frame = pa.table({"x": [1]})
    assert twice(con.register("f", frame), "FROM f JOIN t USING (x) WHERE t.x < 9") == [(1,)]
    with con._session.namespace.snapshot() as snapshot:
        held = [weakref.ref(frame), weakref.ref(snapshot.locate(["t"])[1].parts[0].data)]
    del frame, snapshot
    con.unregister("f").execute("DROP TABLE t; CHECKPOINT; CREATE TABLE u (x INT)")
    gc.collect()
    assert [each() for each in held] == [None, None]


def test_large_values_and_old_plans_are_not_kept(con: olap.Connection, steps: Steps) -> None:
    twice(con, "SELECT repeat('x', 100000)")
    assert steps() == (1, 2)
    twice(con, "SELECT length(?)", "x" * 100000)
    assert steps() == (2, 2)
    with mock.patch("olap.statements.recent._MOST_ENTRIES", 2):
        for name in "abca":
            twice(con, f"SELECT 1 AS {name}")
    assert steps() == (4, 4)


_KEYED = """
    CREATE TABLE t ENGINE = MergeTree ORDER BY k AS
    SELECT range AS k, (range % 100)::TINYINT AS small, 's' || range % 1000 AS s, {'a': range} AS n,
        DATE '2020-01-01' + (range % 300)::INT AS day, nullif(range % 7, 0) / 2 AS half
    FROM range(30000);
    CREATE VIEW shifted AS SELECT k + 1 AS k, 5 AS small, s FROM t;
    CREATE VIEW joined AS SELECT a.k, b.s FROM t a JOIN t b ON a.k = b.k + 1"""


def test_lookups_share_one_plan_and_use_the_index(
    con: olap.Connection, steps: Steps, monkeypatch: pytest.MonkeyPatch
) -> None:
    con.execute(_KEYED)
    for key in range(10000, 10003):
        con.sql(f"SELECT k FROM t WHERE k = {key}").fetchall()
        con.execute("SELECT k FROM t WHERE k = ?", [key])
    steps()
    monkeypatch.setattr(parsing, "parse", None)
    monkeypatch.setattr(rows, "Execution", spy := mock.Mock(wraps=rows.Execution))
    for key in range(10003, 30000, 5000):
        assert con.sql(f"SELECT k FROM t WHERE k = {key}").fetchall() == [(key,)]
        assert "1/4 granules" in format_plan(spy.call_args.args[0].plan)
        assert twice(con, "SELECT k FROM t WHERE k = ?", key) == [(key,)]
    assert steps() == (0, 0)


@pytest.mark.parametrize("dialect", ["duckdb", "clickhouse"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*), min(k) FROM t WHERE k = {}",
        "SELECT k FROM t AS u WHERE {} > u.small AND k < {} ORDER BY small, k LIMIT 3",
        "SELECT count(*) FROM t WHERE k BETWEEN {} AND {} AND small = 7",
        "SELECT count(*) FROM t WHERE small IN ({}, {}) AND half <> {}",
        "SELECT count(*) FROM t WHERE s >= {} AND day < {}::DATE",
        "SELECT small % 2 AS odd, count(*) FROM t WHERE odd = {} GROUP BY 1",
        "SELECT max(n.a) FROM t WHERE n.a <= {}",
        "SELECT {}, count(*) FROM t WHERE k < {} -- it's {}",
        "SELECT count(*) FROM shifted WHERE k <= {} AND small = {}",
        "SELECT count(*) FROM joined WHERE k < {}",
    ],
)
def test_a_shape_answers_as_its_text_does(tmp_path: Path, query: str, dialect: str) -> None:
    families = [
        ["0", "1", "5", "7"],
        ["127", "128", "255", "300"],
        ["-1", "-7", "-0"],
        ["2147483647", "2147483648", "0000000007"],
        ["0.5", "7.0", "2.5"],
        ["1e2", "1e9"],
        ["'7'", "'s'", "'1'", "''''"],
        ["'2020-01-05'", "'2020-13-05'", "'2020-07-01'", "'s5' || '55'"],
        ["NULL"],
    ]

    def outcome(text: str) -> object:
        try:
            return con.sql(text).fetchall()
        except olap.Error as error:
            return str(error)

    with olap.connect(tmp_path) as con:
        con.execute(_KEYED)
    random = Random(query)
    with olap.connect(tmp_path, dialect=dialect) as con:
        for _ in range(5):
            chosen = random.choices(families, k=3)
            for _ in range(6):
                text = query.format(*map(random.choice, chosen))
                with mock.patch.object(con._session.database, "texts", parsing.ParsedTexts()):
                    expected = outcome(text)
                assert outcome(text) == expected, text


def test_a_shape_sees_new_rows_and_types(con: olap.Connection) -> None:
    con.execute("CREATE TABLE t (k INT)")
    for key in range(4):
        con.execute("INSERT INTO t VALUES (?)", [key])
        assert twice(con, f"FROM t WHERE k = {key}") == [(key,)]
        assert twice(con, "FROM t WHERE k = ?", key) == [(key,)]
    con.execute("ALTER TABLE t ALTER k TYPE DOUBLE USING k / 2")
    assert twice(con, "FROM t WHERE k = 7") == []
    assert twice(con, "FROM t WHERE k = ?", 1.5) == [(1.5,)]
