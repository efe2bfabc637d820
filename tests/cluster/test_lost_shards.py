"""Workers that die, come back with or without their folders, and join."""

import os
import shutil
import signal
import time

import pytest
from distributed import Client, Worker

import olap
from olap.cluster import inserting
from olap.cluster.local_cluster import Layout, dask_cluster

TOTALS = "SELECT count(*), count(DISTINCT k) FROM d"


def die_with_block(number):
    """On a worker: be killed once that block is stored, before the coordinator is told."""

    def arm():
        from olap.cluster import blocks

        store, stored = blocks.store, []

        def dying(node, block):
            stored.append(store(node, block))
            if len(stored) == number:
                os.kill(os.getpid(), signal.SIGKILL)

        blocks.store = dying

    return arm


def address_of(con, shard):
    hosts = f"SELECT host_name, port FROM system.clusters WHERE shard_num = {shard + 1}"
    deadline = time.monotonic() + 60
    while (found := con.execute(hosts).fetchone())[0] is None:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return f"tcp://{found[0]}:{found[1]}"


def test_no_row_is_doubled_and_no_answer_is_partial(tmp_path, monkeypatch):
    monkeypatch.setattr(inserting, "BLOCK_BYTES", 10_000)
    with (
        dask_cluster(tmp_path / "cluster", Layout(2)) as cluster,
        Client(cluster, set_as_default=False) as client,
        olap.connect(tmp_path / "outbox", cluster=client) as con,
    ):
        con.execute("""
            CREATE TABLE own ON CLUSTER default (k BIGINT);
            CREATE TABLE d ON CLUSTER default AS own ENGINE = Distributed(default, '', own, k);
            SET insert_distributed_timeout = 100""")
        victim = address_of(con, 1)
        client.run(die_with_block(2), workers=[victim])
        assert con.execute("INSERT INTO d FROM range(400000)").fetchall() == [(400_000,)]
        assert address_of(con, 1) != victim
        assert con.execute(TOTALS).fetchall() == [(400_000, 400_000)]

        # A worker that joins moves no key.
        async def join():
            return await Worker(
                cluster.scheduler_address,
                nthreads=1,
                host="127.0.0.1",
                dashboard=False,
                local_directory=str(tmp_path / "spare"),
            )

        spare = cluster.sync(join)
        assert con.execute("SELECT shard_num FROM system.clusters").fetchall() == [(1,), (2,)]
        assert con.execute(TOTALS).fetchall() == [(400_000, 400_000)]
        cluster.sync(spare.close)

        # While a shard is down, only the queue takes rows.
        nanny = cluster.workers["shard1-replica0"]
        nanny.auto_restart = False
        client.run(die_with_block(1), workers=[address_of(con, 1)])
        with pytest.raises(olap.OperationalError, match="1 took 0 rows and maybe 1 more"):
            con.execute("INSERT INTO d SETTINGS insert_distributed_timeout = 0 VALUES (-1), (-2)")
        cluster.sync(nanny.close)
        for sql in TOTALS, "INSERT INTO d VALUES (-4)", "TRUNCATE own ON CLUSTER default":
            with pytest.raises(olap.OperationalError, match="shard 1 has no live replica"):
                con.execute(sql)
        con.execute("INSERT INTO d SETTINGS distributed_foreground_insert = 0 VALUES (-5), (-6)")
        with pytest.raises(olap.OperationalError, match="kept: shard 1 has no live replica"):
            con.execute("SYSTEM FLUSH DISTRIBUTED d")

        def bring_back():
            del cluster.workers["shard1-replica0"]
            cluster.sync(cluster._correct_state)
            address_of(con, 1)

        bring_back()
        con.execute("SYSTEM FLUSH DISTRIBUTED d")
        assert con.execute(TOTALS).fetchall() == [(400_004, 400_004)]

        # A wiped folder is an error, also once its table has been made again.
        cluster.sync(cluster.workers["shard1-replica0"].close)
        shutil.rmtree(tmp_path / "cluster" / "shard1-replica0")
        bring_back()
        with pytest.raises(olap.OperationalError, match='shard 1 has no table "own"'):
            con.execute(TOTALS)
        con.execute("CREATE TABLE IF NOT EXISTS own ON CLUSTER default (k BIGINT)")
        with pytest.raises(olap.OperationalError, match="not in the folder that it had"):
            con.execute(TOTALS)
