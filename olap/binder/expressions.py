"""Bind expressions. The type rules are those of `olap.functions`; this adds scopes and places."""

from collections.abc import Iterable, Sequence
from typing import Any

from olap import functions, types
from olap.binder import common_tables, literals, selects, subqueries
from olap.binder.namespace import Namespace
from olap.binder.scope import Clause, Context, Scope
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.functions.surroundings import speaking
from olap.late import on_first_use
from olap.plan.expressions import And, Case, Column, Expression, Literal, Or
from olap.plan.nodes import Plan, Project, Query
from olap.sql import syntax

with on_first_use():
    from olap.binder import calls, membership, names
    from olap.functions.blanks import blank

_FUNCTION_NAMES = {
    "IS NULL": "is_null",
    "IS NOT NULL": "is_not_null",
    "IS DISTINCT FROM": "is_distinct_from",
    "IS NOT DISTINCT FROM": "is_not_distinct_from",
    "ARRAY": "list_value",
    "~~": "like",
    "~~*": "ilike",
    "@": "abs",
    "&&": "list_has_any",
    "@>": "list_has_all",
    "<->": "list_distance",
    "<=>": "list_cosine_distance",
    "~~~": "glob",
}
_OPEN_END = Literal((), types.list_of(types.INTEGER))  # of a slice


def bind(node: syntax.Expression, scope: Scope) -> Expression:
    try:
        match node:
            case syntax.Name() | syntax.Resolved():
                return names.resolve(node, scope).expression
            case syntax.Number():
                return literals.bind_written_number(node.text)
            case syntax.Constant():
                return literals.bind_value(node.value)
            case syntax.Operator():
                return _operator(node, scope)
            case syntax.Call():
                return calls.bind_call(node, scope)
            case syntax.Logical():
                operands = tuple([bind_condition(operand, scope) for operand in node.operands])
                return And(operands) if node.word == "AND" else Or(operands)
            case syntax.Cast():
                catalog = scope.context.environment.catalog
                return literals.bind_cast(bind(node.value, scope), node, catalog)
            case syntax.Between():
                return _between(*bind_all((node.value, node.low, node.high), scope))
            case syntax.InList():
                value, *items = bind_all((node.value, *node.items), scope)
                return membership.bind_in_list(value, items)
            case syntax.InValue():
                return membership.bind_in_value(node, scope)
            case syntax.Named():
                own = None if scope.parameters else scope.own_aliases
                return (own and own.value_of(node.name, scope)) or bind(node.value, scope)
            case syntax.InDialect():
                with speaking(node.dialect):
                    return bind(node.value, scope)
            case syntax.Case():
                return _case(node, scope)
            case syntax.Interval():
                return literals.bind_interval(bind(node.amount, scope), node.unit)
            case syntax.Subquery():
                return subqueries.bind_scalar(node, scope)
            case syntax.Exists():
                return subqueries.bind_exists(node, scope)
            case syntax.AnyComparison():
                return subqueries.bind_any(node, scope)
            case syntax.Parameter():
                return _parameter(node, scope.context)
            case syntax.Blank():
                return blank(node.number, bind(node.subject, scope))
            case syntax.Subscript():
                arguments = bind_all((node.value, node.index), scope)
                return functions.bind_written_call("list_extract", arguments)
            case syntax.FieldAccess():
                return names.bind_part(bind(node.value, scope), node.name)
            case syntax.Position():
                return names.resolve_position(node, scope).expression
            case syntax.Slice():
                ends = [bind(end, scope) if end else _OPEN_END for end in (node.first, node.last)]
                step = [bind(node.step, scope)] if node.step else []
                return functions.bind_call("list_slice", [bind(node.value, scope), *ends, *step])
            case syntax.ListSubquery():
                return subqueries.bind_list(node, scope)
            case syntax.Lambda():
                raise ProgrammingError("a lambda cannot be used here")
            case syntax.Columns() | syntax.Unpack():
                raise ProgrammingError(f"COLUMNS cannot be used here, in {scope.clause.name}")
            case syntax.Star():
                raise ProgrammingError("* can only be a whole item of a select list")
            case syntax.NamedArgument():
                raise ProgrammingError(f'there is no parameter "{node.name}"')
    except Error as error:
        # Not `raise ... from`: each level of a deep expression would chain the error anew.
        error.at(scope.context.source, *node.span)
        raise


