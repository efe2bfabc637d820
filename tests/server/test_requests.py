"""What a client may say around a statement: FORMAT, settings, parameters and tables."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest
from asking import ENDLESS, Client, refused

import olap
from olap.server.requests import ExternalTable, data_offset
from olap.types import BIGINT, Field


@pytest.fixture
def client(server):
    return Client(server)


@pytest.fixture(scope="module", autouse=True)
def _tables(server):
    with server.connect() as con:
        con.execute("CREATE TABLE t (a UInt8, format String) ENGINE = MergeTree ORDER BY a")
        con.execute("INSERT INTO t VALUES (1, 'x'), (2, 'y'); CREATE DATABASE other")


@pytest.mark.parametrize(
    ("sql", "format_", "limit"),
    [
        ("SELECT a FROM t FORMAT JSON SETTINGS max_result_rows = 5;", "JSON", "5"),
        ("SELECT a FROM t SETTINGS max_result_rows = 5 FORMAT CSV", "CSV", "5"),
        ("SELECT 1 UNION ALL SELECT 2 SETTINGS max_result_rows = 5\n FORMAT TSV", "TSV", "5"),
        ("SELECT a FROM t ORDER BY format DESC", None, None),
        ("SELECT 'FORMAT JSON' -- FORMAT CSV", None, None),
        ("SHOW TABLES FORMAT Pretty", "Pretty", None),
        ("DESCRIBE TABLE t FORMAT Native SETTINGS max_result_rows = 5", "Native", "5"),
        ("EXISTS TABLE t FORMAT Native", "Native", None),
        ("DROP TABLE IF EXISTS missing FORMAT Native", "Native", None),
    ],
)
def test_format_and_settings_end_a_statement(client, sql, format_, limit):
    with client.start(sql) as job:
        assert (job.format, job.settings.get("max_result_rows")) == (format_, limit)


def test_queries_of_one_shape_keep_their_format(client):
    for a in (1, 2, 3, 4):
        with client.start(f"SELECT a FROM t WHERE a = {a} FORMAT CSV") as job:
            assert (job.format, sum(map(len, job.batches()))) == ("CSV", a < 3)


def test_embedded_sql_has_no_format():
    with pytest.raises(olap.NotSupportedError):
        olap.connect(dialect="clickhouse").execute("SELECT 1 FORMAT JSON")


@pytest.mark.parametrize(
    ("body", "data"),
    [
        (b"INSERT INTO t FORMAT Native\n\xff'\x00", b"\xff'\x00"),
        ("insert into `é` (format) format CSV \r\n\n1".encode(), b"\n1"),
        (b"/* FORMAT x */ INSERT INTO format SETTINGS log_comment = 'VALUES' FORMAT TSV 1", b"1"),
        (b"INSERT INTO t FORMAT CSV", b""),
        (b"INSERT INTO t FORMAT Values (1)", None),
        (b"INSERT INTO t VALUES ('FORMAT CSV')", None),
        (b"INSERT INTO t SELECT 1 FORMAT CSV", None),
        (b"SELECT 1 FORMAT CSV", None),
        (b"INSERT INTO 't", None),
        (b"", None),
    ],
)
def test_inline_data_is_found(body, data):
    offset = data_offset(body)
    assert (None if offset is None else body[offset:]) == data


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("", "SYNTAX_ERROR"),
        ("SELECT 1; SELECT 2", "SYNTAX_ERROR"),
        ("SELECT '\udcff'", "SYNTAX_ERROR"),
        ("SELECT * FROM missing", "UNKNOWN_TABLE"),
        ("USE missing", "UNKNOWN_DATABASE"),
        ("SELECT b FROM t", "UNKNOWN_IDENTIFIER"),
        ("SELECT missing(1)", "UNKNOWN_FUNCTION"),
        ("SELECT a, count() FROM t", "NOT_AN_AGGREGATE"),
        ("SELECT intDiv(a, 0) FROM t", "ILLEGAL_DIVISION"),
        ("SELECT toUInt8('x')", "INCORRECT_DATA"),
        ("CREATE TABLE t (a Int8) ENGINE = Memory", "TABLE_ALREADY_EXISTS"),
        ("CREATE DATABASE other", "DATABASE_ALREADY_EXISTS"),
        ("SELECT 1 SETTINGS missing = 1", "UNKNOWN_SETTING"),
        ("SET missing = 1", "UNKNOWN_SETTING"),
        ("SELECT 1 SETTINGS join_use_nulls = 0", "NOT_IMPLEMENTED"),
        ("SELECT * FROM (SELECT 1 SETTINGS max_result_rows = 1)", "NOT_IMPLEMENTED"),
        ("CREATE VIEW v AS SELECT 1 SETTINGS max_result_rows = 1", "NOT_IMPLEMENTED"),
        ("SET max_execution_time = 'soon'", "BAD_ARGUMENTS"),
        ("SELECT * FROM t SETTINGS max_result_rows = 1", "TOO_MANY_ROWS_OR_BYTES"),
        ("SELECT * FROM numbers(9999) SETTINGS max_result_bytes = 99", "TOO_MANY_ROWS_OR_BYTES"),
        (f"{ENDLESS} SETTINGS max_execution_time = 0.05", "TIMEOUT_EXCEEDED"),
        ("SELECT {a:Int8}", "UNKNOWN_QUERY_PARAMETER"),
    ],
)
def test_an_error_has_clickhouses_code_and_leaves_the_session_whole(client, sql, name):
    with refused(name):
        client.rows(sql)
    assert client.value("SELECT count() FROM t") == 2


def test_settings_hold_for_a_request_or_for_the_session(client):
    shown = "SELECT value FROM system.settings WHERE name = 'max_result_rows'"
    client.rows("SET max_result_rows = 7, max_threads = 1, join_algorithm = 'hash'")
    assert client.value(shown, settings={"max_result_rows": "8"}) == "8"
    assert client.value(f"{shown} SETTINGS max_result_rows = 9") == "9"
    assert client.value(shown) == "7"
    client.rows("SET max_result_rows = DEFAULT")
    assert client.value(shown) == "0"


def test_a_result_can_be_cut_short(client):
    settings = {"max_result_rows": "10", "result_overflow_mode": "break"}
    assert len(client.rows("SELECT * FROM system.numbers", settings=settings)) >= 10


def test_a_requests_zone_and_database_end_with_it(client):
    asked = "SELECT timezone(), currentDatabase()"
    own = {"settings": {"session_timezone": "Asia/Tokyo"}, "database": "other"}
    assert client.rows(asked, **own) == [("Asia/Tokyo", "other")]
    assert client.rows(asked) == [("UTC", "default")]
    client.rows("USE other", database="default")
    assert client.rows(asked) == [("UTC", "other")]


@pytest.mark.parametrize(
    ("type_", "text", "value"),
    [
        ("String", r"'); DROP TABLE t; --\t''\\", "'); DROP TABLE t; --\t''\\"),
        ("String", "a\\\tb\\\n", "a\tb\n"),
        ("String", "NULL", "NULL"),
        ("Nullable(String)", r"\N", None),
        ("UInt64", "18446744073709551615", 2**64 - 1),
        ("Nullable(Int8)", "-1", -1),
        ("Bool", "True", True),
        ("Decimal(38, 20)", "0.12345678901234567891", Decimal("0.12345678901234567891")),
        ("Date", "2024-02-29", dt.date(2024, 2, 29)),
        ("DateTime", "1700000000", dt.datetime(2023, 11, 14, 22, 13, 20)),
        ("DateTime64(3)", "2024-01-01 00:00:00.5", dt.datetime(2024, 1, 1, 0, 0, 0, 500_000)),
        ("Array(String)", r"['a\'', '', 'NULL']", ["a'", "", "NULL"]),
        ("Array(Nullable(Float64))", "[-1e3, NULL, inf]", [-1000.0, None, float("inf")]),
        ("Array(UInt8)", "[]", []),
        ("Map(String, Tuple(a Int8, b Bool))", "{'k':(1, true)}", [("k", {"a": 1, "b": True})]),
    ],
)
def test_a_parameter_is_a_value(client, type_, text, value):
    assert client.value(f"SELECT {{p:{type_}}}", parameters={"p": text, "spare": "1"}) == value


@pytest.mark.parametrize(
    ("type_", "text"),
    [
        ("UInt8", "1 OR 1"),
        ("UInt8", "256"),
        ("Nullable(UInt8)", "x"),
        ("String", r"\N"),
        ("Array(UInt8)", "[(SELECT 1)]"),
        ("Array(UInt8)", "[1], 2"),
        ("Array(UInt8)", "[NULL]"),
        ("Array(String)", "[version]"),
        ("Tuple(UInt8, UInt8)", "(1)"),
    ],
)
def test_a_bad_parameter_is_refused(client, type_, text):
    with refused("BAD_QUERY_PARAMETER", '"p"'):
        client.rows(f"SELECT {{p:{type_}}}", parameters={"p": text})


def test_an_identifier_is_one_name(client):
    sql = "SELECT sum({c:Identifier}) FROM {d:Identifier}.{t:Identifier} WHERE a >= {a:UInt8}"
    given = {"c": "a", "d": "default", "t": "t", "a": "2"}
    assert client.value(sql, parameters=given) == 2
    assert client.value("SELECT '{c:Identifier}'") == "{c:Identifier}"
    with refused("UNKNOWN_TABLE"):
        client.rows(sql, parameters=given | {"t": "t` WHERE 1 --"})


def test_an_external_table_lasts_for_one_query(client):
    table = ExternalTable("sent", [Field("a", BIGINT)], [pa.record_batch({"a": [2, 3]})])
    assert client.value("SELECT format FROM t WHERE a IN sent", tables=[table]) == "y"
    with refused("UNKNOWN_TABLE"):
        client.rows("SELECT * FROM sent")


def test_the_words_of_the_language_are_listed(client):
    tables = "functions table_engines formats table_functions data_type_families"
    listed = " UNION ALL ".join(f"SELECT name FROM system.{table}" for table in tables.split())
    words = client.rows(f"""
        SELECT DISTINCT arrayJoin(extractAll(name, '[\\\\w_]{{2,}}')) FROM ({listed} UNION ALL
        SELECT concat(f.name, c.name) FROM system.functions AS f
        CROSS JOIN system.aggregate_function_combinators AS c WHERE is_aggregate)
    """)
    wanted = {"toDate", "MergeTree", "JSONEachRow", "numbers", "UInt8", "uniqExactIf"}
    assert set(zip(wanted)) <= set(words) and ("toDateIf",) not in words


def test_what_clients_ask_on_connecting(client):
    asked = "SELECT version(), timezone(), currentUser(), displayName(), uptime() < 1000"
    assert client.rows(asked) == [("25.3.1", "UTC", "default", "olap", True)]
    assert ("readonly", "0", 0) in client.rows("SELECT name, value, readonly FROM system.settings")
    assert client.rows("SHOW TABLES FROM default") == [("t",)]
    assert client.types("EXISTS DATABASE other") == ["UInt8"]
    assert client.rows("SYSTEM FLUSH LOGS") == []
    assert client.types("EXPLAIN SELECT a FROM t") == ["String"]
