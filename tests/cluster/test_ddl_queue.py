"""Statements with ON CLUSTER run in order, and once on each host or shard."""

from zookeeper import until

from olap.cluster.ddl import Ddl
from olap.cluster.replication.follower import Follower
from olap.cluster.replication.keeper import ROOT
from olap.errors import Unavailable

CREATE = "CREATE TABLE t @ (k Int32, v Int32) ENGINE = ReplicatedMergeTree ORDER BY k"
PLAIN = "CREATE TABLE p @ (v Int32) ENGINE = MergeTree ORDER BY tuple()"


def test_a_mutation_runs_once_for_each_shard_also_with_a_host_that_was_down(nodes):
    nodes.join("a", "b")
    nodes.join("x", shard=1)
    nodes.ddl(CREATE, PLAIN)
    nodes.insert("a", "VALUES (1, 0)")
    nodes.insert("x", "VALUES (2, 0)")
    nodes.sql("b", "INSERT INTO p VALUES (0)")
    nodes.stop("b")
    nodes.ddl(
        "ALTER TABLE t @ UPDATE v = v + 1 WHERE 1",
        "ALTER TABLE p @ UPDATE v = v + 1 WHERE 1",
        "DELETE FROM t @ WHERE k = 3",
        "ALTER TABLE t @ RENAME COLUMN v TO w",
    )
    nodes.insert("a", "VALUES (3, 0)")
    nodes.start("b")
    assert [nodes.errors(number) for number in range(3, 7)] == [[]] * 4
    assert nodes.sql("x", "SELECT k, w FROM t") == [(2, 1)]
    nodes.stop("x", "b")
    nodes.start("b")
    assert nodes.settled() == [(1, 1), (3, 0)]
    assert nodes.sql("b", "FROM p") == [(1,)]


def test_a_failure_between_the_log_and_the_mark_does_not_run_it_again(nodes, monkeypatch):
    note, failures = Follower._note, [Unavailable("cut")]

    def failing_once(self, done):
        if failures:
            raise failures.pop()
        note(self, done)

    nodes.join("a")
    nodes.ddl(CREATE)
    nodes.insert("a", "VALUES (1, 0)")
    monkeypatch.setattr(Follower, "_note", failing_once)
    nodes.ddl("ALTER TABLE t @ UPDATE v = v + 1 WHERE 1")
    assert not failures
    assert nodes.settled() == [(1, 1)]


def test_a_statement_that_is_sent_twice_is_queued_once(nodes):
    nodes.join("a", "b")
    ddl = Ddl("CREATE DATABASE d ON CLUSTER default", "clickhouse", "UTC", "main")
    assert [nodes[name].follower.queue.add("id", ddl, 0) for name in "ab"] == [1, 1]
    assert nodes.errors(1) == []


def test_each_host_reports_its_error_and_goes_on(nodes):
    nodes.join("a", "b")
    for sql, words in [
        ("DROP TABLE missing @", "there is no table"),
        (CREATE.replace("MergeTree", "MergeTree('/{replica}', 'r')"), "cannot hold {replica}"),
    ]:
        errors = nodes.errors(nodes.submit(sql))
        assert [(e["kind"], words in e["message"]) for e in errors] == [("ProgrammingError", 1)] * 2
    nodes.ddl(CREATE)


def test_a_table_that_is_made_anew_shares_nothing_with_the_dropped_one(nodes):
    create = CREATE.replace("MergeTree", "MergeTree('/tables/{shard}/t', '{replica}')")
    nodes.join("a", "b")
    nodes.ddl(create)
    nodes.insert("a", "VALUES (1, 1)", quorum=2)
    nodes.stop("b")
    nodes.ddl("DROP TABLE t @", create, "RENAME TABLE t TO u @", "RENAME TABLE u TO t @")
    nodes.insert("a", "VALUES (2, 2)")
    nodes.start("b")
    assert nodes.errors(5) == []
    assert nodes.settled() == [(2, 2)]
    until(lambda: len(nodes["a"].keeper.names(f"{ROOT}/tables")) == 1)


def test_old_statements_are_trimmed_and_a_host_that_missed_them_says_so(nodes):
    nodes.limits["log-entries"] = 3
    nodes.join("a", "b")
    nodes.stop("b")
    nodes.ddl(CREATE, *[f"CREATE DATABASE d{n} @" for n in range(4)])
    until(lambda: len(nodes["a"].keeper.names(f"{ROOT}/ddl")) == 3)
    nodes.start("b")
    until(lambda: "empty folder" in nodes["b"].follower.routine.trouble)
    nodes.wipe("b")
    nodes.start("b")
    assert nodes.errors(5) == []
    nodes.insert("b", "VALUES (1, 1)", quorum=2)
    assert nodes.settled() == [(1, 1)]
