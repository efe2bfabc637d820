"""ClickHouse's comparisons, and its operators of logic as functions."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

from olap import types
from olap.functions.clickhouse.casting import converted, converted_by_value
from olap.functions.clickhouse.printing import printed
from olap.functions.clickhouse.representations import as_number, number_of_enum
from olap.functions.coercion import cast_to
from olap.functions.comparison import bind_plain_in
from olap.functions.nested.structs import bind_struct
from olap.functions.registry import ANY, MORE, Macro, Topic
from olap.functions.resolution import call
from olap.functions.spoken import bind_written_call
from olap.functions.values import constant
from olap.plan.expressions import And, Call, Cast, Column, Expression, Literal, Or
from olap.types import BOOLEAN, SECOND_DIGITS, VARCHAR, Kind

scalar = Topic("ClickHouse's comparisons and conditions")

_LENGTH_OF_DATE = len("2024-01-01")


def _as_peer_of(firm: Expression, other: Expression) -> Expression:
    """A literal in the type of what it is compared with, where the two would not meet unasked."""
    value, type_ = constant(other), firm.type
    if isinstance(other, Call) and other.name == "struct_pack" and type_.kind is Kind.STRUCT:
        fields = [Column(*field) for field in type_.fields]
        if len(fields) == len(other.arguments):
            names = [field.name for field in other.type.fields]
            return bind_struct(names, list(map(_as_peer_of, fields, other.arguments)))
    if isinstance(value, str) and other.type == VARCHAR:
        if type_.kind is Kind.VARCHAR and len(value.rstrip("\0").encode()) <= type_.size:
            return cast_to(Literal(value.rstrip("\0"), VARCHAR), type_) if type_.size else other
        if type_.kind is Kind.DATE and len(value) > _LENGTH_OF_DATE:
            return converted(other, types.TIMESTAMP_S)
        if type_.kind is Kind.DATE or type_.kind in SECOND_DIGITS:
            return converted(other, type_)
        if type_.kind is Kind.ENUM and value in type_.labels:
            return cast_to(other, type_)
    if other.type.is_integer and value is not None:
        if type_.kind is Kind.ENUM and value in type_.numbers:
            return Literal(type_.numbers.index(value), type_)
        if type_.kind in SECOND_DIGITS:
            return converted(other, type_)
    return other


def _comparable(values: Sequence[Expression]) -> list[Expression]:
    firm = next((each for each in values if not isinstance(each, Literal)), None) or next(
        (each for each in values if each.type != VARCHAR), values[0]
    )
    values = [_as_peer_of(firm, each) for each in values]
    met = {each.type for each in values} - {types.NULL}
    if len(met) > 1 and any(each.is_numeric for each in met):
        return [_numeric(each) for each in values]
    if len(met) > 1 and all(each.kind is Kind.VARCHAR for each in met):
        return [printed(each) for each in values]
    return values


def _numeric(value: Expression) -> Expression:
    if value.type.kind in SECOND_DIGITS:
        return converted_by_value(value, types.decimal(30, types.second_digits(value.type)))
    return number_of_enum(value) if value.type.numbers else as_number(value)


def _may_be_nan(value: Expression) -> bool:
    if isinstance(value, Cast) and value.argument.type.is_numeric:
        return _may_be_nan(value.argument)
    if isinstance(value, Literal):
        return isinstance(value.value, float) and math.isnan(value.value)
    return value.type.is_float


def _compare(name: str, left: Expression, right: Expression) -> Expression:
    """Only `<>` is true of NaN. To our own operators it is the greatest number, and equals NaN."""
    left, right = _comparable([left, right])
    if name not in ("=", "<>") and Kind.ENUM in (left.type.kind, right.type.kind):
        enum = left.type if left.type.kind is Kind.ENUM else right.type
        left, right = (cast_to(e, enum) if isinstance(e, Literal) else e for e in (left, right))
    test = call(name, left, right)
    greater = left if name.startswith(">") else right
    if not _may_be_nan(greater) or (name in ("=", "<>") and not _may_be_nan(left)):
        return test
    is_nan = call("isnan", greater)
    return Or((test, is_nan)) if name == "<>" else And((test, call("not", is_nan)))


def _is_among(*values: Expression) -> Expression:
    value, *items = _comparable(values)
    return bind_plain_in(value, items)


def _written(name: str, *operands: Expression) -> Expression:
    return bind_written_call(name, operands)


def _joined(join: Callable[..., Expression], *operands: Expression) -> Expression:
    return join(tuple([cast_to(each, BOOLEAN) for each in operands]))


for symbol, name, of_two_and_one in [
    ("=", "equals", False),
    ("<>", "notEquals", True),
    ("<", "less", False),
    ("<=", "lessOrEquals", False),
    (">", "greater", True),
    (">=", "greaterOrEquals", True),
]:
    scalar(
        f"clickhouse.{symbol}",
        aliases={"=": ["clickhouse.=="], "<>": ["clickhouse.!="]}.get(symbol, []),
        overloads=[Macro((ANY, ANY), partial(_compare, symbol))],
        doc="NaN differs from every number, and a FixedString's padding does not count.",
        examples={f"nan {symbol} nan": symbol == "<>"},
    )
    scalar(
        name,
        overloads=[Macro((ANY, ANY), partial(_written, symbol))],
        doc=f"The same as the operator `{symbol}`.",
        examples={f"{name}(2, 1)": of_two_and_one},
    )
scalar(
    "clickhouse.in",
    overloads=[Macro((ANY, ANY, MORE), _is_among)],
    doc="An Enum is also found by its number, and a FixedString without its padding.",
    examples={"toFixedString('a', 2) IN ('a', 'b')": True},
)
for name, join, answer in [
    ("and", partial(_joined, And), False),
    ("or", partial(_joined, Or), True),
]:
    scalar(
        f"clickhouse.{name}",
        overloads=[Macro((ANY, ANY, MORE), join)],
        doc=f"The same as the operator `{name.upper()}`.",
        examples={f"`{name}`(2, 0)": answer},
    )
scalar(
    "clickhouse.xor",
    overloads=[
        Macro((ANY, ANY, MORE), partial(_joined, partial(reduce, partial(call, "<>")))),
    ],
    doc="Whether an odd number of the arguments are true.",
    examples={"xor(2, 1)": False},
)
