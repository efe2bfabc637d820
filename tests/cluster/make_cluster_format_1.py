"""How `format_1/` was made: `python tests/cluster/make_cluster_format_1.py NEW_FOLDER`.

It records what version 1 wrote for a node, and for a coordinator with a queued insert. So it is
never made again.
"""

import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import dask
from distributed import Client, LocalCluster

import olap
from olap.cluster.queueing.dispatcher import Dispatcher


@contextmanager
def connected(folder):
    node = {"olap.folder": str(folder / "node"), "olap.shard": 0, "olap.shards": 1}
    with (
        dask.config.set(node),
        LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
        olap.connect(folder / "coordinator", cluster=client) as con,
    ):
        yield con


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    folder.mkdir()
    Dispatcher._work = lambda self: None
    with connected(folder) as con:
        con.execute("""
            CREATE TABLE own ON CLUSTER default (k BIGINT, note VARCHAR);
            CREATE TABLE d ON CLUSTER default AS own ENGINE = Distributed(default, main, own, k);
            INSERT INTO d VALUES (1, 'sent');
            SET distributed_foreground_insert = false;
            INSERT INTO d VALUES (2, 'queued'), (3, NULL)""")
    for name in ("locks", "pins", "staging"):  # they hold no data
        for each in list(folder.glob(f"*/{name}")):
            shutil.rmtree(each)
