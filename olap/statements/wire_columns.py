"""The types under which ClickHouse's clients get the columns of a table or a result.

They are announced before the first row, so they must hold whatever can come: Nullable wherever the
plan could give NULL, and Date32 or DateTime64 wherever a value may lie before 1970.
"""

import re
from typing import NamedTuple

from olap.binder.declared_types import all_places, places_of, spelling_of
from olap.formats.native.columns import WireColumn
from olap.functions.aggregates import may_give_null
from olap.functions.behaviour import may_be_null
from olap.functions.nullability import ITSELF, NOWHERE, Places, nullable_places, spelled, within
from olap.optimizer.properties import PADS_LEFT, PADS_RIGHT
from olap.plan import nodes
from olap.plan.expressions import AggregateCall, Column, Expression, columns_in
from olap.plan.traversal import children
from olap.plan.windows import WindowCall
from olap.sql.type_spelling import type_spelling
from olap.statements.listing import Listing
from olap.storage.declared import DeclaredTable
from olap.storage.schema import ColumnSchema
from olap.types import SECOND_DIGITS, Field, Kind, Type

_WIDE_TYPE = re.compile("date32|datetime64", re.IGNORECASE)
_RANKS = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist")
_CONDITION = "UInt8"


class _Facts(NamedTuple):
    places: Places  # where NULL can stand
    is_wide: bool = False  # it has, or comes from, a date or a time that may lie before 1970
    spelling: str = ""  # as it was declared, while that is still true of it

    def or_null(self) -> "_Facts":
        return self._replace(places=self.places | ITSELF)


def stored_wire_column(column: ColumnSchema) -> WireColumn:
    return _wire_column(Field(column.name, column.type), _stored_facts(column))


def described_type(column: ColumnSchema) -> str:
    """Clients encode what they insert by it, so it must be a type that ClickHouse has."""
    if column.declared_type or column.type.contains(Kind.AGGREGATE_STATE):
        return spelling_of(column)
    return str(stored_wire_column(column).wire)


def result_wire_columns(query: nodes.Query, source: str) -> list[WireColumn]:
    """`query` is as it was bound from `source`."""
    inference = _Inference(names_wide_type=bool(_WIDE_TYPE.search(source)))
    pending, ordered = [query.plan], []
    while pending:  # without recursion, as a plan may be very deep
        ordered.append(pending.pop())
        pending += children(ordered[-1])
    for plan in reversed(ordered):
        inference.visit(plan)
    return [
        _wire_column(Field(name, column.type), inference.of(column))
        for name, column in zip(query.names, query.outputs, strict=True)
    ]


def _wire_column(field: Field, facts: _Facts) -> WireColumn:
    def flat(type_: Type) -> str:
        if type_.kind in (Kind.DATE, Kind.TIMESTAMP_S) and not facts.is_wide:
            return type_spelling(type_)
        return str(WireColumn.of(Field("", type_)).wire.bare)

    if not facts.spelling:
        return WireColumn.of(field, spelled(field.type, facts.places, flat))
    declared = WireColumn.of(field, facts.spelling)
    if () not in facts.places or field.type.is_nested:
        return declared
    nullable = f"Nullable({declared.wire.bare})"
    is_coded = declared.wire.name == "LowCardinality"
    return WireColumn.of(field, f"LowCardinality({nullable})" if is_coded else nullable)


def _stored_facts(column: ColumnSchema) -> _Facts:
    declared = column.declared_type
    is_wide = bool(_WIDE_TYPE.search(declared)) if declared else _has_moments(column.type)
    return _Facts(places_of(column), is_wide, declared)


def _unknown(type_: Type) -> _Facts:
    return _Facts(all_places(type_), _has_moments(type_))


def _has_moments(type_: Type) -> bool:
    return type_.contains(Kind.DATE, *SECOND_DIGITS)


