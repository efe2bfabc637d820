"""ClickHouse's functions that choose among values, deal with NULL, or only pass a value on."""

from functools import partial

from olap.errors import ProgrammingError
from olap.functions import nullability, surroundings
from olap.functions.clickhouse.comparisons import scalar
from olap.functions.clickhouse.representations import as_number, nullable_as
from olap.functions.coercion import cast_to, common_type
from olap.functions.dates.units import word
from olap.functions.registry import ANY, MORE, Macro
from olap.functions.resolution import call
from olap.functions.spoken import bind_written_call
from olap.functions.values import zero_of
from olap.plan.expressions import FALSE, Call, Case, Coalesce, Expression, Literal, Or
from olap.types import BOOLEAN, NULL, UTINYINT, VARCHAR, Kind

_ZERO = Literal(0, UTINYINT)
_MOST_BRANCHES = 8  # beyond which `transform` looks its value up in a list


def first_true(*arguments: Expression) -> Expression:
    """`multiIf`: each condition is followed by its result, and the last is for none of them."""
    if not len(arguments) % 2:
        raise ProgrammingError("multiIf takes pairs of a condition and a result, and a last result")
    met = common_type([*arguments[1::2], arguments[-1]])
    pairs = zip(arguments[::2], arguments[1::2], strict=False)
    branches = tuple([(cast_to(when, BOOLEAN), cast_to(then, met)) for when, then in pairs])
    return Case(branches, cast_to(arguments[-1], met), met)


def _elements(items: Expression) -> list[Literal]:
    known = surroundings.require_constant(items, "an array of transform")
    return [Literal(each, known.type.element) for each in known.value or ()]


def _transform(
    value: Expression, keys: Expression, results: Expression, otherwise: Expression | None = None
) -> Expression:
    sought, given = _elements(keys), _elements(results)
    if len(sought) != len(given):
        raise ProgrammingError("the arrays of transform must have the same length")
    otherwise = value if otherwise is None else otherwise
    if len(sought) > _MOST_BRANCHES and (value.type.is_numeric or value.type == VARCHAR):
        position = call("list_position", keys, value)
        found = call("list_extract", results, position)
        return first_true(call("is_null", position), otherwise, nullable_as(found, otherwise))
    tests = [bind_written_call("=", [value, each]) for each in sought]
    arguments = [each for pair in zip(tests, given, strict=True) for each in pair]
    return first_true(*arguments, otherwise) if arguments else otherwise


def _to_nullable(value: Expression) -> Expression:
    return nullability.marked(value, nullability.nullable_places(value) | nullability.ITSELF)


def _assume_not_null(value: Expression) -> Expression:
    return Coalesce((value, zero_of(value.type)), value.type)


def _throw_if(condition: Expression, message: Expression | None = None) -> Expression:
    text = message or word("the condition of throwIf is true")
    return first_true(condition, Call("error", (text,), UTINYINT), _ZERO)


def _clamp(value: Expression, least: Expression, most: Expression) -> Expression:
    problem = call("error", word("the minimum of clamp is above its maximum"))
    tests = [
        bind_written_call("<", pair) for pair in [(most, least), (value, least), (most, value)]
    ]
    return first_true(tests[0], problem, tests[1], least, tests[2], most, value)


def _null_if(value: Expression, other: Expression) -> Expression:
    return first_true(bind_written_call("=", [value, other]), Literal(None, NULL), value)


def _is_zero_or_null(value: Expression) -> Expression:
    return Or((call("is_null", value), call("=", as_number(value), _ZERO)))


scalar(
    "multiIf",
    overloads=[Macro((ANY, ANY, ANY, MORE), first_true)],
    doc="The result after the first condition that is true, or else the last argument.",
    examples={"multiIf(1 > 2, 'a', 2 > 1, 'b', 'c')": "b"},
)
scalar(
    "transform",
    overloads=[Macro((ANY, Kind.LIST, Kind.LIST, *rest), _transform) for rest in [(), (ANY,)]],
    doc="What the second array has where the first has the value. Else the default, or the value.",
    examples={"transform(2, [1, 2], ['a', 'b'], '?')": "b"},
)
scalar(
    "clamp",
    overloads=[Macro((ANY, ANY, ANY), _clamp)],
    doc="The value, but no less than the second argument and no more than the third.",
    examples={"clamp(12, 0, 9)": 9},
)
scalar(
    "clickhouse.nullIf",
    overloads=[Macro((ANY, ANY), _null_if)],
    doc="NULL if the arguments are equal, and else the first.",
    examples={"nullIf(toFixedString('a', 2), 'a')": None},
)
scalar(
    "isNull",
    overloads=[Macro((ANY,), lambda value: call("is_null", value))],
    doc="The same as `IS NULL`.",
    examples={'"isNull"(NULL)': True},
)
scalar(
    "isNotNull",
    overloads=[Macro((ANY,), lambda value: call("is_not_null", value))],
    doc="The same as `IS NOT NULL`.",
    examples={"isNotNull(NULL)": False},
)
scalar(
    "isZeroOrNull",
    overloads=[Macro((ANY,), _is_zero_or_null)],
    doc="Whether the number is 0 or NULL.",
    examples={"isZeroOrNull(NULL)": True},
)
for name, test in [
    ("isDistinctFrom", "is_distinct_from"),
    ("isNotDistinctFrom", "is_not_distinct_from"),
]:
    scalar(
        name,
        overloads=[Macro((ANY, ANY), partial(call, test))],
        doc=f"The same as `{test}`.",
        examples={f"{name}(1, NULL)": name == "isDistinctFrom"},
    )
scalar(
    "isNullable",
    overloads=[
        Macro((ANY,), lambda value: Literal(() in nullability.nullable_places(value), BOOLEAN))
    ],
    doc="Whether the argument's type would be Nullable in ClickHouse.",
    examples={"isNullable(toNullable(1))": True},
)
scalar(
    "assumeNotNull",
    overloads=[Macro((ANY,), _assume_not_null)],
    doc="The value, or its type's default in place of NULL.",
    examples={"assumeNotNull(NULL::INTEGER)": 0},
)
scalar(
    "toNullable",
    overloads=[Macro((ANY,), _to_nullable)],
    doc="The value, which then counts as Nullable.",
    examples={"toTypeName(toNullable('a'))": "Nullable(String)"},
)
scalar(
    "defaultValueOfArgumentType",
    overloads=[
        Macro((ANY,), lambda x: nullability.default_of(x.type, nullability.nullable_places(x)))
    ],
    doc="0, the empty text or whatever else is the default of the argument's type.",
    examples={"defaultValueOfArgumentType('a')": ""},
)
scalar(
    "materialize",
    aliases=["identity"],
    overloads=[Macro((ANY,), lambda value: value)],
    doc="The argument itself.",
    examples={"materialize(1)": 1},
)
scalar(
    "ignore",
    overloads=[Macro((ANY, MORE), lambda *_: cast_to(FALSE, UTINYINT))],
    doc="0, whatever the arguments are. They are not computed.",
    examples={'"ignore"(1, NULL)': 0},
)
scalar(
    "throwIf",
    overloads=[Macro((ANY,), _throw_if), Macro((ANY, VARCHAR), _throw_if)],
    doc="Stops the statement if the condition is true, and is otherwise 0.",
    examples={"throwIf(1 > 2, 'out of order')": 0},
)
