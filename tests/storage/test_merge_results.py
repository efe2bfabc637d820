"""What a merge writes, by each algorithm and engine, against a few lines of Python."""

import random
from collections import defaultdict

import pyarrow as pa
import pytest
from merge_cases import disk_bytes, part_ids, part_rows, rows, settle

import olap
from olap.storage.merges.writing import Algorithm, PartMerge

VERTICAL = (
    "vertical_merge_algorithm_min_rows_to_activate = 1,"
    " vertical_merge_algorithm_min_columns_to_activate = 1"
)


@pytest.fixture
def algorithms(monkeypatch):
    """Those of the merges that kept their rows."""
    used, keeping_rows = [], PartMerge.keeping_rows

    def noting(merge, sections):
        used.append(merge.algorithm)
        return keeping_rows(merge, sections)

    monkeypatch.setattr(PartMerge, "keeping_rows", noting)
    return used


def insert(con, batch):
    con.register(
        "batch", pa.table([*map(list, zip(*batch, strict=True))], [*"abcde"][: len(batch[0])])
    )
    con.execute("INSERT INTO t FROM batch")


def nulls_last(value):
    return value is None, value


@pytest.mark.parametrize(
    ("settings", "shift", "algorithm"),
    [
        ("enable_vertical_merge_algorithm = 0", 0, Algorithm.HORIZONTAL),
        (VERTICAL, 0, Algorithm.VERTICAL),
        (VERTICAL, -100, Algorithm.CONCATENATION),
        (VERTICAL, 19, Algorithm.VERTICAL),  # neighbours share one value
    ],
)
def test_a_merge_is_a_stable_sort_of_the_live_rows(con, algorithms, settings, shift, algorithm):
    con.execute(
        "CREATE TABLE t (n INT, text VARCHAR, k INT, list INT[]) ENGINE = MergeTree"
        f" ORDER BY (k, length(text)) SETTINGS index_granularity = 16, {settings}"
    )
    rng, model = random.Random(0), []
    for part in range(4):
        keys = [*range(part * shift, part * shift + 20), *([] if shift else [None])]
        batch = [
            (part * 1000 + n, "x" * rng.randrange(20), rng.choice(keys), rng.choice([None, [n]]))
            for n in range(500)
        ]
        insert(con, batch)
        model += batch
    con.execute("DELETE FROM t WHERE n % 7 = 0 OR n BETWEEN 1000 AND 1450")
    con.execute("OPTIMIZE TABLE t")
    live = [row for row in model if row[0] % 7 and not 1000 <= row[0] <= 1450]
    assert rows(con, "FROM t") == sorted(live, key=lambda row: (nulls_last(row[2]), len(row[1])))
    assert algorithms == [algorithm]


def test_a_table_without_a_key_keeps_the_order_of_insertion(con):
    con.execute("CREATE TABLE t (n INT)")
    con.execute("BEGIN")
    for n in range(150):  # more than one merge takes
        con.execute("INSERT INTO t VALUES (?)", [-n])
    con.execute("ALTER TABLE t ADD COLUMN later VARCHAR; OPTIMIZE TABLE t; COMMIT")
    assert rows(con, "FROM t") == [(-n, None) for n in range(150)]
    assert part_rows(con) == [150]


def replaced(group):
    return [max(reversed(group), key=lambda row: row[2])]


def summed(group):
    total = sum(row[2] for row in group)
    return [(*group[0][:2], total, group[0][3])] if total else []


@pytest.mark.parametrize(
    ("engine", "collapsed"), [("ReplacingMergeTree(v)", replaced), ("SummingMergeTree", summed)]
)
def test_final_is_the_same_however_far_merges_have_come(con, engine, collapsed):
    con.execute(
        f"CREATE TABLE t (p INT, k DOUBLE, v INT, note VARCHAR) ENGINE = {engine}"
        " PARTITION BY p ORDER BY (p, k) SETTINGS index_granularity = 16"
    )
    rng, groups = random.Random(1), defaultdict(list)
    for part in range(20):
        # The first key's rows span several steps of a merge.
        keys = [0.5] * 100 + [None] + [rng.randrange(200) / 4 for _ in range(100)]
        batch = [
            (rng.randrange(2), k, rng.randint(1, 3), f"{part} {n}") for n, k in enumerate(keys)
        ]
        insert(con, batch)
        for row in batch:
            groups[row[:2]].append(row)
        expected = {row for group in groups.values() for row in collapsed(group)}
        found = rows(con, "FROM t FINAL")
        assert (len(found), set(found)) == (len(expected), expected)
    settle()
    assert sum(part_rows(con)) < 20 * 201 / 2
    con.execute("OPTIMIZE TABLE t FINAL")
    assert rows(con, "FROM t ORDER BY p, k") == sorted(
        expected, key=lambda row: (row[0], nulls_last(row[1]))
    )
    merged = part_ids(con)
    con.execute("OPTIMIZE TABLE t FINAL")
    assert part_ids(con) == merged


