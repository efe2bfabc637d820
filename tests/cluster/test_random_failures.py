"""Three replicas under a seeded mix of inserts, merges, deaths and lost answers."""

import random
from contextlib import suppress

import pytest
from kazoo.exceptions import ConnectionLoss
from zookeeper import until

import olap
from olap.cluster.replication import service, writing
from olap.cluster.replication.keeper import committed

STEPS = 40


@pytest.mark.parametrize("seed", [1])
def test_each_acknowledged_insert_is_there_once_in_the_end(nodes, monkeypatch, seed):
    def unreliable(transaction):
        luck = faults.random()
        if luck < 0.1:
            raise ConnectionLoss
        is_done = committed(transaction)
        if luck < 0.2:
            raise ConnectionLoss
        return is_done

    def insert(k):
        name, quorum = chance.choice(sorted(nodes.up)), chance.choice([0, 0, 2])
        size = chance.choice([1, 1, 4000])
        sizes.setdefault(k, size)
        with suppress(olap.OperationalError):
            rows = f"SELECT {k}, hash(range) FROM range({sizes[k]})"
            nodes.insert(name, rows, token=str(k), quorum=quorum, seconds=0.5)
            acknowledged.add(k)
            if quorum:
                confirmed.add(k)

    def require_once(name, keys):
        found = dict(nodes.sql(name, "SELECT k, count(*) FROM t GROUP BY k"))
        assert keys <= found.keys()
        assert found.items() <= sizes.items()

    chance, faults = random.Random(seed), random.Random(seed)
    sizes, acknowledged, confirmed = {}, set(), set()
    nodes.limits["patience-seconds"] = 0.01
    nodes.join(*"abc")
    nodes.ddl("CREATE TABLE t @ (k Int32, v UInt64) ENGINE = ReplicatedMergeTree ORDER BY k")
    nodes.settled()
    with monkeypatch.context() as patch:
        patch.setattr(writing, "committed", unreliable)
        patch.setattr(writing, "TURN_SECONDS", 0.5)
        patch.setattr(service, "_CATCH_UP_SECONDS", 0.5)
        for step in range(STEPS):
            action, name = chance.random(), chance.choice("abc")
            if action < 0.45 or not sizes:
                insert(step)
            elif action < 0.55:
                insert(chance.choice(sorted(sizes)))
            elif action < 0.7 and name in nodes.up:
                with suppress(olap.OperationalError):
                    nodes.sql(name, "OPTIMIZE TABLE t FINAL")
                with suppress(olap.OperationalError):
                    nodes[name].require_readable(nodes.table(name), is_sequential=True)
                    require_once(name, confirmed)
            elif name not in nodes.up:
                nodes.start(name)
            else:
                nodes.stop(name)
                if not nodes.up:
                    nodes.start(chance.choice("abc".replace(name, "")))
    nodes.start(*sorted(set("abc") - nodes.up.keys()))
    nodes.settled("SELECT 1")
    until(lambda: not nodes.replica("a").log.losses())
    nodes.settled("SELECT k, count(*), sum(v) FROM t GROUP BY k ORDER BY k")
    require_once("a", acknowledged)
    assert acknowledged
