"""Bind calls of functions and aggregates."""

from olap import functions
from olap.binder import expressions, names
from olap.binder.scope import Clause, Scope
from olap.errors import NotSupportedError, ProgrammingError
from olap.plan.expressions import AggregateCall, Coalesce, Column, Expression, columns_in
from olap.plan.traversal import inputs_of
from olap.sql import syntax

_SCHEMAS = frozenset([("main",), ("system",), ("system", "main"), ("memory", "main")])
_INSIDE_AGGREGATE = Clause("another aggregate")


def bind_call(node: syntax.Call, scope: Scope) -> Expression:
    arguments = node.arguments
    if node.qualifier and tuple(map(str.lower, node.qualifier)) not in _SCHEMAS:
        arguments = (syntax.Name(node.span, node.qualifier), *arguments)  # `s.upper()`
    if functions.is_aggregate(node.name):
        return _aggregate(node, arguments, scope)
    if node.name == "struct_pack":
        call = _struct(arguments, scope)
    elif node.name == "coalesce":
        call = _coalesce(expressions.bind_all(arguments, scope))
    else:
        call = functions.bind_call(node.name, expressions.bind_all(arguments, scope))
    if node.distinct or node.filter is not None:
        raise ProgrammingError(f'"{node.name}" is no aggregate, so it takes no DISTINCT or FILTER')
    return call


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
        elif isinstance(argument, syntax.Name):
            name, value, *_ = names.resolve(argument, scope)
        else:
            raise scope.context.error("a field needs a name, as in struct_pack(x := 1)", argument)
        field_names.append(name)
        values.append(value)
    return functions.bind_struct(field_names, values)


def _aggregate(node: syntax.Call, arguments: tuple[syntax.Expression, ...], scope: Scope) -> Column:
    if any(isinstance(argument, syntax.Star) for argument in arguments) and node.name == "count":
        raise NotSupportedError("count over the columns of a star is not supported")
    clause, groups = scope.clause, scope.groups
    scope.clause, scope.groups = _INSIDE_AGGREGATE, None
    values = expressions.bind_all(arguments, scope)
    condition = None if node.filter is None else expressions.bind_condition(node.filter, scope)
    scope.clause, scope.groups = clause, groups

    call = functions.bind_aggregate(node.name, values, node.distinct, condition)
    owner = _owner(call, scope)
    if not owner.clause.allows_aggregates:
        raise ProgrammingError(f"an aggregate cannot be used in {owner.clause.name}")
    if owner is not scope and any(names.holds_aggregate(value, owner) for value in inputs_of(call)):
        raise ProgrammingError("an aggregate cannot be used in another aggregate")
    column = owner.aggregates.setdefault(call, Column(node.name, call.type))
    if owner is not scope:
        owner.lent.append(column)
    return column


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
