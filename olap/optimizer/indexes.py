"""Rules that use what a table knows of its rows, if it has `Indexes`."""

from olap.plan.expressions import AggregateCall, Column, Literal
from olap.plan.nodes import Aggregate, Plan, Scan, Values
from olap.plan.table import Indexes, IndexKind, indexes_of


def prune_partitions(scan: Scan) -> Plan:
    """Scan(table, filters)  ->  Scan(the parts whose partition may pass, filters)

    The filters stay, since what is kept has other rows too. See [indexes](indexes.md).
    """
    return _narrowed(IndexKind.PARTITION, scan)


def use_primary_key(scan: Scan) -> Plan:
    """Scan(table, filters)  ->  Scan(the granules whose range of keys may pass, filters)

    The rows of a part are in key order, so a granule's lie between two marks.
    """
    return _narrowed(IndexKind.PRIMARY_KEY, scan)


def use_column_ranges(scan: Scan) -> Plan:
    """Scan(table, filters)  ->  Scan(the granules whose values may pass, filters)

    A granule goes only if nothing from a column's least to its greatest value passes.
    """
    return _narrowed(IndexKind.COLUMN_RANGES, scan)


def use_skip_indexes(scan: Scan) -> Plan:
    """Scan(table, filters)  ->  Scan(the granules that the declared indexes allow, filters)

    Such an index may claim a value that is absent, but never denies one that is present.
    """
    return _narrowed(IndexKind.SKIP, scan)


def _narrowed(kind: IndexKind, scan: Scan) -> Plan:
    indexes = indexes_of(scan.table) if scan.filters else None
    if indexes is None:
        return scan
    table = indexes.narrow(kind, scan.filters, scan.positions)
    return scan if table is scan.table else Scan(table, scan.columns, scan.positions, scan.filters)


def answer_from_metadata(plan: Aggregate) -> Plan:
    """Aggregate([count(*), min(x), max(x)], Scan(table))  ->  Values

    Only if the table knows every one of them, as otherwise it is scanned anyway.
    """
    scan = plan.child
    if plan.groups or not isinstance(scan, Scan) or scan.filters:
        return plan
    indexes = indexes_of(scan.table)
    if indexes is None:
        return plan
    row = []
    for call in plan.aggregates.values():
        answer = _known(call, indexes, scan.positions)
        if answer is None:
            return plan
        row.append(answer)
    return Values(plan.columns, (tuple(row),))


def _known(call: AggregateCall, indexes: Indexes, positions: dict[Column, int]) -> Literal | None:
    match call:
        case AggregateCall("count", () | (Column(),), distinct=False, filter=None):
            columns = [positions[each] for each in call.arguments if isinstance(each, Column)]
            count = indexes.count(columns[0] if columns else None)
            return None if count is None else Literal(count, call.type)
        case AggregateCall("min", (Column() as column,), filter=None) if column.type == call.type:
            return indexes.least(positions[column])
        case AggregateCall("max", (Column() as column,), filter=None) if column.type == call.type:
            return indexes.greatest(positions[column])
    return None
