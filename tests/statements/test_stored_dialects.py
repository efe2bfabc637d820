"""What one dialect has defined means the same to a connection of the other."""

import pytest

import olap

TABLE = r"""
    CREATE TABLE notes (
        id UInt8,
        text String DEFAULT 'é\t' COMMENT 'it\'s \\ free' CODEC(ZSTD(3)),
        bytes UInt64 MATERIALIZED length(text),
        half ALIAS intDiv(bytes, 2),
        day Date CODEC(Delta, LZ4),
        tag Nullable(String) TTL day + INTERVAL 900 MONTH,
        n Nested(a UInt8, b String),
        CONSTRAINT short CHECK length(text) < 5,
        CONSTRAINT small ASSUME id < 100,
        INDEX both_of (id, day) TYPE minmax GRANULARITY 2
    ) ENGINE = ReplacingMergeTree(day) PARTITION BY id % 2 ORDER BY (id, bytes) PRIMARY KEY id
    TTL day + INTERVAL 900 MONTH WHERE length(text) = 0 COMMENT 'all'
"""


@pytest.fixture
def both(tmp_path):
    with olap.connect(tmp_path, dialect="clickhouse") as first, olap.connect(tmp_path) as second:
        first.execute(TABLE)
        yield first, second


def test_defaults_and_checks_keep_their_dialect_through_renames(both):
    clickhouse, standard = both
    standard.execute("ALTER TABLE notes RENAME text TO body, RENAME bytes TO size")
    standard.execute("INSERT INTO notes (id) VALUES (1)")
    for con in both:
        assert con.execute("SELECT body, size, half FROM notes").fetchall() == [("é\t", 3, 1)]
    with pytest.raises(olap.IntegrityError, match="short"):
        standard.execute("INSERT INTO notes (id, body) VALUES (2, 'ééé')")
    clickhouse.execute(
        "CREATE FUNCTION width AS s -> length(s); CREATE VIEW v AS SELECT length('é')"
    )
    assert standard.execute("SELECT width('é'), * FROM v").fetchall() == [(2, 2)]


def test_only_clickhouse_takes_a_null_for_the_default(both):
    clickhouse, standard = both
    clickhouse.execute("INSERT INTO notes (id, text) VALUES (?, ?)", [1, None])
    assert standard.execute("SELECT text FROM notes").fetchall() == [("é\t",)]
    with pytest.raises(olap.IntegrityError, match="NOT NULL"):
        standard.execute("INSERT INTO notes (id, text) VALUES (2, NULL)")


def test_a_standard_default_keeps_its_dialect(both):
    clickhouse, standard = both
    standard.execute("CREATE TABLE plain (id INT8, n INT DEFAULT length('é'), m INT CHECK (m > 0))")
    clickhouse.execute("INSERT INTO plain (id) VALUES (1000)")
    assert clickhouse.execute("SELECT * FROM plain").fetchall() == [(1000, 1, None)]
    assert clickhouse.execute("DESCRIBE plain").fetchall()[0][:2] == ("id", "Nullable(Int64)")


def test_show_create_table_makes_the_table_anew(both):
    con, _ = both
    ((text,),) = shown = con.execute("SHOW CREATE TABLE notes").fetchall()
    described = con.execute("DESCRIBE notes").fetchall()
    con.execute("DROP TABLE notes")
    con.execute(text)
    assert con.execute("SHOW CREATE TABLE notes").fetchall() == shown
    assert con.execute("DESCRIBE notes").fetchall() == described
    assert described[1][4] == "it's \\ free"


def test_an_export_is_always_in_the_default_dialect(both, tmp_path_factory):
    clickhouse, standard = both
    folder = tmp_path_factory.mktemp("export")
    with pytest.raises(olap.NotSupportedError, match="dialect"):
        standard.execute(f"EXPORT DATABASE '{folder}'")
    standard.execute(r"""
        DROP TABLE notes;
        CREATE TABLE t (k INT8, s VARCHAR DEFAULT '\n', m ALIAS k + 1, sign TINYINT)
        ENGINE = CollapsingMergeTree(sign) ORDER BY k;
        INSERT INTO t (k, sign) VALUES (1000, 1)""")
    clickhouse.execute(f"EXPORT DATABASE '{folder}'")
    with olap.connect(dialect="clickhouse") as con:
        con.execute(f"IMPORT DATABASE '{folder}'; INSERT INTO t (k, sign) VALUES (2000, 1)")
        assert con.execute("SELECT m, s FROM t ORDER BY k").fetchall() == [
            (1001, r"\n"),
            (2001, r"\n"),
        ]


@pytest.mark.parametrize(
    "rest", ["(a INT) ORDER BY next(a)", "(a INT CHECK (next(a) > 0))", "(a DATE) TTL next(a)"]
)
def test_stored_rows_cannot_depend_on_a_macro(rest):
    with olap.connect() as con, pytest.raises(olap.NotSupportedError, match="the macro"):
        con.execute(f"CREATE MACRO next(x) AS x + 1; CREATE TABLE t {rest}")


@pytest.mark.parametrize("clause", ["ORDER BY current_date - a", "TTL greatest(a, now())"])
def test_nor_on_the_clock(clause):
    with olap.connect() as con, pytest.raises(olap.ProgrammingError, match="columns alone"):
        con.execute(f"CREATE TABLE t (a DATE) {clause}")


@pytest.mark.parametrize("setting", ["join_use_nulls = 0", "transform_null_in = 1", "final = true"])
def test_a_setting_that_would_change_answers_is_refused(setting):
    with olap.connect(dialect="clickhouse") as con, pytest.raises(olap.NotSupportedError):
        con.execute(f"SET {setting}")
