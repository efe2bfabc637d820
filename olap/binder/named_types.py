"""ClickHouse's functions that take the name of a type as a text, which must be parsed and bound."""

from collections.abc import Callable
from functools import partial

from olap.dialects import Dialect
from olap.functions import nullability, surroundings
from olap.functions.clickhouse.casting import converted
from olap.functions.clickhouse.conversions import exactly_or_null, scalar
from olap.functions.clickhouse.printing import printed
from olap.functions.registry import ANY, Macro
from olap.functions.resolution import call
from olap.plan.expressions import Call, Case, Coalesce, Expression, Literal
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import TypeName
from olap.sql.type_names import parse_type
from olap.types import VARCHAR, Type

_BindType = Callable[[TypeName], Type]


def _default(bind: _BindType, name: Expression) -> Literal:
    text = surroundings.require_constant(name, "the name of a type").value
    cursor = Cursor(text or "", Dialect.CLICKHOUSE)
    node = parse_type(cursor)
    if cursor.token.kind is not TokenKind.END:
        raise cursor.unexpected("the end of the type")
    with surroundings.speaking(Dialect.CLICKHOUSE):
        return nullability.default_of(bind(node), nullability.written_places(node))


def _or_null(bind: _BindType, value: Expression, name: Expression) -> Expression:
    return exactly_or_null(value, _default(bind, name).type)


def _or_default(
    bind: _BindType, value: Expression, name: Expression, given: Expression | None = None
) -> Expression:
    fallback = _default(bind, name)
    type_ = fallback.type
    return Coalesce((exactly_or_null(value, type_), converted(given or fallback, type_)), type_)


def _or_error(bind: _BindType, value: Expression, name: Expression) -> Expression:
    default = _default(bind, name)
    problem = call("concat", printed(value), Literal(" is no value of the type ", VARCHAR), name)
    result = Coalesce(
        (_or_null(bind, value, name), Call("error", (problem,), default.type)), default.type
    )
    if default.value is not None:
        return result
    return Case(((call("is_null", value), default),), result, default.type)


def declare(bind: _BindType) -> None:
    scalar(
        "accurateCast",
        overloads=[Macro((ANY, VARCHAR), partial(_or_error, bind))],
        doc="The value in the named type. It is an error if that does not hold it exactly.",
        examples={"accurateCast(200, 'UInt8')": 200},
    )
    scalar(
        "accurateCastOrNull",
        overloads=[Macro((ANY, VARCHAR), partial(_or_null, bind))],
        doc="The same, but NULL in place of the error.",
        examples={"accurateCastOrNull(200, 'Int8')": None},
    )
    scalar(
        "accurateCastOrDefault",
        overloads=[
            Macro((ANY, VARCHAR), partial(_or_default, bind)),
            Macro((ANY, VARCHAR, ANY), partial(_or_default, bind)),
        ],
        doc="The same, but the third argument or the type's default in place of the error.",
        examples={"accurateCastOrDefault(200, 'Int8', 7)": 7},
    )
    scalar(
        "defaultValueOfTypeName",
        overloads=[Macro((VARCHAR,), partial(_default, bind))],
        doc="The default of the named type.",
        examples={"defaultValueOfTypeName('String')": ""},
    )
