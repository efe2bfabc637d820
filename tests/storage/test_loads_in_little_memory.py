"""Writes of more rows than they may hold at once store what they would with memory to spare."""

import logging

import pytest
from merge_cases import part_rows, rows

import olap

ROWS = 60_000
# Some 6 MB, with each key several times and in no order, and some keys NULL.
INCOMING = f"""
    SELECT nullif(i * 7919 % 25013, 7) AS k, i AS n, repeat('x', 70) || i AS s, [i, NULL] AS l
    FROM range({ROWS}) r(i)
"""


@pytest.fixture
def tight(tmp_path):
    with olap.connect(tmp_path / "db", config={"memory_limit": "24MB", "threads": 2}) as con:
        con.execute("SYSTEM STOP MERGES")
        yield con


def arrow(con, sql):
    return con.sql(sql).to_arrow_table()


@pytest.mark.parametrize(
    ("key", "clause"),
    [
        ("UNIQUE (k)", "DO UPDATE SET n = t.n + excluded.n, l = excluded.l WHERE t.k % 5 > 0"),
        ("UNIQUE (k)", "DO NOTHING"),
        ("UNIQUE (k), UNIQUE (s)", "DO NOTHING"),
    ],
)
def test_an_upsert_that_does_not_fit(tight, tmp_path, key, clause):
    def outcome(con):
        con.execute(f"""
            CREATE TABLE t (k BIGINT, n BIGINT, s VARCHAR, l BIGINT[], {key});
            CREATE MATERIALIZED VIEW fed AS SELECT n FROM t;
            INSERT INTO t SELECT i * 2, -i, repeat('x', 70) || i * 3, [] FROM range(9000) r(i)""")
        count = rows(con, f"INSERT INTO t FROM ({INCOMING}) ON CONFLICT {clause}")
        return count, arrow(con, "FROM t ORDER BY ALL"), arrow(con, "FROM fed ORDER BY n")

    with olap.connect() as roomy:
        assert outcome(tight) == outcome(roomy)
    listed = rows(tight, "SELECT count(*) FROM system.parts")[0][0]
    tight.execute("CHECKPOINT")
    assert len(list((tmp_path / "db" / "parts").iterdir())) <= listed
    assert not list((tmp_path / "db" / "staging").iterdir())


def test_a_repeated_key_is_found_among_many_new_ones(tight):
    keys = "SELECT lpad(i::VARCHAR, 32, '0') FROM range({}, {}) r(i)"
    tight.execute(f"CREATE TABLE t (k VARCHAR PRIMARY KEY); INSERT INTO t {keys.format(0, 90_000)}")
    tight.execute(f"INSERT INTO t {keys.format(90_000, 120_000)}")
    with pytest.raises(olap.IntegrityError, match="0004000"):
        tight.execute(
            f"INSERT INTO t {keys.format(120_000, 150_000)} UNION ALL {keys.format(4000, 4001)}"
        )
    assert rows(tight, f"INSERT OR IGNORE INTO t {keys.format(100_000, 130_000)}") == [(10_000,)]


def test_an_upsert_finds_its_keys_among_more_than_the_cache_holds(tight):
    keys = "SELECT repeat(md5(i::VARCHAR), 6), 1 FROM range({}, {}) r(i)"
    tight.execute("CREATE TABLE t (k VARCHAR PRIMARY KEY, n INTEGER)")
    for start, stop in ((0, 70_000), (69_000, 72_000)):
        tight.execute(f"INSERT INTO t {keys.format(start, stop)} ON CONFLICT DO UPDATE SET n = 2")
    assert rows(tight, "SELECT count(*), sum(n) FROM t") == [(72_000, 73_000)]


def test_scattered_partitions_get_a_part_each(tight):
    tight.execute(f"CREATE TABLE t PARTITION BY n % 20 ORDER BY k AS {INCOMING}")
    assert part_rows(tight) == [ROWS // 20] * 20
    assert arrow(tight, "FROM t WHERE n % 20 = 3") == arrow(
        tight, f"FROM ({INCOMING}) WHERE n % 20 = 3 ORDER BY k, n"
    )


def test_rows_that_are_set_aside_stay_before_later_ones(tight):
    tight.execute("""
        CREATE TABLE t ENGINE = ReplacingMergeTree PARTITION BY p ORDER BY k AS
        SELECT if(i < 50000, i % 20, 3) AS p, 0 AS k, i FROM range(150000) r(i)""")
    tight.execute("OPTIMIZE TABLE t FINAL")
    assert rows(tight, "SELECT i FROM t WHERE p = 3") == [(149_999,)]


def test_a_merge_of_too_many_sources_takes_passes_and_is_logged(tight, caplog):
    tight.execute(f"CREATE TABLE t ORDER BY k AS FROM ({INCOMING}) LIMIT 0")
    tight.execute(f"INSERT INTO t {INCOMING}; INSERT INTO t {INCOMING}; INSERT INTO t {INCOMING}")
    before = arrow(tight, "SELECT k, n FROM t ORDER BY ALL")
    with caplog.at_level(logging.INFO, "olap.merges"):
        tight.execute("OPTIMIZE TABLE t FINAL")
    assert part_rows(tight) == [3 * ROWS]
    assert arrow(tight, "SELECT k, n FROM t ORDER BY ALL") == before
    starts = [line for line in caplog.messages if line.startswith('table "t": merging ')]
    assert len(starts) > 1
    assert caplog.messages[-1].startswith('table "t": merged into 1 part (180,000 rows, ')
