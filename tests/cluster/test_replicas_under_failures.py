"""Two shards of two replicas in processes of their own, which are killed and paused."""

import itertools
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import cloudpickle
import pytest
from distributed import Client, LocalCluster
from kazoo.client import KazooClient
from replica_nodes import new_root
from zookeeper import PATIENCE, until

import olap
from olap.cluster.queries import tasks
from olap.cluster.replication.keeper import ROOT
from olap.storage.transactions.transaction import Transaction

SHARDS = {"a": 0, "b": 0, "c": 1, "d": 1}
LOCAL = "CREATE TABLE {0}_local ON CLUSTER default (batch INT, n INT, noise UBIGINT)"
LOCAL += " ENGINE = ReplicatedMergeTree ORDER BY (batch, n)"
WHOLE = "CREATE TABLE {0} ON CLUSTER default AS {0}_local"
WHOLE += " ENGINE = Distributed(default, main, {0}_local, n)"


class Workers:
    def __init__(self, client, folder, zookeeper):
        self.client, self.folder, self.zookeeper = client, folder, zookeeper
        self.processes = {}

    def start(self, name):
        settings = {
            "FOLDER": self.folder / name,
            "SHARD": SHARDS[name],
            "SHARDS": 2,
            "REPLICA": name,
            "ZOOKEEPER": self.zookeeper,
            "SESSION_SECONDS": 4,
            "PATIENCE_SECONDS": 0.5,
            "LOG_ENTRIES": 200,
        }
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            self.client.scheduler.address,
        ]
        command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--memory-limit=0"]
        command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        command += ["--preload=olap.cluster.hosting", f"--local-directory={self.folder / 'dask'}"]
        environment = os.environ | {f"DASK_OLAP__{k}": str(v) for k, v in settings.items()}
        with open(self.folder / f"{name}.log", "ab") as log:
            self.processes[name] = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log
            )

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def connect(self, **settings):
        connection = olap.connect(cluster=self.client)
        for name, value in settings.items():
            connection.execute(f"SET {name} = {value}")
        return connection

    def ask(self, sql):
        with self.connect() as connection:
            return connection.execute(sql).fetchall()

    def create(self, table):
        until(lambda: len(self.ask("FROM system.clusters WHERE port IS NOT NULL")) == 4)
        assert len(self.ask(LOCAL.format(table))) == len(self.ask(WHOLE.format(table))) == 4

    def state(self, table, columns):
        listing = (
            f"SELECT replica_name, {columns} FROM system.replicas WHERE \"table\" = '{table}_local'"
        )
        return {name: tuple(rest) for name, *rest in self.ask(listing)}

    def await_active(self, table, shard_sizes):
        def counts():
            state = self.state(table, "active_replicas")
            return [state.get(name) for name in "ac"]

        until(lambda: counts() == [(size,) for size in shard_sizes])


