"""An insert's rows come from a client at its own pace, and are stored all or not at all."""

import threading

import pyarrow as pa
import pytest
from asking import Client, in_background, refused, wait_for

from olap.types import BIGINT, VARCHAR, Field

KEYS = [Field("k", BIGINT)]


def keys(*values: int) -> pa.RecordBatch:
    return pa.record_batch([pa.array(values, pa.int64())], ["k"])


@pytest.fixture
def client(server):
    client = Client(server)
    client.rows("""
        CREATE OR REPLACE TABLE t (
            k UInt16, s String DEFAULT toString(k), n Nullable(String) DEFAULT 'none',
            m UInt8 MATERIALIZED 1
        ) ENGINE = MergeTree ORDER BY k
    """)
    return client


@pytest.mark.parametrize("batches", [0, 1, 5])
def test_columns_go_by_name_and_the_others_take_defaults(client, batches):
    with client.start("INSERT INTO t FORMAT CSV\n'") as job:
        assert [column.name for column in job.expected] == ["k", "s", "n"]
        assert (job.format, job.data_offset) == ("CSV", 25)
        job.insert(KEYS, map(keys, range(batches)))
        assert job.progress().written_rows == batches
    expected = [(k, str(k), "none") for k in range(batches)]
    assert client.rows("SELECT * FROM t ORDER BY k") == expected


def test_an_omitted_value_is_not_a_null(client):
    rows = pa.record_batch({"n": [None, None, "x"], "k": [1, 2, 3], "": [True, False, False]})
    with client.start("INSERT INTO t (k, n) VALUES") as job:
        assert job.nullable_defaults == ["n"]
        job.insert([Field("n", VARCHAR), *KEYS], [rows], omitted=["n"])
    assert client.rows("SELECT n FROM t ORDER BY k") == [("none",), (None,), ("x",)]


def test_what_crosses_as_a_string_comes_back(server, client):
    with server.connect("duckdb") as con:
        con.execute("""
            CREATE TABLE etl AS SELECT TIME '10:30' AS c, INTERVAL 3 DAY AS i, '\\xff'::BLOB AS b,
                [1, 2]::INT[2] AS a, sumState(2) AS s
        """)
        with client.start("SELECT * FROM etl") as job:
            batches = list(job.batches())
        with client.start("INSERT INTO etl VALUES") as job:
            job.insert(job.expected, batches)
        merged = "SELECT count(*), sumMerge(s) FROM etl GROUP BY c, i, b, a"
        assert con.execute(merged).fetchall() == [(2, 4)]


def test_a_late_failure_stores_nothing(client):
    def cut_off():
        yield from map(keys, range(4))
        raise ConnectionResetError

    with pytest.raises(ConnectionResetError), client.start("INSERT INTO t VALUES") as job:
        job.insert(KEYS, cut_off())
    with refused("INCORRECT_DATA"), client.start("INSERT INTO t VALUES") as job:
        job.insert(KEYS, map(keys, [1, 2, 3, 2**16]))
    assert client.value("SELECT count() FROM t") == 0


def test_stalled_clients_hold_up_nobody(server, client):
    """There are many more of them than a query has threads."""
    go_on, waiting = threading.Event(), []

    def slowly():
        yield from map(keys, range(3))
        waiting.append(None)
        go_on.wait()
        yield keys(3)

    def insert():
        with Client(server).start("INSERT INTO t VALUES") as job:
            job.insert(KEYS, slowly())

    readers = [Client(server).start("SELECT * FROM system.numbers") for _ in range(12)]
    for reader in readers:
        next(reader.__enter__().batches())
    inserts = [in_background(insert) for _ in range(12)]
    wait_for(lambda: len(waiting) == 12)
    client.rows("INSERT INTO t (k) SELECT 9 FROM numbers(5)")
    client.rows("OPTIMIZE TABLE t FINAL")
    assert client.value("SELECT count() FROM t") == 5
    go_on.set()
    for reader, pending in zip(readers, inserts, strict=True):
        reader.__exit__(None, None, None)
        pending.result(60)
    assert client.value("SELECT count() FROM t") == 5 + 12 * 4


def test_a_closed_session_rolls_back(server, client):
    other = Client(server)
    other.rows("BEGIN")
    other.rows("INSERT INTO t (k) VALUES (1)")
    other.session.close()
    assert client.value("SELECT count() FROM t") == 0
    with refused("SESSION_NOT_FOUND"):
        other.rows("COMMIT")
