"""EXPORT DATABASE and IMPORT DATABASE bring back every definition and every value."""

import pytest

import olap

SCRIPT = r"""
CREATE SCHEMA "my shop"; CREATE TYPE mood AS ENUM ('sad', 'it''s ok'); CREATE SEQUENCE ids;
CREATE SEQUENCE spent MAXVALUE 2; SELECT nextval('spent') FROM range(2);
CREATE MACRO plus(a, b := 1) AS a + b;
CREATE TABLE "my shop"."../odd" (
    id BIGINT DEFAULT nextval('ids') PRIMARY KEY, text VARCHAR, mood mood, big HUGEINT,
    span INTERVAL, bytes BLOB, tags VARCHAR[], pair STRUCT(a DOUBLE, b DATE), m MAP(VARCHAR, INT),
    key UUID, moment TIMESTAMPTZ, two INTEGER[2], twice BIGINT AS (id * 2), CHECK (id > 0));
INSERT INTO "my shop"."../odd" (text, mood, big, span, bytes, tags, pair, m, key, moment, two)
VALUES
    ('', 'it''s ok', -170141183460469231731687303715884105728, '1 month 2 days 0.000003 seconds',
     '\x00\xFF', ['a, b', 'NULL', NULL, '', ' ]'], {a: 0.1, b: 'infinity'}, MAP {'k=': 1},
     '00112233-4455-6677-8899-aabbccddeeff', '2024-03-01 01:02:03.456789+05', [1, NULL]),
    (e'a "b",\nc', NULL, NULL, NULL, '', [], {a: 'nan', b: NULL}, MAP {}, NULL, NULL, NULL),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE one (n VARCHAR); INSERT INTO one VALUES (NULL), (''), (chr(0)), (NULL);
CREATE TABLE empty (n INTEGER, o INTEGER); CREATE UNIQUE INDEX by_both ON empty (n, o);
CREATE TABLE visits (day DATE, n INTEGER CODEC(ZSTD(3)), INDEX i n TYPE set(10) GRANULARITY 2)
    ENGINE = ReplacingMergeTree(n) PARTITION BY month(day) ORDER BY (day, n % 2)
    SETTINGS index_granularity = 64;
INSERT INTO visits VALUES ('2024-01-01', 1);
CREATE MATERIALIZED VIEW totals ENGINE = AggregatingMergeTree ORDER BY day
    AS SELECT day, sumState(n) AS n FROM visits GROUP BY day;
INSERT INTO visits VALUES ('2024-02-01', 2);
CREATE TABLE gone (n INTEGER); CREATE VIEW broken AS FROM gone; DROP TABLE gone;
CREATE VIEW z AS SELECT plus(n) AS n FROM visits; CREATE VIEW a (m) AS FROM z;
COMMENT ON TABLE one IS 'it''s one'; COMMENT ON COLUMN one.n IS 'only'
"""
QUESTIONS = [
    'SELECT t::VARCHAR FROM "my shop"."../odd" AS t ORDER BY id',
    "FROM one",
    "FROM a ORDER BY m",
    "SELECT day, sumMerge(n) FROM totals GROUP BY day",
    "SELECT sql, comment FROM duckdb_tables()",
    "FROM duckdb_views()",
    "FROM duckdb_columns()",
    "FROM duckdb_indexes()",
    "SELECT nextval('ids')",
]


@pytest.mark.parametrize("options", ["", "(DELIMITER '|')", "(FORMAT parquet, COMPRESSION zstd)"])
def test_round_trip(con, tmp_path, options):
    con.execute(SCRIPT)
    con.execute(f"EXPORT DATABASE '{tmp_path}/out' {options}")
    (tmp_path / "out").rename(tmp_path / "moved")
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]
    with olap.connect() as copy:
        copy.execute(f"IMPORT DATABASE '{tmp_path}/moved'")
        for question in QUESTIONS:
            assert copy.execute(question).fetchall() == con.execute(question).fetchall()
        with pytest.raises(olap.DataError, match="last value"):
            copy.execute("SELECT nextval('spent')")


@pytest.mark.parametrize("format_", ["csv", "parquet"])
def test_moving_to_and_from_duckdb(con, tmp_path, format_):
    duckdb = pytest.importorskip("duckdb")
    theirs = duckdb.connect()
    theirs.execute(
        "CREATE SCHEMA s; CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE SEQUENCE ids;"
        "CREATE TABLE s.t (a INTEGER PRIMARY KEY DEFAULT nextval('ids'), b VARCHAR, c mood,"
        " d DECIMAL(9, 2)[]); CREATE VIEW v AS SELECT a + 1 AS n FROM s.t;"
        "INSERT INTO s.t (b, c, d) VALUES ('', 'ok', [1.5]), (NULL, NULL, NULL)"
    )
    theirs.execute(f"EXPORT DATABASE '{tmp_path}/in' (FORMAT {format_})")
    con.execute(f"IMPORT DATABASE '{tmp_path}/in'")
    con.execute(f"EXPORT DATABASE '{tmp_path}/out' (FORMAT {format_})")
    back = duckdb.connect().execute(f"IMPORT DATABASE '{tmp_path}/out'")
    for question in ("FROM s.t ORDER BY a", "FROM v ORDER BY n"):
        expected = theirs.execute(question).fetchall()
        assert con.execute(question).fetchall() == back.execute(question).fetchall() == expected


def test_a_failed_import_leaves_nothing(con, tmp_path):
    with olap.connect() as source:
        source.execute("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 2 AS n")
        source.execute(f"EXPORT DATABASE '{tmp_path}'")
    (tmp_path / "b.csv").write_text("n\nnot a number\n")
    with pytest.raises(olap.DataError):
        con.execute(f"IMPORT DATABASE '{tmp_path}'")
    assert con.execute("SHOW TABLES").fetchall() == []
    with pytest.raises(olap.OperationalError, match="cannot read"):
        con.execute(f"IMPORT DATABASE '{tmp_path}/missing'")
