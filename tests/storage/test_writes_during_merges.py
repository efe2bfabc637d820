"""A writer whose parts are merged away by another connection still changes the right rows."""

import pytest

import olap


@pytest.fixture(params=["memory", "folder"])
def pair(request, tmp_path):
    """Two connections. The rows of t's two parts interleave, so a merge renumbers them."""
    with olap.connect(tmp_path) if request.param == "folder" else olap.connect() as writer:
        writer.execute("CREATE TABLE t (k BIGINT, v BIGINT) ENGINE = MergeTree ORDER BY k")
        for start in (0, 1):
            writer.execute(f"INSERT INTO t SELECT i, 0 FROM range({start}, 10, 2) r(i)")
        with olap.connect(tmp_path) if request.param == "folder" else writer.cursor() as other:
            yield writer, other


def test_through_a_chain_of_merges(pair):
    writer, other = pair
    writer.execute("BEGIN; DELETE FROM t WHERE k IN (3, 4); UPDATE t SET v = 1 WHERE k = 9")
    other.execute("DELETE FROM t WHERE k = 0; OPTIMIZE TABLE t FINAL")
    other.execute("INSERT INTO t VALUES (-1, 0); DELETE FROM t WHERE k = 5")
    other.execute("OPTIMIZE TABLE t FINAL; CHECKPOINT")
    writer.commit()
    expected = [(-1, 0), (1, 0), (2, 0), (6, 0), (7, 0), (8, 0), (9, 1)]
    assert other.execute("FROM t ORDER BY k").fetchall() == expected


@pytest.mark.parametrize("merges_before", range(3))
def test_the_same_row_conflicts_wherever_in_the_chain_it_went(pair, merges_before):
    writer, other = pair
    writer.execute("BEGIN; UPDATE t SET v = 1 WHERE k = 3")
    for merges in range(3):
        if merges == merges_before:
            other.execute("UPDATE t SET v = 2 WHERE k = 3")
        if merges < 2:
            other.execute("INSERT INTO t VALUES (-1, 0); OPTIMIZE TABLE t FINAL")
    with pytest.raises(olap.OperationalError, match="same rows"):
        writer.commit()
    assert writer.execute("SELECT v FROM t WHERE k = 3").fetchall() == [(2,)]
