"""Replicas that die, return, or come with an empty folder."""

import pytest
from zookeeper import until

import olap
from olap.cluster.replication import keeper, service, writing
from olap.cluster.replication.deadline import Deadline
from olap.cluster.replication.follower import Follower
from olap.cluster.replication.replica import Limits
from olap.errors import Unavailable
from olap.storage.transactions.transaction import Transaction

CREATE = "CREATE TABLE t @ (k Int32) ENGINE = ReplicatedMergeTree ORDER BY k"
MANY = "SELECT (hash(range) >> 34) + 100 FROM range(20000)"  # too many for an inline part
FEW = "SELECT list(k ORDER BY k) FILTER (k < 100), count(*) FROM t"


def start_pair(nodes, **limits):
    nodes.limits |= limits
    nodes.join("a", "b")
    nodes.ddl(CREATE)
    nodes.insert("a", "VALUES (0)", quorum=2)


def leave_only_on_a(nodes, *writes):
    """Then `a` is dead, and `b` has given up what it wrote."""
    nodes.stop("b")
    for write in writes:
        write()
    nodes.stop("a")
    nodes.start("b")
    until(lambda: nodes.replica("b").log.head().last == nodes.replica("b").standing.position)


def test_returning_new_and_wiped_replicas_catch_up_past_a_trimmed_log(nodes):
    start_pair(nodes, **{"log-entries": 4})
    nodes.stop("b")
    nodes.insert("a", MANY)
    for k in range(1, 8):
        nodes.insert("a", f"VALUES ({k})")
    nodes.ddl("DELETE FROM t @ WHERE k = 0", "ALTER TABLE t @ ADD COLUMN v Int32")
    assert len(nodes.children("a", "log")) == 4
    assert len(nodes.children("a", "tokens")) == 4
    nodes.start("b")
    nodes.join("c")
    expected = [(list(range(1, 8)), 20007)]
    assert nodes.settled(FEW) == expected
    nodes.wipe("a")
    nodes.start("a")
    assert nodes.settled(FEW) == expected


def test_a_wiped_replica_neither_answers_nor_gives_up_what_it_lacks(nodes, monkeypatch):
    def without_parts(question, answer):
        return answer if question == "definitions" else None

    monkeypatch.setattr(service, "_CATCH_UP_SECONDS", 0.5)
    nodes.join("a", "b")
    nodes.ddl(CREATE, "CREATE TABLE plain @ (k Int32) ENGINE = MergeTree ORDER BY k")
    nodes.insert("a", "VALUES (1)")
    nodes.wipe("b")
    nodes.network.tamper = without_parts
    nodes.start("b")
    replica = nodes.replica("b")
    nodes.stop("a")
    until(lambda: "no live replica supplies" in replica.routine.trouble)
    with pytest.raises(Unavailable, match="has not caught up"):
        nodes["b"].require_readable(nodes.table("b"), is_sequential=False)
    assert nodes.table("b", "plain") is None
    assert replica.log.losses() == {}
    nodes.network.tamper = lambda question, answer: answer
    nodes.start("a")
    assert nodes.settled() == [(1,)]


@pytest.mark.parametrize("step", ["before the log", "after the log"])
def test_a_crash_in_a_commit_neither_loses_nor_doubles(nodes, monkeypatch, step):
    class Crash(BaseException):
        pass

    def crash(*arguments):
        nodes.replica("a").routine.end()
        raise Crash

    start_pair(nodes)
    nodes.stop("b")
    with monkeypatch.context() as patch, pytest.raises(Crash):
        target = (writing, "committed") if step == "before the log" else (Transaction, "start_over")
        patch.setattr(*target, crash)
        nodes.insert("a", MANY, token="first")
    nodes.stop("a")
    nodes.start("a")
    assert nodes.settled(FEW) == [([0], 1 if step == "before the log" else 20001)]
    nodes.start("b")
    nodes.insert("b", MANY, token="first")
    assert nodes.settled(FEW) == [([0], 20001)]
    until(lambda: not list((nodes.folder / "a").glob("outbox/*/*")))


def test_inserts_of_a_dead_replica_are_given_up_and_made_again_once(nodes):
    start_pair(nodes)
    leave_only_on_a(
        nodes,
        lambda: nodes.insert("a", MANY),
        lambda: nodes.insert("a", "VALUES (1)", token="retried"),
        lambda: nodes.ddl("OPTIMIZE TABLE t @ FINAL"),
    )
    until(lambda: len(nodes.replica("b").log.losses()) == 2)
    nodes.insert("b", "VALUES (1)", token="retried")
    nodes.insert("b", "VALUES (2)")
    assert nodes.settled(FEW) == [([0, 1, 2], 3)]
    nodes.start("a")
    assert nodes.settled(FEW) == [([0, 1, 2], 20003)]
    assert nodes.replica("b").log.losses() == {}


