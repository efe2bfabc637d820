"""The scalar functions that run an aggregate over each list."""

from collections.abc import Sequence
from enum import IntEnum
from functools import partial

from olap._kernels.aggregates import over_lists
from olap.errors import DataError, ProgrammingError
from olap.functions import packed_values
from olap.functions.aggregate_declarations.declaring import Holding
from olap.functions.aggregates.accumulation import accumulator_for, held_result, inputs_of
from olap.functions.aggregates.binding import bind_aggregate
from olap.functions.aggregates.forms import find_form
from olap.functions.coercion import cast_to
from olap.functions.implementation import Native
from olap.functions.registry import ANY, MORE, Macro, Nulls, Topic
from olap.functions.resolution import call
from olap.functions.surroundings import require_constant
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import constant
from olap.plan.expressions import AggregateCall, Call, Case, Column, Expression, Literal
from olap.types import BLOB, INTEGER, NULL, VARCHAR, Kind, Type, list_of

scalar = Topic("Aggregates over lists")

_Source = IntEnum("_Source", "CONSTANT ELEMENTS PACKED_ELEMENTS KEYS_OF_ELEMENTS", start=0)
_NAME = "list_aggregate"
_COMMA = Literal(",", VARCHAR)


def _bind(values: Expression, name: Expression, *others: Expression) -> Expression:
    if values.type.kind not in (Kind.LIST, Kind.ARRAY, Kind.NULL):
        raise ProgrammingError(f"{_NAME} takes a list, and not {values.type}")
    spelling = require_constant(name, "the name of the aggregate").value
    form = find_form(spelling or "")
    if form is None or form.function.expand is not None:
        raise ProgrammingError(f'there is no aggregate "{spelling}" to run over a list')
    if values.type == NULL:
        return Literal(None, NULL)
    constants = [require_constant(each, f"each further argument of {_NAME}") for each in others]
    bound = bind_aggregate(spelling, [Column("element", values.type.element), *constants])
    element, *rest = bound.arguments
    if isinstance(element, Literal):
        return Literal(None, bound.type)
    canonical = "uniqExact" if bound.distinct else bound.name
    arguments = (
        cast_to(values, list_of(element.type)),
        Literal(canonical, VARCHAR),
        *[require_constant(each, f"each further argument of {_NAME}") for each in rest],
    )
    return Call(_BOUND, arguments, bound.type)


def _implement(bound: Call) -> Native:
    values, name, *rest = bound.arguments
    element = Column("element", values.type.element)
    aggregate = AggregateCall(constant(name), (element, *rest), bound.type)
    sources, arguments = [], []
    for value, how in inputs_of(aggregate):
        held = how.held_type(value.type)
        if value is not element:
            sources.append(_Source.CONSTANT)
            arguments.append(packed_values.repack(value, held))
            continue
        changed = _Source.KEYS_OF_ELEMENTS if how is Holding.KEY else _Source.PACKED_ELEMENTS
        sources.append(_Source.ELEMENTS if held == value.type else changed)
        arguments.append(values)
    depth = _packed_depth(held_result(aggregate), bound.type)
    parameters = over_lists.parameters(accumulator_for(aggregate, False), sources, depth)
    return Native(
        over_lists.aggregate_lists,
        tuple(arguments),
        parameters,
        failure=lambda *_: DataError(f"{aggregate.name} failed on a list"),
        sees_nulls=True,
        makes_nulls=True,
        costly=True,
    )


# Its arguments are the list, the aggregate's own name, and constants of the right types.
_BOUND = declare_unspelled("(list aggregate)", _implement, Nulls.ADDED)


def _packed_depth(held: Type, result: Type) -> int | None:
    if held == result:
        return None
    return 0 if held == BLOB else 1 if result.kind is Kind.LIST else 2


def _run(name: str, values: Expression, *others: Expression) -> Expression:
    return _bind(values, Literal(name, VARCHAR), *others)


