"""Which decoded blocks stay, and that none goes while a worker reads it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import olap
from olap._kernels.block_cache import cache_of

ROWS = 1_500_000
LIMIT = 64 << 20


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache") / "db"
    with olap.connect(folder) as con:
        wide = ", ".join(f"hash(i + {n}) AS c{n}" for n in range(4))
        con.execute(
            f"CREATE TABLE t AS SELECT md5(i::TEXT) AS text, {wide} FROM range({ROWS}) r(i)"
        )
    return folder


def cache_size(con):
    return cache_of(con._session.database.budget).size


@pytest.mark.parametrize(
    "column", ["bit_xor(c0), bit_xor(c1)", "max(text[3:]) FILTER (WHERE c0 % 4 = 0)"]
)
def test_one_pass_over_a_large_table_leaves_little_behind(folder, column):
    with olap.connect(folder, config={"memory_limit": LIMIT}) as con:
        con.execute(f"SELECT {column} FROM t")
        assert 0 < cache_size(con) <= LIMIT // 8 + (1 << 20)


def test_a_second_pass_is_kept_and_outlasts_a_first_over_other_columns(folder):
    with olap.connect(folder, config={"memory_limit": LIMIT}) as con:
        for _ in range(2):
            con.execute("SELECT bit_xor(c0) FROM t")
        con.execute("SELECT bit_xor(c1), bit_xor(c2), bit_xor(c3) FROM t")
        before = cache_size(con)
        assert before > 8 * ROWS + LIMIT // 16
        con.execute("SELECT bit_xor(c0) FROM t")
        assert cache_size(con) == before


def test_readers_race_with_evictions(folder):
    queries = [f"SELECT bit_xor(c{n}), max(text[{n + 2}:]) FROM t" for n in range(4)]
    with olap.connect(folder) as con:
        expected = [con.execute(each).fetchall() for each in queries]
    with olap.connect(folder, config={"memory_limit": LIMIT}) as con, ThreadPoolExecutor(4) as pool:

        def answer(query):
            with con.cursor() as cursor:
                return cursor.execute(query).fetchall()

        assert list(pool.map(answer, queries * 2)) == expected * 2
