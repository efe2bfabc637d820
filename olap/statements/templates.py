"""Take the tables out of a plan, so that keeping it keeps no snapshot or frame, and put them back.

Each scan is left with a slot, which says which of the catalog's answers it read, and how the
binder and the optimizer had narrowed that table.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

from olap.execution import fold
from olap.functions.surroundings import note_unrepeatable
from olap.late import on_first_use
from olap.plan.expressions import Expression, Literal
from olap.plan.nodes import Plan, Query, Scan
from olap.plan.table import Table
from olap.plan.traversal import rewrite_upwards

with on_first_use():
    from olap.storage.table import MergeTreeTable, Narrowing

_LARGEST_CONSTANT = 2**14  # characters. A larger one is data, which the cache must not hold


class _Slot(NamedTuple):
    answer: int
    narrowing: Narrowing | None = None


class _NoSlotError(Exception):
    """The table was made from another in a way that cannot be repeated."""


class Template(NamedTuple):
    emptied: Query

    @staticmethod
    def of(query: Query, answers: Sequence[object]) -> Template | None:
        try:
            plan = rewrite_upwards(query.plan, partial(_emptied, answers))
        except _NoSlotError:
            return None
        return Template(Query(plan, query.outputs, query.names))

    def filled(self, answers: Sequence[object]) -> Query:
        """`answers` must mean what those did from which it was made."""
        query = self.emptied
        if not answers:
            return query
        plan = rewrite_upwards(query.plan, partial(_filled, answers))
        return Query(plan, query.outputs, query.names)


def _emptied(answers: Sequence[object], node: Plan) -> Plan:
    if type(node) is not Scan:
        return node
    return replace(node, table=cast(Table, _slot_of(node.table, answers)))


def _slot_of(table: Table, answers: Sequence[object]) -> _Slot:
    for place, answer in enumerate(answers):
        if answer is table:
            return _Slot(place)
        if isinstance(table, MergeTreeTable) and (narrowing := table.narrowing_of(answer)):
            return _Slot(place, narrowing)
    raise _NoSlotError


def _filled(answers: Sequence[Any], node: Plan) -> Plan:
    if type(node) is not Scan:
        return node
    place, narrowing = cast(_Slot, node.table)
    return replace(node, table=answers[place].narrowed(narrowing) if narrowing else answers[place])


def fold_noting(expression: Expression) -> Literal:
    """`fold`, for a value that may become part of a plan."""
    if not is_small(constant := fold(expression)):
        note_unrepeatable()
    return constant


def is_small(constant: Expression) -> bool:
    value = constant.value if isinstance(constant, Literal) else None
    return not isinstance(value, str | bytes | tuple) or (
        len(value) <= _LARGEST_CONSTANT and len(repr(value)) <= _LARGEST_CONSTANT
    )
