"""A table's rows as a plan, which the engines and the TTL build on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from olap.functions import bind_aggregate, bind_call, bind_field, bind_struct, cast_to
from olap.plan.expressions import AggregateCall, Column, Expression, Literal, columns_in
from olap.plan.nodes import Aggregate, Filter, Plan, Project, SortKey, Window
from olap.plan.windows import Frame, WindowCall
from olap.storage.schema import TableSchema
from olap.storage.table import Computed
from olap.types import INTEGER


@dataclass(frozen=True, slots=True)
class Rows:
    plan: Plan
    columns: tuple[Column, ...]  # one for each of the schema's, under its name
    arrival: Column  # among rows of equal keys, it rises as they were inserted
    schema: TableSchema
    computed: Computed

    @property
    def visible(self) -> tuple[Column, ...]:
        return self.columns[: sum(column.computed is None for column in self.schema.columns)]

    def of(self, ids: Iterable[int]) -> list[Column]:
        places = {stored.id: at for at, stored in enumerate(self.schema.columns)}
        return [self.columns[places[id_]] for id_ in dict.fromkeys(ids)]

    def read_by(self, ids: Sequence[int]) -> list[Column]:
        """The visible ones of these columns, and those from which the hidden ones are computed."""
        hidden = [self.computed[id_](self.visible) for id_ in ids if id_ in self.computed]
        return columns_in(*self.of(id_ for id_ in ids if id_ not in self.computed), *hidden)

    def over(self, plan: Plan) -> Rows:
        """`plan` has the same columns, and perhaps more."""
        return replace(self, plan=plan)

    def where(self, condition: Expression) -> Rows:
        return self.over(Filter(self.plan, (condition,)))

    def with_running(
        self, keys: Sequence[Column], order: Sequence[SortKey], *calls: AggregateCall
    ) -> tuple[Rows, list[Column]]:
        """Aggregates over the rows of equal `keys`: up to each row in `order`, or else all."""
        columns = {Column(call.name, call.type): WindowCall(call, Frame()) for call in calls}
        return self.over(Window(self.plan, tuple(keys), tuple(order), columns)), list(columns)

    def with_values(self, values: Mapping[Column, Expression]) -> Rows:
        """With other values in some columns. What else the plan has passes through."""
        changed = {column: column.fresh() for column in values}
        outputs = {changed.get(c, c): values.get(c, c) for c in self.plan.columns}
        columns = tuple([changed.get(column, column) for column in self.columns])
        return replace(self, plan=Project(self.plan, outputs), columns=columns)

    def with_hidden_anew(self, ids: Iterable[int]) -> Rows:
        values = {
            column: cast_to(self.computed[id_](self.visible), column.type)
            for id_ in ids
            for column in self.of([id_])
        }
        return self.with_values(values) if values else self


class Grouping:
    """Makes one row of those that have equal `keys`, which pass through as plain columns."""

    def __init__(self, rows: Rows, keys: Sequence[Column]) -> None:
        self._rows = rows
        self.keys = {key: key.fresh() for key in keys}
        self._calls: dict[AggregateCall, Column] = {}

    def place(self, call: AggregateCall) -> Column:
        return self._calls.setdefault(call, Column(call.name, call.type))

    def of(self, name: str, *arguments: Expression) -> Column:
        return self.place(bind_aggregate(name, arguments))

    def first(self, column: Column) -> Expression:
        """Its value in the row that came first, even if that is NULL."""
        if column in self.keys:
            return self.keys[column]
        pair = bind_struct(["arrival", "value"], [self._rows.arrival, column])
        return bind_field(self.of("min", pair), "value")

    def rows(self, values: Mapping[Column, Expression], *extra: Column) -> Rows:
        """A column without a value takes the `first`. The `extra` results pass through."""
        old = self._rows
        given = [values[c] if c in values else self.first(c) for c in old.columns]
        outputs = {c.fresh(): cast_to(v, c.type) for c, v in zip(old.columns, given, strict=True)}
        arrival = self.of("min", old.arrival)
        groups: dict[Column, Expression] = {new: key for key, new in self.keys.items()}
        # With no group at all, an Aggregate would make a row out of none.
        groups = groups or {Column("all", INTEGER): Literal(0, INTEGER)}
        grouped = Aggregate(old.plan, groups, {column: c for c, column in self._calls.items()})
        plan = Project(grouped, {**outputs, **{each: each for each in (arrival, *extra)}})
        return replace(old, plan=plan, columns=tuple(outputs), arrival=arrival)


def compared(value: Expression, operator: str, number: int) -> Expression:
    return bind_call(operator, [value, cast_to(Literal(number, INTEGER), value.type)])
