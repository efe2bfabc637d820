"""Sorts and other operators on the order of rows give the same answers when they spill."""

import logging

import pyarrow as pa
import pytest

import olap

ROWS = """
    SELECT i, hash(i) % 1000003 AS n, (hash(i + 1) % 7)::INTEGER AS few,
           CASE WHEN i % 11 > 0 THEN hash(i + 2) % 5000 / 8 END AS x,
           CASE WHEN i % 13 > 0 THEN repeat('ab', i % 30) || hash(i + 3) % 999 END AS s,
           repeat('/a/long/common/start', 4) || hash(i + 4) % 50000 AS url
    FROM range(50000) r(i)
"""


@pytest.fixture
def compare(caplog, tmp_path):
    def run(sql: str, **config) -> pa.Table:
        with olap.connect(config={"temp_directory": str(tmp_path), **config}) as con:
            return con.sql(sql).to_arrow_reader().read_all()

    def check(query: str, owner: str = "a sort", threads: int = 2) -> None:
        sql = f"WITH t AS ({ROWS}) {query}"
        with caplog.at_level(logging.INFO, "olap.spills"):
            got = run(sql, memory_limit="3MB", threads=threads, vector_size=128)
        assert f"{owner} does not fit" in caplog.text
        assert got.equals(run(sql, vector_size=128))
        assert not list(tmp_path.iterdir())

    return check


@pytest.mark.parametrize(
    "query",
    [
        "SELECT i, x, s FROM t ORDER BY n",
        "SELECT i, s FROM t ORDER BY s DESC NULLS FIRST, x",
        "SELECT i FROM t ORDER BY url",
        "SELECT [i, few], {'s': s, 'x': x} FROM t ORDER BY [few, n % 100] DESC",
        "SELECT i, s FROM t ORDER BY n, i LIMIT 40000",
        "SELECT i, s FROM t ORDER BY s, i LIMIT 10 OFFSET 45000",
        "SELECT i, s FROM t ORDER BY n OFFSET 49000",
        "SELECT i, s FROM (SELECT * FROM t ORDER BY url LIMIT 1000000000) ORDER BY s, i",
    ],
)
def test_a_spilled_sort_gives_the_same_rows(compare, query):
    compare(query)


@pytest.mark.parametrize("threads", [1, 4])
def test_ties_keep_the_order_of_the_input(compare, threads):
    compare("SELECT i, s FROM t ORDER BY few", threads=threads)


def test_the_inputs_of_a_union_share_the_memory(compare):
    parts = [f"SELECT n, {part} FROM range(8000) r(n)" for part in range(12)]
    compare(f"FROM ({' UNION ALL '.join(parts)}) ORDER BY n % 100")


def test_long_rows_are_merged_in_several_passes(compare):
    text = "repeat(i::VARCHAR, CASE WHEN i % 9000 = 5000 THEN 12000 ELSE 40 END)"
    compare(f"SELECT i, {text} FROM t ORDER BY n % 1000")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT i, url FROM t LIMIT 70% OFFSET 1234",
        "SELECT i, url FROM t USING SAMPLE 30% (reservoir, 5)",
        "SELECT i, url FROM t USING SAMPLE reservoir(35000 ROWS) REPEATABLE (5)",
        "FROM (SELECT i, url FROM t) POSITIONAL JOIN range(33333)",
    ],
)
def test_operators_that_count_rows_read_a_spilled_buffer(compare, query):
    compare(query, "a buffer")


def test_a_sorted_result_streams_to_its_reader():
    with olap.connect(config={"memory_limit": "16MB", "threads": 2}) as con:
        sql = "SELECT i, repeat('x', 200) || i FROM range(200000) r(i) ORDER BY -i"
        reader = con.sql(sql).to_arrow_reader(1000)
        assert reader.read_next_batch().column(0)[0].as_py() == 199999
        assert sum(len(batch) for batch in reader) == 199000


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    config = {"memory_limit": "8MB", "temp_directory": str(tmp_path / "file")}
    with olap.connect(config=config) as con, pytest.raises(olap.OperationalError, match="a sort"):
        con.execute("SELECT i FROM range(1000000) r(i) ORDER BY -i OFFSET 999999").fetchall()
