"""Combine the rows of a key, as SummingMergeTree and AggregatingMergeTree do.

Invariant: a column that a key is computed from is never combined, since the result would belong
to another key.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from olap.functions import aggregate_expression, bind_call
from olap.functions.aggregates import Modifiers, merge_states
from olap.functions.higher_order import fields_of, transform
from olap.plan.expressions import Column, Expression, Literal, Or
from olap.plan.nodes import SortKey
from olap.storage.merges.rows import Grouping, Rows, compared
from olap.storage.schema import ColumnSchema, Engine
from olap.types import BIGINT, Kind, Physical, Type

_COMBINING = (Engine.SUMMING, Engine.AGGREGATING)
_KEY_ENDINGS = ("ID", "Key", "Type")  # of the later columns of a map that are part of its key


def combined(rows: Rows, keys: Sequence[Column]) -> Rows:
    grouping = Grouping(rows, keys)
    values = {c: _combined(grouping, c, stored, rows) for c, stored in _measures(rows).items()}
    for map_keys, map_values in _summed_maps(rows):
        values |= _summed_map(grouping, map_keys, map_values)
    # The hidden column of a skip index may be computed from a sum.
    stale = [id_ for id_ in rows.computed if rows.of([id_])[0] not in keys]
    values |= {column: Literal(None, column.type) for column in rows.of(stale)}
    return grouping.rows(values).with_hidden_anew(stale)


def without_zero_sums(rows: Rows) -> Rows:
    """A row of a SummingMergeTree goes once it has nothing but sums of zero."""
    measures = _measures(rows) if rows.schema.engine is Engine.SUMMING else {}
    if not measures or any(map(_is_aggregated, measures.values())) or any(_summed_maps(rows)):
        return rows
    tests = tuple(
        # The zero of ClickHouse's Nullable is NULL.
        bind_call("is_not_null", [column])
        if stored.declared_type and not stored.not_null
        else compared(column, "is_distinct_from", 0)
        for column, stored in measures.items()
    )
    return rows.where(Or(tests) if len(tests) > 1 else tests[0])


def changes_a_lone_row(rows: Rows) -> bool:
    """Whether even a key's only row is combined, as when a map is sorted or loses its zeros."""
    measures = _measures(rows) if rows.schema.engine in _COMBINING else {}
    return any(_summed_maps(rows)) or any(column.type.is_nested for column in measures)


def _summed_maps(rows: Rows) -> Iterator[tuple[list[Column], list[Column]]]:
    """The keys and the values of each Nested of a SummingMergeTree whose name ends in Map."""
    nested = defaultdict(list)
    for column in rows.visible if rows.schema.engine is Engine.SUMMING else ():
        name, dot, _ = column.name.partition(".")
        if dot and name.endswith("Map") and column.type.kind is Kind.LIST:
            nested[name].append(column)
    for first, *others in nested.values():
        keys = [first, *[each for each in others if each.name.endswith(_KEY_ENDINGS)]]
        values = [each for each in others if each not in keys]
        is_map = all(_suits_as_key(each.type.element) for each in keys) and all(
            each.type.element.is_numeric for each in values
        )
        if values and is_map and set(_fixed(rows)).isdisjoint([first, *others]):
            yield keys, values


def _suits_as_key(type_: Type) -> bool:
    return not (type_.is_nested or type_.is_float or type_.kind is Kind.DECIMAL)


def _fixed(rows: Rows) -> list[Column]:
    return rows.read_by(rows.schema.partition_by + rows.schema.order_by)


def _is_aggregated(stored: ColumnSchema) -> bool:
    return bool(stored.simple_aggregate) or stored.type.kind is Kind.AGGREGATE_STATE


def _measures(rows: Rows) -> dict[Column, ColumnSchema]:
    """The columns that are combined, each by itself."""
    schema, fixed = rows.schema, _fixed(rows)

    def is_summed(stored: ColumnSchema) -> bool:
        is_number = stored.type.is_numeric or stored.type.physical is Physical.BOOL
        return schema.engine is Engine.SUMMING and is_number

    return {
        column: stored
        for column, stored in zip(rows.visible, schema.columns, strict=False)
        if (_is_aggregated(stored) or is_summed(stored))
        and (stored.id in schema.engine_columns or not schema.engine_columns)
        and column not in fixed
    }


def _combined(grouping: Grouping, column: Column, stored: ColumnSchema, rows: Rows) -> Expression:
    if column.type.kind is Kind.AGGREGATE_STATE:
        return grouping.place(merge_states(column))
    match stored.simple_aggregate:
        case "":
            return grouping.of("bool_or" if column.type.kind is Kind.BOOLEAN else "sum", column)
        case "any":
            return grouping.of("arg_min", column, rows.arrival)
        case "anylast":
            return grouping.of("arg_max", column, rows.arrival)
        case "grouparrayarray":
            in_order = Modifiers(order_by=(SortKey(rows.arrival),))
            lists = aggregate_expression("list", [column], in_order, grouping.place)
            return bind_call("flatten", [lists])
    return aggregate_expression(stored.simple_aggregate, [column], Modifiers(), grouping.place)


def _summed_map(
    grouping: Grouping, keys: Sequence[Column], values: Sequence[Column]
) -> dict[Column, Expression]:
    key = keys[0] if len(keys) == 1 else bind_call("list_zip", keys)
    summed = aggregate_expression("sumMap", [key, *values], Modifiers(), grouping.place)
    key, *sums = fields_of(summed)

    def part_of_key(position: int) -> Expression:
        chosen = Literal(position + 1, BIGINT)
        return transform(key, lambda each, _: bind_call("struct_extract_at", [each, chosen]))

    parts = [key] if len(keys) == 1 else map(part_of_key, range(len(keys)))
    return dict(zip([*keys, *values], [*parts, *sums], strict=True))
