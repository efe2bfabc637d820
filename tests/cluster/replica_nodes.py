"""Replicas in this process, on a real ZooKeeper. Only their own network is mocked."""

import os
import shutil
from functools import partial
from types import SimpleNamespace

import dask.config
import pytest
from kazoo.client import KazooClient
from zookeeper import PATIENCE, until

from olap.cluster.ddl import Ddl
from olap.cluster.node import Node, NodeConfig
from olap.cluster.replication import service
from olap.cluster.replication.deadline import Deadline
from olap.cluster.replication.entries import fingerprint
from olap.cluster.replication.service import Replication
from olap.errors import Unavailable
from olap.statements.catalog import no_variables


class Network:
    """Stands in for `Peers`. `tamper` may change or refuse each answer."""

    def __init__(self):
        self.answers = {}
        self.tamper = lambda question, answer: answer

    def connect(self, worker, answer, seconds):
        self.answers[worker] = answer
        return SimpleNamespace(
            address=worker, ask=self.ask, close=partial(self.answers.pop, worker)
        )

    def ask(self, address, question, *arguments):
        if (answer := self.answers.get(address)) is None:
            raise Unavailable(f"{address} does not answer")
        return self.tamper(question, answer(question, *arguments))


class Nodes:
    """By the names of their replicas."""

    def __init__(self, folder, address, network):
        self.folder, self.address, self.network = folder, address, network
        self.limits = {"session-seconds": 30, "patience-seconds": 0.2}
        self.up = {}

    def start(self, *names, shard=0):
        for name in names:
            node = Node(NodeConfig(str(self.folder / name), shard, 2, name, self.address), name)
            self.up[name] = node
            with dask.config.set({"olap": self.limits}):
                node.service(Replication)
            until(lambda name=name: self[name].keeper.is_active)

    def join(self, *names, shard=0):
        for name in names:
            self.start(name, shard=shard)
            until(lambda n=name: self[n].keeper.host in self[n].follower.queue.hosts())

    def stop(self, *names):
        for name in names:
            self.up.pop(name).close()

    def wipe(self, name):
        self.stop(name)
        shutil.rmtree(self.folder / name)

    def __getitem__(self, name):
        return self.up[name].service(Replication)

    def submit(self, sql):
        queue = self[next(iter(self.up))].follower.queue
        ddl = Ddl(sql.replace("@", "ON CLUSTER default"), "clickhouse", "UTC", "main")
        return queue.add(os.urandom(8).hex(), ddl, queue.extent().last)

    def errors(self, number):
        """Of that statement, once all that are up have finished it."""
        queue = self[next(iter(self.up))].follower.queue
        keys = {self[name].keeper.host.key for name in self.up}
        until(lambda: keys <= queue.finished(number).keys())
        return [each["error"] for each in queue.finished(number).values() if each["error"]]

    def ddl(self, *statements):
        """`@` stands for ON CLUSTER."""
        for sql in statements:
            assert self.errors(self.submit(sql)) == []

    def sql(self, name, text):
        with self.up[name].session() as session:
            (statement,) = session.parse(text)
            table = session.run(statement, {}, no_variables).to_table()
        return list(zip(*[column.to_pylist() for column in table.columns], strict=True))

    def table(self, name, table="t"):
        return self[name].means.store.begin().entries.get(table)

    def replica(self, name, table="t"):
        return self[name].replica(until(lambda: self.table(name, table)).id)

    def insert(self, name, rows, token=None, quorum=0, seconds=PATIENCE):
        write = partial(self.sql, name, f"INSERT INTO t {rows}")
        self[name].insert(self.table(name), write, token or os.urandom(8).hex(), quorum, seconds)

    def settled(self, query="SELECT * FROM t ORDER BY ALL", table="t"):
        """The answer, which is the same on all that are up, as are their parts."""

        def are_equal():
            for name in [*self.up] * 2:
                with self[name].keeper.reaching():
                    self[name].follower.catch_up(Deadline(PATIENCE))
                self[name].sync(self.replica(name, table).table_id, Deadline(PATIENCE))
            return len({fingerprint(self.table(name, table)) for name in self.up}) == 1

        until(are_equal)
        first, *others = [self.sql(name, query) for name in self.up]
        assert all(other == first for other in others)
        return first

    def children(self, name, folder):
        return self[name].keeper.names(f"{self.replica(name).log.path}/{folder}")


def new_root(zookeeper):
    """An address under which ZooKeeper is empty."""
    client, root = KazooClient(zookeeper.address), "/" + os.urandom(8).hex()
    client.start(PATIENCE)
    client.create(root)
    client.stop()
    client.close()
    return zookeeper.address + root


@pytest.fixture
def nodes(zookeeper, tmp_path, monkeypatch):
    network = Network()
    monkeypatch.setattr(service, "Peers", network.connect)
    nodes = Nodes(tmp_path, new_root(zookeeper), network)
    yield nodes
    nodes.stop(*nodes.up)