def bind_all(nodes: Iterable[syntax.Expression], scope: Scope) -> list[Expression]:
    return [bind(node, scope) for node in nodes]


def bind_condition(node: syntax.Expression, scope: Scope) -> Expression:
    condition = bind(node, scope)
    try:
        return functions.cast_to(condition, types.BOOLEAN)
    except Error:
        message = f"a condition must be BOOLEAN, and this is {condition.type}"
        raise scope.context.error(message, node) from None


def evaluate(node: syntax.Expression, context: Context, place: str) -> Literal:
    """The value of an expression that must be known before the query runs."""
    scope = Scope(context, Namespace(), Clause(place))
    reads = context.varying_reads()
    value = bind(node, scope)
    if context.varying_reads() > reads:
        raise context.unsupported(f"a column in {place}", node)
    if not scope.subqueries:
        return fold(value, node, context)
    ((result,),) = run(subqueries.attach(selects.one_row(), [value], scope), [value], context)
    return Literal(result, value.type)


def run(plan: Plan, values: Sequence[Expression], context: Context) -> Sequence[Sequence[Any]]:
    """These values for each row of a plan that the rest of the binding depends on."""
    rows = Project(plan, {Column("value", value.type): value for value in values})
    whole = common_tables.place_definitions(rows, context.definitions)
    return context.environment.catalog.run(Query(whole, rows.columns, ("value",) * len(values)))


def fold(value: Expression, node: syntax.Expression, context: Context) -> Literal:
    try:
        return value if isinstance(value, Literal) else context.environment.fold(value)
    except Error as error:
        raise error.at(context.source, *node.span) from None


def _operator(node: syntax.Operator, scope: Scope) -> Expression:
    symbol = node.symbol
    if symbol == "NOT":
        return functions.bind_call("not", [bind_condition(node.operands[0], scope)])
    operands = bind_all(node.operands, scope)
    if symbol == "<@":
        return functions.bind_call("list_has_all", operands[::-1])
    if symbol == "/" and scope.context.environment.conventions.integer_division:
        symbol = "//"
    if symbol[0] == "!":
        test = functions.bind_written_call(_FUNCTION_NAMES[symbol[1:]], operands)
        return functions.bind_call("not", [test])
    return functions.bind_written_call(_FUNCTION_NAMES.get(symbol, symbol), operands)


def refuse_volatile(value: Expression, place: str) -> None:
    """For a value that is about to be copied: each copy would draw its own random number."""
    if functions.is_volatile(value):
        raise NotSupportedError(
            f"a volatile function in {place} is not supported. Compute it in a subquery"
        )


def _between(value: Expression, low: Expression, high: Expression) -> Expression:
    refuse_volatile(value, "BETWEEN")
    if (low.type == types.VARCHAR) != (high.type == types.VARCHAR) and value.type != types.VARCHAR:
        # A bound in quotes is read as the type of all three, not of the value alone.
        type_ = functions.common_type([e for e in (value, low, high) if e.type != types.VARCHAR])
        low, high = functions.cast_to(low, type_), functions.cast_to(high, type_)
    return And(
        (
            functions.bind_written_call(">=", [value, low]),
            functions.bind_written_call("<=", [value, high]),
        )
    )


def _case(node: syntax.Case, scope: Scope) -> Expression:
    if node.subject is None:
        whens = [bind_condition(when, scope) for when, _ in node.branches]
    else:
        subject = bind(node.subject, scope)
        refuse_volatile(subject, "the subject of CASE")
        whens = [
            functions.bind_written_call("=", [subject, bind(when, scope)])
            for when, _ in node.branches
        ]
    thens = [bind(then, scope) for _, then in node.branches]
    otherwise = Literal(None, types.NULL) if node.otherwise is None else bind(node.otherwise, scope)
    type_ = functions.common_type([otherwise, *thens])
    branches = zip(whens, [functions.cast_to(then, type_) for then in thens], strict=True)
    return Case(tuple(branches), functions.cast_to(otherwise, type_), type_)


def _parameter(node: syntax.Parameter, context: Context) -> Expression:
    if node.key not in context.environment.parameters:
        raise ProgrammingError(f"no value was given for the parameter ${node.key}")
    return context.environment.parameters[node.key]
