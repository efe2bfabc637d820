"""Bind the subqueries of expressions, and join them to the rows that they are evaluated for.

Each is a column of a join: a scalar subquery of a SINGLE join, and all others of a MARK join.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from olap import functions, types
from olap.binder import expressions, queries
from olap.binder.scope import Scope, Subquery
from olap.errors import ProgrammingError
from olap.functions.surroundings import speaks_clickhouse
from olap.late import on_first_use
from olap.plan.expressions import (
    TRUE,
    AggregateCall,
    And,
    Coalesce,
    Column,
    Expression,
    Literal,
    Or,
    columns_in,
)
from olap.plan.nodes import (
    Aggregate,
    DependentJoin,
    Filter,
    Join,
    JoinKind,
    Limit,
    Mark,
    Plan,
    Project,
    Query,
    Scan,
    Sort,
)
from olap.plan.traversal import rewrite_upwards, with_children
from olap.sql import syntax

with on_first_use():
    from olap.functions.aggregates import Modifiers
    from olap.functions.higher_order import fields_of


def _bind_inner(node: syntax.Query, scope: Scope) -> tuple[Query, tuple[Expression, ...]]:
    already_lent = len(scope.lent)
    query = queries.bind(node, scope.inner_context())
    return query, tuple(scope.lent[already_lent:])


def _check_width(query: Query, wanted: int) -> None:
    if len(query.outputs) != wanted:
        raise ProgrammingError(f"the subquery has {len(query.outputs)} columns, and needs {wanted}")


def bind_scalar(node: syntax.Subquery, scope: Scope) -> Column:
    query, reads = _bind_inner(node.query, scope)
    if len(query.outputs) > 1 and speaks_clickhouse():
        row = functions.bind_struct(query.names, query.outputs)
        plan = Project(query.plan, {Column("row", row.type): row})
        query = Query(plan, plan.columns, ("row",))
    _check_width(query, 1)
    scope.subqueries[query.outputs[0]] = Subquery(query.plan, None, reads)
    return query.outputs[0]


def bind_list(node: syntax.ListSubquery, scope: Scope) -> Expression:
    query, reads = _bind_inner(node.query, scope)
    _check_width(query, 1)
    rows = query.plan.child if isinstance(query.plan, Limit) else query.plan
    modifiers = Modifiers(order_by=rows.keys if isinstance(rows, Sort) else ())
    calls: dict[Column, AggregateCall] = {}

    def place(call: AggregateCall) -> Column:
        column = Column("list", call.type)
        calls[column] = call
        return column

    values = functions.aggregate_expression("list", query.outputs, modifiers, place)
    result = Column("list", values.type)
    never_null = Coalesce((values, Literal((), values.type)), values.type)
    plan = Project(Aggregate(query.plan, {}, calls), {result: never_null})
    scope.subqueries[result] = Subquery(plan, None, reads)
    return result


def bind_exists(node: syntax.Exists, scope: Scope) -> Column:
    query, reads = _bind_inner(node.query, scope)
    mark = Mark(Column("exists", types.BOOLEAN), TRUE)
    scope.subqueries[mark.column] = Subquery(query.plan, mark, reads)
    return mark.column


def _is_one_struct(query: Query) -> bool:
    return [column.type.kind for column in query.outputs] == [types.Kind.STRUCT]


def bind_any(node: syntax.AnyComparison, scope: Scope) -> Expression:
    if scope.parameters and node.symbol == "=" and speaks_clickhouse():
        # A join cannot test a lambda's parameter, so the lambda searches a list.
        listed = bind_list(syntax.ListSubquery(node.span, node.query), scope)
        return functions.bind_call("list_contains", [listed, expressions.bind(node.value, scope)])
    query, reads = _bind_inner(node.query, scope)
    match node.value:
        case syntax.Call(name="row" | "tuple", arguments=fields) if not _is_one_struct(query):
            values = expressions.bind_all(fields, scope)
        case value:
            values = [expressions.bind(value, scope)]
            if len(query.outputs) > 1 and values[0].type.kind is types.Kind.STRUCT:
                values = fields_of(values[0])
    _check_width(query, len(values))
    pairs = zip(values, query.outputs, strict=True)
    tests = tuple([functions.bind_written_call(node.symbol, pair) for pair in pairs])
    if len(tests) == 1:
        test = tests[0]
    elif node.symbol in ("=", "<>"):
        test = And(tests) if node.symbol == "=" else Or(tests)
    else:
        test = tests[-1]  # the first pair that differs decides
        for pair in reversed(list(zip(values, query.outputs, strict=True))[:-1]):
            tied = And((functions.bind_call("=", pair), test))
            test = Or((functions.bind_call(node.symbol[0], pair), tied))
    mark = Mark(Column("any", types.BOOLEAN), test)
    rows = marked_global(query.plan) if node.is_global else query.plan
    scope.subqueries[mark.column] = Subquery(rows, mark, reads)
    return mark.column


def marked_global(plan: Plan) -> Plan:
    """GLOBAL is noted on the sharded tables, where it outlasts any change in the order of joins."""

    def mark(node: Plan) -> Plan:
        if isinstance(node, Scan) and (as_global := getattr(node.table, "as_global", None)):
            return replace(node, table=as_global())
        return node

    return rewrite_upwards(plan, mark)


def waiting_in(values: Iterable[Expression], scope: Scope) -> list[Column]:
    """The columns in these expressions that stand for subqueries which are not yet joined."""
    if not scope.subqueries:
        return []
    return [column for column in columns_in(*values) if column in scope.subqueries]


def attach(plan: Plan, values: Iterable[Expression], scope: Scope) -> Plan:
    """The plan, with a join for each subquery that the expressions still wait for."""
    for column in waiting_in(values, scope):
        if subquery := scope.subqueries.pop(column, None):  # else an earlier one has needed it
            plan = attach(plan, subquery.inputs(), scope)
            if subquery.spreads:
                plan = with_children(subquery.plan, [plan])
                continue
            join = DependentJoin if columns_in(*subquery.reads) else Join
            kind = JoinKind.SINGLE if subquery.mark is None else JoinKind.MARK
            plan = join(kind, plan, subquery.plan, (), subquery.mark)
    return plan


def filtered(plan: Plan, conditions: Sequence[Expression], scope: Scope) -> Plan:
    """The rows that meet the conditions. Subqueries run only for those that meet the others."""
    plain, waiting = split_conditions(conditions, scope)
    if plain:
        plan = Filter(plan, plain)
    return Filter(attach(plan, waiting, scope), waiting) if waiting else plan


def split_conditions(
    conditions: Sequence[Expression], scope: Scope
) -> tuple[tuple[Expression, ...], tuple[Expression, ...]]:
    """The conditions that wait for no subquery, and those that do."""
    plain: list[Expression] = []
    waiting: list[Expression] = []
    for condition in conditions:
        (waiting if waiting_in([condition], scope) else plain).append(condition)
    return tuple(plain), tuple(waiting)
