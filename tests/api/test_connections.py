"""Connections, cursors, views, transactions and settings."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import olap

ENDLESS = "SELECT sum(range % 7) FROM range(1000000000000)"


def test_a_script_gives_its_last_result(con):
    script = "CREATE VIEW v(n) AS SELECT 41; SELECT n + ? FROM v;"
    assert con.execute(script, [1]).fetchall() == [(42,)]
    assert con.execute(" -- nothing\n").description is None


@pytest.mark.parametrize("sql", [None, b"SELECT 1", "SELECT '\ud800'"], ids=ascii)
def test_sql_must_be_text(con, sql):
    with pytest.raises(olap.ProgrammingError, match="SQL"):
        con.execute(sql)


def test_every_query_of_a_script_runs(con):
    with pytest.raises(olap.DataError):
        con.sql("SELECT ('x' || range)::INTEGER FROM range(3); SELECT 1")


def test_a_connection_is_also_a_pep_249_cursor(con):
    con.executemany("SELECT range AS n FROM range(?)", [[9], [3]])
    assert con.description[0][:2] == ("n", "BIGINT")
    assert (con.fetchone(), con.fetchmany(1), con.fetchall()) == ((0,), [(1,)], [(2,)])


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"database": 5}, olap.ProgrammingError),
        ({"cluster": object()}, olap.ProgrammingError),
        ({"dialect": "klingon"}, olap.ProgrammingError),
        ({"read_only": True}, olap.ProgrammingError),
    ],
)
def test_connections_that_are_refused(options, error):
    with pytest.raises(error):
        olap.connect(**options)


def test_after_close_only_finished_results_live_on(con):
    cursor, finished, lazy = con.cursor(), con.execute("SELECT 1"), con.sql("SELECT 2")
    con.close()
    assert finished.fetchall() == cursor.execute("SELECT 1").fetchall() == [(1,)]
    for use in lazy.fetchall, con.cursor, lambda: con.execute("SELECT 1"):
        with pytest.raises(olap.ProgrammingError, match="closed"):
            use()


def test_views(con):
    con.execute("CREATE VIEW Big AS SELECT 1 AS n; CREATE VIEW IF NOT EXISTS big AS SELECT 2")
    assert con.execute("FROM memory.main.BIG").fetchall() == [(1,)]
    con.execute("CREATE OR REPLACE VIEW big AS SELECT 3; CREATE TEMP VIEW big AS SELECT 4")
    assert con.execute("FROM big").fetchall() == [(4,)]
    assert con.cursor().execute("FROM big").fetchall() == [(3,)]
    con.execute("DROP VIEW big; DROP VIEW big; DROP VIEW IF EXISTS big")
    with pytest.raises(olap.ProgrammingError, match="big"):
        con.execute("FROM big")


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ("CREATE VIEW sales AS SELECT 2", "already exists"),
        ("CREATE VIEW w AS SELECT missing FROM sales", "missing"),
        ("CREATE VIEW w(a, b) AS SELECT 1", "2 columns"),
        ("CREATE VIEW elsewhere.w AS SELECT 1", "elsewhere"),
        ("DROP VIEW salse", 'Did you mean "sales"'),
        ("CREATE OR REPLACE VIEW sales AS FROM sales; FROM sales", "itself|nested"),
        ("COMMIT", "no transaction"),
        ("BEGIN; BEGIN", "already open"),
    ],
)
def test_mistakes_with_views_and_transactions(con, sql, complaint):
    con.execute("CREATE VIEW sales AS SELECT 1")
    with pytest.raises(olap.ProgrammingError, match=complaint):
        con.execute(sql)


def test_a_transaction_sees_its_snapshot_and_commits_whole(con):
    other = con.cursor()
    con.execute("CREATE VIEW a AS SELECT 1; BEGIN; CREATE VIEW b AS SELECT 2")
    other.execute("CREATE OR REPLACE VIEW a AS SELECT 10")
    assert con.execute("FROM a, b").fetchall() == [(1, 2)]
    with pytest.raises(olap.ProgrammingError):
        other.execute("FROM b")
    con.commit()
    assert other.execute("FROM a, b").fetchall() == [(10, 2)]


def test_rollback_undoes_all_kinds_of_change(con):
    con.execute("CREATE VIEW a AS SELECT 1")
    con.begin().execute("DROP VIEW a; CREATE TEMP VIEW a AS SELECT 2")
    assert con.rollback().execute("FROM a").fetchall() == [(1,)]


def test_the_second_of_two_conflicting_commits_fails(con):
    con.execute("BEGIN; CREATE VIEW a AS SELECT 1")
    con.cursor().execute("CREATE VIEW a AS SELECT 2")
    with pytest.raises(olap.OperationalError, match="run the transaction again"):
        con.commit()
    assert con.execute("FROM a").fetchall() == [(2,)]


def test_cursors_in_threads_keep_their_own_frames(con):
    con.register("shared", pa.table({"k": [100]}))

    def work(n):
        with con.cursor() as cursor:
            cursor.register("own", pa.table({"n": [n]}))
            return cursor.execute("SELECT n + k FROM own, shared").fetchone()[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == list(range(100, 140))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("threads", value) for value in (0, 1.5, "many", True, None)],
        *[("memory_limit", value) for value in ("1", "-1GB", "lots", "0MB")],
        ("vector_size", 65_537),
        ("disabled_optimizers", "runtime_filters, nonsense"),
        ("temp_directory", 3),
        ("thraeds", 1),
    ],
)
def test_bad_settings(con, name, value):
    with pytest.raises(olap.ProgrammingError, match=f"{name}|nonsense"):
        olap.connect(config={name: value})
    with pytest.raises(olap.ProgrammingError, match=f"{name}|nonsense"):
        con.execute(f"SET {name} = {value!r}")


def test_the_memory_limit_is_shared_and_can_be_reset(con):
    hungry = "SELECT len(list(range * 7919)) FROM range(2000000)"
    con.cursor().execute("SET memory_limit = '8MB'")
    with pytest.raises(olap.OperationalError, match="memory"):
        con.execute(hungry)
    assert con.execute(f"RESET memory_limit; {hungry}").fetchall() == [(2_000_000,)]


def test_describe_and_explain(con):
    con.register("t", pa.table({"n": [1], "s": ["x"]}))
    described = con.execute("DESCRIBE t").fetchall()
    assert [row[:3] for row in described] == [("n", "BIGINT", "YES"), ("s", "VARCHAR", "YES")]
    texts = [
        con.execute(f"EXPLAIN {mode} SELECT s, sum(n) FROM t GROUP BY s").fetchone()[1]
        for mode in ("", "PIPELINE", "ANALYZE")
    ]
    assert len(set(texts)) == 3
    assert all("Aggregate" in text for text in texts)


def test_interrupt_stops_the_query_and_not_the_next(con):
    done = threading.Event()

    def keep_interrupting():
        while not done.wait(0.02):
            con.interrupt()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(keep_interrupting)
        try:
            with pytest.raises(olap.OperationalError, match="interrupt"):
                con.execute(ENDLESS)
        finally:
            done.set()
    con.interrupt()
    assert con.execute("SELECT 1").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("before", "after"),
    [("(", ")"), ("", " + range"), ("abs(", ")")],
)
def test_deep_nesting_works_and_absurd_nesting_is_an_error(con, before, after):
    def nested(depth):
        try:
            sql = f"SELECT {before * depth}1{after * depth} FROM range(1)"
            return con.cursor().execute(sql).fetchall()
        except olap.ProgrammingError as error:
            return str(error)

    limit = sys.getrecursionlimit()
    with ThreadPoolExecutor(3) as pool:
        deep, absurd, shallow = pool.map(nested, [990, 60_000, 1])
    assert deep == shallow == [(1,)]
    assert absurd == [(1,)] or "deep" in absurd
    assert sys.getrecursionlimit() == limit


def test_a_query_does_not_import_pandas_or_polars(tmp_path):
    (tmp_path / "t.csv").write_text("n,day\n1,2024-01-01\n")
    script = (
        "import olap, sys;"
        "olap.sql('SELECT day, count(*) FROM \"t.csv\" JOIN range(3) ON n = range GROUP BY 1')"
        ".show();"
        "assert not {'pandas', 'polars', 'duckdb'} & set(sys.modules)"
    )
    prelude = f"import sys; sys.path[:] = {sys.path!r};"
    subprocess.run([sys.executable, "-c", prelude + script], cwd=tmp_path, check=True)
