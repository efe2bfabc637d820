"""The native protocol on bad input, at its limits, and with clients that stall or leave."""

import random
import socket
import ssl
import time
from contextlib import ExitStack, closing, suppress
from struct import pack

import pytest
from clickhouse_driver import Client, errors
from raw_packets import CANCEL, NEWEST, PING, block, data, hello, numbers, query, texts

from olap.formats.native.blocks import read_block
from olap.formats.native.columns import columns_like
from olap.formats.native.frames import Method
from olap.formats.native.source import BlockLimits, Source
from olap.server.error_codes import Code
from olap.server.limits import Limits
from olap.server.tls import tls_context

ENDLESS = "SELECT count() FROM numbers(100000000000000) WHERE cityHash64(number) = 1"
MANY_ROWS = "SELECT number FROM numbers(100000000000000)"
ONE = block(("n", "Int8", b"\1"), rows=1)


class Raw:
    """A client that sends any bytes, and reads replies that are not compressed."""

    def __init__(self, server, *packets: bytes, tls: ssl.SSLContext | None = None) -> None:
        self.socket = socket.create_connection(("127.0.0.1", server.tcp_port), timeout=20)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="localhost")
        self._source = Source(lambda: self.socket.recv(1 << 16))
        self.send(*packets)

    def send(self, *packets: bytes) -> None:
        self.socket.sendall(b"".join(packets))

    def close(self) -> None:
        self.socket.close()

    def until(self, *ends: str) -> list:
        """The replies up to one of these. An exception is its code, and a block its rows."""
        replies = []
        while not replies or not (isinstance(replies[-1], Code) or replies[-1] in (*ends, "EOF")):
            replies.append(self._reply())
        return replies

    def last_words(self) -> list:
        """An exception's code, and what follows it."""
        return [self.until()[-1], *self.until()]

    def _reply(self):
        source = self._source
        if source.at_end():
            return "EOF"
        name, form = {
            0: ("hello", "tnnnttn"),
            1: ("data", "t"),
            2: ("exception", ""),
            3: ("progress", "nnnnnn"),
            4: ("pong", ""),
            5: ("end", ""),
            6: ("profile", "nnnnnn"),
            14: ("events", "t"),
        }[source.number()]
        if name == "exception":
            name, form = Code(source.word(4)), "tttn"
        for each in form:
            source.text("a text", 10**6) if each == "t" else source.number()
        if name in ("data", "events"):
            source.take(8)
            limits = BlockLimits(2**30, 2**30)
            columns, batch = read_block(source, limits, columns_like(()), says_dense=True)
            if columns:
                return batch.column(0)[:5].to_pylist() or "header"
        return name


@pytest.fixture(scope="module")
def server(start_server):
    sizes = {"query_bytes": 10_000, "block_bytes": 100_000, "decompressed_bytes": 200_000}
    return start_server(limits=Limits(block_rows=1000, **sizes))


@pytest.fixture
def raw(server):
    with ExitStack() as stack:
        yield lambda *packets, to=server, **more: stack.enter_context(
            closing(Raw(to, *packets, **more))
        )


@pytest.fixture
def client(server):
    with Client("127.0.0.1", server.tcp_port) as connected:
        connected.execute(
            "CREATE OR REPLACE TABLE t (n Int8, CONSTRAINT c CHECK n > 0) ENGINE = Log"
        )
        yield connected


def eventually(condition) -> None:
    end = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


def is_at_rest(server) -> bool:
    return not server.service.activity.running()


@pytest.mark.parametrize("revision", [NEWEST, 54468, 54483, 99999])
def test_a_newer_client_gets_the_revision_of_the_server(raw, revision):
    replies = raw(hello(revision), PING, query("SELECT 7")).until("end")
    assert replies == ["hello", "pong", "header", [7], "profile", "progress", "end"]


