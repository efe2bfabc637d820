"""Collapse the rows that share a key, as a plan: for FINAL, for merges and for inserts.

Invariant: all three use the same plan. Collapsing some neighbouring rows first leaves its result
as it is, so FINAL sees the same however far merges have come. The one exception is ClickHouse's
too: rows of a CollapsingMergeTree whose signs do not alternate.
"""

from collections.abc import Sequence

from olap.functions import bind_aggregate, bind_call
from olap.plan.expressions import And, Column, Expression, Literal, Or
from olap.plan.nodes import LimitBy, Sort, SortKey
from olap.storage.merges.rows import Rows, compared
from olap.storage.merges.summing import combined
from olap.storage.schema import Engine
from olap.types import INTEGER

SIGNED = (Engine.COLLAPSING, Engine.VERSIONED_COLLAPSING)


def collapse(rows: Rows, key_ids: Sequence[int]) -> Rows:
    """The keys pass through as plain columns, so that the optimizer moves filters on them below."""
    keys = rows.of(key_ids)
    match rows.schema.engine:
        case Engine.REPLACING:
            ranks = [*rows.of(rows.schema.engine_columns[:1]), rows.arrival]
            return first_of_each(rows, keys, [SortKey(each, descending=True) for each in ranks])
        case Engine.COLLAPSING:
            return _cancelled(rows, keys)
        case Engine.VERSIONED_COLLAPSING:
            return _cancelled_in_pairs(rows, keys)
    return combined(rows, keys)


def without_tombstones(rows: Rows) -> Rows:
    """Less the collapsed rows that say only that their key is gone."""
    match rows.schema.engine, rows.of(rows.schema.engine_columns[-1:]):
        case Engine.REPLACING, [is_deleted] if len(rows.schema.engine_columns) == 2:
            return rows.where(compared(is_deleted, "=", 0))
        case Engine.COLLAPSING, [sign]:
            return rows.where(compared(sign, ">", 0))
    return rows


def first_of_each(rows: Rows, keys: Sequence[Expression], order: Sequence[SortKey]) -> Rows:
    ordered = Sort(rows.plan, tuple(order))
    return rows.over(LimitBy(ordered, tuple(keys) or (Literal(0, INTEGER),), 1))


def _cancelled(rows: Rows, keys: Sequence[Column]) -> Rows:
    """The last state if there are more states, and the first cancellation if more of those.

    If they are as many, both stay if a state came last, and otherwise neither.
    """
    (sign,), arrival = rows.of(rows.schema.engine_columns), rows.arrival
    rows, (balance, last, last_state, first_cancel) = rows.with_running(
        keys,
        (),
        bind_aggregate("sum", [sign]),
        bind_aggregate("max", [arrival]),
        bind_aggregate("max", [arrival], filter=compared(sign, ">", 0)),
        bind_aggregate("min", [arrival], filter=compared(sign, "<", 0)),
    )
    any_stays = Or((compared(balance, "<>", 0), bind_call("=", [last_state, last])))
    as_state = And((bind_call("=", [arrival, last_state]), compared(balance, ">=", 0)))
    as_cancel = And((bind_call("=", [arrival, first_cancel]), compared(balance, "<=", 0)))
    return rows.where(And((any_stays, Or((as_state, as_cancel)))))


def _cancelled_in_pairs(rows: Rows, keys: Sequence[Column]) -> Rows:
    """Each row cancels the latest of the other sign that is left, as on a stack.

    So a row stays if it took the balance away from zero, and the balance never came back past it.
    """
    (sign,) = rows.of(rows.schema.engine_columns[:1])
    rows, (balance,) = rows.with_running(
        keys, [SortKey(rows.arrival)], bind_aggregate("sum", [sign])
    )
    rows, (lowest_since, highest_since) = rows.with_running(
        keys,
        [SortKey(rows.arrival, descending=True)],
        bind_aggregate("min", [balance]),
        bind_aggregate("max", [balance]),
    )

    def stays(side: str, extreme: Column) -> Expression:
        is_extreme = bind_call("=", [balance, extreme])
        return And((compared(sign, side, 0), compared(balance, side, 0), is_extreme))

    return rows.where(Or((stays(">", lowest_since), stays("<", highest_since))))
