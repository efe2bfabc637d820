"""ClickHouse's functions that take the name of a type as a text."""

from olap.dialects import Dialect
from olap.functions import nullability, surroundings
from olap.functions.clickhouse.casting import converted
from olap.functions.clickhouse.conversions import exactly_or_null, scalar
from olap.functions.clickhouse.printing import printed
from olap.functions.registry import ANY, Macro
from olap.functions.resolution import call
from olap.plan.expressions import Call, Case, Coalesce, Expression, Literal
from olap.types import VARCHAR


def _default(name: Expression) -> Literal:
    text = surroundings.require_constant(name, "the name of a type").value
    with surroundings.speaking(Dialect.CLICKHOUSE):  # so that Int8 is one byte in either
        node, type_ = surroundings.written_type(text or "")
    return nullability.default_of(type_, nullability.written_places(node))


def _or_null(value: Expression, name: Expression) -> Expression:
    return exactly_or_null(value, _default(name).type)


def _or_default(value: Expression, name: Expression, given: Expression | None = None) -> Expression:
    fallback = _default(name)
    type_ = fallback.type
    return Coalesce((exactly_or_null(value, type_), converted(given or fallback, type_)), type_)


def _or_error(value: Expression, name: Expression) -> Expression:
    default = _default(name)
    problem = call("concat", printed(value), Literal(" is no value of the type ", VARCHAR), name)
    result = Coalesce(
        (_or_null(value, name), Call("error", (problem,), default.type)), default.type
    )
    if default.value is not None:
        return result
    return Case(((call("is_null", value), default),), result, default.type)


scalar(
    "accurateCast",
    overloads=[Macro((ANY, VARCHAR), _or_error)],
    doc="The value in the named type. It is an error if that does not hold it exactly.",
    examples={"accurateCast(200, 'UInt8')": 200},
)
scalar(
    "accurateCastOrNull",
    overloads=[Macro((ANY, VARCHAR), _or_null)],
    doc="The same, but NULL in place of the error.",
    examples={"accurateCastOrNull(200, 'Int8')": None},
)
scalar(
    "accurateCastOrDefault",
    overloads=[
        Macro((ANY, VARCHAR), _or_default),
        Macro((ANY, VARCHAR, ANY), _or_default),
    ],
    doc="The same, but the third argument or the type's default in place of the error.",
    examples={"accurateCastOrDefault(200, 'Int8', 7)": 7},
)
scalar(
    "defaultValueOfTypeName",
    overloads=[Macro((VARCHAR,), _default)],
    doc="The default of the named type.",
    examples={"defaultValueOfTypeName('String')": ""},
)