INSERTING = hello() + query("INSERT INTO t VALUES") + data(ONE)
FRAMED = hello() + query("SELECT 1", method=Method.LZ4)[: -len(data(method=Method.LZ4))]


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        (hello(54000), Code.NOT_IMPLEMENTED),
        (PING, Code.UNEXPECTED_PACKET_FROM_CLIENT),
        (b"\x16\3\1", Code.UNKNOWN_PACKET_FROM_CLIENT),
        (b"\0" + numbers(2**60), Code.LIMIT_EXCEEDED),
        (b"\0" + b"\xff" * 11, Code.INCORRECT_DATA),
        (hello() + hello(), Code.UNEXPECTED_PACKET_FROM_CLIENT),
        (hello() + data(ONE), Code.UNEXPECTED_PACKET_FROM_CLIENT),
        (hello() + query("SELECT 1" + " " * 10_000), Code.LIMIT_EXCEEDED),
        (hello() + query("SELECT 1", parameters={"a": "x" * 10_001}), Code.LIMIT_EXCEEDED),
        (hello() + query("SELECT 1", parameters={"a": "'x' 'y'"}), Code.BAD_ARGUMENTS),
        (hello() + query("SELECT 1", tables=data(ONE, table="x") * 101), Code.LIMIT_EXCEEDED),
        (hello() + query(ENDLESS) + PING, Code.UNEXPECTED_PACKET_FROM_CLIENT),
        (FRAMED + data(method=Method.LZ4)[:-1] + b"?", Code.CHECKSUM_DOESNT_MATCH),
        (FRAMED + b"\2\0" + bytes(16) + pack("<BII", 0x82, 99, 200_001), Code.LIMIT_EXCEEDED),
        (FRAMED + data(block() + b"more", Method.ZSTD), Code.INCORRECT_DATA),
        (INSERTING + data(numbers(1, 1001)), Code.LIMIT_EXCEEDED),
        (INSERTING + data(numbers(10**9, 1)), Code.LIMIT_EXCEEDED),
        (
            INSERTING + data(block(("n", "String", texts("x" * 3_000_000)), rows=1)),
            Code.LIMIT_EXCEEDED,
        ),
        (INSERTING + data(block(("n", "String", b"\1\xff"), rows=1)), Code.INCORRECT_DATA),
        (INSERTING + data(block(("n", "IPv4", bytes(4)), rows=1)), Code.NOT_IMPLEMENTED),
        (INSERTING + data(ONE) * 3 + query("SELECT 1"), Code.UNEXPECTED_PACKET_FROM_CLIENT),
    ],
    ids=lambda value: value.name if isinstance(value, Code) else "",
)
def test_a_bad_packet_gets_its_code_and_ends_the_connection(raw, client, sent, code):
    assert raw(sent).last_words() == [code, "EOF"]
    assert client.execute("SELECT count() FROM t") == [(0,)]


@pytest.mark.parametrize(
    ("spoiler", "code"),
    [
        (data(block(("n", "Int8", b"\xff"), rows=1)), Code.VIOLATED_CONSTRAINT),
        (data(block(("n", "Int16", b"\1\0"), rows=1)), Code.INCORRECT_DATA),
        (CANCEL, Code.QUERY_WAS_CANCELLED),
    ],
    ids=["constraint", "other columns", "cancel"],
)
def test_a_failed_insert_stores_nothing_and_stays_in_step(raw, client, spoiler, code):
    sender = raw(INSERTING, data(ONE), spoiler, data(ONE) * 3, data())
    assert sender.until()[-1] == code
    sender.send(CANCEL, query("SELECT count() FROM t"))
    assert sender.until("end")[:2] == ["header", [0]]


def test_the_blocks_of_an_insert_are_cast_to_the_table(raw, client):
    wide = data(block(("N", "Nullable(Int64)", b"\0" + pack("<q", 5)), rows=1))
    assert raw(hello(), query("INSERT INTO t VALUES"), wide, wide, data()).until("end")[-1] == "end"
    assert client.execute("SELECT n FROM t") == [(5,), (5,)]


