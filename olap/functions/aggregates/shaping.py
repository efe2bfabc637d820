"""The Reduction of a name whose combinators shape its values or its result, and its states."""

from collections.abc import Sequence
from functools import partial

from olap.dialects import Dialect
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.aggregates import elements
from olap.functions.aggregates.binding import bind_aggregate, bind_plain
from olap.functions.aggregates.each_row import over_each_row
from olap.functions.aggregates.forms import form_named
from olap.functions.aggregates.names import Combinator, Name, name_in
from olap.functions.aggregates.recipes.collecting import distinct_values
from olap.functions.aggregates.reductions import Given, Recipe, Reduction
from olap.functions.resolution import call
from olap.functions.state_formats import Contents
from olap.functions.surroundings import speaking
from olap.functions.values import constant, zero_of
from olap.plan.expressions import Coalesce, Column, Expression, Literal
from olap.types import Type

LAYERS = {
    Combinator.ARRAY: elements.over_elements,
    Combinator.FOR_EACH: elements.for_each_position,
    Combinator.MAP: elements.for_each_key,
}


def reduction_of(name: Name, arguments: Sequence[Expression]) -> Reduction:
    if not name.combinators:
        return _of_base(name, arguments)
    *inside, outermost = name.combinators
    inner = partial(reduction_of, name.having(inside))
    match outermost:
        case Combinator.FOR_EACH | Combinator.MAP if inside[-1:] == [Combinator.ARRAY]:
            return LAYERS[outermost](lambda arrays: _never_null(inner(arrays)), arguments)
        case _ if outermost in LAYERS:
            return LAYERS[outermost](inner, arguments)
        case Combinator.OR_NULL:
            return _or_null(inner(arguments))
        case Combinator.OR_DEFAULT:
            return inner(arguments).then(lambda x: Coalesce((x, zero_of(x.type)), x.type))
        case Combinator.DISTINCT if len(arguments) == 1:
            return _of_distinct(inner, *arguments)
    raise NotSupportedError(f"-{outermost} is not supported in this place: {name}")


def stored_reduction_of(name: Name, arguments: Sequence[Expression]) -> Reduction:
    """The one whose states are written or merged."""
    base = name.base
    if isinstance(base, Recipe) and base.reduce_states:
        name = name._replace(base=base._replace(reduce=base.reduce_states))
    return reduction_of(name, arguments)


def contents_of(state: Type) -> Contents:
    columns = [Column("value", each) for each in state.arguments]
    with speaking(Dialect.DUCKDB):
        reduction = stored_reduction_of(name_in(state), columns)
        function = form_named(reduction.function).function
        bound = bind_plain(function, state.function, [*reduction.values, *reduction.constants])
    variant = function.variant(len(bound.arguments))
    assert variant is not None
    values, constants = (
        bound.arguments[: len(variant.values)],
        bound.arguments[len(variant.values) :],
    )
    return Contents(
        function, tuple([each.type for each in values]), tuple(map(constant, constants))
    )


def _of_base(name: Name, arguments: Sequence[Expression]) -> Reduction:
    base = name.base
    most = base.most_parameters if isinstance(base, Recipe) else 0
    if base.name == "histogram" and name.parameters:
        raise NotSupportedError("histogram(n)(x), with bins that adapt, is not supported")
    if len(name.parameters) > most:
        limit = f"at most {most}" if most else "no"
        raise ProgrammingError(f"{base.usages[0]} takes {limit} parameters")
    if isinstance(base, Recipe):
        return base.reduce(Given(base.name, base.usages[0], name.parameters, arguments))
    return Reduction(base.name, arguments)


def _never_null(reduction: Reduction) -> Reduction:
    return reduction.then(lambda x: Coalesce((x, reduction.of_nothing(x.type)), x.type))


def _or_null(reduction: Reduction) -> Reduction:
    empty = form_named(reduction.function).function.empty
    if isinstance(reduction.empty, tuple):  # an array is never NULL
        return reduction
    if empty is None:
        return reduction._replace(empty=None)
    if isinstance(empty, int):  # a count
        return reduction.then(lambda count: call("nullif", count, Literal(0, count.type)))
    return reduction._replace(needs_rows=True)


def _of_distinct(inner: elements.Inner, value: Expression) -> Reduction:
    """For where no grouping can find the distinct values: in a state, or within a layer."""

    def finish(values: Expression) -> Expression:
        distinct = elements.Elements([Coalesce((values, Literal((), values.type)), values.type)])
        each = inner(distinct.columns)
        bound = bind_aggregate(each.function, [*each.values, *each.constants])
        return each.result(over_each_row(distinct, bound))

    return distinct_values(value).then(finish)
