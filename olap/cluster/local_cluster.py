"""A cluster on this machine, on loopback, whose workers keep their folders over a restart."""

import json
import logging
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import dask.config
from distributed import Nanny, Scheduler, SpecCluster, Worker
from distributed.system import MEMORY_LIMIT

from olap.cluster.replication.local_zookeeper import LocalZooKeeper, is_installed
from olap.errors import OperationalError, ProgrammingError
from olap.storage.transactions.disk import Disk, reporting

_LOOPBACK = "127.0.0.1"
_USUAL_SHARDS = 2
_CLOSING_SECONDS = 30


class Layout(NamedTuple):
    shards: int
    replicas: int = 1
    has_zookeeper: bool = False


class Started(NamedTuple):
    layout: Layout
    scheduler: str  # addresses
    zookeeper: str


@contextmanager
def up(folder: str, workers: int | None, replicas: int | None, port: int) -> Iterator[Started]:
    """What is None is as the folder had it last time."""
    with ExitStack() as stack:
        with reporting("use", folder):
            layout = _layout(Path(folder), workers, replicas)
            os.makedirs(folder, exist_ok=True)
            if not stack.enter_context(Disk().open_lock(folder)).try_take():
                raise OperationalError(f'a cluster is already running in "{folder}"')
            _remember(Path(folder), layout)
        address = ""
        if layout.has_zookeeper:
            zookeeper = LocalZooKeeper(Path(folder, "zookeeper"))
            stack.callback(zookeeper.stop)
            zookeeper.start()
            address = zookeeper.address
        cluster = stack.enter_context(dask_cluster(folder, layout, address, port))
        yield Started(layout, cluster.scheduler_address, address)


@contextmanager
def dask_cluster(
    folder: str | os.PathLike[str], layout: Layout, zookeeper: str = "", port: int = 0
) -> Iterator[SpecCluster]:
    """A worker that dies is started again."""
    root, count = Path(folder).absolute(), layout.shards * layout.replicas
    common = {"host": _LOOPBACK, "dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"}

    def worker(name: str, shard: int) -> dict[str, Any]:
        own = {"folder": str(root / name), "shard": shard, "shards": layout.shards}
        options = {
            "config": {"olap": own | {"replica": name, "zookeeper": zookeeper}},
            "preload": [__name__, "olap.cluster.hosting"],
            "nthreads": max(1, (os.cpu_count() or 1) // count),
            "memory_limit": MEMORY_LIMIT // count,
            "local_directory": str(root / "scratch"),
            "silence_logs": logging.ERROR,
        }
        return {"cls": Nanny, "options": common | options}

    places = [(shard, n) for shard in range(layout.shards) for n in range(layout.replicas)]
    names = {f"shard{shard}-replica{number}": shard for shard, number in places}
    workers = {name: worker(name, shard) for name, shard in names.items()}
    scheduler = {"cls": Scheduler, "options": common | {"port": port}}
    with dask.config.set({"distributed.scheduler.http.routes": []}):
        try:
            cluster = SpecCluster(workers, scheduler, silence_logs=logging.ERROR)
        except (RuntimeError, OSError) as error:
            raise OperationalError(f"the cluster did not start: {_first_cause(error)}") from None
    try:
        yield cluster
    finally:
        cluster.close(_CLOSING_SECONDS)


def dask_setup(worker: Worker) -> None:
    """A terminal sends Ctrl-C to the workers too. They wait to be closed in order."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ else error


def _layout(folder: Path, workers: int | None, replicas: int | None) -> Layout:
    known = _remembered(folder)
    replicas = replicas or (known.replicas if known else 1)
    workers = workers or replicas * (known.shards if known else _USUAL_SHARDS)
    if workers % replicas:
        raise ProgrammingError(f"{workers} workers do not make shards of {replicas} replicas")
    layout = Layout(workers // replicas, replicas, is_installed())
    if known and known[:2] != layout[:2]:
        raise ProgrammingError(
            f'"{folder}" has a cluster of --workers {known.shards * known.replicas} --replicas'
            f" {known.replicas}. For a different one, give another --folder"
        )
    if not layout.has_zookeeper and (replicas > 1 or (known and known.has_zookeeper)):
        raise OperationalError("this cluster needs ZooKeeper. On Debian: apt-get install zookeeper")
    return layout


def _remembered(folder: Path) -> Layout | None:
    path = folder / "cluster.json"
    if not path.exists():
        if set(Disk().names(str(folder))) - {"cluster.new"}:
            raise ProgrammingError(f'"{folder}" is not empty, and has no cluster')
        return None
    try:
        known = json.loads(path.read_bytes())
        return Layout(int(known["shards"]), int(known["replicas"]), bool(known["zookeeper"]))
    except (ValueError, KeyError, TypeError):
        raise OperationalError(f'"{path}" is damaged') from None


def _remember(folder: Path, layout: Layout) -> None:
    known = dict(zip(("shards", "replicas", "zookeeper"), layout, strict=True))
    path = folder / "cluster.new"
    path.write_text(json.dumps(known), "ascii")
    Disk().sync(str(path))
    path.replace(folder / "cluster.json")