@pytest.mark.parametrize("engine", ["ReplacingMergeTree", "SummingMergeTree"])
def test_a_filter_on_the_key_reaches_the_scan_below_final(con, engine):
    con.execute(f"CREATE TABLE t ENGINE = {engine} ORDER BY k AS SELECT 1 AS k, 2 AS n")
    ((_, plan),) = rows(con, "EXPLAIN SELECT n FROM t FINAL WHERE k = 1")
    assert [line.split()[0] for line in plan.splitlines() if "k = 1" in line] == ["Scan"]


def test_expired_parts_go_and_the_others_are_not_rewritten(con, algorithms):
    con.execute("CREATE TABLE t (day DATE) ENGINE = MergeTree ORDER BY day")
    con.execute("INSERT INTO t VALUES ('2999-01-01')")
    kept = part_ids(con)
    con.execute("INSERT INTO t VALUES ('2001-01-01'), ('2002-01-01')")
    con.execute("ALTER TABLE t MODIFY TTL day; OPTIMIZE TABLE t FINAL")
    assert (part_ids(con), algorithms) == (kept, [])


@pytest.mark.parametrize("type_", ["DATE", "TIMESTAMP_S", "TIMESTAMP_NS", "TIMESTAMPTZ"])
def test_a_ttl_may_have_any_type_of_moment(con, type_):
    con.execute(f"CREATE TABLE t (n INT, until {type_}) ENGINE = MergeTree ORDER BY n TTL until")
    con.execute("INSERT INTO t VALUES (1, '2001-01-01'), (2, '2200-01-01'); OPTIMIZE TABLE t")
    assert rows(con, "SELECT n FROM t") == [(2,)]


def test_checkpoint_rewrites_only_parts_with_many_deleted_rows(tmp_path):
    with olap.connect(tmp_path) as con:
        con.execute("CREATE TABLE t AS SELECT -i AS i, 0 AS noise FROM range(1, 101) r(i)")
        kept = part_ids(con)
        con.execute("INSERT INTO t SELECT i, i * i % 1000003 FROM range(200000) r(i)")
        full = disk_bytes(tmp_path)
        con.execute("DELETE FROM t WHERE i = -1 OR i >= 20000; CHECKPOINT")
        assert disk_bytes(tmp_path) < full / 2
        assert kept < part_ids(con)
        assert rows(con, "SELECT count(*), max(i) FROM t") == [(20099, 19999)]


def test_parts_may_be_larger_than_the_memory_limit(tmp_path):
    with olap.connect(tmp_path) as con:
        con.execute("CREATE TABLE t (k BIGINT, text VARCHAR) ENGINE = MergeTree ORDER BY k")
        for start in range(2):
            con.execute(
                f"INSERT INTO t SELECT i, '{'x' * 40}' FROM range({start}, 1500000, 2) r(i)"
            )
        con.execute("SET memory_limit = '32MB'; OPTIMIZE TABLE t FINAL")
        assert part_rows(con) == [1_500_000]
        assert rows(con, "SELECT k FROM t LIMIT 2 OFFSET 999999") == [(999_999,), (1_000_000,)]


def test_a_collapsed_part_is_collapsed_again_by_another_engine(con):
    for name, engine in [("t", "CollapsingMergeTree(sign)"), ("u", "ReplacingMergeTree")]:
        con.execute(f"CREATE TABLE {name} (k INT, sign TINYINT) ENGINE = {engine} ORDER BY k")
    con.execute("INSERT INTO t VALUES (1, -1), (1, 1); OPTIMIZE TABLE t FINAL")
    con.execute("ALTER TABLE u ATTACH PARTITION tuple() FROM t")
    assert rows(con, "FROM u FINAL") == [(1, 1)]


def test_a_sum_that_does_not_fit_is_inserted_apart(con):
    con.execute("CREATE TABLE t (k INT, n TINYINT) ENGINE = SummingMergeTree ORDER BY k")
    con.execute("INSERT INTO t VALUES (1, 100), (1, 100)")
    assert rows(con, "FROM t") == [(1, 100), (1, 100)]
    with pytest.raises(olap.DataError):
        con.execute("OPTIMIZE TABLE t FINAL")


@pytest.mark.parametrize("assignment", ["k = max(k) + 1", "day = max(day) + 400"])
def test_a_ttl_does_not_move_a_row_out_of_its_place(con, assignment):
    con.execute(
        "CREATE TABLE t (k INT, day DATE) ENGINE = MergeTree PARTITION BY year(day)"
        f" ORDER BY (k // 1, day) TTL day GROUP BY k // 1 SET {assignment};"
        "INSERT INTO t VALUES (1, '2001-01-01')"
    )
    with pytest.raises(olap.DataError, match="a TTL would change"):
        con.execute("OPTIMIZE TABLE t FINAL")
    assert rows(con, "SELECT k, year(day) FROM t") == [(1, 2001)]


def test_a_generated_column_follows_a_column_that_expires(con):
    con.execute(
        "CREATE TABLE t (day DATE, n INT DEFAULT 1 TTL day, more INT AS (n + 1))"
        " ENGINE = MergeTree ORDER BY day;"
        "INSERT INTO t VALUES ('2001-01-01', 7), ('2999-01-01', 7); OPTIMIZE TABLE t"
    )
    assert rows(con, "SELECT n, more FROM t") == [(1, 2), (7, 8)]
    settled = part_ids(con)
    con.execute("OPTIMIZE TABLE t")
    assert part_ids(con) == settled
