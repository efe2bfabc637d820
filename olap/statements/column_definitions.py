"""Make the schema of a column from its definition, or from a column of a query."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from olap import functions, types
from olap.binder.declared_types import declared_as, plan_column
from olap.binder.destination import conformed
from olap.binder.literals import bind_number
from olap.binder.writes import bind_column_type, bind_row_expression
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.formats.arguments import unknown
from olap.formats.readable import distinct_names
from olap.functions.nullability import ITSELF, NOWHERE, nullable_places
from olap.functions.surroundings import speaks_clickhouse
from olap.optimizer.properties import is_nullable
from olap.plan.expressions import Expression
from olap.plan.nodes import Plan, Query, Scan
from olap.plan.table import Table
from olap.plan.traversal import rewrite_upwards
from olap.sql import syntax
from olap.sql.syntax_tables import Choice, ColumnDefinition, Written
from olap.sql.type_spelling import clickhouse_spelling, says_nullable, simple_aggregate_of
from olap.statements.context import Context
from olap.statements.depth import with_room
from olap.statements.stored_sql import as_written, bind_written, in_this_zone, reads_clock
from olap.storage.declared import DeclaredTable
from olap.storage.schema import Codec, ColumnSchema, Role
from olap.types import Field, Kind, Type

_COMPRESSIONS = {"NONE": "NONE", "LZ4": "LZ4", "LZ4HC": "LZ4", "ZSTD": "ZSTD"}
# FPC is another way of predicting floats. T64 and GCD ask for what every block gets anyway.
_ENCODINGS = {name.upper(): name for name in ("Delta", "DoubleDelta", "Gorilla", "T64", "GCD")} | {
    "FPC": "Gorilla"
}
_HIGHEST_ZSTD_LEVEL = 22
_SIMPLE_AGGREGATES = [
    "any",
    "anyLast",
    "min",
    "max",
    "sum",
    "sumWithOverflow",
    "groupBitAnd",
    "groupBitOr",
    "groupBitXor",
    "groupArrayArray",
    "groupUniqArrayArray",
    "sumMap",
    "minMap",
    "maxMap",
]


def flattened(definition: ColumnDefinition) -> Iterator[ColumnDefinition]:
    """A Nested is an array for each of its members."""
    type_ = definition.type
    if type_ is None or type_.name != "Nested":
        yield definition
        return
    if definition.default or definition.generated or definition.constraints:
        raise NotSupportedError("a default or a constraint for a whole Nested is not supported")
    for name, member in type_.members:
        array = syntax.TypeName(member.span, "LIST", members=(("", member),))
        yield replace(definition, name=f"{definition.name}.{name}", type=array)


def define_column(context: Context, definition: ColumnDefinition, id_: int) -> ColumnSchema:
    """A column with an expression is not whole before `with_expression`."""
    column = ColumnSchema(
        id_,
        definition.name,
        types.NULL,
        definition.not_null,
        default=as_written(definition.default.text) if definition.default else None,
        generated=in_this_zone(definition.generated.text) if definition.generated else None,
        comment=definition.comment,
        role=Role(definition.role),
    )
    column = with_codecs(column, definition.codecs, context.source)
    if column.role in (Role.ALIAS, Role.EPHEMERAL) and (
        definition.codecs or definition.ttl or definition.constraints
    ):
        message = f"an {column.role} column is not stored, so it takes no CODEC, TTL or constraint"
        raise error_at(message, definition, context.source)
    return with_type(context, column, definition) if definition.type else column


def with_type(context: Context, column: ColumnSchema, definition: ColumnDefinition) -> ColumnSchema:
    node, source = definition.type, context.source
    assert node is not None
    type_ = storable(bind_column_type(node, source, context.environment))
    function = simple_aggregate_of(node) or ""
    if function and function.lower() not in map(str.lower, _SIMPLE_AGGREGATES):
        message = f"a SimpleAggregateFunction takes one of {', '.join(_SIMPLE_AGGREGATES)}"
        raise error_at(message, node, source)
    column = replace(column, type=type_, simple_aggregate=function.lower())
    if not speaks_clickhouse():
        return column
    is_nullable, spelling = says_nullable(node), clickhouse_spelling(node)
    if definition.not_null and (is_nullable or definition.says_null):
        raise error_at("a column cannot be both Nullable and NOT NULL", definition, source)
    if definition.says_null and not is_nullable:
        is_nullable, spelling = True, f"Nullable({spelling})"
    not_null = not is_nullable and type_.kind is not Kind.AGGREGATE_STATE
    return replace(column, not_null=not_null, declared_type=spelling)


def with_expression(
    context: Context,
    column: ColumnSchema,
    definition: ColumnDefinition,
    others: Sequence[ColumnSchema],
) -> ColumnSchema:
    """Check its expression, and take the type of that unless the column was given one."""
    written, source = definition.generated or definition.default, context.source
    if written is None:
        return column
    row = [plan_column(each) for each in _readable_by(column, others)]
    if definition.generated:
        bound = bind_written(written.expression, source, row)
        if functions.is_volatile(bound) or reads_clock(written.expression, source, row):
            raise error_at("a generated column must follow from its row alone", written, source)
    else:  # it is bound anew by each writer, so it may use sequences, macros and the time zone
        bind = partial(bind_row_expression, written.expression, source, row, context.environment)
        bound = with_room(bind)
    if column.type == types.NULL:
        column = replace(column, type=storable(bound.type))
        column = declared_as(column, nullable_places(bound)) if speaks_clickhouse() else column
    require_cast(bound, column.type, written, source)
    return column


def _readable_by(column: ColumnSchema, others: Sequence[ColumnSchema]) -> list[ColumnSchema]:
    if column.generated:
        return [each for each in others if each.is_stored]
    return [
        each
        for each in others
        if column.reads_row
        and not each.generated
        and (column.role, each.role) != (Role.ALIAS, Role.EPHEMERAL)
    ]


def columns_for(query: Query, given_names: Sequence[str] = ()) -> list[ColumnSchema]:
    """Those of a table made from the query, the first of them under the given names."""
    if len(given_names) > len(query.names):
        raise ProgrammingError(
            f"{len(given_names)} column names are given, but the query has {len(query.names)}"
        )
    names = distinct_names([*given_names, *query.names[len(given_names) :]])
    pairs = enumerate(zip(names, query.outputs, strict=True))
    columns = [ColumnSchema(id_, name, storable(output.type)) for id_, (name, output) in pairs]
    if not speaks_clickhouse():
        return columns
    plan = with_room(lambda: rewrite_upwards(query.plan, _by_declaration))

    def declared(column: ColumnSchema, output: Expression) -> ColumnSchema:
        itself = ITSELF if with_room(lambda: is_nullable(output, plan)) else NOWHERE
        return declared_as(column, nullable_places(output) | itself)

    return list(map(declared, columns, query.outputs))


@dataclass(frozen=True)
class _Declarations:
    """Stands for a table, when what matters is not the NULLs that it has but those it may get."""

    table: DeclaredTable

    def may_hold_null(self, column: int) -> bool:
        stored = self.table.stored_columns
        return column < len(stored) and not stored[column].not_null


def _by_declaration(plan: Plan) -> Plan:
    if isinstance(plan, Scan) and isinstance(plan.table, DeclaredTable):
        return replace(plan, table=cast(Table, _Declarations(plan.table)))
    return plan


def storable(type_: Type) -> Type:
    """A column of bare NULLs could hold nothing else, so it becomes INTEGER."""
    if type_ == types.NULL:
        return types.INTEGER
    return type_._replace(fields=tuple(Field(name, storable(each)) for name, each in type_.fields))


def with_codecs(column: ColumnSchema, choices: Sequence[Choice], source: str) -> ColumnSchema:
    codec, encodings = None, []
    for choice in choices:
        name = choice.name.upper()
        if name in _ENCODINGS:  # their arguments give the width of the values, which is known
            encodings.append(_ENCODINGS[name])
        if name in _ENCODINGS or name == "DEFAULT":
            continue
        if name not in _COMPRESSIONS:
            known = [*_COMPRESSIONS, *_ENCODINGS.values()]
            raise unknown("there is no codec", name, known).at(source, *choice.span)
        if codec:
            raise error_at("a column takes one of NONE, LZ4 and ZSTD", choice, source)
        level = number_in(choice, source) or 0.0
        if level not in range(_HIGHEST_ZSTD_LEVEL + 1):
            raise error_at(f"a level is a whole number up to {_HIGHEST_ZSTD_LEVEL}", choice, source)
        codec = Codec(_COMPRESSIONS[name], int(level) if name == "ZSTD" else 0)
    return replace(column, codec=codec, encodings=tuple(encodings))


def number_in(choice: Choice, source: str) -> float | None:
    """That of `ZSTD(3)` or `bloom_filter(0.01)`."""
    match choice.arguments:
        case ():
            return None
        case (syntax.Number(text=text),):
            number = bind_number(text)
            return float(number.value / 10**number.type.scale)
    raise error_at(f"{choice.name} takes at most one argument, a number", choice, source)


def require_cast(bound: Expression, type_: Type, written: Written, source: str) -> None:
    try:
        conformed(bound, type_)
    except Error as error:
        raise error.at(source, *written.span) from None


def error_at(message: str, node: syntax.Node, source: str) -> ProgrammingError:
    return ProgrammingError(message).at(source, *node.span)
