"""KILL QUERY."""

from collections.abc import Callable

from olap.errors import ReadOnly
from olap.server.activity import Activity
from olap.server.users import User
from olap.statements.rows import Rows, StoredRows

_WAIT_SECONDS = 0.05
_STATUSES = {"ASYNC": "waiting", "SYNC": "finished", "TEST": "unknown_status"}


def kill(
    chosen: Rows, mode: str, activity: Activity, killer: tuple[User, str], check: Callable[[], None]
) -> StoredRows:
    """`chosen` has rows of system.processes. `killer` is the user and the statement's own id."""
    user, own_id = killer
    table = chosen.to_table().to_pydict()
    keys = set(zip(table["user"], table["query_id"], strict=True)) - {(user.name, own_id)}
    victims = [job for job in activity.running() if (job.user, job.query_id) in keys]
    if user.read_only and any(job.user != user.name for job in victims):
        raise ReadOnly("a read-only user can kill only their own queries")
    if mode != "TEST":
        for job in victims:
            job.cancel()
    while mode == "SYNC" and not activity.wait_until(set(victims).isdisjoint, _WAIT_SECONDS):
        check()
    return StoredRows.of_texts(
        {
            "kill_status": [_STATUSES[mode]] * len(victims),
            "query_id": [job.query_id for job in victims],
            "user": [job.user for job in victims],
            "query": [job.summary().query for job in victims],
        }
    )
