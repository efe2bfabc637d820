"""Who may ask over HTTP, the limits, and clients that stall or vanish."""

import base64
import gzip
import random
import socket
from contextlib import ExitStack

import pytest
from http_asking import ask, begin, finish, is_running, run, until

from olap.server.limits import Limits
from olap.server.users import Account, Users, hash_password

ENDLESS = b"SELECT sum(sipHash64(number)) FROM numbers(1000000000000)"
FLOOD = b"SELECT number FROM numbers(1000000000000) FORMAT RowBinary"
BLOCKS = b"1234567\n" * 450_000  # more than the server takes at a time
FOREIGN = [
    {"Origin": "http://other.test"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
    {"Host": "other.test", "Origin": "http://other.test"},
    {"Host": "localhost.other.test"},
    {"Host": "127.0.0.1.other.test:8123"},
]


def basic(credentials: str) -> dict[str, str]:
    return {"Authorization": "Basic " + base64.b64encode(credentials.encode()).decode()}


def new_table(server) -> None:
    run(server, "CREATE OR REPLACE TABLE t (n UInt64) ENGINE = MergeTree ORDER BY n")


def connect(server) -> socket.socket:
    return socket.create_connection(("127.0.0.1", server.http_port), timeout=30)


@pytest.fixture(scope="module")
def guarded(start_server):
    hashed = hash_password("sé:cret")
    return start_server(
        users=Users({"ana": Account(hashed), "bo": Account(hashed, read_only=True)})
    )


@pytest.fixture(scope="module")
def impatient(start_server):
    brief = dict.fromkeys(["idle_seconds", "receive_seconds", "send_seconds"], 0.4)
    return start_server(limits=Limits(query_bytes=1000, decompressed_bytes=1 << 20, **brief))


@pytest.mark.parametrize("headers", FOREIGN, ids=str)
def test_without_a_password_other_origins_and_hosts_are_refused(server, headers):
    assert ask(server, "CREATE DATABASE planted", headers=headers).code == 497
    assert ask(server, query="SELECT 1", headers=headers, password="any").status == 403
    assert ask(server, path="/metrics", headers=headers).status == 403
    assert ask(server, path="/play", headers=headers).status == (403 if "Host" in headers else 200)
    assert "planted" not in run(server, "SHOW DATABASES")


@pytest.mark.parametrize("host", ["localhost:9", "LOCALHOST", "[::1]:8123", "127.0.0.1"])
def test_the_servers_own_page_may_ask(server, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert run(server, "SELECT 1", headers=headers) == "1\n"


def test_credentials_come_in_three_ways(guarded):
    query, key = "SELECT currentUser()", "sé:cret".encode()
    assert run(guarded, query, user="ana", password="sé:cret") == "ana\n"
    assert run(guarded, query, headers=basic("bo:sé:cret")) == "bo\n"
    headers = {"X-ClickHouse-User": "ana", "X-ClickHouse-Key": key, "Host": "other.test"}
    assert run(guarded, query, headers=headers) == "ana\n"
    for headers in (
        {},
        basic("ana:wrong"),
        {"Authorization": "Bearer x"},
        {"X-ClickHouse-Key": b"\xff"},
    ):
        assert ask(guarded, query, headers=headers).code == 516
    assert ask(guarded, query, headers=basic("bo:sé:cret"), user="ana").code == 516
    assert ask(guarded, path="/metrics").code == 516
    assert ask(guarded, path="/ping", headers={"Host": "other.test"}).status == 200


def test_another_origin_cannot_use_what_a_browser_remembers(guarded):
    origin = {"Origin": "http://other.test"}
    assert ask(guarded, "SELECT 1", headers=origin | basic("ana:sé:cret")).code == 497
    assert run(guarded, "SELECT 1", headers=origin, user="ana", password="sé:cret") == "1\n"


def test_a_session_belongs_to_its_user(guarded):
    ana, bo = ({"headers": basic(f"{name}:sé:cret"), "session_id": "s"} for name in ("ana", "bo"))
    run(guarded, "CREATE TEMPORARY TABLE mine AS SELECT 1", **ana)
    assert ask(guarded, "SELECT * FROM mine", session_check=1, **bo).code == 372
    assert ask(guarded, "CREATE DATABASE d", **bo).code == 164


def test_connections_past_the_limit_are_told_so(start_server):
    small = start_server(limits=Limits(connections=2))
    with connect(small), connect(small):
        answer = ask(small, "SELECT 1")
        assert (answer.status, answer.code) == (503, 202)
    until(lambda: ask(small, "SELECT 1").status == 200)


def test_a_long_query_is_refused_before_it_has_all_come(impatient):
    assert run(impatient, "SELECT 1".ljust(1000)) == "1\n"
    assert ask(impatient, "SELECT 1".ljust(1001)).status == 413
    assert ask(impatient, "2", query="SELECT 1".ljust(999) + "+").status == 413
    assert ask(impatient, query="SELECT 1".ljust(2000)).status == 413
    assert finish(begin(impatient, b"SELECT 1".ljust(2000), length=10**12)).status == 413


def test_a_body_may_expand_only_so_far(impatient):
    new_table(impatient)
    bomb, headers = gzip.compress(BLOCKS), {"Content-Encoding": "gzip"}
    answer = ask(impatient, bomb, query="INSERT INTO t FORMAT TSV", headers=headers)
    assert (answer.status, "decompressed_bytes" in answer.text) == (413, True)
    assert run(impatient, "SELECT count() FROM t") == "0\n"


def test_silent_clients_are_dropped(impatient):
    new_table(impatient)
    with connect(impatient) as silent, connect(impatient) as halting:
        halting.sendall(b"GET /ping HTTP/1.1\r\nHo")
        writer = begin(impatient, b"1\n", length=100, query="INSERT INTO t FORMAT TSV")
        reader = begin(impatient, FLOOD, query_id="unread")
        assert finish(writer).status == 408
        assert silent.recv(1) == halting.recv(1) == b""
    until(lambda: not is_running(impatient, "unread"))
    assert not finish(reader).is_whole
    assert run(impatient, "SELECT count() FROM t") == "0\n"


@pytest.mark.parametrize("query", [ENDLESS, FLOOD], ids=["computing", "sending"])
def test_a_client_that_vanishes_cancels_its_query(server, query):
    with begin(server, query, query_id="left"):
        until(lambda: is_running(server, "left"))
    until(lambda: not is_running(server, "left"))


@pytest.mark.parametrize("data", [b"1\n2\n", BLOCKS], ids=["short", "long"])
def test_a_cut_body_inserts_nothing(server, data):
    new_table(server)
    with begin(server, data, len(data) + 2, query="INSERT INTO t FORMAT TSV", query_id="cut"):
        until(lambda: is_running(server, "cut"))
    until(lambda: not is_running(server, "cut"))
    assert run(server, "SELECT count() FROM t") == "0\n"


def test_slow_clients_hold_up_only_themselves_and_can_be_killed(server):
    new_table(server)
    insert, names = "INSERT INTO t FORMAT TSV", [f"slow {n}" for n in range(8)]
    with ExitStack() as links:
        readers = [links.enter_context(begin(server, FLOOD, query_id=name)) for name in names[:4]]
        writers = [
            links.enter_context(begin(server, BLOCKS, len(BLOCKS) + 2, query=insert, query_id=name))
            for name in names[4:]
        ]
        until(lambda: all(is_running(server, name) for name in names))
        run(server, "INSERT INTO t SELECT number FROM numbers(300000)")
        assert run(server, "SELECT count() FROM t WHERE n % 2") == "150000\n"
        writers[0].sendall(b"1\n")
        assert finish(writers[0]).status == 200
        run(server, "KILL QUERY WHERE query_id LIKE 'slow%' SYNC")
        assert finish(writers[1]).code == 394
        assert b"Code: 394" in finish(readers[0]).body[-300:]
    assert run(server, "SELECT count() FROM t") == "750001\n"


def test_garbled_requests_stop_nothing_and_are_not_logged(server, caplog):
    chance = random.Random(8)
    good = b"POST /?query=SELECT&param_a=%41 HTTP/1.1\r\nHost: localhost\r\n"
    good += b"Transfer-Encoding: chunked\r\n\r\n2\r\n 1\r\n0\r\n\r\n"
    for _ in range(100):
        request = bytearray(good)
        request[chance.randrange(len(request))] = chance.randrange(256)
        with connect(server) as link:
            link.sendall(request)
            link.shutdown(socket.SHUT_WR)
            assert b" 500 " not in link.recv(20)
    assert not caplog.records
    assert run(server, "SELECT 1") == "1\n"


def test_stopping_ends_the_requests_under_way(start_server):
    stopped = start_server(limits=Limits(stop_seconds=0.1))
    new_table(stopped)
    query = begin(stopped, ENDLESS, query_id="query")
    insert = begin(stopped, b"1\n", 100, query="INSERT INTO t FORMAT TSV", query_id="insert")
    with connect(stopped), begin(stopped, b"SELECT", 100), begin(stopped, FLOOD):
        until(lambda: is_running(stopped, "query") and is_running(stopped, "insert"))
        stopped.close()
    assert finish(query).status == 503
    assert finish(insert).code in (236, 394)
    with stopped.connect() as con:
        assert con.execute("SELECT count() FROM t").fetchall() == [(0,)]
