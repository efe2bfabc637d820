"""The server's counters in Prometheus' text format."""

import time
from collections.abc import Iterable, Iterator
from itertools import accumulate, product

from olap.execution import Budget
from olap.server.activity import DURATION_BOUNDS, Activity

_INTERFACES = ("http", "tcp")


def metrics_text(activity: Activity, budget: Budget) -> str:
    counts, seconds = activity.counts()

    def by(name: str, label: str, values: Iterable[str]) -> dict[str, float]:
        return {f'{{{label}="{value}"}}': counts[name, value] for value in values}

    queries: dict[str, float] = {
        f'{{interface="{way}",outcome="{outcome}"}}': counts["queries", f"{way} {outcome}"]
        for way, outcome in product(_INTERFACES, ("finished", "failed"))
    }
    bounds = [*map(str, DURATION_BOUNDS), "+Inf"]
    below = list(accumulate(counts["durations", str(place)] for place in range(len(bounds))))
    durations: dict[str, float] = {
        **{f'_bucket{{le="{bound}"}}': count for bound, count in zip(bounds, below, strict=True)},
        "_sum": seconds,
        "_count": below[-1],
    }
    refused = by("refused", "interface", _INTERFACES)
    families = [
        _counter("queries", "Statements that have ended.", queries),
        _family("query_duration_seconds", "histogram", "How long they took.", durations),
        _counter("rows", "Their rows.", by("rows", "kind", ("read", "written", "sent"))),
        _counter("refused_connections", "Connections beyond the limit.", refused),
        _counter("failed_logins", "Wrong users and passwords.", {"": counts["failed_logins", ""]}),
        _family("connections", "gauge", "Open now.", by("connections", "interface", _INTERFACES)),
        _gauge("running_queries", "Statements that run now.", len(activity.running())),
        _gauge("memory_used_bytes", "Held by queries and by the block cache.", budget.used),
        _gauge("memory_limit_bytes", "The most that they may hold.", budget.limit),
        _gauge("uptime_seconds", "Since the start.", int(time.monotonic() - activity.started)),
    ]
    return "".join(f"{line}\n" for family in families for line in family)


def _counter(name: str, meaning: str, samples: dict[str, float]) -> Iterator[str]:
    return _family(f"{name}_total", "counter", meaning, samples)


def _gauge(name: str, meaning: str, value: int) -> Iterator[str]:
    return _family(name, "gauge", meaning, {"": value})


def _family(name: str, kind: str, meaning: str, samples: dict[str, float]) -> Iterator[str]:
    yield f"# HELP olap_{name} {meaning}"
    yield f"# TYPE olap_{name} {kind}"
    for ending, value in samples.items():
        yield f"olap_{name}{ending} {value}"
