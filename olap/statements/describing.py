"""DESCRIBE and SUMMARIZE: a row for each column of a query."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from olap.binder.declared_types import declared_as
from olap.errors import NotSupportedError
from olap.functions.nullability import nullable_places
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import Column
from olap.plan.nodes import Filter, Limit, Plan, Project, Query, Scan, Sort
from olap.sql import syntax
from olap.sql.cursor import Cursor
from olap.sql.queries import parse_query
from olap.statements.listing import typed
from olap.statements.rows import values_query
from olap.statements.wire_columns import described_type
from olap.storage.declared import DeclaredTable
from olap.storage.schema import ColumnSchema, Role, TableSchema
from olap.types import BIGINT, VARCHAR, Field, Kind, Type, decimal

DESCRIPTION = typed(VARCHAR, "column_name column_type null key default extra")
_SUMMARY = (
    typed(VARCHAR, "column_name column_type min max")
    | typed(BIGINT, "approx_unique")
    | typed(VARCHAR, "avg std q25 q50 q75")
    | typed(BIGINT, "count")
    | typed(decimal(9, 2), "null_percentage")
)
_MOMENTS = (Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)


class Described(NamedTuple):
    name: str
    type: Type
    stored: ColumnSchema | None = None  # if it is a table's own column
    key: str | None = None  # PRI or UNI

    @property
    def not_null(self) -> bool:
        return self.stored is not None and self.stored.not_null

    @property
    def default(self) -> str | None:
        sql = self.stored and (self.stored.default or self.stored.generated)
        return sql.text if sql else None

    def row(self) -> tuple[str | None, ...]:
        null = "NO" if self.not_null else "YES"
        return self.name, str(self.type), null, self.key, self.default, None


def describe(query: Query) -> Query:
    rows = [column.row() for column in columns_of(query)]
    return values_query([Field(*each) for each in DESCRIPTION.items()], rows)


def columns_for_describing(query: Query) -> list[ColumnSchema]:
    """Names and types, which are as they were declared for a table's own columns."""
    columns = []
    for column, output in zip(columns_of(query), query.outputs, strict=True):
        plain = ColumnSchema(0, column.name, column.type)
        if column.stored:
            columns.append(replace(plain, declared_type=described_type(column.stored)))
        else:
            columns.append(declared_as(plain, nullable_places(output)))
    return columns


def describe_as_clickhouse(columns: Sequence[ColumnSchema]) -> Query:
    names = "name type default_type default_expression comment codec_expression ttl_expression"
    rows = [
        (
            c.name,
            described_type(c),
            *default_texts(c),
            c.comment or "",
            codec_text(c),
            c.ttl.text if c.ttl else "",
        )
        for c in columns
    ]
    return values_query([Field(name, VARCHAR) for name in names.split()], rows)


def default_texts(column: ColumnSchema) -> tuple[str, str]:
    """The word and the expression, which are empty if it has none."""
    if column.generated:
        return Role.MATERIALIZED.value, column.generated.text
    has_word = column.default or column.role is not Role.ORDINARY
    return column.role.value if has_word else "", column.default.text if column.default else ""


def codec_text(column: ColumnSchema) -> str:
    codec = column.codec
    compression = [codec.name + f"({codec.level})" * bool(codec.level)] if codec else []
    return ", ".join([*column.encodings, *compression])


def columns_of(query: Query) -> list[Described]:
    pairs = zip(query.names, query.outputs, strict=True)
    return [_traced(query.plan, output)._replace(name=name) for name, output in pairs]


def stored_column(schema: TableSchema, column: ColumnSchema) -> Described:
    key = "UNI" if any(column.id in key for key in schema.unique_keys) else None
    return Described(
        column.name, column.type, column, "PRI" if column.id in schema.primary_key else key
    )


def _traced(plan: Plan, output: Column) -> Described:
    while isinstance(plan, Project | Filter | Sort | Limit):
        plan = plan.child
    if isinstance(plan, Scan) and isinstance(plan.table, DeclaredTable):
        schema = plan.table.entry.schema
        if plan.positions.get(output, len(schema.columns)) < len(schema.columns):
            return stored_column(schema, schema.columns[plan.positions[output]])
    return Described(output.name, output.type)


def summarize(
    node: syntax.Query,
    bind: Callable[[syntax.Query], Query],
    run: Callable[[Query], Sequence[Sequence[Any]]],
) -> Query:
    """Reads the rows once, with all aggregates of all columns."""
    if speaks_clickhouse():
        raise NotSupportedError("SUMMARIZE is not supported in ClickHouse's dialect")
    columns = columns_of(bind(node))
    names = tuple([f"c{position}" for position in range(len(columns))])
    figures = [_figures(name, column.type) for name, column in zip(names, columns, strict=True)]
    listed = ", ".join([figure for each in figures for figure in each])
    template = parse_query(Cursor(f"SELECT count(*), {listed}"))
    assert isinstance(template.body, syntax.Select)
    source = syntax.Aliased(node.span, syntax.DerivedTable(node.span, node), "summarized", names)
    whole = replace(template, body=replace(template.body, source=source))
    ((count, *values),) = run(bind(whole))
    rows, width = [], len(figures[0])
    for position, column in enumerate(columns):
        *shown, present = values[position * width : (position + 1) * width]
        hundredths = (20_000 * (count - present) + count) // (2 * count) if count else None
        rows.append((column.name, str(column.type), *shown, count, hundredths))
    return values_query([Field(*each) for each in _SUMMARY.items()], rows)


def _figures(name: str, type_: Type) -> list[str]:
    """The aggregates from `min` to `q75`, and then how many values there are."""
    is_ranked = type_.is_numeric or type_.kind in _MOMENTS
    spread = [
        f"avg({name})" if is_ranked else "NULL",
        # An infinity would make it fail, and has shown in the minimum or the maximum.
        f"stddev_samp({name}) FILTER (isfinite({name}::DOUBLE))" if type_.is_numeric else "NULL",
        *(f"approx_quantile({name}, {q})" if is_ranked else "NULL" for q in (0.25, 0.5, 0.75)),
    ]
    return [
        *(f"min({name})::VARCHAR", f"max({name})::VARCHAR", f"approx_count_distinct({name})"),
        *(f"CAST({figure} AS VARCHAR)" for figure in spread),
        f"count({name})",
    ]
