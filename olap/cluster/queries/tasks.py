"""What runs on a worker. Each function here is a Dask task.

Invariant: all that a query holds on a host, its snapshot and its unread results, belongs to one
`Visit`. That is a task's result, so Dask lets go of it when the query ends or its client is lost.
"""

from __future__ import annotations

import time
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from distributed import get_worker

from olap.cluster.hosting import current_node
from olap.cluster.local_table import LocalTable, open_together
from olap.cluster.queries.fragments import DividedFiles, Route
from olap.cluster.queries.parcels import Address, Bundle, Parcel, Received, Report, split, wire_type
from olap.cluster.queries.residents import Resident
from olap.cluster.queries.work import InboxNumber, ShardNumber, Work, unpacked
from olap.cluster.shard_facts import is_placed_in
from olap.errors import Error, OperationalError, Unavailable
from olap.execution import Execution, fold
from olap.execution.progress import Progress
from olap.formats.spans import Share
from olap.functions.surroundings import surrounded_by
from olap.optimizer import indexes, optimize
from olap.plan.expressions import Column, Expression
from olap.plan.nodes import Aggregate, Filter, Plan, Project, Query, Scan
from olap.plan.traversal import passing_through, rewrite_upwards
from olap.statements.depth import with_room
from olap.storage.merges.final import final_plan
from olap.storage.schema import Sql

_INDEX_RULES = {
    "partition_pruning": indexes.prune_partitions,
    "primary_key": indexes.use_primary_key,
    "column_ranges": indexes.use_column_ranges,
    "skip_indexes": indexes.use_skip_indexes,
}


class Wanted(NamedTuple):
    table: LocalTable
    key: Sql | None  # if the plan takes for granted that rows are on the shard of this
    shards: int


class Visit(Resident):
    def __init__(self, wanted: dict[int, Wanted]) -> None:
        """`wanted` are by their numbers in the query."""
        super().__init__()
        self.cursors: dict[Address, Generator[pa.RecordBatch, None, None]] = {}
        self.failure: Bundle | None = None
        self.wanted = wanted
        try:
            node = current_node()
            self.database = node.database
            opened = open_together(node, [each.table for each in wanted.values()]) if wanted else []
            self.tables = dict(zip(wanted, opened, strict=True))
            for number, (local, key, shards) in wanted.items():
                if key and not is_placed_in(node, local, self.tables[number], key, shards):
                    self.failure = Bundle(misplaced=number)
        except Unavailable as error:
            self.failure = Bundle(error=error.with_traceback(None), refused_by=_address())
        except Error as error:
            self.failure = Bundle(error=error.with_traceback(None))


def inspect(wanted: dict[int, Wanted]) -> Bundle:
    """For a shard that is skipped, which is right only if no row has strayed there."""
    return Visit(wanted).failure or Bundle()


def pick(bundle: Bundle, addresses: Sequence[Address]) -> Bundle:
    """What one other host needs of a task's rows."""
    if bundle.has_failed:
        return bundle
    return Bundle({each: bundle.parcels[each] for each in addresses}, reports=bundle.reports)


class Order(NamedTuple):
    """Which rows one task is to compute, and from which."""

    work: bytes
    slot: int
    inboxes: Sequence[Sequence[Address]]
    most_bytes: int | None = None  # of what it gives at first. Then its fragment has one route


def run(order: Order, visit: Visit, *inputs: Bundle) -> Bundle:
    if failed := visit.failure or next((each for each in inputs if each.has_failed), None):
        return failed
    started = time.perf_counter()
    try:
        work = with_room(partial(unpacked, order.work))
        reports = {task: report for each in inputs for task, report in each.reports.items()}
        with surrounded_by(work.surroundings._replace(fold=fold)):
            execution = with_room(partial(_prepare, work, order, visit, inputs))
            execution.report_to(_stop_if_abandoned)
            if order.most_bytes is None:
                parcels = parcels_of(execution.to_table(), work.routes, work.number, order.slot)
                if work.reports:
                    reports[work.number, order.slot] = Report.of(parcels, started)
                return Bundle(parcels, reports=reports)
        address = Address(work.number, order.slot, 0, 0)
        visit.cursors[address] = execution.stream()
        return _next_rows(visit, address, order.most_bytes)
    except Error as error:
        return Bundle(error=type(error)(str(error)))