class _Inference:
    """Learns of each column where it is defined. A node is visited after its children."""

    def __init__(self, names_wide_type: bool) -> None:
        self._names_wide_type = names_wide_type
        self._facts: dict[Column, _Facts] = {}

    def of(self, value: Expression) -> _Facts:
        if isinstance(value, Column):
            return self._facts.get(value) or _unknown(value.type)
        read = {column: self.of(column) for column in columns_in(value)}
        places = nullable_places(value, {column: facts.places for column, facts in read.items()})
        if not places - ITSELF and any(facts.places - ITSELF for facts in read.values()):
            places |= all_places(value.type) - ITSELF  # a call that moves elements in its own way
        if may_be_null(value, lambda column: () in read[column].places):
            places |= ITSELF
        return _Facts(places, self._names_wide_type or any(f.is_wide for f in read.values()))

    def visit(self, plan: nodes.Plan) -> None:
        facts = self._facts
        match plan:
            case nodes.Scan():
                facts |= {each: _scanned(plan, each) for each in plan.columns}
            case nodes.Values():
                for place, column in enumerate(plan.columns):
                    self._define(column, *[row[place] for row in plan.rows])
            case nodes.Project():
                for column, value in plan.outputs.items():
                    self._define(column, value)
            case nodes.Aggregate():
                for column, value in plan.groups.items():
                    self._define(column, value)
                for column, call in plan.aggregates.items():
                    facts[column] = self._aggregated(column, call, has_rows=bool(plan.groups))
            case nodes.Window():
                facts |= {each: self._windowed(each, call) for each, call in plan.calls.items()}
            case nodes.Unnest():
                self._unnest(plan)
            case nodes.UnionAll():
                for column, sources in plan.sources.items():
                    self._define(column, *sources)
            case nodes.SharedScan():
                for column, source in plan.sources.items():
                    self._define(column, source)
            case nodes.PositionalJoin():
                self._pad(plan)
            case nodes.Join() | nodes.DependentJoin() | nodes.AsofJoin():
                self._join(plan)

    def _define(self, column: Column, *values: Expression) -> None:
        """The column takes each row's value from one of these."""
        each = list(map(self.of, values))
        spellings = {facts.spelling for facts in each}
        spelling = spellings.pop() if len(spellings) == 1 else ""
        places = NOWHERE.union(*[facts.places for facts in each])
        is_computed = not any(isinstance(value, Column) for value in values)
        if is_computed and not (column.type.is_nested and places - ITSELF - column.nullable_places):
            spelling = column.spelling
        self._facts[column] = _Facts(places, any(facts.is_wide for facts in each), spelling)

    def _aggregated(self, column: Column, call: AggregateCall, has_rows: bool) -> _Facts:
        given = list(map(self.of, call.arguments))
        has_values = has_rows and not call.filter and not any(() in each.places for each in given)
        places = column.nullable_places - ITSELF
        if given and call.type == call.arguments[0].type:
            places |= given[0].places - ITSELF
        elif given and call.type.kind is Kind.LIST and call.type.element == call.arguments[0].type:
            elements = given[0].places - ITSELF if call.filter else given[0].places
            places |= {(0, *path) for path in elements}
        facts = _Facts(places, any(each.is_wide for each in given))
        return facts.or_null() if may_give_null(call, has_values) else facts

    def _windowed(self, column: Column, call: WindowCall) -> _Facts:
        function = call.function
        if function.name in (*_RANKS, "count"):
            return _Facts(NOWHERE)
        given = list(map(self.of, function.arguments))
        is_same = bool(given) and function.type == function.arguments[0].type
        places = given[0].places if is_same else all_places(column.type)
        return _Facts(places | ITSELF, any(each.is_wide for each in given))

    def _unnest(self, plan: nodes.Unnest) -> None:
        for column, items in plan.lists.items():
            whole = self.of(items)
            element = _Facts(within(whole.places, 0), whole.is_wide)
            self._facts[column] = element.or_null() if len(plan.lists) > 1 else element
        if plan.ordinal:
            self._facts[plan.ordinal] = _Facts(NOWHERE)

    def _join(self, plan: nodes.Join | nodes.DependentJoin | nodes.AsofJoin) -> None:
        if not isinstance(plan, nodes.AsofJoin) and plan.mark:
            tested = self.of(plan.mark.test).places
            self._facts[plan.mark.column] = _Facts(tested, spelling=_CONDITION)
        if plan.kind in PADS_LEFT:
            self._pad(plan.left)
        if plan.kind in PADS_RIGHT:
            self._pad(plan.right)

    def _pad(self, plan: nodes.Plan) -> None:
        self._facts |= {column: self.of(column).or_null() for column in plan.columns}


def _scanned(scan: nodes.Scan, column: Column) -> _Facts:
    table, position = scan.table, scan.positions[column]
    if isinstance(table, DeclaredTable) and position < len(table.stored_columns):
        return _stored_facts(table.stored_columns[position])
    facts = _unknown(column.type)
    if isinstance(table, Listing):  # ClickHouse's own lists have UInt8 for their flags
        facts = _Facts(ITSELF, spelling=_CONDITION if column.type.kind is Kind.BOOLEAN else "")
    return facts if table.may_hold_null(position) else facts._replace(places=facts.places - ITSELF)
