"""clickhouse-connect and curl, unchanged."""

import datetime as dt
import re
import subprocess
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import clickhouse_connect
import pandas as pd
import pyarrow as pa
import pytest
from clickhouse_connect.driver.exceptions import DatabaseError, StreamFailureError
from clickhouse_connect.driver.external import ExternalData

from olap.server.tls import tls_context

FAILS_LATE = "SELECT intDiv(number, 1000000 - number) FROM numbers(2000000)"
VALUES = {
    "UInt64": [2**64 - 1, 0],
    "Int128": [-(10**30), 1],
    "Nullable(Float64)": [0.1, None],
    "Decimal(20, 3)": [Decimal("-1.250"), Decimal(0)],
    "Bool": [True, False],
    "String": ["é\t\0", ""],
    "LowCardinality(Nullable(String))": ["a", None],
    "FixedString(2)": [b"ab", b"c\0"],
    "UUID": [UUID(int=2**127 + 5), UUID(int=0)],
    "Enum8('a' = -1, 'b' = 2)": ["b", "a"],
    "Date": [dt.date(2024, 2, 29), dt.date(1970, 1, 1)],
    "DateTime64(6)": [
        dt.datetime(2024, 1, 2, 3, 4, 5, 6, dt.UTC),
        dt.datetime(1971, 1, 1, tzinfo=dt.UTC),
    ],
    "Array(Nullable(String))": [["x", None], []],
    "Tuple(Int8, String)": [(1, "x"), (0, "")],
    "Map(String, Array(UInt8))": [{"k": [1]}, {}],
}


def new_client(server, **options):
    return clickhouse_connect.get_client(host="127.0.0.1", port=server.http_port, **options)


@pytest.fixture(scope="module")
def client(server):
    with new_client(server) as made:
        yield made


def curl(*arguments: str, data: bytes = b"") -> subprocess.CompletedProcess:
    command = ["curl", "--silent", "--noproxy", "*", "--fail-with-body", *arguments]
    return subprocess.run(command, input=data, capture_output=True, timeout=60)


@pytest.mark.parametrize("compress", [False, "lz4", "zstd", "gzip"])
def test_rows_go_in_and_come_out(server, compress):
    columns = ", ".join(f"c{at} {type_}" for at, type_ in enumerate(VALUES))
    rows = list(zip(*VALUES.values(), strict=True))
    with new_client(server, compress=compress, tz_mode="aware") as client:
        assert client.compression == (compress or None)
        client.command(f"CREATE OR REPLACE TABLE t ({columns}) ENGINE = MergeTree ORDER BY tuple()")
        assert client.insert("t", rows).written_rows == 2
        result = client.query("SELECT * FROM t")
        assert result.result_rows == rows
        assert [each.name for each in result.column_types] == list(VALUES)
        with client.query_column_block_stream("SELECT number FROM numbers(400000)") as blocks:
            assert sum(sum(block[0]) for block in blocks) == 400000 * 399999 // 2


def test_frames_and_arrow(client):
    client.command(
        "CREATE TABLE f (n Int64, s String, t DateTime64(9)) ENGINE = MergeTree ORDER BY n"
    )
    frame = pd.DataFrame({"n": range(200_000), "s": "é"})
    frame["t"] = pd.to_datetime(frame["n"] * 10**9 + 1)
    client.insert_df("f", frame)
    pd.testing.assert_frame_equal(
        client.query_df("SELECT * FROM f ORDER BY n"), frame, check_dtype=False
    )
    table = client.query_arrow("SELECT * FROM f ORDER BY n")
    assert table.equals(pa.table(frame).cast(table.schema))
    assert client.insert_arrow("f", table).written_rows == 200_000
    with client.query_arrow_stream("SELECT s FROM f", use_strings=False) as batches:
        assert {(batch.schema.types[0], batch[0][0].as_py()) for batch in batches} == {
            (pa.binary(), "é".encode())
        }
    assert client.command("SELECT count(), uniqExact(t) FROM f") == ["400000", "200000"]


