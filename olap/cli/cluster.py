"""The command line of `olap cluster up`."""

import argparse
import signal
import time
from collections.abc import Sequence

from olap.api.connection import require_cluster_extra
from olap.cli.numbers import port, worker_count

_POLL_SECONDS = 0.1


def run(arguments: Sequence[str]) -> None:
    options = _options(arguments)
    require_cluster_extra()
    from olap.cluster.local_cluster import up

    # Noted, and not raised: a cluster that is half started or half closed would leave processes.
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: received.append(number))
    with up(options.folder, options.workers, options.replicas, options.port) as started:
        layout = started.layout
        print(f"Folder: {options.folder}")
        print(f"Shards: {layout.shards}, replicas of each: {layout.replicas}")
        print(f"ZooKeeper: {started.zookeeper or 'not installed, so no table can be replicated'}")
        print(f'Connect with olap.connect(cluster="{started.scheduler}")')
        print("Stop with Ctrl-C", flush=True)
        while not received:
            time.sleep(_POLL_SECONDS)


def _options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="olap cluster",
        description="Run a cluster on this machine, on loopback, until Ctrl-C or SIGTERM.",
        epilog="A folder keeps its tables, and its numbers of workers and replicas.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("command", choices=["up"], help="to open a folder called cluster, write ./cluster")
    add("--workers", type=worker_count, metavar="N", help="in all; by default those of 2 shards")
    add("--replicas", type=worker_count, metavar="N", help="of each shard; by default 1")
    add("--folder", default="olap-cluster", help="by default ./olap-cluster")
    add("--port", type=port, default=8786, help="the scheduler's; by default 8786, and 0 for any")
    return parser.parse_args(arguments)
