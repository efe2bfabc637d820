"""clickhouse-driver and Debian's clickhouse-client over the native protocol."""

import datetime as dt
import subprocess
from functools import partial

import pytest
from clickhouse_driver import Client, errors

from olap.server.error_codes import Code
from olap.server.users import Account, Users, hash_password


@pytest.fixture
def client(server):
    with Client("127.0.0.1", server.tcp_port) as connected:
        yield connected


def code_of(client, *arguments, **options):
    with pytest.raises(errors.ServerException) as caught:
        client.execute(*arguments, **options)
    return caught.value.code


@pytest.mark.parametrize(
    "revision", [54405, 54412, 54420, 54429, 54441, 54442, 54448, 54449, 54453, 54454, 54456, 54458]
)
def test_each_revision(server, revision):
    settings = {"max_threads": 2, "network_compression_method": "zstd"}
    options = {"client_revision": revision, "settings": settings, "compression": revision % 2 == 1}
    with Client("127.0.0.1", server.tcp_port, **options) as client:
        client.execute("CREATE TEMPORARY TABLE t (s LowCardinality(String))")
        assert client.execute("INSERT INTO t VALUES", [("a",), ("b",)]) == 2
        assert client.execute("SELECT s FROM t") == [("a",), ("b",)]
        assert client.connection.server_info.used_revision == revision


def test_a_result_without_rows_has_its_columns(client):
    result = client.execute("SELECT number AS n FROM numbers(0)", with_column_types=True)
    assert result == ([], [("n", "UInt64")])


def test_each_connection_has_a_session(server, client):
    client.execute("CREATE TEMPORARY TABLE mine (n Int8)")
    assert client.execute("SELECT count() FROM mine") == [(0,)]
    with Client("127.0.0.1", server.tcp_port) as other:
        assert code_of(other, "SELECT * FROM mine") == Code.UNKNOWN_TABLE


def test_errors_have_codes(client):
    assert code_of(client, "SELEC 1") == Code.SYNTAX_ERROR
    assert code_of(client, "SELECT 1", settings={"no_such": 1}) == Code.UNKNOWN_SETTING
    late = "SELECT toUInt8(intDiv(number, 2000)) FROM numbers(1000000)"
    assert code_of(client, late) == Code.INCORRECT_DATA
    client.execute("CREATE OR REPLACE TABLE t (n Int8) ENGINE = Log")
    assert code_of(client, "INSERT INTO t FORMAT CSV\n1") == Code.NOT_IMPLEMENTED


def test_users_and_databases(start_server):
    server = start_server(users=Users({"ana": Account(hash_password("pw"), read_only=False)}))
    address = "127.0.0.1", server.tcp_port
    assert code_of(Client(*address, user="ana"), "SELECT 1") == Code.AUTHENTICATION_FAILED
    with Client(*address, user="ana", password="pw", database="shop") as client:
        assert code_of(client, "SELECT 1") == Code.UNKNOWN_DATABASE
        with server.connect() as con:
            con.execute("CREATE DATABASE shop")
        assert client.execute("SELECT currentDatabase()") == [("shop",)]


def test_parameters_stay_values(client):
    values = {"s": "'); DROP \\N\t\n é", "n": -5, "d": dt.date(2024, 2, 29), "l": ["a'b", "\\"]}
    sql = "SELECT {s:String}, {n:Int8}, {d:Date}, {l:Array(String)}"
    rows = client.execute(sql, values, settings={"server_side_params": True})
    assert rows == [tuple(values.values())]


@pytest.mark.parametrize("compression", [False, "lz4"])
def test_external_tables(server, compression):
    names = {"name": "names", "structure": [("n", "UInt8"), ("s", "String")], "data": [(1, "a")]}
    none = {"name": "none", "structure": [("n", "UInt8")], "data": []}
    sql = "SELECT s FROM numbers(3) JOIN names ON n = number WHERE n NOT IN none"
    with Client("127.0.0.1", server.tcp_port, compression=compression) as client:
        assert client.execute(sql, external_tables=[names, none]) == [("a",)]
        assert code_of(client, "SELECT * FROM names") == Code.UNKNOWN_TABLE


def test_totals_come_apart(client):
    sql = "SELECT number % 2 AS odd, count() FROM numbers(5) GROUP BY odd WITH TOTALS ORDER BY odd"
    client.execute("SELECT 1")
    client.connection.send_query(sql)
    client.connection.send_external_tables(None)
    blocks = [(p.type, p.block.get_rows()) for p in client.packet_generator() if p.block]
    assert blocks == [(1, []), (1, [(0, 3), (1, 2)]), (7, [(None, 5)])]


def test_progress_profile_and_the_size_of_blocks(client):
    rows = client.execute("SELECT number FROM numbers(1000)", settings={"max_block_size": 300})
    progress, profile = client.last_query.progress, client.last_query.profile_info
    assert (len(rows), progress.rows, progress.total_rows) == (1000, 1000, 1000)
    assert (profile.rows, profile.blocks) == (1000, 4)