def test_no_rows_still_have_columns(client):
    for ending in ("LIMIT 0", "WHERE 0"):
        result = client.query(f"SELECT 1 AS a, 'x' AS b {ending}")
        assert (result.column_names, result.result_rows) == (("a", "b"), [])
    assert client.query_df("SELECT 1 AS a, 'x' AS b WHERE 0").empty


@pytest.mark.parametrize("in_form", [False, True])
def test_parameters_and_external_data(server, in_form):
    external = ExternalData(
        file_name="people.csv", data=b"1,a\n,b\n", fmt="CSV", structure=["id UInt8", "name String"]
    )
    external.add_file(file_name="marks", data=b"0\t[1,2]\n", types=["UInt8", "Array(Int8)"])
    query = "SELECT name, _2, {s:String}, {a:Array(String)} FROM people JOIN marks ON id = _1"
    with new_client(server, form_encode_query_params=in_form) as client:
        result = client.query(query, {"s": "it's\t\n\\", "a": ["'"]}, external_data=external)
        assert result.result_rows == [("b", [1, 2], "it's\t\n\\", ["'"])]
        with pytest.raises(DatabaseError, match="UNKNOWN_TABLE"):
            client.query("SELECT * FROM people")


def test_errors_reach_the_client_early_and_late(client):
    with pytest.raises(DatabaseError) as early:
        client.query(FAILS_LATE)
    assert (early.value.code, early.value.name) == (153, "ILLEGAL_DIVISION")
    with (
        pytest.raises(StreamFailureError, match="ILLEGAL_DIVISION"),
        client.query_column_block_stream(FAILS_LATE) as blocks,
    ):
        list(blocks)
    assert client.ping() and client.command("SELECT 1") == 1


def test_an_insert_that_the_client_gives_up_stores_nothing(server):
    with new_client(server, compress=False) as client:
        client.command("CREATE TABLE bytes (n UInt8) ENGINE = MergeTree ORDER BY n")
        context = client.create_insert_context("bytes", data=[[1]] * 3000 + [["x"]])
        context.req_block_size, context.data = 1000, context.data
        with pytest.raises(Exception, match=r"x|integer|array"):
            client.insert(context=context)
        assert client.command("SELECT count() FROM bytes") == 0


def test_tls(start_server, certificate):
    secure = start_server(tls=tls_context(*certificate))
    with new_client(secure, secure=True, ca_cert=certificate[0]) as client:
        assert len(client.query_np("SELECT number FROM numbers(300000)")) == 300000
    url = f"https://127.0.0.1:{secure.http_port}/"
    assert curl("--cacert", certificate[0], url, "-d", "SELECT 1").stdout == b"1\n"
    late = curl("--cacert", certificate[0], url, "-d", FAILS_LATE)
    assert late.returncode and b"Code: 153" in late.stdout[-300:]
    assert curl(url.replace("https", "http")).returncode


def test_curl(server):
    url = f"http://127.0.0.1:{server.http_port}/"
    assert not curl(url, "-d", "CREATE TABLE c (n UInt32) ENGINE = MergeTree ORDER BY n").returncode
    insert = f"{url}?query=INSERT+INTO+c+FORMAT+CSV"
    sent = curl(insert, "--verbose", "-X", "POST", "-T", "-", data=b"7\n" * 100_000)
    assert b"100 Continue" in sent.stderr
    total = curl(f"{url}?enable_http_compression=1", "--compressed", "-d", "SELECT sum(n) FROM c")
    assert total.stdout == b"700000\n"
    assert curl(url, "-d", "SELEC").returncode == 22
    late = curl(url, "-d", FAILS_LATE)
    assert late.returncode == 18 and b"Code: 153" in late.stdout[-300:]


def test_the_examples_of_the_guide_run(start_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "localhost")
    page = (Path(__file__).parents[2] / "docs" / "http.md").read_text("utf-8")
    page = page.replace("8123", str(start_server().http_port))
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```", page, re.M | re.S)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        else:
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", code], capture_output=True)
            assert (done.returncode, b"DB::Exception" in done.stdout) == (0, False), done