def resume(visit: Visit, address: Address, most_bytes: int) -> Bundle:
    if address not in visit.cursors:  # Dask has made the visit anew
        return Bundle(error=Unavailable("a worker restarted while its rows were being read"))
    try:
        return _next_rows(visit, address, most_bytes)
    except Error as error:
        return Bundle(error=type(error)(str(error)))


def _next_rows(visit: Visit, address: Address, most_bytes: int) -> Bundle:
    batches, size = [], 0
    for batch in visit.cursors[address]:
        batches.append(batch)
        size += batch.nbytes + 1000
        if size >= most_bytes:
            return Bundle({address: Parcel(batches)}, has_more=True)
    return Bundle({address: Parcel(batches)})


def query_for(plan: Plan, routes: Sequence[tuple[Route, int]]) -> Query:
    """The columns of all routes, and then the slot of each route that splits rows."""
    columns = _columns_of(routes)
    slots = {Column("slot", r.slot.type): r.slot for r, _ in routes if r.slot is not None}
    outputs: dict[Column, Expression] = passing_through(columns) | slots
    return Query(Project(plan, outputs), tuple(outputs), ("",) * len(outputs))


def parcels_of(
    rows: pa.Table, routes: Sequence[tuple[Route, int]], fragment: int, slot: int
) -> dict[Address, Parcel]:
    """From the result of `query_for`."""
    columns, batches = _columns_of(routes), rows.to_batches()
    place, parcels = len(columns), dict[Address, Parcel]()
    for number, (route, width) in enumerate(routes):
        places = [columns.index(column) for column in route.columns]
        chosen = [batch.select(places) for batch in batches]
        if route.slot is None:
            parts = [Parcel(chosen)]
        else:
            parts = split(chosen, [batch.column(place) for batch in batches], width)
            place += 1
        parcels |= {Address(fragment, slot, number, part): each for part, each in enumerate(parts)}
    return parcels


def _columns_of(routes: Iterable[tuple[Route, int]]) -> list[Column]:
    return list(dict.fromkeys([column for route, _ in routes for column in route.columns]))


def _prepare(work: Work, order: Order, visit: Visit, inputs: Sequence[Bundle]) -> Execution:
    parcels = {address: parcel for each in inputs for address, parcel in each.parcels.items()}
    disabled = work.settings.disabled_optimizers

    def resolve(node: Plan) -> Plan:
        match node:
            case Scan(InboxNumber(number, fields)):
                rows = Received(fields, [parcels[each] for each in order.inboxes[number]])
                return replace(node, table=rows)
            case Scan(DividedFiles(table)):
                return replace(node, table=table.divided(Share(order.slot, work.width)))
            case Scan(ShardNumber(number)):
                return _shard_scan(node, visit, number, disabled)
            case Aggregate() if "metadata_aggregates" not in disabled:
                return indexes.answer_from_metadata(node)
        return node

    own = visit.database.settings
    settings = replace(
        work.settings,
        threads=work.settings.threads or own.threads,
        memory_limit=own.memory_limit,
        temp_directory=own.temp_directory,
    )
    query = query_for(rewrite_upwards(work.plan, resolve), work.routes)
    return Execution(query, settings, visit.database.budget, wire_type)


def _shard_scan(scan: Scan, visit: Visit, number: int, disabled: frozenset[str]) -> Plan:
    """The coordinator knows nothing of a shard's parts, so its indexes are asked here."""
    table, places = visit.tables[number]
    if visit.wanted[number].table.final:
        plan, columns = final_plan(table)
        plan = Project(plan, {c: columns[places[at]] for c, at in scan.positions.items()})
        plan = Filter(plan, scan.filters) if scan.filters else plan
        return optimize(Query(plan, scan.columns, ("",) * len(scan.columns)), fold, disabled).plan
    positions = {column: places[position] for column, position in scan.positions.items()}
    narrowed: Plan = Scan(table, scan.columns, positions, scan.filters)
    for name, rule in _INDEX_RULES.items():
        if name not in disabled and isinstance(narrowed, Scan):
            narrowed = rule(narrowed)
    return narrowed


def _address() -> str:
    return str(get_worker().address)


def _stop_if_abandoned(_: Progress) -> None:
    """Dask cannot stop a task that runs. It only marks it, once nobody wants its result."""
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise OperationalError("the query was interrupted")