def test_a_stream_can_be_cancelled(client):
    rows = client.execute_iter("SELECT number FROM numbers(100000000000000)")
    assert next(rows) == (0,)
    client.connection.send_cancel()
    assert sum(1 for _ in rows) < 10**8
    assert client.execute("SELECT 7") == [(7,)]


def test_an_insert_of_many_blocks_is_one_transaction(client):
    client.execute("CREATE OR REPLACE TABLE t (n Int8, CONSTRAINT c CHECK n > 0) ENGINE = Log")
    insert, settings = "INSERT INTO t VALUES", {"insert_block_size": 10}
    rows = [(n,) for n in range(100, -1, -1)]
    assert code_of(client, insert, rows, settings=settings) == Code.VIOLATED_CONSTRAINT
    client.execute(insert, [])
    client.execute(insert, rows[:-1], settings=settings)
    assert client.last_query.progress.written_rows == 100
    assert client.execute("SELECT n FROM t") == rows[:-1]


def test_the_types_that_clickhouse_lacks(server, client):
    with server.connect("duckdb") as con:
        con.execute(r"""
            CREATE TABLE own AS SELECT
                TIME '01:02:03' AS a, INTERVAL '1 month 2 us' AS b, '\xFF'::BLOB AS c,
                DATE '1950-01-01' AS d, 'y'::ENUM('x', 'y') AS e, [1, NULL]::INT[2] AS f,
                TIMESTAMPTZ '2024-01-01 09:00:00+09' AS g, '\x5Cx41'::BLOB AS h
        """)
    row = ("01:02:03", "1 month 00:00:00.000002", b"\xff", dt.date(1950, 1, 1), "y", [1, None])
    row += (dt.datetime(2024, 1, 1, tzinfo=dt.UTC), r"\x41")
    client.execute("INSERT INTO own VALUES", [row])
    assert client.execute("SELECT * FROM own") == [row, row]


def clickhouse_client(server, options, sql, given=""):
    address = "--host=127.0.0.1", f"--port={server.tcp_port}"
    command = ["clickhouse-client", *address, *options, "--query", sql]
    done = subprocess.run(command, input=given, capture_output=True, encoding="utf-8", timeout=60)
    return (done.returncode, done.stderr) if done.returncode else done.stdout


@pytest.mark.parametrize(
    "options", [["--compression=0"], [], ["--network_compression_method=zstd", "--max_threads=2"]]
)
def test_clickhouse_client(server, options):
    run = partial(clickhouse_client, server, options)
    columns = "n UInt32, s Nullable(String), l Array(Enum8('a' = 1)), d DateTime, m Decimal(9, 2)"
    table = f"old{len(options)}"
    assert run(f"CREATE TABLE {table} ({columns}) ENGINE = MergeTree ORDER BY n") == ""
    lines = "".join(f"{n}\té{n}\t['a']\t2024-02-29 10:00:00\t1.25\n" for n in range(3000))
    assert run(f"INSERT INTO {table} FORMAT TabSeparated", lines) == ""
    assert run(f"INSERT INTO {table} VALUES (5000, NULL, [], '2000-01-01 00:00:00', -0.25)") == ""
    last = "5000\t\\N\t[]\t2000-01-01 00:00:00\t-0.25\n"
    assert run(f"SELECT * FROM {table} ORDER BY n") == lines + last
    assert run(f"SELECT count() AS c FROM {table} FORMAT CSVWithNames") == '"c"\n3001\n'
    code, message = run("SELECT * FROM missing")
    assert code == Code.UNKNOWN_TABLE and '"missing"' in message


def test_a_script_of_clickhouse_client(server):
    script = "CREATE TABLE s (n Int8) ENGINE=Log;\nINSERT INTO s VALUES (1), (2);\nSELECT * FROM s;"
    assert clickhouse_client(server, ["--multiquery"], script) == "1\n2\n"


def test_an_old_client_gets_the_types_that_it_knows(server):
    with server.connect("duckdb") as con:
        con.execute("CREATE TABLE etl (a BOOLEAN, b DATE[], c TIMESTAMP, d MAP(TEXT, INT))")
    row, address = (1, [dt.date(2024, 1, 2)], dt.datetime(2024, 1, 2, 3), [("k", 1)]), "127.0.0.1"
    with Client(address, server.tcp_port, client_revision=54412) as client:
        client.execute("INSERT INTO etl VALUES", [row])
        assert client.execute("SELECT * FROM etl") == [row]
        assert (
            code_of(client, "SELECT toDateTime64('2024-01-01 00:00:00.5', 3)")
            == Code.INCORRECT_DATA
        )
    shown = clickhouse_client(server, [], "SELECT b, d['k'], toUInt8(a) FROM etl WHERE a")
    assert shown == "['2024-01-02']\t1\t1\n"