def _join(values: Expression, separator: Expression = _COMMA) -> Expression:
    texts = cast_to(values, list_of(VARCHAR))
    between = require_constant(cast_to(separator, VARCHAR), "the separator")
    joined = _run("string_agg", texts, _COMMA if between.value is None else between)
    is_empty = call("=", call("len", texts), Literal(0, INTEGER))
    return Case(((is_empty, Literal("", VARCHAR)),), joined, VARCHAR)


def _join_by_name(
    arguments: Sequence[Expression], named: Sequence[tuple[str, Expression]]
) -> Expression:
    if len(arguments) != 1 or [name.lower() for name, _ in named] != ["sep"]:
        raise ProgrammingError("array_to_string takes a list and a separator, whose name is sep")
    return _join(arguments[0], named[0][1])


scalar(
    _NAME,
    aliases=["list_aggr", "array_aggregate", "array_aggr", "aggregate"],
    overloads=[
        Macro((ANY, VARCHAR), _bind),
        Macro((ANY, VARCHAR, ANY, MORE), _bind),
    ],
    doc="The named aggregate of the list's elements. Any further arguments are constants.",
    examples={
        "list_aggregate([1, 2, NULL], 'sum')": 3,
        "list_aggregate([1, 2], 'string_agg', '-')": "1-2",
    },
)
scalar(
    "array_to_string",
    overloads=[Macro((ANY, VARCHAR), _join)],
    doc="The elements that are not NULL as text, with a constant separator between them.",
    examples={"array_to_string([1, NULL, 2], '-')": "1-2", "array_to_string([], '-')": ""},
    bind_named=_join_by_name,
)
scalar(
    "array_to_string_comma_default",
    overloads=[Macro((ANY,), _join), Macro((ANY, VARCHAR), _join)],
    doc="`array_to_string`, with a comma unless `sep` is given.",
    examples={"array_to_string_comma_default([1, 2])": "1,2"},
    bind_named=_join_by_name,
)

# The aggregates that have a function of their own, with a list and what they give for it.
_SHORTHANDS: dict[str, tuple[str, object]] = {
    "any_value": ("[NULL, 2, 3]", 2),
    "approx_count_distinct": ("[1, 2, 2]", 2),
    "avg": ("[1, 2]", 1.5),
    "bit_and": ("[6, 3]", 2),
    "bit_or": ("[6, 3]", 7),
    "bit_xor": ("[6, 3]", 5),
    "bool_and": ("[true, false]", False),
    "bool_or": ("[true, false]", True),
    "count": ("[1, NULL]", 1),
    "entropy": ("[1, 2]", 1.0),
    "first": ("[1, 2]", 1),
    "histogram": ("[7, 7]", {7: 2}),
    "kurtosis": ("[1, 1, 3, 3]", -6.0),
    "kurtosis_pop": ("[1, 3]", -2.0),
    "last": ("[1, 2]", 2),
    "mad": ("[1, 2, 4]", 1.0),
    "max": ("[1, 2]", 2),
    "median": ("[1, 2]", 1.5),
    "min": ("[1, 2]", 1),
    "mode": ("[1, 2, 2]", 2),
    "product": ("[2, 3]", 6.0),
    "sem": ("[1, 1, 3, 3]", 0.5),
    "skewness": ("[1, 2, 3]", 0.0),
    "stddev_pop": ("[1, 3]", 1.0),
    "stddev_samp": ("[1, 2, 3]", 1.0),
    "string_agg": ("[1, 2]", "1,2"),
    "sum": ("[1, 2]", 3),
    "var_pop": ("[1, 3]", 1.0),
    "var_samp": ("[1, 3]", 2.0),
}
for _name, (_list, _result) in _SHORTHANDS.items():
    scalar(
        f"list_{_name}",
        overloads=[Macro((ANY,), partial(_run, _name))],
        doc=f"The `{_name}` of the list's elements.",
        examples={f"list_{_name}({_list})": _result},
    )
