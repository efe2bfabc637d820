"""The HTTP interface: queries, their arguments, sessions, compression, and errors."""

import gzip
import io
import json
import socket
import zlib

import pyarrow as pa
import pytest
from http_asking import ask, begin, finish, is_running, run, until

from olap.formats.native.frames import FrameReader, Method, encode_frames
from olap.server.limits import Limits

ENDLESS = "SELECT sum(sipHash64(number)) FROM numbers(1000000000000)"
FAILS_LATE = "SELECT intDiv(number, 3000000 - number) FROM numbers(4000000)"
CODECS = {"zstd": "zstd", "lz4": "lz4", "br": "brotli"}


def packed(coding: str, data: bytes) -> bytes:
    if coding in CODECS:
        return pa.compress(data, CODECS[coding], asbytes=True)
    return gzip.compress(data) if coding == "gzip" else zlib.compress(data)


def unpacked(coding: str, data: bytes) -> bytes:
    if coding in CODECS:
        return pa.CompressedInputStream(pa.py_buffer(data), CODECS[coding]).read()
    return gzip.decompress(data) if coding == "gzip" else zlib.decompress(data)


@pytest.fixture
def table(server) -> str:
    run(server, "CREATE OR REPLACE TABLE t (n UInt64) ENGINE = MergeTree ORDER BY n")
    return "t"


def test_the_routes(server):
    assert ask(server).text == ask(server, path="/ping").text == "Ok.\n"
    assert ask(server, path="/ping", method="HEAD").status == 200
    assert ask(server, path="/nothing").status == 404
    assert ask(server, method="PUT", query="SELECT 1").status == 405
    metrics = ask(server, path="/metrics")
    assert metrics.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert "# TYPE" in metrics.text


def test_a_query_is_in_the_url_or_the_body_or_both(server):
    assert run(server, None, query="SELECT 1 + 1") == "2\n"
    assert run(server, "SELECT 'é'") == "é\n"
    assert run(server, "+ 2", query="SELECT 1 -- a comment") == "3\n"
    assert ask(server, b"SELECT '\xff'").status == ask(server, query=b"\xff").status == 400
    assert ask(server, "").status == 400


def test_get_only_reads(server, table):
    for query in ("INSERT INTO t VALUES (1)", "INSERT INTO t FORMAT CSV 1", "DROP TABLE t"):
        assert ask(server, query=query).code == 164
    assert run(server, "SELECT count() FROM t") == "0\n"


def test_data_follows_its_statement_anywhere(server, table):
    run(server, "1\n", query="INSERT INTO t FORMAT TSV")
    run(server, "INSERT INTO t FORMAT TSV\n2\n")
    run(server, "4\n", query="INSERT INTO t FORMAT TSV 3")
    run(server, "(6 -1)", query="INSERT INTO t VALUES")
    run(server, "INSERT INTO t".ljust(2**14 - len("FORMAT CSV")) + "FORMAT CSVWithNames\nn\n6")
    answer = ask(server, b"INSERT INTO t FORMAT RowBinary\n" + (7).to_bytes(8, "little"))
    assert json.loads(answer.headers["X-ClickHouse-Summary"])["written_rows"] == "1"
    assert run(server, "SELECT arraySort(groupArray(n)) FROM t") == "[1,2,3,4,5,6,7]\n"


def test_arguments(server):
    run(server, "CREATE DATABASE other")
    query = "SELECT currentDatabase(), {s:String}, {a:Array(UInt8)}"
    given = {"param_s": "'); --\\t", "param_a": "[1, 2]", "max_threads": 1}
    expected = '"other","\'); --\t","[1,2]"\n'
    assert run(server, query, database="other", default_format="CSV", **given) == expected
    headers = {"X-ClickHouse-Database": "other", "X-ClickHouse-Format": "csv"}
    assert run(server, query, headers=headers, **given) == expected
    assert ask(server, "SELECT 1", no_such_setting=1).code == 115
    assert ask(server, "SELECT 1", wait_end_of_query="maybe").code == 36
    assert ask(server, "SELECT 1 FORMAT XML").code == 73


def test_the_headers_of_a_result(server):
    query = "SELECT toDateTime(0), count() FROM numbers(10) FORMAT JSONCompactEachRow"
    answer = ask(server, query, query_id="a\r\nSet-Cookie: é", session_timezone="Asia/Tokyo")
    assert answer.text == '["1970-01-01 09:00:00", "10"]\n'
    assert answer.headers["X-ClickHouse-Query-Id"] == "a%0D%0ASet-Cookie:%20%C3%A9"
    assert answer.headers["X-ClickHouse-Timezone"] == "Asia/Tokyo"
    assert json.loads(answer.headers["X-ClickHouse-Summary"])["result_rows"] == "1"


@pytest.mark.parametrize("query", ["SELECT '<script>' FORMAT TSVRaw", "SELECT `<script>`"])
def test_neither_a_result_nor_an_error_passes_for_a_page(server, query):
    answer = ask(server, query=query, headers={"Accept": "text/html"})
    assert "<script>" in answer.text
    assert "html" not in answer.headers["Content-Type"]
    assert answer.headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in answer.headers["Content-Security-Policy"]