def test_rows_that_a_mutation_has_missed_come_back_detached(nodes):
    start_pair(nodes)
    leave_only_on_a(
        nodes,
        lambda: nodes.insert("a", "VALUES (1), (2)"),
        lambda: nodes.ddl("DELETE FROM t @ WHERE k < 2"),
    )
    until(lambda: nodes.sql("b", "FROM t") == [])
    nodes.start("a")
    assert nodes.settled() == []
    assert nodes.sql("b", "SELECT count(*) FROM system.detached_parts") == [(1,)]
    nodes.ddl("ALTER TABLE t @ ATTACH PARTITION ALL")
    assert nodes.settled() == [(1,), (2,)]


def test_a_statement_that_was_given_up_and_overtaken_says_so(nodes, monkeypatch):
    def all_but_b(follower):
        if follower._keeper.host.replica != "b":
            advance(follower)

    advance = Follower._advance
    start_pair(nodes)
    with monkeypatch.context() as patch:
        patch.setattr(Follower, "_advance", all_but_b)
        leave_only_on_a(
            nodes, lambda: nodes.ddl("ALTER TABLE t @ ADD COLUMN v UInt32 DEFAULT rand()")
        )
        nodes.start("a")
        number = nodes.submit("TRUNCATE TABLE t @")
        until(lambda: nodes["a"].follower.progress.number == number)
        nodes.stop("b")
    nodes.start("b")
    assert ["was given up" in error["message"] for error in nodes.errors(number - 1)] == [True]
    assert nodes.settled() == []
    assert len(nodes.replica("a").log.losses()) == 1


def test_an_insert_that_no_longer_fits_stays_listed_as_lost(nodes):
    start_pair(nodes)
    leave_only_on_a(nodes, lambda: nodes.insert("a", "VALUES (1)"))
    nodes.ddl("ALTER TABLE t @ ADD COLUMN v Int32 DEFAULT 5")
    nodes.start("a")
    assert nodes.settled() == [(0, 5)]
    assert len(nodes.replica("a").log.losses()) == len(nodes.replica("a").outbox.bundles()) == 1


def test_what_a_quorum_has_is_never_given_up(nodes, monkeypatch):
    monkeypatch.setattr(service, "_CATCH_UP_SECONDS", 0.5)
    start_pair(nodes)
    nodes.join("c")
    nodes.settled()
    nodes.stop("c")
    nodes.insert("a", "VALUES (1)", quorum=2)
    nodes.stop("a", "b")
    nodes.start("c")
    replica = nodes.replica("c")
    until(lambda: replica.queue)
    assert not replica.log.give_up(replica.log.head(), replica.queue)
    with pytest.raises(Unavailable, match="has not caught up"):
        nodes["c"].require_readable(nodes.table("c"), is_sequential=True)
    nodes.start("b")
    assert nodes.settled() == [(0,), (1,)]


def test_without_zookeeper_a_replica_reads_and_refuses_writes(nodes, zookeeper, monkeypatch):
    # A ZooKeeper that is starting may leave a connection unanswered for a session's timeout.
    start_pair(nodes, **{"session-seconds": 5})
    zookeeper.stop()
    try:
        until(lambda: not nodes["a"].keeper.is_active)
        with monkeypatch.context() as patch:
            patch.setattr(keeper, "_RECONNECT_SECONDS", 0)
            nodes["a"].require_readable(nodes.table("a"), is_sequential=False)
            assert nodes.sql("a", "FROM t") == [(0,)]
            with pytest.raises(olap.OperationalError, match="no connection to ZooKeeper"):
                nodes.insert("a", "VALUES (1)")
            patch.setattr(nodes["a"], "means", nodes["a"].means._replace(limits=Limits(0)))
            with pytest.raises(olap.OperationalError, match="is read-only") as refusal:
                nodes.insert("a", "VALUES (1)")
            assert not isinstance(refusal.value, Unavailable)  # which would be tried again
    finally:
        zookeeper.start()
    until(lambda: nodes["a"].keeper.is_active and nodes["b"].keeper.is_active)
    nodes.insert("a", "VALUES (2)", quorum=2)
    assert nodes.settled() == [(0,), (2,)]


def test_a_lock_that_could_not_be_released_is_freed_later(nodes, monkeypatch):
    def lose_connection(lock):
        raise keeper.KazooTimeoutError

    start_pair(nodes)
    with monkeypatch.context() as patch:
        patch.setattr("kazoo.recipe.lock.Lock.release", lose_connection)
        with nodes.replica("a").turn(Deadline(60)):
            pass
    nodes.insert("b", "VALUES (1)")
    assert nodes.settled() == [(0,), (1,)]