def test_cut_and_garbled_conversations_leave_the_server_well(server, client, caplog):
    chance = random.Random(8)
    kinds = block(("n", "Array(LowCardinality(Nullable(String)))", pack("<QQ", 1, 0)), rows=1)
    for turn in range(240):
        method = [None, Method.LZ4, Method.ZSTD][turn % 3]
        sent = hello() + query("SELECT * FROM x", method=method, tables=data(kinds, method, "x"))
        if turn % 2:
            sent = hello() + query("INSERT INTO t VALUES", method=method) + data(ONE, method)
        spoilt = bytearray(sent[: chance.randrange(len(sent))] if turn % 4 < 2 else sent)
        for _ in range(turn % 4 // 2 * 2):
            spoilt[chance.randrange(len(spoilt))] = chance.randrange(256)
        with closing(Raw(server, spoilt)) as sender, suppress(ConnectionError):
            sender.socket.shutdown(socket.SHUT_WR)
            while sender.socket.recv(1 << 16):
                pass
    eventually(lambda: is_at_rest(server))
    assert client.execute("SELECT count() FROM t") == [(0,)]
    assert not caplog.records


def test_a_web_page_is_told_of_the_wrong_port(raw, client):
    body = INSERTING + data()
    request = b"POST / HTTP/1.1\r\nOrigin: http://example.test\r\nContent-Length: %d\r\n\r\n"
    answer = raw(request % len(body), body).socket.makefile("rb").read()
    assert answer.startswith(b"HTTP/1.0 400 ") and b"native protocol" in answer
    assert client.execute("SELECT count() FROM t") == [(0,)]


@pytest.mark.parametrize("sql", [ENDLESS, MANY_ROWS, f"INSERT INTO t {ENDLESS}"])
def test_a_client_that_leaves_cancels_its_query(server, raw, client, sql):
    leaver = raw(hello(), query(sql))
    assert leaver.until("progress", [0, 1, 2, 3, 4])[-1] != "EOF"
    assert not is_at_rest(server)
    leaver.close()
    eventually(lambda: is_at_rest(server))


def test_a_client_that_leaves_rolls_back_its_insert(server, raw, client):
    leaver = raw(INSERTING, data(ONE) * 2)
    for _ in range(3):
        leaver.until("events")
    leaver.close()
    eventually(lambda: is_at_rest(server))
    assert client.execute("SELECT count() FROM t") == [(0,)]


@pytest.mark.parametrize(
    ("sql", "ending"), [(ENDLESS, "end"), (f"INSERT INTO t {ENDLESS}", Code.QUERY_WAS_CANCELLED)]
)
def test_a_cancel_ends_only_its_query(raw, client, sql, ending):
    canceller = raw(hello(), query(sql))
    canceller.until("progress")
    canceller.send(CANCEL)
    assert canceller.until("end")[-1] == ending
    canceller.send(query("SELECT 7"))
    assert [7] in canceller.until("end")


@pytest.mark.parametrize("sent", [INSERTING, hello() + query(MANY_ROWS)], ids=["insert", "select"])
def test_a_stalled_client_holds_up_nobody_and_can_be_killed(server, raw, client, sent):
    raw(sent).until("header")
    client.execute("INSERT INTO t VALUES", [(2,)])
    assert client.execute("SELECT n FROM t") == [(2,)]
    assert len(client.execute("KILL QUERY WHERE query NOT LIKE 'KILL%' SYNC")) == 1
    eventually(lambda: is_at_rest(server))


def test_time_is_limited(start_server, raw):
    seconds = dict.fromkeys(["idle_seconds", "receive_seconds", "send_seconds"], 0.3)
    server = start_server(limits=Limits(**seconds))
    with server.connect() as con:
        con.execute("CREATE TABLE t (n Int8) ENGINE = Log")
    late = [b"", hello()[:5], hello() + query("SELECT 1")[:-1], INSERTING]
    stalled = [raw(sent, to=server) for sent in late]
    idle, deaf = raw(hello(), to=server), raw(hello(), query(MANY_ROWS), to=server)
    deaf.until("header")
    assert [each.last_words() for each in stalled] == [[Code.SOCKET_TIMEOUT, "EOF"]] * len(late)
    assert idle.until() == ["hello", "EOF"]
    eventually(lambda: is_at_rest(server))


def test_connections_are_limited(start_server, raw):
    server = start_server(limits=Limits(connections=1))
    first = raw(hello(), to=server)
    first.until("hello")
    with pytest.raises(errors.ServerException, match="limit of 1 connections"):
        Client("127.0.0.1", server.tcp_port).execute("SELECT 1")
    first.close()
    eventually(lambda: raw(hello(), to=server).until("hello") == ["hello"])


def test_tls(start_server, certificate, raw):
    server = start_server(tls=tls_context(*certificate), limits=Limits(receive_seconds=1))
    silent = raw(to=server)
    with Client("localhost", server.tcp_port, secure=True, ca_certs=certificate[0]) as client:
        client.execute("CREATE TABLE t (s String) ENGINE = Log")
        rows = [(str(n) * 1000,) for n in range(3000)]
        client.execute("INSERT INTO t VALUES", rows)
        assert client.execute("SELECT s FROM t") == rows
    trust = ssl.create_default_context(cafile=certificate[0])
    leaver = raw(hello(), query(ENDLESS), to=server, tls=trust)
    leaver.until("progress")
    leaver.close()
    eventually(lambda: is_at_rest(server))
    with suppress(ConnectionError):
        assert b"olap" not in raw(hello(), to=server).socket.recv(1000)
    assert silent.until() == ["EOF"]


def test_stopping_tells_the_clients_that_wait(start_server, raw):
    server = start_server()
    idle, busy = raw(hello(), to=server), raw(hello(), query(ENDLESS), to=server)
    idle.until("hello")
    busy.until("progress")
    server.close()
    assert (idle.until(), busy.last_words()) == (["EOF"], [Code.ABORTED, "EOF"])
