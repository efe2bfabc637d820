"""The functions that only a window can compute."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from olap.errors import ProgrammingError
from olap.functions.aggregates import Modifiers
from olap.functions.aggregates.combinators import Place
from olap.functions.coercion import cast_to, common_type, explicit_cast, implicit_cost, operand
from olap.functions.nullability import default_of, marked, nullable_places
from olap.functions.registry import spell
from olap.functions.surroundings import constant, speaks_clickhouse
from olap.plan.expressions import AggregateCall, Coalesce, Expression, Literal
from olap.plan.nodes import Window
from olap.plan.windows import Exclusion, WindowCall
from olap.types import BIGINT, DOUBLE, NULL, Kind, Physical, Type

_VALUE, _NUMBER, _DEFAULT = "x", "n", "default"
_IN_FRAME = ("lagInFrame", "leadInFrame")


class WindowFunction(NamedTuple):
    name: str
    parameters: Sequence[str]
    result: Type | None  # None: that of its first argument
    doc: str
    examples: Mapping[str, Sequence[object]]  # over the rows of EXAMPLE_ROWS, in their order
    aliases: Sequence[str] = ()
    optional: int = 0  # how many of the last parameters may be left out


EXAMPLE_ROWS = "(VALUES (1, 10), (2, 20), (3, 20), (4, NULL), (5, 50)) AS t(i, x)"

# By name and by alias, in lower case.
WINDOW_FUNCTIONS: dict[str, WindowFunction] = {}


def _declare(function: WindowFunction) -> None:
    WINDOW_FUNCTIONS.update(
        dict.fromkeys(map(str.lower, (function.name, *function.aliases)), function)
    )


_declare(
    WindowFunction(
        "row_number",
        [],
        BIGINT,
        doc="The row's number in its partition, from 1. Ties keep the order of the input.",
        examples={"row_number() OVER (ORDER BY i DESC)": [5, 4, 3, 2, 1]},
    )
)
_declare(
    WindowFunction(
        "rank",
        [],
        BIGINT,
        doc="The number of the first row that ties with this one.",
        examples={
            "rank() OVER (ORDER BY x)": [1, 2, 2, 5, 4],
            "rank(ORDER BY x DESC) OVER (ORDER BY i ROWS 1 PRECEDING)": [1, 1, 1, 2, 1],
        },
    )
)
_declare(
    WindowFunction(
        "dense_rank",
        [],
        BIGINT,
        aliases=["rank_dense", "denseRank"],
        doc="The rank without gaps: the number of the row's group of ties.",
        examples={"dense_rank() OVER (ORDER BY x)": [1, 2, 2, 4, 3]},
    )
)
_declare(
    WindowFunction(
        "percent_rank",
        [],
        DOUBLE,
        aliases=["percentRank"],
        doc="The share of the other rows that come before this one and its ties.",
        examples={"percent_rank() OVER (ORDER BY x)": [0, 0.25, 0.25, 1, 0.75]},
    )
)
_declare(
    WindowFunction(
        "cume_dist",
        [],
        DOUBLE,
        doc="The share of the rows that come before this one or tie with it.",
        examples={"cume_dist() OVER (ORDER BY x)": [0.2, 0.6, 0.6, 1, 0.8]},
    )
)
_declare(
    WindowFunction(
        "ntile",
        [_NUMBER],
        BIGINT,
        doc="Which of `n` nearly equal buckets the row is in, from 1.",
        examples={"ntile(2) OVER (ORDER BY i)": [1, 1, 1, 2, 2]},
    )
)
_declare(
    WindowFunction(
        "lag",
        [_VALUE, _NUMBER, _DEFAULT],
        None,
        optional=2,
        doc="The value `n` rows earlier in the partition, or else `default`. They are 1 and NULL "
        "if left out.",
        examples={
            "lag(x) OVER (ORDER BY i)": [None, 10, 20, 20, None],
            "lag(x IGNORE NULLS) OVER (ORDER BY i)": [None, 10, 20, 20, 20],
        },
    )
)
_declare(
    WindowFunction(
        "lead",
        [_VALUE, _NUMBER, _DEFAULT],
        None,
        optional=2,
        doc="The same as `lag`, but later in the partition.",
        examples={"lead(x, 2, 0) OVER (ORDER BY i)": [20, None, 50, 0, 0]},
    )
)
_declare(
    WindowFunction(
        "lagInFrame",
        [_VALUE, _NUMBER, _DEFAULT],
        None,
        optional=2,
        doc="The same as `lag`, but only a row of the frame counts.",
        examples={"lagInFrame(x, 2, 0) OVER (ORDER BY i ROWS 1 PRECEDING)": [0, 0, 0, 0, 0]},
    )
)
_declare(
    WindowFunction(
        "leadInFrame",
        [_VALUE, _NUMBER, _DEFAULT],
        None,
        optional=2,
        doc="The same as `lead`, but only a row of the frame counts.",
        examples={"leadInFrame(i, 1, 0) OVER (ORDER BY x)": [0, 3, 0, 0, 0]},
    )
)
_declare(
    WindowFunction(
        "first_value",
        [_VALUE],
        None,
        aliases=["first"],
        doc="The value at the frame's first row.",
        examples={"first_value(x) OVER (ORDER BY i ROWS 1 PRECEDING)": [10, 10, 20, 20, None]},
    )
)
_declare(
    WindowFunction(
        "last_value",
        [_VALUE],
        None,
        aliases=["last"],
        doc="The value at the frame's last row.",
        examples={"last_value(x IGNORE NULLS) OVER (ORDER BY i)": [10, 20, 20, 20, 50]},
    )
)
_declare(
    WindowFunction(
        "nth_value",
        [_VALUE, _NUMBER],
        None,
        doc="The value at the frame's n-th row, from 1.",
        examples={"nth_value(x, 2) OVER (ORDER BY i)": [None, 20, 20, 20, 20]},
    )
)
_declare(
    WindowFunction(
        "fill",
        [_VALUE],
        None,
        doc="The value, or in place of a NULL a point on the line through the two nearest values. "
        "The one `ORDER BY` key is the other axis.",
        examples={"fill(x) OVER (ORDER BY i)": [10, 20, 20, 35, 50]},
    )
)


def is_window_function(name: str) -> bool:
    """In ClickHouse's dialect, `first_value` and `last_value` are aggregates that skip NULLs."""
    is_aggregate = speaks_clickhouse() and name.lower() in ("first_value", "last_value")
    return name.lower() in WINDOW_FUNCTIONS and not is_aggregate


