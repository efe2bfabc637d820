"""What a client cannot reach: other files, other databases, shared settings, and writes."""

import pyarrow as pa
import pytest
from asking import Client, refused

from olap import ProgrammingError
from olap.server.limits import Limits
from olap.server.service import Service

FRAME = pa.table({"a": [1]})


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """`files` is the clients' folder, and has links that lead to `files2`, which is not."""
    root = tmp_path_factory.mktemp("root[1]")
    for name in ("files", "files2", "files/parts", "files/import"):
        (root / name).mkdir()
    (root / "files/own.csv").write_text("a\n1\n")
    (root / "files2/secret.csv").write_text("a\n42\n")
    (root / "files/alias.csv").symlink_to("own.csv")
    for link in ("files/link.csv", "files/import/schema.sql"):
        (root / link).symlink_to(root / "files2/secret.csv")
    for link in ("files/door", "files/parts/a=1"):
        (root / link).symlink_to(root / "files2")
    (root / "files/dangling.csv").symlink_to(root / "files2/new.csv")
    return root


@pytest.fixture(scope="module")
def server(start_server, root):
    server = start_server(files=str(root / "files"))
    with server.connect("duckdb") as con:
        secret = root / "files2/secret.csv"
        con.execute(f"""
            CREATE TABLE t AS SELECT 1 AS a; CREATE SEQUENCE ids;
            CREATE VIEW peek AS FROM '{secret}';
            CREATE MACRO peeked() AS (SELECT a FROM '{secret}');
            CREATE VIEW drawing AS SELECT nextval('ids')
        """)
    return server


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_folder_can_be_read_and_written(server, root):
    client = Client(server)
    for path in ("own.csv", "alias.csv", "ow*.csv", f"{root}/files/own.csv"):
        assert client.value(f"SELECT a FROM read_csv('{path}')") == 1
    client.rows("COPY (SELECT 1 AS a, 2 AS b) TO 'out' (FORMAT parquet, PARTITION_BY a)")
    assert client.value("SELECT a + b FROM 'out/*/*.parquet'") == 3
    client.rows("COPY t TO 'copy.csv'")
    assert (root / "files/copy.csv").read_text() == "a\n1\n"


def test_an_export_can_be_imported(start_server, root):
    first, second = [Client(start_server(files=str(root / "files"))) for _ in range(2)]
    first.rows("EXPORT DATABASE 'dump'")
    (root / "files/dump/schema.sql").write_text("CREATE TABLE made AS SELECT 7")
    second.rows("IMPORT DATABASE 'dump'")
    assert second.value("SELECT * FROM made") == 7
    (root / "files/dump/schema.sql").write_text("SET threads = 1")
    with refused("ACCESS_DENIED"):
        second.rows("IMPORT DATABASE 'dump'")


@pytest.mark.parametrize(
    "sql",
    [
        *(
            f"SELECT * FROM {source}"
            for source in (
                *("'{root}/files2/secret.csv'", "'../files2/secret.csv'", "'link.csv'"),
                *("'{root}/files2/missing.csv'", "'door/secret.csv'", "'do*/*.csv'", "'l*.csv'"),
                *("'**/secret.csv'", "'*/../../files2/secret.csv'", "glob('{root}/*')"),
                *("read_text('link.csv')", "read_blob(['own.csv', 'link.csv'])"),
                *("read_parquet('link.csv')", "read_json('link.csv')", "read_arrow('link.csv')"),
                *("'file://{root}/files2/secret.csv'", "read_csv('nowhere://bucket/a.csv')"),
                *("read_blob('{database}/catalog.sqlite')", "peek", "(SELECT peeked())"),
            )
        ),
        "COPY t FROM 'link.csv'",
        *("COPY t TO '{root}/files2/new.csv'", "COPY t TO 'link.csv'", "COPY t TO 'dangling.csv'"),
        *("COPY t TO 'door/new.csv'", "COPY t TO 'nowhere://bucket/a.csv'"),
        "COPY t TO 'door' (FORMAT csv, PER_THREAD_OUTPUT, OVERWRITE)",
        "COPY t TO '.' (FORMAT csv, PER_THREAD_OUTPUT, OVERWRITE)",
        "COPY (SELECT 1 AS a, 2 AS b) TO 'parts' (FORMAT csv, PARTITION_BY a, APPEND)",
        *("EXPORT DATABASE '{root}/files2/dump'", "EXPORT DATABASE 'door'"),
        *("IMPORT DATABASE 'door'", "IMPORT DATABASE 'import'"),
        *("ATTACH '{root}/files2/db' AS other", "ATTACH ':memory:' AS other"),
        *("LOAD parquet", "INSTALL parquet"),
        *("SET temp_directory = '{root}/files2'", "SET memory_limit = '1TB'", "RESET memory_limit"),
        *("PRAGMA threads = 1", "SET GLOBAL timezone = 'UTC'", "RESET GLOBAL timezone"),
        "SET GLOBAL join_algorithm = 'hash'",
    ],
)
def test_nothing_else_can_be_reached(server, root, sql):
    before = contents(root)
    with refused("ACCESS_DENIED"):
        Client(server).rows(sql.format(root=root, database=server.folder))
    assert contents(root) == before


