"""Bind calls: of macros, functions and aggregates, and the few that look at their syntax."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from olap import functions, types
from olap.binder import (
    aliases,
    array_joins,
    expressions,
    macros,
    names,
    ordering,
    unnesting,
    windows,
)
from olap.binder.catalog import Macro, MacroParameter
from olap.binder.scope import Clause, Scope
from olap.errors import ProgrammingError
from olap.functions.aggregates import Modifiers
from olap.functions.nullability import ITSELF, NOWHERE, column_with, nullable_places
from olap.functions.surroundings import dialect, speaking, speaks_clickhouse
from olap.plan.expressions import AggregateCall, Coalesce, Column, Expression, Literal, columns_in
from olap.plan.traversal import inputs_of
from olap.sql import syntax
from olap.sql.unparse import column_name
from olap.sql.walking import map_parts, own_nodes

_SCHEMAS = frozenset(
    [("main",), ("system",), ("system", "main"), ("memory", "main"), ("pg_catalog",)]
)
_INSIDE_AGGREGATE = Clause("another aggregate")
_MAX_GROUPING_KEYS = 63  # a bit for each
_SKIPPING_NULLS = ("any", "anylast", "first_value", "last_value")  # in ClickHouse's dialect
# The functions that are an UNNEST of another.
_UNNESTED = {"regexp_split_to_table": "string_split_regex", "generate_subscripts": "array_length"}


def bind_call(node: syntax.Call, scope: Scope) -> Expression:
    catalog = scope.context.environment.catalog
    overloads = catalog.macros((*node.qualifier, node.name))
    if scope.context.named_values and (named := aliases.lambda_called(node.name, scope)):
        parameters = tuple(map(MacroParameter, named.parameters))
        overloads = [Macro(node.name, parameters, named.body, scope.context.source, dialect())]
    if node.qualifier and not overloads and tuple(map(str.lower, node.qualifier)) not in _SCHEMAS:
        receiver = syntax.Name(node.span, node.qualifier)  # `s.upper()`
        return bind_call(replace(node, qualifier=(), arguments=(receiver, *node.arguments)), scope)
    if overloads:
        body, context, spoken = macros.expand(overloads, node, scope)
        if isinstance(body, syntax.Query):
            raise ProgrammingError(f'"{node.name}" is a table macro: call it in a FROM clause')
        with scope.under(context), speaking(spoken):
            return expressions.bind(_with_modifiers(body, node), scope)
    if node.parameters is not None and not functions.is_aggregate(node.name):
        raise ProgrammingError(f'"{node.name}" is no aggregate, so it takes one list of arguments')
    if node.ignores_nulls is not None and node.name in _SKIPPING_NULLS and speaks_clickhouse():
        suffix = "" if node.ignores_nulls else "_respect_nulls"
        node = replace(node, name=node.name + suffix, ignores_nulls=None)
    if node.over is not None:
        return windows.bind_windowed(node, node.over, scope)
    if node.ignores_nulls is not None:
        raise ProgrammingError("IGNORE NULLS and RESPECT NULLS need a window function with OVER")
    if functions.is_aggregate(node.name):
        return _aggregate(node, scope)
    if functions.is_window_function(node.name) and not functions.is_scalar(node.name):
        raise ProgrammingError(f"{node.name} is a window function, and needs OVER")
    call = _scalar(node, scope)
    if node.distinct or node.filter is not None or node.order_by:
        message = f'"{node.name}" is no aggregate, so it takes no DISTINCT, FILTER or ORDER BY'
        raise ProgrammingError(message)
    return call


def _with_modifiers(body: syntax.Expression, call: syntax.Call) -> syntax.Expression:
    """OVER after the call of a macro goes to the one aggregate in its body."""
    if not (call.over or call.distinct or call.filter or call.order_by):
        return body
    found = [
        n for n in own_nodes(body) if isinstance(n, syntax.Call) and functions.is_aggregate(n.name)
    ]
    if call.over is None or len(found) != 1:
        raise ProgrammingError(
            f'the macro "{call.name}" takes no DISTINCT, FILTER, ORDER BY or OVER'
        )

    def change(node: syntax.Node) -> syntax.Node:
        if node is not found[0]:
            return map_parts(node, change)
        return replace(call, name=found[0].name, arguments=found[0].arguments, qualifier=())

    result = change(body)
    assert isinstance(result, syntax.Expression)
    return result


def _scalar(node: syntax.Call, scope: Scope) -> Expression:
    name, arguments = node.name, node.arguments
    match name:
        case "struct_pack":
            return _struct(arguments, scope)
        case "coalesce":
            return _coalesce(expressions.bind_all(arguments, scope))
        case "grouping" | "grouping_id":
            return _grouping(arguments, scope)
        case "alias" if len(arguments) == 1:
            expressions.bind(arguments[0], scope)
            return Literal(scope.item_alias or column_name(arguments[0]), types.VARCHAR)
        case "rownumberinallblocks" if not arguments:
            number = bind_call(
                syntax.Call(node.span, "row_number", (), over=syntax.Window(node.span)), scope
            )
            return functions.bind_call("-", [number, Literal(1, number.type)])
        case "arrayjoin":
            return array_joins.bind_call(node, scope)
        case _ if name in unnesting.NAMES:
            return unnesting.bind_unnest(node, scope)
        case _ if name in _UNNESTED:
            values = replace(node, name=_UNNESTED[name])
            if name == "generate_subscripts":
                values = syntax.Call(
                    node.span, "generate_series", (syntax.Number(node.span, "1"), values)
                )
            return unnesting.bind_unnest(syntax.Call(node.span, "unnest", (values,)), scope)
    if functions.is_higher_order(name):
        node = replace(node, arguments=tuple([_or_lambda(each, scope) for each in arguments]))
        lambdas = [each for each in node.arguments if isinstance(each, syntax.Lambda)]
        if len(lambdas) == 1:
            return _higher_order(node, lambdas[0], scope)
    values_, named = _positional_and_named(arguments, scope)
    if named:
        return functions.bind_named_call(name, values_, named)
    own = (
        None
        if functions.is_scalar(name)
        else scope.context.environment.catalog.own_call(name, values_)
    )
    return own or functions.bind_written_call(name, values_)


def _or_lambda(argument: syntax.Expression, scope: Scope) -> syntax.Expression:
    """ClickHouse takes the name of a lambda or of a function in the place of one."""
    if not isinstance(argument, syntax.Name) or len(argument.parts) > 1:
        return argument
    (name,), span = argument.parts, argument.span
    if named := aliases.lambda_called(name, scope):
        return named
    if speaks_clickhouse() and functions.is_scalar(name.lower()) and not names.pin(argument, scope):
        return syntax.Lambda(span, (name,), syntax.Call(span, name.lower(), (argument,)))
    return argument


def _positional_and_named(
    arguments: Sequence[syntax.Expression], scope: Scope
) -> tuple[list[Expression], list[tuple[str, Expression]]]:
    values: list[Expression] = []
    named: list[tuple[str, Expression]] = []
    for argument in arguments:
        if isinstance(argument, syntax.NamedArgument):
            named.append((argument.name, expressions.bind(argument.value, scope)))
        elif named:
            raise ProgrammingError("an argument without a name cannot follow one with a name")
        else:
            values.append(expressions.bind(argument, scope))
    return values, named


def _higher_order(node: syntax.Call, function: syntax.Lambda, scope: Scope) -> Expression:
    names_ = [name.lower() for name in function.parameters]

    def bind_body(values: Sequence[Expression]) -> Expression:
        around, known = scope.parameters, len(scope.subqueries)
        scope.parameters = {**around, **dict(zip(names_, values, strict=False))}
        try:
            body = expressions.bind(function.body, scope)
            added = list(scope.subqueries.values())[known:]
            refuse_lambda_parameters([c for each in added for c in each.inputs()], scope)
        finally:
            scope.parameters = around
        return body

    others = expressions.bind_all([each for each in node.arguments if each is not function], scope)
    return functions.bind_higher_order(node.name, others, len(names_), bind_body)


def refuse_lambda_parameters(inputs: Iterable[Expression], scope: Scope) -> None:
    """For what is computed for a row as a whole, before any lambda runs."""
    if scope.parameters and set(columns_in(*inputs)) & set(columns_in(*scope.parameters.values())):
        raise ProgrammingError("a subquery, aggregate or window cannot read a lambda's parameter")


def _grouping(arguments: Sequence[syntax.Expression], scope: Scope) -> Column:
    if not scope.clause.allows_aggregates:
        raise ProgrammingError(f"GROUPING cannot be used in {scope.clause.name}")
    if len(arguments) > _MAX_GROUPING_KEYS:
        raise ProgrammingError(f"GROUPING takes at most {_MAX_GROUPING_KEYS} keys")
    with scope.inside(Clause("GROUPING"), scope.groups):
        keys = tuple(expressions.bind_all(arguments, scope))
    return scope.groupings.setdefault(keys, Column("grouping", types.BIGINT))


def _coalesce(operands: list[Expression]) -> Expression:
    if not operands:
        raise ProgrammingError("coalesce needs an argument")
    type_ = functions.common_type(operands)
    return Coalesce(tuple([functions.cast_to(operand, type_) for operand in operands]), type_)


def _struct(arguments: tuple[syntax.Expression, ...], scope: Scope) -> Expression:
    field_names, values = [], []
    for argument in arguments:
        if isinstance(argument, syntax.NamedArgument):
            name, value = argument.name, expressions.bind(argument.value, scope)
        elif isinstance(argument, syntax.Name | syntax.Resolved):
            name, value, *_ = names.resolve(argument, scope)
        else:
            raise scope.context.error("a field needs a name, as in struct_pack(x := 1)", argument)
        field_names.append(name)
        values.append(value)
    return functions.bind_struct(field_names, values)


def bind_inputs(node: syntax.Call, scope: Scope) -> tuple[list[Expression], Modifiers]:
    """The arguments of an aggregate or a window function, and all else in its parentheses."""
    arguments = node.arguments
    match arguments:
        case [syntax.Star(exclude=(), replace=(), rename=()) as star] if node.name == "count":
            if not node.distinct:
                names.star_entries(star, scope)
                arguments = ()
    values = expressions.bind_all(arguments, scope)
    condition = None if node.filter is None else expressions.bind_condition(node.filter, scope)
    order_by = ordering.bind_keys(node.order_by, scope)
    given = None if node.parameters is None else tuple(expressions.bind_all(node.parameters, scope))
    return values, Modifiers(node.distinct, condition, order_by, given)


def _aggregate(node: syntax.Call, scope: Scope) -> Expression:
    with scope.inside(_INSIDE_AGGREGATE):
        values, modifiers = bind_inputs(node, scope)

    def place(call: AggregateCall) -> Column:
        refuse_lambda_parameters(inputs_of(call), scope)
        owner = _owner(call, scope)
        if not owner.clause.allows_aggregates:
            raise ProgrammingError(f"an aggregate cannot be used in {owner.clause.name}")
        if owner is not scope and any(map(owner.holds_aggregate, inputs_of(call))):
            raise ProgrammingError("an aggregate cannot be used in another aggregate")
        column = owner.aggregates.setdefault(call, _result_column(node.name, call))
        if owner is not scope:
            owner.lent.append(column)
        return column

    return functions.aggregate_expression(node.name, values, modifiers, place)


def _result_column(name: str, call: AggregateCall) -> Column:
    """In ClickHouse's dialect it is Nullable if it is NULL over no rows."""
    if not speaks_clickhouse():
        return Column(name, call.type)
    values = [each for each in call.arguments[:1] if each.type == call.type]
    places = NOWHERE.union(*map(nullable_places, values))
    if not call.type.is_nested and functions.empty_value(call).value is None:
        places |= ITSELF
    return column_with(name, call.type, places)


def _owner(call: AggregateCall, scope: Scope) -> Scope:
    """The query whose rows are aggregated: the innermost one of which a column is read."""
    if scope.context.outer is None:
        return scope
    unexplained = set(columns_in(*inputs_of(call)))
    owner = scope
    for outer in reversed(list(scope.context.outer.chain())):
        lent = unexplained.intersection(columns_in(*outer.lent))
        if lent:
            owner = outer
            unexplained -= lent
    return scope if unexplained else owner
