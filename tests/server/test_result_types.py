"""A result's types are announced before its rows, and hold all of them."""

import pytest
from asking import Client, refused, rows_of

DECLARED = [
    *("UInt32", "LowCardinality(String)", "Date", "Date32", "DateTime64(3, 'Asia/Tokyo')"),
    *("Enum8('a' = 1)", "Nullable(Int8)", "Array(Nullable(String))", "Map(String, UInt8)"),
]


@pytest.fixture(scope="module")
def client(server):
    columns = ", ".join(
        f"{name} {type_}" for name, type_ in zip("ksdwtenlm", DECLARED, strict=True)
    )
    with server.connect() as con:
        con.execute(f"CREATE TABLE t ({columns}) ENGINE = MergeTree ORDER BY k")
        con.execute("INSERT INTO t (k, l) VALUES (1, [NULL]), (2, [])")
    with server.connect("duckdb") as con:
        con.execute("""
            CREATE TABLE etl (k INT NOT NULL, d DATE, c TIME, z TIMESTAMPTZ, l INT[]);
            INSERT INTO etl VALUES (1, '1950-01-01', '10:30', '2024-01-01', [NULL]),
                (2, NULL, NULL, NULL, NULL);
            CREATE VIEW lists AS SELECT list(d) AS days, [max(k), NULL] AS pair FROM etl
        """)
    return Client(server)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM t",
        "SELECT DISTINCT * FROM t ORDER BY k LIMIT 5",
        "SELECT * FROM t UNION ALL SELECT * FROM t",
        "WITH c AS (SELECT * FROM t) SELECT c.* FROM c JOIN c AS again USING k",
    ],
)
def test_declared_types_are_kept(client, sql):
    assert client.types(sql) == DECLARED


@pytest.mark.parametrize(
    ("sql", "types"),
    [
        ("SELECT k + 1, k > 1, true, toDate(k) FROM t", "UInt64 UInt8 Bool Date"),
        (
            "SELECT n + 1, ifNull(n, 0), nullIf(k, 1) FROM t",
            "Nullable(Int16) Int8 Nullable(UInt32)",
        ),
        ("SELECT count(), sum(k) FROM t WHERE k > 9", "UInt64 Nullable(UInt64)"),
        (
            "SELECT sum(k), max(n), minIf(k, k > 9) FROM t GROUP BY s",
            "UInt64 Nullable(Int8) Nullable(UInt32)",
        ),
        ("SELECT k, count() FROM t GROUP BY k WITH ROLLUP", "Nullable(UInt32) UInt64"),
        (
            "SELECT a.k, b.s FROM t a LEFT JOIN t b ON a.k = b.k + 1",
            "UInt32 LowCardinality(Nullable(String))",
        ),
        ("SELECT a.k, b.k FROM t a RIGHT JOIN t b ON a.k = b.k + 1", "Nullable(UInt32) UInt32"),
        ("SELECT (SELECT k FROM t WHERE k > 9)", "Nullable(UInt32)"),
        ("SELECT k FROM t UNION ALL SELECT NULL", "Nullable(UInt32)"),
        ("SELECT arrayJoin(l), arrayJoin([k]) FROM t", "Nullable(String) UInt32"),
        ("SELECT [(SELECT k FROM t WHERE k > 9)]", "Array(Nullable(UInt32))"),
        (
            "SELECT min(k) OVER (ROWS BETWEEN 1 PRECEDING AND 1 PRECEDING) FROM t",
            "Nullable(UInt32)",
        ),
        ("SELECT arraySplit(x -> x = '', l) FROM t", "Array(Array(Nullable(String)))"),
        ("SELECT w + 1, d + 1 FROM t", "Date32 Date"),
        ("SELECT toDate32('1950-01-01')", "Date32"),
        ("SELECT number FROM numbers(1)", "UInt64"),
        ("SELECT * FROM lists", "Array(Nullable(Date32)) Array(Nullable(Int32))"),
    ],
)
def test_a_type_holds_whatever_can_come(client, sql, types):
    assert client.types(sql) == types.split()


def test_a_table_of_the_default_dialect_has_clickhouses_types(client):
    types = [
        *("Int32", "Nullable(Date32)", "Nullable(String)", "Nullable(DateTime64(6, 'UTC'))"),
        "Array(Nullable(Int32))",
    ]
    assert client.types("SELECT * FROM etl WHERE k = 1") == types
    assert [row[1] for row in client.rows("DESCRIBE etl")] == types
    listed = client.rows("SELECT type FROM system.columns WHERE table = 'etl' ORDER BY position")
    assert listed == list(zip(types))
    assert client.rows("SELECT c FROM etl ORDER BY k") == [("10:30:00",), (None,)]


def test_a_null_array_is_never_sent_as_an_empty_one(client):
    with refused("CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN", "ifNull"):
        client.rows("SELECT l FROM etl")
    assert client.rows("SELECT ifNull(l, []) FROM etl ORDER BY k") == [([None],), ([],)]


@pytest.mark.parametrize("groups", [0, 1, 100_000])
def test_the_totals_come_apart(client, groups):
    sql = f"SELECT number, count() FROM numbers({groups}) GROUP BY number WITH TOTALS"
    with client.start(sql) as job:
        assert job.has_totals and sum(map(len, job.batches())) == groups
        assert rows_of(job.totals) == [(None, groups)]


def test_a_write_gives_no_rows(client):
    with client.start("CREATE TABLE copied ENGINE = Memory AS SELECT k FROM t") as job:
        assert job.columns is None and job.progress().written_rows == 2