@pytest.fixture(scope="module")
def workers(zookeeper, tmp_path_factory):
    with (
        LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        workers = Workers(client, tmp_path_factory.mktemp("replicas"), new_root(zookeeper))
        try:
            for name in SHARDS:
                workers.start(name)
            client.wait_for_workers(4, PATIENCE)
            yield workers
        finally:
            for name in list(workers.processes):
                workers.kill(name)


def die_at(point):
    """On a worker: die in its next fragment of a query, or once its next write is logged."""

    def die(*arguments):
        os.kill(os.getpid(), signal.SIGKILL)

    def die_after_append(self, table_ids):
        self.start_over = die
        return rehearse(self, table_ids)

    rehearse = Transaction.rehearse
    if point == "query":
        tasks._prepare = die
    else:
        Transaction.rehearse = die_after_append


class Writers:
    """Each batch is one INSERT, with rows for both shards. One that fails is not run again."""

    def __init__(self, workers):
        self.workers, self.stopped = workers, threading.Event()
        self.numbers = itertools.count()
        self.acknowledged = {0: set(), 2: set()}  # by quorum

    @staticmethod
    def size(batch):
        return 8000 if batch % 5 == 0 else 10  # the large ones make files

    def connect(self, quorum):
        settings = {"insert_quorum_timeout": 5000, "insert_distributed_timeout": 15}
        return self.workers.connect(insert_quorum=quorum, **settings)

    def write_one(self, connection, quorum):
        batch = next(self.numbers)
        rows = f"SELECT {batch}, range, hash(range) FROM range({self.size(batch)})"
        with suppress(olap.OperationalError):
            connection.execute(f"INSERT INTO events {rows}")
            self.acknowledged[quorum].add(batch)
        return batch in self.acknowledged[quorum]

    def write(self, quorum):
        with self.connect(quorum) as connection:
            while not self.stopped.wait(0.1):
                self.write_one(connection, quorum)

    def await_more(self, quorum):
        goal = len(self.acknowledged[quorum]) + 2
        until(lambda: len(self.acknowledged[quorum]) >= goal)


def require_batches(connection, batches):
    counts = "SELECT batch, count(*), count(DISTINCT n) FROM events GROUP BY batch"
    found = {batch: rest for batch, *rest in connection.execute(counts).fetchall()}
    assert all(rows == distinct for rows, distinct in found.values())
    assert {b: found.get(b) for b in batches} == {b: [Writers.size(b)] * 2 for b in batches}


def test_statements_report_each_host_and_reach_one_that_was_down(workers):
    workers.create("small")
    with workers.connect(insert_quorum="'auto'") as connection:
        connection.execute("INSERT INTO small SELECT 0, range, 0 FROM range(10)")
        assert set(workers.state("small", "total_rows, is_readonly").values()) == {(5, False)}
        workers.kill("a")
        connection.execute("SET distributed_ddl_task_timeout = 1")
        with pytest.raises(olap.OperationalError, match="replica a: not done within"):
            connection.execute(
                "ALTER TABLE small_local ON CLUSTER default UPDATE noise = noise + 1 WHERE true"
            )
        workers.start("a")
        workers.await_active("small", (2, 2))
        connection.execute("RESET distributed_ddl_task_timeout")
        connection.execute("SYSTEM SYNC REPLICA small_local")
        assert (
            len(connection.execute("OPTIMIZE TABLE small_local ON CLUSTER default").fetchall()) == 4
        )
        assert connection.execute("SELECT count(*), sum(noise) FROM small").fetchall() == [(10, 10)]
        assert connection.execute("FROM system.replication_queue WHERE is_lost").fetchall() == []


def test_no_acknowledged_row_is_lost_or_doubled(workers, zookeeper):
    def arm(name, point):
        sql = f"SELECT port FROM system.clusters WHERE replica_name = '{name}'"
        address = f"tcp://127.0.0.1:{workers.ask(sql)[0][0]}"
        workers.client.run(die_at, point, workers=[address])

    def is_dead(name):
        return workers.processes[name].poll() is not None

    def revive(name):
        workers.kill(name)
        workers.start(name)
        workers.await_active("events", (2, 2))
        writers.await_more(2)

    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    workers.create("events")
    writers = Writers(workers)
    with ThreadPoolExecutor() as pool, workers.connect(select_sequential_consistency=1) as reader:
        running = [pool.submit(writers.write, quorum) for quorum in (0, 2)]
        try:
            writers.await_more(2)

            arm("a", "query")
            until(lambda: require_batches(reader, set(writers.acknowledged[2])) or is_dead("a"))
            writers.await_more(0)
            revive("a")

            arm("c", "insert")
            until(lambda: is_dead("c"))
            writers.await_more(0)
            revive("c")

            zookeeper.stop()
            try:
                with workers.connect() as anyone:
                    require_batches(anyone, set(writers.acknowledged[2]))
            finally:
                zookeeper.start()
            writers.await_more(2)

            keeper = KazooClient(workers.zookeeper)
            keeper.start(PATIENCE)
            workers.processes["a"].send_signal(signal.SIGSTOP)
            try:
                until(lambda: not keeper.exists(f"{ROOT}/active/0-a"))
                with writers.connect(0) as late:  # the others may be waiting for the paused one
                    until(lambda: writers.write_one(late, 0))
            finally:
                workers.processes["a"].send_signal(signal.SIGCONT)
                keeper.stop()
                keeper.close()
            writers.await_more(2)
        finally:
            writers.stopped.set()
        for each in running:
            each.result()

        def are_equal():
            reader.execute("SYSTEM SYNC REPLICA events_local")
            state = workers.state("events", "checksum, total_rows, lost_entries")
            if len(state) < 4 or any(lost != 0 for *_, lost in state.values()):
                return False
            return (state["a"], state["c"]) == (state["b"], state["d"])

        until(are_equal)
        # As every replica has returned, those without a quorum are all there too.
        require_batches(reader, writers.acknowledged[0] | writers.acknowledged[2])

    def rows_in(name):
        with olap.connect(workers.folder / name, read_only=True) as folder:
            return folder.execute("FROM events_local ORDER BY ALL").fetchall()

    assert (rows_in("a"), rows_in("c")) == (rows_in("b"), rows_in("d"))


def test_the_example_of_the_guide_runs(workers):
    page = Path(__file__).parents[2] / "docs" / "replication.md"
    with workers.connect() as connection:
        connection.execute(re.findall(r"```sql\n(.*?)```", page.read_text("utf-8"), re.S)[0])
        assert connection.execute("FROM hits").fetchall() == [(1, 12)]