def window_expression(
    name: str, arguments: Sequence[Expression], modifiers: Modifiers, place: Place
) -> Expression:
    """Where there is no such row, ClickHouse gives the default of a type that is not Nullable."""
    value = place(bind_window(name, arguments, modifiers))
    if not speaks_clickhouse() or not arguments or name.lower() == "ntile":
        return value
    places = nullable_places(arguments[0]).union(*map(nullable_places, arguments[2:]))
    if name.lower() == "nth_value" and () not in places:
        value = Coalesce((value, default_of(value.type, places)), value.type)
    return marked(value, places)


def _as_clickhouse_shifts(arguments: Sequence[Expression]) -> list[Expression]:
    """With a default, and with a type that holds both that and the value."""
    left_out = Literal(1, BIGINT), default_of(arguments[0].type, nullable_places(arguments[0]))
    completed = [*arguments, *left_out[len(arguments) - 1 :]]
    value, offset, default = completed
    if offset.type.is_integer and (known := constant(offset)) and (known.value or 0) < 0:
        raise ProgrammingError("the offset of a window function cannot be negative")
    return [cast_to(value, common_type([value, default])), offset, default]


def bind_window(name: str, arguments: Sequence[Expression], modifiers: Modifiers) -> AggregateCall:
    function = WINDOW_FUNCTIONS[name.lower()]
    for words, is_refused in (
        ("DISTINCT", modifiers.distinct),
        ("FILTER", modifiers.filter is not None),
        ("ORDER BY", modifiers.order_by and function.name in ("dense_rank", *_IN_FRAME)),
        ("parameters", modifiers.parameters is not None),
    ):
        if is_refused:
            raise ProgrammingError(f"the window function {name} takes no {words}")
    if speaks_clickhouse() and _DEFAULT in function.parameters and 1 <= len(arguments) <= 3:
        arguments = _as_clickhouse_shifts(arguments)
    pairs = list(zip(function.parameters, arguments, strict=False))
    if not 0 <= len(function.parameters) - len(arguments) <= function.optional or any(
        parameter == _NUMBER and implicit_cost(operand(argument), Kind.BIGINT) is None
        for parameter, argument in pairs
    ):
        raise ProgrammingError(
            f"there is no window function {spell(name, [each.type for each in arguments])}. "
            f"There is {spell(function.name, function.parameters)}"
        )
    result = function.result or arguments[0].type
    if result == NULL and len(arguments) == len(function.parameters):
        result = arguments[-1].type if function.parameters[-1] == _DEFAULT else result
    casts: dict[str, Callable[[Expression], Expression]] = {
        _VALUE: lambda value: cast_to(value, result),
        _NUMBER: lambda number: cast_to(number, BIGINT),
        _DEFAULT: lambda default: explicit_cast(default, result),
    }
    typed = tuple([casts[parameter](argument) for parameter, argument in pairs])
    return AggregateCall(function.name, typed, result, order_by=modifiers.order_by)


def check_call(call: WindowCall, window: Window) -> None:
    """Refuse what only a call's window shows to be meaningless."""
    function = call.function
    declared = WINDOW_FUNCTIONS.get(function.name.lower())
    takes_values = declared is not None and declared.result is None
    if call.ignores_nulls and (not takes_values or function.name in ("fill", *_IN_FRAME)):
        raise ProgrammingError(f"{function.name} takes no IGNORE NULLS")
    is_ranking = declared is not None and declared.result is not None
    if is_ranking and function.order_by and call.frame.exclusion is not Exclusion.NO_OTHERS:
        raise ProgrammingError(f"{function.name}(ORDER BY ...) takes no EXCLUDE")
    if function.name == "fill":
        keys = function.order_by or window.order_by
        if len(keys) != 1:
            raise ProgrammingError("fill needs exactly one ORDER BY key")
        for type_ in (function.type, keys[0].expression.type):
            if not _lies_on_a_line(type_):
                raise ProgrammingError(f"fill works on numbers, dates and times, not on {type_}")


def _lies_on_a_line(type_: Type) -> bool:
    is_ticks = type_.physical is Physical.INT64 and type_.kind is not Kind.TIMETZ
    return type_.is_numeric or type_.kind in (Kind.DATE, Kind.NULL) or is_ticks
