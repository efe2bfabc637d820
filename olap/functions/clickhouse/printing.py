"""Values as ClickHouse prints them."""

from olap import types
from olap._kernels.functions import formatting
from olap.errors import NotSupportedError
from olap.functions.clickhouse.moments import Moment
from olap.functions.clickhouse.representations import as_number, nullable_as
from olap.functions.coercion import cast_to
from olap.functions.dates.units import number, word
from olap.functions.implementation import Implementation, Native, costly
from olap.functions.nullability import is_condition
from olap.functions.registry import Body, Nulls
from olap.functions.resolution import bind_with_lambda, call
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import int64s
from olap.plan.expressions import Call, Case, Coalesce, Expression, Literal
from olap.types import VARCHAR, Kind

_LENGTH_TO_SECONDS = len("2024-01-01 00:00:00")


def _trim(bound: Call) -> Implementation:
    scale = bound.arguments[0].type.scale
    return Native(formatting.trimmed_number, bound.arguments, int64s(scale, scale + 1), costly=True)


_DECIMAL = declare_unspelled("print_decimal", _trim, Nulls.PROPAGATED)
_FLOAT = declare_unspelled("print_float", costly(formatting.short_float), Nulls.PROPAGATED)
_QUOTED = declare_unspelled("print_quoted", costly(formatting.quoted), Nulls.PROPAGATED)


def _lists_conditions(items: Expression) -> bool:
    if not isinstance(items, Call):
        return False
    if items.name == "list_transform" and items.function:
        return is_condition(items.function.body)
    return items.name == "list_value" and any(map(is_condition, items.arguments))


def printed(value: Expression) -> Expression:
    """What `toString` gives."""
    type_ = value.type
    match type_.kind:
        case Kind.VARCHAR if type_.size:
            return call("rtrim", value, word("\0"))
        case Kind.BLOB:
            return call("decode", value)
        case Kind.FLOAT | Kind.DOUBLE:
            return Call(_FLOAT, (value,), VARCHAR)
        case Kind.DECIMAL if type_.scale:
            return Call(_DECIMAL, (value,), VARCHAR)
        case kind if kind in types.SECOND_DIGITS:
            return printed_moment(Moment.of(value))
        case Kind.LIST | Kind.ARRAY if _lists_conditions(value):
            return printed(cast_to(value, types.list_of(types.UTINYINT)))
        case Kind.LIST | Kind.ARRAY:
            return _joined(value, "[]", Body(1, lambda given: as_literal(given[0])))
        case Kind.MAP:
            entry = Body(1, lambda given: _fields(given[0], ":"))
            return _joined(call("map_entries", value), "{}", entry)
        case Kind.STRUCT:
            text = _concatenated(word("("), _fields(value, ","), word(")"))
            known = Case(((call("is_not_null", value), text),), Literal(None, VARCHAR), VARCHAR)
            return nullable_as(known, value)
        case Kind.INTERVAL | Kind.AGGREGATE_STATE:
            raise NotSupportedError(f"a String made of a value of type {type_} is not supported")
    return cast_to(as_number(value) if is_condition(value) else value, VARCHAR)


def printed_moment(moment: Moment) -> Expression:
    if moment.value.type.kind is Kind.DATE:
        return cast_to(moment.value, VARCHAR)
    if not moment.digits:
        return cast_to(moment.wall(), VARCHAR)
    text = call("strftime", moment.exact_wall(), word("%Y-%m-%d %H:%M:%S.%n"))
    return call("left", text, number(_LENGTH_TO_SECONDS + 1 + moment.digits))


def as_literal(value: Expression) -> Expression:
    """How a value is written inside another."""
    type_ = value.type
    text = cast_to(value, VARCHAR) if type_.kind is Kind.VARCHAR else printed(value)
    if not (type_.is_numeric or type_.is_nested or type_.kind is Kind.BOOLEAN):
        text = Call(_QUOTED, (text,), VARCHAR)
    return Coalesce((text, word("NULL")), VARCHAR)


def _concatenated(first: Expression, *others: Expression) -> Expression:
    for each in others:
        first = call("||", first, each)
    return first


def _fields(row: Expression, separator: str) -> Expression:
    positions = range(1, len(row.type.fields) + 1)
    fields = [as_literal(call("struct_extract_at", row, number(each))) for each in positions]
    return call("concat_ws", word(separator), *fields)


def _joined(items: Expression, brackets: str, write: Body) -> Expression:
    texts = bind_with_lambda("list_transform", write, [items])
    inside = call("array_to_string", texts, word(","))
    return _concatenated(word(brackets[0]), inside, word(brackets[1]))
