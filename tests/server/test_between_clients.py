"""clickhouse-driver, over TCP, and clickhouse-connect, over HTTP, read what the other wrote."""

import datetime as dt
import time
from contextlib import ExitStack, closing
from decimal import Decimal, localcontext
from uuid import UUID
from zoneinfo import ZoneInfo

import clickhouse_connect
import clickhouse_driver
import numpy as np
import pandas as pd
import pytest

TOKYO = ZoneInfo("Asia/Tokyo")
DAY, MOMENT = dt.date(2024, 2, 29), dt.datetime(2024, 2, 29, 10, 11, 12)
ID = UUID("80112233-4455-6677-8899-aabbccddeeff")
VALUES = {
    **{f"Int{bits}": [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1] for bits in (8, 16, 32, 64, 128)},
    **{f"UInt{bits}": [0, 2**bits - 1] for bits in (8, 16, 32, 64)},
    "Float32": [-1.5, float("inf")],
    "Float64": [5e-324, 0.1],
    "Bool": [True, False],
    "Decimal(9, 2)": [Decimal("-9999999.99"), Decimal("0.01")],
    "Decimal(18, 9)": [Decimal("999999999.999999999"), Decimal(0)],
    "Decimal(38, 10)": [Decimal("-" + "9" * 28 + ".0123456789"), Decimal(1)],
    "String": ["", "é\0€😀" * 50],
    "FixedString(3)": ["abc", "aé"],
    "UUID": [ID, UUID(int=1)],
    "Date": [dt.date(1970, 1, 1), dt.date(2149, 6, 6)],
    "Date32": [dt.date(1900, 1, 1), dt.date(2299, 12, 31)],
    "DateTime": [MOMENT, dt.datetime(2106, 1, 1)],
    "DateTime('Asia/Tokyo')": [MOMENT.replace(tzinfo=TOKYO)] * 2,
    "DateTime64(0)": [MOMENT, dt.datetime(1950, 1, 1)],
    "DateTime64(2)": [MOMENT.replace(microsecond=250_000), MOMENT],
    "DateTime64(6, 'Asia/Tokyo')": [MOMENT.replace(microsecond=123_456, tzinfo=TOKYO)] * 2,
    "DateTime64(9)": [MOMENT.replace(microsecond=500_000), MOMENT],
    "Enum8('no' = -128, 'yes' = 5)": ["yes", "no"],
    "Enum16('low' = -300, 'high' = 300)": ["low", "high"],
    "Nullable(Int64)": [None, 7],
    "Nullable(String)": ["", None],
    "Nullable(Bool)": [None, True],
    "Nullable(UUID)": [None, ID],
    "Nullable(Date)": [DAY, None],
    "Nullable(Decimal(9, 2))": [None, Decimal("1.25")],
    "Nullable(Enum8('a' = 1))": [None, "a"],
    "LowCardinality(String)": ["x", ""],
    "LowCardinality(Nullable(String))": [None, ""],
    "LowCardinality(Date)": [DAY, DAY],
    "SimpleAggregateFunction(sum, UInt64)": [1, 2],
    "Array(Int16)": [[], [1, -2]],
    "Array(Array(Nullable(String)))": [[[], [None, "a"]], []],
    "Array(LowCardinality(String))": [["p", "q", "p"], []],
    "Tuple(Int8, String)": [(1, "one"), (-1, "")],
    "Map(String, Nullable(Float64))": [{}, {"a": 1.5, "b": None}],
    "Map(LowCardinality(String), Array(UUID))": [{"k": [ID]}, {"k": [], "l": [ID, ID]}],
    "Array(Tuple(Array(Decimal(18, 2)), Nullable(Date32)))": [[([Decimal("1.25")], None)], []],
}
ROWS = list(zip(*VALUES.values(), strict=True)) * 150

COMPRESSIONS = pytest.mark.parametrize("compression", [False, "lz4", "zstd"])


@pytest.fixture
def clients(server, compression):
    """Makes both, with these settings for the driver."""
    with ExitStack() as stack:

        def connect(**settings):
            host = "127.0.0.1"
            tcp = clickhouse_driver.Client(
                host, server.tcp_port, compression=compression, settings=settings
            )
            http = clickhouse_connect.get_client(
                host=host, port=server.http_port, compress=compression
            )
            return stack.enter_context(tcp), stack.enter_context(closing(http))

        yield connect


@pytest.fixture(autouse=True)
def _in_utc(monkeypatch):
    """clickhouse-connect takes a time without a zone for the machine's own."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@COMPRESSIONS
def test_every_type(clients):
    tcp, http = clients()
    columns = ", ".join(f"c{place} {type_}" for place, type_ in enumerate(VALUES))
    for table in ("by_tcp", "by_http"):
        tcp.execute(f"CREATE OR REPLACE TABLE {table} ({columns}) ENGINE = Log")
    with localcontext(prec=40):  # the driver would round
        tcp.execute("INSERT INTO by_tcp VALUES", ROWS)
        http.insert("by_http", ROWS)
        by_http, described = tcp.execute("SELECT * FROM by_http", with_column_types=True)
    by_tcp = http.query("SELECT * FROM by_tcp", query_formats={"FixedString": "string"})
    assert by_http == ROWS
    assert by_tcp.result_rows == ROWS
    wanted = [type_.replace("SimpleAggregateFunction(sum, UInt64)", "UInt64") for type_ in VALUES]
    assert [type_ for _, type_ in described] == wanted


@COMPRESSIONS
def test_data_frames(clients):
    tcp, http = clients(use_numpy=True)
    count, chance = 70_000, np.random.default_rng(8)
    frame = pd.DataFrame(
        {
            "n": np.arange(count, dtype=np.uint64),
            "x": chance.normal(size=count),
            "flag": chance.random(count) < 0.5,
            "text": [f"é{n}" for n in range(count)],
            "few": [f"shop {n % 300}" for n in range(count)],
            "at": pd.to_datetime(chance.integers(0, 2**60, count)),
        }
    )
    columns = "n UInt64, x Float64, flag Bool, text String, few LowCardinality(String)"
    for table in ("by_tcp", "by_http"):
        tcp.execute(f"CREATE OR REPLACE TABLE {table} ({columns}, at DateTime64(9)) ORDER BY n")
    # The driver does not take pandas' own type of strings.
    tcp.insert_dataframe("INSERT INTO by_tcp VALUES", frame.astype({"text": object, "few": object}))
    http.insert_df("by_http", frame)
    for read in (
        tcp.query_dataframe("SELECT * FROM by_http ORDER BY n"),
        http.query_df("SELECT * FROM by_tcp ORDER BY n"),
    ):
        texts = dict.fromkeys(["text", "few"], "str")
        pd.testing.assert_frame_equal(read.astype(texts), frame, check_exact=True)
