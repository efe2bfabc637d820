"""How an insert larger than its share of memory is cut into sorted parts."""

from itertools import pairwise

import pytest

import olap

ROWS = 600_000


def load(con: olap.Connection, key: str) -> list[int]:
    """The sizes of the parts, in the order in which they are scanned."""
    con.execute("BEGIN")  # so that no merge joins them
    con.execute(f"CREATE TABLE t ORDER BY k AS SELECT {key} AS k, i FROM range({ROWS}) r(i)")
    return [size for (size,) in con.execute("SELECT rows FROM system.parts").fetchall()]


def test_unsorted_rows_become_stably_sorted_parts() -> None:
    with olap.connect(config={"memory_limit": "64MB"}) as con:
        sizes = load(con, "i * 7919 % 1000")
        found = con.execute("FROM t").fetchnumpy()
    assert len(sizes) > 1
    rows = list(zip(found["k"].tolist(), found["i"].tolist(), strict=True))
    for start, stop in pairwise([sum(sizes[:count]) for count in range(len(sizes) + 1)]):
        assert rows[start:stop] == sorted((i * 7919 % 1000, i) for i in range(start, stop))


def test_sorted_rows_become_one_part() -> None:
    with olap.connect(config={"memory_limit": "64MB"}) as con:
        assert load(con, "i // 3") == [ROWS]


@pytest.mark.parametrize(
    "values",
    [
        "(NULL), (1)",
        "('NaN'::DOUBLE), (1), ('-inf'::DOUBLE)",
        "(INTERVAL 40 DAY), (INTERVAL 1 MONTH)",
        "([1, NULL]), ([1, 2])",
        "({'a': NULL}), ({'a': 1})",
        "('é'), ('z')",
    ],
)
def test_keys_sort_as_in_a_query(con: olap.Connection, values: str) -> None:
    con.execute(f"CREATE TABLE t ORDER BY k AS FROM (VALUES {values}) v(k)")
    expected = con.execute(f"SELECT k::TEXT FROM (VALUES {values}) v(k) ORDER BY v.k").fetchall()
    assert con.execute("SELECT k::TEXT FROM t").fetchall() == expected