def test_without_a_folder_there_are_no_files(start_server, root, monkeypatch):
    monkeypatch.chdir(root / "files")
    client = Client(start_server())
    for sql in ("SELECT * FROM 'own.csv'", "COPY (SELECT 1) TO 'new.csv'"):
        with refused("ACCESS_DENIED", "--files"):
            client.rows(sql)


def test_the_folder_cannot_overlap_the_database(tmp_path):
    (tmp_path / "db/parts").mkdir(parents=True)
    (tmp_path / "link").symlink_to("db")
    for files in (".", "db", "db/parts", "link", "missing"):
        with pytest.raises(ProgrammingError, match="--files"):
            Service(str(tmp_path / "db"), files=str(tmp_path / files))


def test_the_servers_variables_are_no_tables(server):
    with refused("UNKNOWN_TABLE"):
        Client(server).rows("SELECT * FROM FRAME")


@pytest.mark.parametrize(
    "sql",
    [
        *("INSERT INTO t VALUES (2)", "INSERT INTO t FORMAT CSV", "TRUNCATE t", "DROP TABLE t"),
        *("ALTER TABLE t DELETE WHERE a = 1", "RENAME TABLE t TO u", "OPTIMIZE TABLE t FINAL"),
        *("CREATE DATABASE d", "CREATE FUNCTION f AS (x) -> x", "DROP SEQUENCE ids"),
        *("COMMENT ON TABLE t IS 'x'", "CREATE VIEW v AS SELECT 1", "CHECKPOINT", "VACUUM"),
        "WITH gone AS (DELETE FROM t RETURNING a) SELECT * FROM gone",
        *("SELECT nextval('ids')", "SELECT * FROM drawing", "SYSTEM STOP MERGES"),
        *("COPY t TO 'new.csv'", "EXPORT DATABASE 'new'", "IMPORT DATABASE 'dump'"),
    ],
)
def test_who_only_reads_changes_nothing(server, root, sql):
    before = contents(root)
    in_transaction = Client(server, "viewer", read_only=True)
    in_transaction.rows("BEGIN READ WRITE")
    for client, options in [
        (Client(server, "viewer", read_only=True), {}),
        (in_transaction, {}),
        (Client(server), {"read_only": True}),
        (Client(server), {"settings": {"readonly": "1"}}),
    ]:
        with refused("READONLY"):
            client.rows(sql, **options)
        assert client.rows("SELECT * FROM t") == [(1,)]
        client.session.close()
    assert contents(root) == before


def test_readonly_cannot_be_switched_off(server):
    locked = Client(server)
    locked.rows("SET readonly = 1")
    for client in (locked, Client(server, "viewer", read_only=True)):
        for sql in ("SET readonly = 0", "RESET readonly", "SELECT 1 SETTINGS readonly = false"):
            with refused("READONLY"):
                client.rows(sql)
        with refused("READONLY"):
            client.rows("SELECT 1", settings={"ReadOnly": "0"})


def test_a_read_only_request_neither_runs_nor_commits_an_earlier_write(server):
    client = Client(server)
    for sql in ("PREPARE adding AS INSERT INTO t VALUES (2)", "BEGIN", "EXECUTE adding"):
        client.rows(sql)
    for sql in ("EXECUTE adding", "COMMIT"):
        with refused("READONLY"):
            client.rows(sql, read_only=True)
    client.rows("ROLLBACK")


def test_the_limits_refuse(start_server):
    server = start_server(limits=Limits(connections=1, query_bytes=80, memory_bytes=20_000_000))
    client = Client(server)
    with refused("LIMIT_EXCEEDED", "query_bytes"):
        client.rows(f"SELECT '{'é' * 40}'")
    with refused("MEMORY_LIMIT_EXCEEDED", "memory_bytes"):
        client.rows("SELECT groupArray(number) FROM system.numbers")
    service = server.service
    with service.admit("tcp"), refused("TOO_MANY_SIMULTANEOUS_QUERIES"), service.admit("http"):
        pass
    with service.admit("http"):
        assert client.value("SELECT 1") == 1
