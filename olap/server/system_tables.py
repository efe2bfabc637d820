"""The tables of `system` that only a server has. A read-only user sees only their own queries."""

from collections.abc import Callable, Iterator, Mapping

from olap.plan.table import Table
from olap.server import client_settings
from olap.server.activity import Activity, Summary
from olap.server.users import User
from olap.server.vocabulary import VOCABULARY
from olap.statements.listing import Listing, Row, typed
from olap.types import BOOLEAN, DATE, DOUBLE, INTEGER, TIMESTAMP_S, UBIGINT, VARCHAR

_SECONDS_A_DAY = 86_400
_SHARED = typed(VARCHAR, "query_id user address interface current_database query") | typed(
    UBIGINT, "read_rows written_rows result_rows result_bytes"
)
_PROCESSES = _SHARED | {"elapsed": DOUBLE, "total_rows_approx": UBIGINT, "is_cancelled": BOOLEAN}
_QUERY_LOG = (
    {"type": VARCHAR, "event_date": DATE}
    | typed(TIMESTAMP_S, "event_time query_start_time")
    | {"query_duration_ms": UBIGINT, **_SHARED, "exception_code": INTEGER, "exception": VARCHAR}
)
_SETTINGS = (
    typed(VARCHAR, "name value") | typed(BOOLEAN, "changed readonly") | typed(VARCHAR, "default")
)


def server_tables(
    activity: Activity, user: User, settings: Mapping[str, str]
) -> dict[str, Callable[[], Table]]:
    return {
        **VOCABULARY,
        "processes": lambda: Listing.of("system.processes", _PROCESSES, _processes(activity, user)),
        "query_log": lambda: Listing.of("system.query_log", _QUERY_LOG, _query_log(activity, user)),
        "settings": lambda: Listing.of("system.settings", _SETTINGS, _settings(settings)),
    }


def _may_see(user: User, owner: str) -> bool:
    return not user.read_only or user.name == owner


def _shared(job: Summary) -> Row:
    done = job.progress
    return (
        *(job.query_id, job.user, job.address, job.interface, job.database, job.query),
        *(done.read_rows, done.written_rows, done.result_rows, done.result_bytes),
    )


def _processes(activity: Activity, user: User) -> Iterator[Row]:
    for job in activity.running():
        if _may_see(user, job.user):
            summary = job.summary()
            done = summary.progress
            yield *_shared(summary), done.elapsed_ns / 1e9, done.total_rows, job.is_cancelled


def _query_log(activity: Activity, user: User) -> Iterator[Row]:
    for job in activity.log():
        if _may_see(user, job.user):
            ended = int(job.started + job.progress.elapsed_ns / 1e9)
            yield (
                "ExceptionWhileProcessing" if job.error else "QueryFinish",
                *(ended // _SECONDS_A_DAY, ended, int(job.started)),
                job.progress.elapsed_ns // 10**6,
                *_shared(job),
                *((job.error.code, job.error.message) if job.error else (0, "")),
            )


def _settings(settings: Mapping[str, str]) -> Iterator[Row]:
    defaults = client_settings.defaults()
    for name, value in sorted({**defaults, **settings}.items()):
        is_locked = name == "readonly" and client_settings.is_read_only(settings)
        yield name, value, name in settings, is_locked, defaults.get(name, "0")
