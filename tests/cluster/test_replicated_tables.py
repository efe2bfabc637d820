"""Whatever one replica does to a table, the others end up with the same parts."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from zookeeper import until

import olap
from olap.cluster.replication import transfer
from olap.cluster.replication.deadline import Deadline
from olap.errors import Unavailable

CREATE = "CREATE TABLE t @ (k Int32, v Int64) ENGINE = ReplicatedMergeTree ORDER BY k"
MANY = "SELECT range, hash(range) >> 2 FROM range(20000)"  # too many for an inline part


@pytest.fixture
def pair(nodes):
    nodes.join("a", "b")
    nodes.ddl(CREATE)
    return nodes


def test_writers_on_both_replicas_and_their_merges_leave_the_same_parts(pair):
    def write(name, keys):
        for k in keys:
            pair.insert(name, f"VALUES ({k}, 1)")

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "ab", [range(0, 30, 2), range(1, 30, 2)]))
    assert pair.settled() == [(k, 1) for k in range(30)]
    assert any(part.level for part in pair.table("b").parts)
    until(lambda: not any(pair.replica(name).outbox.bundles() for name in "ab"))


def test_wide_parts_and_masks_come_in_chunks(nodes, monkeypatch):
    monkeypatch.setattr(transfer, "CHUNK", 4096)
    nodes.join("a", "b")
    nodes.ddl(CREATE + " SETTINGS min_bytes_for_wide_part = 0")
    nodes.insert("a", MANY)
    nodes.ddl("DELETE FROM t @ WHERE k % 2 = 1", "ALTER TABLE t @ ADD COLUMN w Int32 DEFAULT 3")
    assert nodes.settled("SELECT count(*), sum(k), sum(w) FROM t") == [(10000, 99990000, 30000)]
    assert len(nodes.table("b").parts[0].data.files) == 4


@pytest.mark.parametrize(
    ("engine", "expected"),
    [
        ("ReplicatedReplacingMergeTree('/x/{shard}/t', '{replica}', v)", [(1, 7, 1)]),
        ("ReplicatedSummingMergeTree(v)", [(1, 15, 1)]),
        ("ReplicatedCollapsingMergeTree(s)", [(1, 5, 1)]),
    ],
)
def test_the_engines_collapse_rows_alike(nodes, engine, expected):
    nodes.join("a", "b")
    nodes.ddl(f"CREATE TABLE t @ (k Int32, v Int64, s Int8) ENGINE = {engine} ORDER BY k")
    for name, row in ("a", "1, 7, 1"), ("b", "1, 3, -1"), ("a", "1, 5, 1"):
        nodes.insert(name, f"VALUES ({row})")
    nodes.ddl("OPTIMIZE TABLE t @ FINAL")
    assert nodes.settled() == expected


def test_volatile_mutations_and_ttl_are_computed_once(nodes):
    nodes.join("a", "b")
    nodes.ddl(
        "CREATE TABLE t @ (k Int32, r UInt32, at DateTime64(6), day Date)"
        " ENGINE = ReplicatedMergeTree ORDER BY k TTL day + 1"
    )
    rows = "SELECT range, 0, now(), if(range < 40, DATE '2000-01-01', DATE '2140-01-01')"
    nodes.insert("a", rows + " FROM range(100)")
    nodes.ddl(
        "ALTER TABLE t @ UPDATE r = rand(), at = now64(6) WHERE 1", "OPTIMIZE TABLE t @ FINAL"
    )
    rows = nodes.settled()
    assert [row[0] for row in rows] == list(range(40, 100))
    assert len({row[1] for row in rows}) > 50


def test_partition_commands_are_replicated(nodes):
    nodes.join("a", "b")
    nodes.ddl(CREATE + " PARTITION BY k", CREATE.replace(" t ", " u ") + " PARTITION BY k")
    nodes.insert("a", "VALUES (1, 1), (2, 2), (3, 3)")
    nodes.ddl("ALTER TABLE t @ DETACH PARTITION 1", "ALTER TABLE t @ DROP PARTITION 2")
    assert nodes.settled() == [(3, 3)]
    nodes.ddl("ALTER TABLE t @ ATTACH PARTITION 1", "ALTER TABLE u @ ATTACH PARTITION 1 FROM t")
    assert nodes.settled("FROM u", "u") == [(1, 1)]
    errors = nodes.errors(nodes.submit("ALTER TABLE t @ MOVE PARTITION 3 TO TABLE u"))
    assert [error["kind"] for error in errors] == ["NotSupportedError"] * 2
    assert nodes.settled() == [(1, 1), (3, 3)]
    nodes.ddl("TRUNCATE TABLE t @")
    assert nodes.settled() == []


def test_a_token_counts_once_on_any_replica_and_in_views(pair):
    pair.ddl(
        "CREATE MATERIALIZED VIEW m @ ENGINE = ReplicatedSummingMergeTree ORDER BY k"
        " AS SELECT k, v FROM t"
    )
    for name in "aba":
        pair.insert(name, "VALUES (1, 10)", token="once", quorum=2)
    assert pair.settled() == [(1, 10)]
    assert [pair.sql(name, "FROM m") for name in "ab"] == [[(1, 10)]] * 2


def test_a_unique_key_holds_across_replicas_and_lets_a_retry_pass(nodes):
    nodes.join("a", "b")
    nodes.ddl("CREATE TABLE t @ (k Int32, UNIQUE (k)) ENGINE = ReplicatedMergeTree ORDER BY k")
    for name in "ab":
        nodes.insert(name, "VALUES (1)", token="once")
    with pytest.raises(olap.IntegrityError):
        nodes.insert("b", "VALUES (1)")
    assert nodes.settled() == [(1,)]


def test_a_view_into_a_table_that_is_not_replicated_is_refused(pair):
    pair.ddl("CREATE MATERIALIZED VIEW m @ ENGINE = MergeTree ORDER BY k AS SELECT k, v FROM t")
    with pytest.raises(olap.NotSupportedError, match="must be replicated too"):
        pair.insert("a", "VALUES (1, 10)")
    assert pair.settled() == pair.sql("a", "FROM m") == []


def test_a_plain_connection_to_the_folder_only_reads(pair):
    pair.insert("a", "VALUES (1, 1), (2, 2)")
    with olap.connect(pair.folder / "a") as connection:
        for sql in (
            "INSERT INTO t VALUES (3, 3)",
            "DELETE FROM t WHERE k = 1",
            "TRUNCATE t",
            "ALTER TABLE t DETACH PARTITION ALL",
            "ALTER TABLE t ADD COLUMN w INT",
            "ALTER TABLE t RENAME TO u",
            "DROP TABLE t",
        ):
            with pytest.raises(olap.DatabaseError, match="is replicated"):
                connection.execute(sql)
        connection.execute("CHECKPOINT")
        assert connection.execute("SELECT count(*) FROM t").fetchall() == [(2,)]
    assert pair.settled() == [(1, 1), (2, 2)]


@pytest.mark.parametrize("rows", ["VALUES (1, 1)", MANY])
def test_a_damaged_part_is_not_taken(pair, rows):
    def flip(question, answer):
        return bytes([answer[0] ^ 1]) + answer[1:] if question == "chunk" else answer

    pair.network.tamper = flip
    pair.insert("a", rows)
    until(lambda: "damaged" in pair.replica("b").routine.trouble)
    assert pair.sql("b", "FROM t") == []
    pair.network.tamper = lambda question, answer: answer
    assert pair.settled("SELECT count(*) > 0 FROM t") == [(True,)]


def test_a_quorum_needs_replicas_that_have_the_rows(pair):
    def refuse(question, answer):
        raise Unavailable("cut")

    with pytest.raises(olap.ProgrammingError, match="only 2 replicas"):
        pair.insert("a", "VALUES (0, 0)", quorum=3)
    pair.insert("a", "VALUES (1, 1)", quorum="auto")
    assert pair.sql("b", "FROM t") == [(1, 1)]
    pair.network.tamper = refuse
    with pytest.raises(olap.OperationalError, match="insert_quorum_timeout"):
        pair.insert("a", "VALUES (2, 2)", quorum=2, seconds=0.1)
    pair.stop("b")
    with pytest.raises(Unavailable, match="only 1 live"):
        pair.insert("a", "VALUES (3, 3)", quorum="auto")
    assert pair.settled() == [(1, 1), (2, 2)]


def test_a_writer_that_lost_its_lock_cannot_append_on_an_old_table(pair):
    replica = pair.replica("a")
    add = replica.outbox.add

    def overtaken(*arguments):
        add(*arguments)
        replica.outbox.add = add
        pair["a"].keeper.remove_children(f"{replica.log.path}/lock")
        pair.insert("b", "VALUES (1, 1)", token="same")
        pair.insert("b", "VALUES (2, 2)")

    with pair["a"].keeper.reaching():
        replica.catch_up(Deadline(60))
    replica.outbox.add = overtaken
    pair.insert("a", "VALUES (1, 1)", token="same")
    assert pair.settled() == [(1, 1), (2, 2)]