def test_an_early_error_has_a_status(server):
    answer = ask(server, "SELECT * FROM nothing", query_id="mine")
    assert (answer.status, answer.code, answer.headers["X-ClickHouse-Query-Id"]) == (
        404,
        60,
        "mine",
    )
    assert answer.text.startswith("Code: 60. DB::Exception: ")


@pytest.mark.parametrize("format_", ["TSV", "ArrowStream"])
def test_a_late_error_cuts_the_stream_and_is_written_in_it(server, format_):
    answer = ask(server, f"{FAILS_LATE} FORMAT {format_}")
    assert (answer.status, answer.is_whole) == (200, False)
    tag = answer.headers["X-ClickHouse-Exception-Tag"]
    _, block, nothing = answer.body.split(b"\r\n__exception__\r\n")
    message = block.decode().removeprefix(f"{tag}\r\n").rpartition("\n")[0] + "\n"
    assert message.startswith("Code: 153.") and not nothing
    assert block.decode() == f"{tag}\r\n{message}{len(message)} {tag}"


def test_a_late_error_has_a_status_for_those_who_wait_or_have_no_chunks(server):
    assert ask(server, FAILS_LATE, wait_end_of_query=1).code == 153
    link = socket.create_connection(("127.0.0.1", server.http_port))
    link.sendall(
        f"POST / HTTP/1.0\r\nContent-Length: {len(FAILS_LATE)}\r\n\r\n{FAILS_LATE}".encode()
    )
    assert finish(link).code == 153
    whole = ask(server, "SELECT number FROM numbers(500000) FORMAT RowBinary", wait_end_of_query=1)
    assert int(whole.headers["Content-Length"]) == len(whole.body) == 4_000_000


@pytest.mark.parametrize("coding", ["gzip", "deflate", *CODECS])
def test_content_codings(server, table, coding):
    rows = b"".join(b"%d\n" % n for n in range(60_000))
    sent, headers = (
        packed(coding, b"INSERT INTO t FORMAT TSV\n" + rows),
        {"Content-Encoding": coding},
    )
    assert ask(server, sent[:-2], headers=headers).code == 271
    run(server, sent, headers=headers)
    query, headers = "SELECT n FROM t ORDER BY n", {"Accept-Encoding": f"zstd;q=0, {coding}"}
    assert ask(server, query, headers=headers).body == rows
    answer = ask(server, query, headers=headers, enable_http_compression=1, buffer_size=0)
    assert answer.headers["Content-Encoding"] == coding
    assert unpacked(coding, answer.body) == rows


def test_an_unknown_coding_is_refused(server):
    assert ask(server, "SELECT 1", headers={"Content-Encoding": "rar"}).status == 501


def test_frames(server):
    sent = b"".join(encode_frames([b"SELECT 'framed'"], Method.ZSTD))
    answer = ask(server, sent, compress=1, decompress=1)
    assert FrameReader(io.BytesIO(answer.body), 1000).read() == b"framed\n"
    assert "checksum" in ask(server, sent[:-1] + b"?", decompress=1).text


def test_a_session_keeps_its_tables_and_settings(server):
    run(server, "CREATE TEMPORARY TABLE mine AS SELECT 1 AS a, 2 AS b", session_id="a")
    run(server, "SET format_csv_delimiter = ';'", session_id="a")
    assert run(server, "SELECT * FROM mine FORMAT CSV", session_id="a", session_check=1) == "1;2\n"
    assert ask(server, "SELECT * FROM mine", session_id="b").code == 60
    assert ask(server, "SELECT * FROM mine").code == 60
    run(server, "SELECT 1", session_id="a", close_session=1)
    assert ask(server, "SELECT 1", session_id="a", session_check=1).code == 372
    assert ask(server, "SELECT 1", session_id="a", session_timeout=3601).code == 36


def test_an_expired_session_rolls_back(server, table):
    run(server, "BEGIN TRANSACTION", session_id="brief")
    run(server, "1", query="INSERT INTO t FORMAT CSV", session_id="brief", session_timeout=0)
    assert ask(server, "COMMIT", session_id="brief", session_check=1).code == 372
    assert run(server, "SELECT count() FROM t") == "0\n"


def test_a_session_runs_one_query_at_a_time(server):
    link = begin(server, ENDLESS.encode(), session_id="busy", query_id="first")
    until(lambda: is_running(server, "first"))
    assert ask(server, "SELECT 1", session_id="busy").code == 373
    run(server, "KILL QUERY WHERE query_id = 'first'")
    assert finish(link).code == 394
    assert run(server, "SELECT 1", session_id="busy") == "1\n"


def test_only_sessions_without_state_make_room(start_server):
    small = start_server(limits=Limits(sessions=2))
    run(small, "SET max_threads = 1", session_id="kept")
    for name in "abc":
        run(small, "SELECT 1", session_id=name)
    run(small, "SET max_threads = 1", session_id="kept too")
    assert ask(small, "SELECT 1", session_id="d").status == 503
    run(small, "SELECT 1", session_id="kept", session_check=1)


def test_a_form_must_be_whole(server):
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    start = '--b\r\nContent-Disposition: form-data; name="query"\r\n\r\nSELECT 12'
    assert run(server, f"{start}\r\n--b--\r\n", headers=headers) == "12\n"
    assert ask(server, start, headers=headers).status == 400
    assert ask(server, "SELECT 1", headers=headers).status == 400
    assert ask(server, "SELECT 1", headers={"Content-Type": "multipart/form-data"}).status == 400
