"""Put a statement with ON CLUSTER into the queue in ZooKeeper, and wait for every host to run it.

The coordinator reaches ZooKeeper through any host that is up. Invariant: however many hosts it
tries, the statement enters the queue at most once.
"""

import os
import time
from collections.abc import Sequence

from olap import errors
from olap.cluster.cluster import Check, Cluster
from olap.cluster.ddl import Ddl, Outcome
from olap.cluster.hosting import current_node
from olap.cluster.replication.deadline import Deadline
from olap.cluster.replication.keeper import HostName
from olap.cluster.replication.service import Replication
from olap.errors import Error, OperationalError, ProgrammingError, Unavailable

_JOIN_SECONDS = 20.0  # for a host that has just started, which else might miss the statement
_ROUND_SECONDS = 0.5
_POLL_SECONDS = 0.02


def run_through_queue(cluster: Cluster, ddl: Ddl, timeout: int, check: Check) -> list[Outcome]:
    """With a timeout of 0 it does not wait, and reports no host."""
    hosts = cluster.hosts()
    for host in hosts:
        if not host.zookeeper:
            raise ProgrammingError(f"{host} has no ZooKeeper, though other workers have one")
    names = [HostName(host.shard, host.replica) for host in hosts]
    since = cluster.call_any(hosts, _last_number, names, check=check)
    number = cluster.call_any(hosts, _add, os.urandom(8).hex(), ddl, since, names, check=check)
    deadline = Deadline(timeout)
    while timeout:
        try:
            outcomes, is_over = cluster.call_any(hosts, _outcomes, number, check=check)
            if is_over or not deadline.left:
                return outcomes
        except Unavailable as error:
            if not deadline.left:
                raise OperationalError(
                    f"the statement is queued, but whether it has run is not known: {error}"
                ) from None
            time.sleep(_ROUND_SECONDS)
        check()
        hosts = cluster.hosts()
    return []


def _last_number(live: Sequence[HostName]) -> int:
    service, deadline = current_node().service(Replication), Deadline(_JOIN_SECONDS)
    queue = service.follower.queue
    with service.keeper.reaching():
        while set(live) - queue.hosts().keys() and deadline.left:
            time.sleep(_POLL_SECONDS)
        return queue.extent().last


def _add(id_: str, ddl: Ddl, since: int, live: Sequence[HostName]) -> int:
    service = current_node().service(Replication)
    with service.keeper.reaching():
        return service.follower.queue.add(id_, ddl, since, live)


def _outcomes(number: int) -> tuple[list[Outcome], bool]:
    """And whether all hosts have finished, which it waits a little for."""
    service, deadline = current_node().service(Replication), Deadline(_ROUND_SECONDS)
    queue = service.follower.queue
    with service.keeper.reaching():
        hosts = queue.statement(number).hosts
        while True:
            finished = queue.finished(number)
            if (is_over := all(host.key in finished for host in hosts)) or not deadline.left:
                break
            time.sleep(_POLL_SECONDS)
        addresses, running = service.keeper.active_hosts(), queue.running(number)

    def error_of(key: str) -> Error | None:
        if key in finished:
            error = finished[key]["error"]
            return error and getattr(errors, error["kind"], OperationalError)(error["message"])
        if key in running:
            state = "it is still running the statement"
        elif key in addresses:
            state = "it will run the statement after those before it"
        else:
            state = "it is down, and will run the statement when it returns"
        return OperationalError(f"not done within distributed_ddl_task_timeout: {state}")

    outcomes = [Outcome(addresses.get(h.key, ""), *h, error_of(h.key)) for h in hosts]
    return outcomes, is_over
