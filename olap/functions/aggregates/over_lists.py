"""The scalar functions that run an aggregate over each list."""

from collections.abc import Sequence
from functools import partial

from olap.errors import ProgrammingError
from olap.functions.aggregate_declarations.declaring import AggregateFunction
from olap.functions.aggregates.binding import Modifiers, bind_aggregate
from olap.functions.aggregates.combinators import bind_name, read_name
from olap.functions.aggregates.each_row import over_each_row
from olap.functions.aggregates.elements import Elements
from olap.functions.aggregates.forms import find_form
from olap.functions.aggregates.names import (
    Combinator,
    Name,
    clickhouse_first,
    duckdb_first,
    name_in,
    split_parameters,
)
from olap.functions.coercion import cast_to
from olap.functions.nullability import default_element
from olap.functions.registry import ANY, MORE, Macro, Topic
from olap.functions.resolution import call
from olap.functions.surroundings import require_constant, speaks_clickhouse
from olap.plan.expressions import Case, Coalesce, Expression, Literal
from olap.types import INTEGER, NULL, VARCHAR, Kind, list_of

scalar = Topic("Aggregates over lists")

_NAME = "list_aggregate"
_COMMA = Literal(",", VARCHAR)


def _bind(values: Expression, name: Expression, *others: Expression) -> Expression:
    if values.type.kind not in (Kind.LIST, Kind.ARRAY, Kind.NULL):
        raise ProgrammingError(f"{_NAME} takes a list, and not {values.type}")
    spelling = require_constant(name, "the name of the aggregate").value
    written, form = duckdb_first(spelling or ""), find_form(spelling or "")
    is_declared = written is not None and isinstance(written.base, AggregateFunction)
    if form is None or not is_declared or form.function.expand or spelling.lower() == "count_star":
        raise ProgrammingError(f'there is no aggregate "{spelling}" to run over a list')
    if values.type == NULL:
        return Literal(None, NULL)
    constants = [require_constant(each, f"each further argument of {_NAME}") for each in others]
    elements = Elements([values])
    return over_each_row(elements, bind_aggregate(spelling, [*elements.columns, *constants]))


def _reduce_arrays(name: Expression, *arrays: Expression) -> Expression:
    spelling = require_constant(name, "the name of the aggregate").value
    elements = Elements(arrays)
    return _reduce(read_name(*split_parameters(spelling or ""), elements.columns), elements)


def _reduce(name: Name, elements: Elements) -> Expression:
    place = partial(over_each_row, elements)
    value, of_nothing = bind_name(name, elements.columns, Modifiers(), place)
    has_nulls = any(default_element(each).value is None for each in elements.lists)
    if of_nothing is None or has_nulls or Combinator.OR_NULL in name.combinators:
        return value
    return Coalesce((value, of_nothing), value.type)


def _initialize(name: Expression, *values: Expression) -> Expression:
    return _reduce_arrays(name, *[call("list_value", each) for each in values])


def _finalize(states: Expression) -> Expression:
    if states.type.kind is not Kind.AGGREGATE_STATE:
        raise ProgrammingError(f"finalizeAggregation takes a state, and not {states.type}")
    name = name_in(states.type)
    if speaks_clickhouse() and (namesake := clickhouse_first(name.base.name)):
        name = name._replace(base=namesake.base)
    merging = name.having([*name.combinators, Combinator.MERGE])
    return _reduce(merging, Elements([call("list_value", states)]))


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
    "arrayReduce",
    overloads=[Macro((VARCHAR, ANY, MORE), _reduce_arrays)],
    doc="The named aggregate, which may have parameters and suffixes, of the arrays' elements.",
    examples={
        "arrayReduce('quantile(0.25)', [1, 5])": 2.0,
        "arrayReduce('sumIf', [1, 2, 4], [true, false, true])": 5,
    },
)
scalar(
    "initializeAggregation",
    overloads=[Macro((VARCHAR, ANY, MORE), _initialize)],
    doc="The named aggregate of one row. With `-State`, it makes a state from values.",
    examples={"finalizeAggregation(initializeAggregation('avgState', 3))": 3.0},
)
scalar(
    "finalizeAggregation",
    overloads=[Macro((ANY,), _finalize)],
    doc="What the aggregate gives for one state.",
    examples={"finalizeAggregation(arrayReduce('uniqState', [7, 7, 8]))": 2},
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
