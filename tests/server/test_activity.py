"""Watching and stopping statements: the lists, KILL QUERY, the metrics, and an orderly stop."""

import gc
import threading
from contextlib import suppress

import pyarrow as pa
import pytest
from asking import ENDLESS, Client, in_background, refused, wait_for

from olap import Error
from olap.server.limits import Limits
from olap.types import BIGINT, Field


def running(client, query_id):
    sql = "SELECT count() FROM system.processes WHERE query_id = {id:String} AND read_rows > 0"
    wait_for(lambda: client.value(sql, parameters={"id": query_id}))


def test_a_query_is_listed_and_can_be_killed(server):
    victim, admin = Client(server, "ana"), Client(server)
    pending = victim.in_background(ENDLESS, query_id="long")
    running(admin, "long")
    with refused("SESSION_IS_LOCKED"):
        victim.rows("SELECT 1")
    with refused("QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING"):
        Client(server, "ana").rows("SELECT 1", query_id="long")
    assert len(admin.rows("KILL QUERY WHERE 1 TEST")) == 1
    killed = admin.rows("KILL QUERY WHERE query_id = 'long' SYNC")
    assert killed == [("finished", "long", "ana", ENDLESS)]
    with refused("QUERY_WAS_CANCELLED"):
        pending.result(60)
    assert len(admin.rows("SHOW PROCESSLIST")) == 1
    assert victim.value("SELECT 1") == 1


def test_a_killed_write_is_rolled_back(server):
    client = Client(server)
    pending = Client(server).in_background(
        f"CREATE TABLE made ENGINE = Memory AS {ENDLESS}", query_id="write"
    )
    running(client, "write")
    client.rows("KILL QUERY WHERE query_id = 'write'")
    with refused("QUERY_WAS_CANCELLED"):
        pending.result(60)
    assert not client.value("EXISTS made")


def test_a_read_only_user_sees_and_kills_only_their_own(server):
    admin, viewer = Client(server), Client(server, "viewer", read_only=True)
    other, own = Client(server), Client(server, "viewer", read_only=True)
    pending = [other.in_background(ENDLESS, query_id="a"), own.in_background(ENDLESS, query_id="b")]
    running(admin, "a")
    running(admin, "b")
    assert [row[1] for row in viewer.rows("KILL QUERY WHERE 1 SYNC")] == ["b"]
    assert viewer.rows("SELECT DISTINCT user FROM system.query_log") == [("viewer",)]
    with refused("READONLY"):
        admin.rows("KILL QUERY WHERE 1", read_only=True)
    assert not pending[0].done()
    other.session.close()
    for each in pending:
        with refused("QUERY_WAS_CANCELLED"):
            each.result(60)


def test_a_waiting_job_lets_its_protocol_look_at_the_client(server):
    def vanish():
        assert job.progress().total_rows > 0
        raise BrokenPipeError

    job = Client(server).start(ENDLESS)
    job.on_wait = vanish
    with pytest.raises(BrokenPipeError), job:
        list(job.batches())


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT max(k) FROM pinned",
        "SELECT intDiv(1, k - k) FROM pinned",
        "SELECT * FROM pinned SETTINGS max_result_rows = 1",
        "SELECT max(k + number) FROM system.numbers, pinned SETTINGS max_execution_time = 0.05",
    ],
)
def test_a_job_that_has_ended_keeps_no_parts(server, sql, request):
    """An idle server collects no garbage, so it must not take a collection to free them."""
    client = Client(server)
    client.rows("CREATE TABLE pinned ENGINE = Log AS SELECT rand() AS k FROM numbers(100000)")
    assert any((server.folder / "parts").iterdir())
    gc.disable()
    request.addfinalizer(gc.enable)
    with suppress(Error), client.start(sql) as job:
        list(job.batches())
    client.rows("DROP TABLE pinned")
    assert not any((server.folder / "parts").iterdir())


def test_the_log_is_bounded_and_keeps_no_secrets_or_data(start_server):
    client = Client(start_server(limits=Limits(log_entries=6)))
    client.rows("SELECT 'forgotten'")
    client.rows("CREATE TABLE t (s String) ENGINE = Memory")
    client.rows("INSERT INTO t VALUES ('private'), ('private')")
    client.rows("SELECT s FROM t WHERE s = {s:String}", parameters={"s": "private"})
    client.rows("SET s3_secret_access_key = 'private'")
    with pytest.raises(Exception, match="USER"):
        client.rows("CREATE USER bo IDENTIFIED BY 'private'")
    with refused("NOT_IMPLEMENTED"):
        client.rows("SELECT * FROM s3('bucket', 'id', 'private')")
    log = client.rows(
        "SELECT type, read_rows, written_rows, result_rows, exception_code > 0, query, exception"
        " FROM system.query_log"
    )
    assert "private" not in str(log) and "forgotten" not in str(log)
    assert log[1][2] == 2 and log[1][5] == "INSERT INTO t VALUES"
    assert log[2][:5] == ("QueryFinish", 2, 0, 2, False)
    assert log[4][:5] == ("ExceptionWhileProcessing", 0, 0, 0, True)


def test_the_metrics_count(start_server):
    server = start_server()
    client = Client(server)
    client.rows("SELECT * FROM numbers(7)")
    with refused("UNKNOWN_TABLE"):
        client.rows("SELECT * FROM missing")
    with refused("AUTHENTICATION_FAILED"):
        server.service.authenticate("nobody", "")
    with server.service.admit("http"):
        lines = server.service.metrics_text().splitlines()
    samples = dict(line.split() for line in lines if not line.startswith("#"))
    assert samples.items() >= {
        ('olap_queries_total{interface="tcp",outcome="finished"}', "1"),
        ('olap_queries_total{interface="tcp",outcome="failed"}', "1"),
        ('olap_query_duration_seconds_bucket{le="+Inf"}', "2"),
        ('olap_rows_total{kind="sent"}', "7"),
        ('olap_connections{interface="http"}', "1"),
        ("olap_failed_logins_total", "1"),
        ("olap_running_queries", "0"),
    }


@pytest.mark.parametrize(("stop_seconds", "stored"), [(60, 2), (0.01, 0)])
def test_stopping_cancels_queries_and_gives_writes_some_time(start_server, stop_seconds, stored):
    server = start_server(limits=Limits(stop_seconds=stop_seconds))
    client, go_on = Client(server), threading.Event()
    client.rows("CREATE TABLE t (k Int64) ENGINE = Memory")

    def batches():
        go_on.wait()
        yield pa.record_batch({"k": [1, 2]})

    query = Client(server).in_background(ENDLESS, query_id="long")
    running(client, "long")
    with Client(server).start("INSERT INTO t VALUES") as job:
        job.on_cancel = go_on.set
        insert = in_background(lambda: job.insert([Field("k", BIGINT)], batches()))
        stopping = in_background(server.service.stop)
        for refusal in (lambda: query.result(60), lambda: client.rows("SELECT 1")):
            with refused("ABORTED"):
                refusal()
        if stored:
            go_on.set()
        assert (insert.exception(60) is None) == bool(stored)
    stopping.result(60)
    with server.connect() as con:
        assert con.execute("SELECT count() FROM t").fetchall() == [(stored,)]
