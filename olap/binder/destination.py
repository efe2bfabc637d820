"""The columns that a write gives values for, and what the others get.

A default may read the rest of its row. It is bound over the stand-ins of `Destination.row`, which
are replaced before it enters a plan.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from olap import functions
from olap.binder.declared_types import plan_column
from olap.binder.namespace import did_you_mean
from olap.errors import Error, ProgrammingError
from olap.functions.clickhouse.casting import converted
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import Column, Expression, columns_in, substitute
from olap.sql import syntax
from olap.storage.schema import ColumnSchema, Role, TableEntry
from olap.types import Type


def conformed(value: Expression, type_: Type) -> Expression:
    """The value as the present dialect writes it into a column of the type."""
    return converted(value, type_) if speaks_clickhouse() else functions.cast_to(value, type_)


@dataclass(frozen=True)
class Destination:
    table: TableEntry
    source: str
    bind_default: Callable[[ColumnSchema, Sequence[Column]], Expression]

    @property
    def given(self) -> list[ColumnSchema]:
        """The stored columns but for those that follow from the others at every write."""
        return [c for c in self.table.schema.columns if not (c.computed or c.generated)]

    @cached_property
    def row(self) -> dict[Column, ColumnSchema]:
        return {plan_column(each): each for each in (*self.given, *self.table.schema.unstored)}

    def default(self, column: ColumnSchema) -> Expression:
        return self.bind_default(column, list(self.row))

    def locate(self, name: syntax.Name) -> ColumnSchema:
        try:
            return find_column(self.table, name.parts[-1])
        except Error as error:
            raise error.at(self.source, *name.span) from None

    def listed(self, names: Sequence[syntax.Name] | None) -> list[ColumnSchema]:
        if names is None:
            return [column for column in self.given if column.role is Role.ORDINARY]
        return _writable(list(map(self.locate, names)))

    def named(self, names: Sequence[str]) -> list[ColumnSchema]:
        return _writable([find_column(self.table, name) for name in names])

    def require_width(self, columns: Sequence[ColumnSchema], width: int) -> None:
        if width != len(columns):
            raise ProgrammingError(
                f'the write is into {len(columns)} columns of table "{self.table.name}",'
                f" but its rows have {width} values"
            )

    def placed(
        self, columns: Sequence[ColumnSchema], values: Sequence[Expression | None]
    ) -> dict[int, Expression]:
        """By column id, and of the columns' types. None stands for DEFAULT."""
        self.require_width(columns, len(values))
        return {
            column.id: self.default(column) if value is None else self._cast(value, column)
            for column, value in zip(columns, values, strict=True)
        }

    def resolved(self, value: Expression, known: Mapping[int, Expression]) -> Expression:
        """The value without stand-ins. A column whose value is not `known` has its default."""
        read = {each: self.row[each] for each in columns_in(value) if each in self.row}
        values = {
            each: self.resolved(known.get(column.id) or self.default(column), known)
            for each, column in read.items()
        }
        return substitute(value, values) if values else value

    def new_row(self, placed: Mapping[int, Expression]) -> list[Expression]:
        values = [placed.get(column.id) or self.default(column) for column in self.given]
        return [self.resolved(value, placed) for value in values]

    def changed(
        self, old: Mapping[int, Expression], placed: Mapping[int, Expression]
    ) -> dict[int, Expression]:
        """The values that an update sets, with the MATERIALIZED ones that read them."""
        for column in self.table.schema.unstored:
            if column.id in placed:
                raise ProgrammingError(f'column "{column.name}" is not stored')
        new = {id_: self.resolved(value, old) for id_, value in placed.items()}
        stale = [
            column
            for column in self.given
            if placed and column.role is Role.MATERIALIZED and self._follows(column, placed)
        ]
        known = {id_: v for id_, v in {**old, **new}.items() if id_ not in {c.id for c in stale}}
        return new | {column.id: self.resolved(self.default(column), known) for column in stale}

    def _follows(self, column: ColumnSchema, placed: Mapping[int, Expression]) -> bool:
        """What an EPHEMERAL column gave to the value is lost, so that one stays as it is."""
        read = [self.row[each] for each in columns_in(self.default(column)) if each in self.row]
        return all(each.role is not Role.EPHEMERAL for each in read) and any(
            each.id in placed or (each.role is not Role.ORDINARY and self._follows(each, placed))
            for each in read
        )

    def _cast(self, value: Expression, column: ColumnSchema) -> Expression:
        try:
            return conformed(value, column.type)
        except ProgrammingError as error:
            place = f'column "{column.name}" of table "{self.table.name}"'
            raise ProgrammingError(f"{place} cannot take this value: {error}") from None


def find_column(table: TableEntry, name: str) -> ColumnSchema:
    declared = table.schema.declared_columns
    for column in declared:
        if column.name.lower() == name.lower():
            return column
    hint = did_you_mean(name, [column.name for column in declared])
    raise ProgrammingError(f'table "{table.name}" has no column "{name}"{hint}')


def _writable(columns: list[ColumnSchema]) -> list[ColumnSchema]:
    seen: set[int] = set()
    for column in columns:
        if column.generated or column.role in (Role.MATERIALIZED, Role.ALIAS):
            kind = "generated" if column.generated else column.role
            raise ProgrammingError(f'column "{column.name}" is {kind}, and cannot be written')
        if column.id in seen:
            raise ProgrammingError(f'column "{column.name}" is given twice')
        seen.add(column.id)
    return columns
