"""Distributed tables and ON CLUSTER, on three shards."""

import pytest

import olap

TABLES = """
CREATE TABLE own ON CLUSTER default (k BIGINT, s VARCHAR) ENGINE = MergeTree ORDER BY k;
CREATE TABLE spread ON CLUSTER default AS own ENGINE = Distributed(default, default, own, k)
"""


@pytest.fixture
def con(coordinator):
    coordinator.execute(TABLES)
    return coordinator


def test_a_second_connection_reads_what_the_first_wrote(con, client):
    con.execute("INSERT INTO spread SELECT range - 50, range::VARCHAR FROM range(100)")
    with olap.connect(cluster=client.scheduler.address) as second:
        assert second.execute("SELECT count(*), sum(k) FROM spread").fetchall() == [(100, -50)]
        assert second.execute("SHOW TABLES").fetchall() == [("own",), ("spread",)]
        joined = "spread GLOBAL JOIN own USING (k) WHERE k GLOBAL IN (SELECT 1)"
        assert second.execute(f"SELECT k FROM {joined}").fetchall() == [(1,)]
