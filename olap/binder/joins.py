"""Bind joins: their conditions, the columns that USING merges, and LATERAL."""

from __future__ import annotations

from olap import functions
from olap.binder import (
    expressions,
    first_matches,
    missing_rows,
    selects,
    sources,
    subqueries,
    windows,
)
from olap.binder.namespace import BoundSource, Entry, Namespace, did_you_mean
from olap.binder.scope import Clause, Context, Scope
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import (
    FALSE,
    And,
    Call,
    Coalesce,
    Column,
    Expression,
    Or,
    columns_in,
    conjuncts,
)
from olap.plan.nodes import (
    AsofJoin,
    DependentJoin,
    Filter,
    Join,
    JoinKind,
    Plan,
    PositionalJoin,
    Window,
)
from olap.plan.windows import WindowCall
from olap.sql import syntax

_FROM, _ON = Clause("FROM"), Clause("a join condition")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def bind_join(node: syntax.Join, context: Context) -> BoundSource:
    left = sources.bind_source(node.left, context)
    if node.type is syntax.JoinType.POSITIONAL:
        right = sources.bind_source(node.right, context)
        return BoundSource(PositionalJoin(left.plan, right.plan), left.namespace + right.namespace)
    beside = Scope(context, left.namespace, _FROM)
    right = sources.bind_source(node.right, beside.inner_context())
    if beside.lent and (node.asof or node.type in (syntax.JoinType.RIGHT, syntax.JoinType.FULL)):
        message = "the right side of a RIGHT, FULL or ASOF JOIN cannot read columns of the left"
        raise context.error(message, node.right)
    if node.is_global:
        right = BoundSource(subqueries.marked_global(right.plan), right.namespace)
    return join_bound(node, left, right, context, DependentJoin if beside.lent else Join)


def join_bound(
    node: syntax.Join,
    left: BoundSource,
    right: BoundSource,
    context: Context,
    join: type[Join | DependentJoin] = Join,
) -> BoundSource:
    """The join of two sides that are already bound."""
    plan, namespace = _joined(node, left, right, context, join)
    is_anti = node.strictness is syntax.Strictness.ANTI
    if node.strictness is syntax.Strictness.SEMI or not (is_anti or speaks_clickhouse()):
        return BoundSource(plan, namespace)
    sides = {"LEFT": [right], "RIGHT": [left], "FULL": [left, right]}.get(node.type, [])
    if optional := [column for side in sides for column in side.plan.columns]:
        plan, namespace = missing_rows.with_defaults(plan, namespace, optional)
    return BoundSource(plan, namespace)


def _joined(
    node: syntax.Join,
    left: BoundSource,
    right: BoundSource,
    context: Context,
    join: type[Join | DependentJoin],
) -> BoundSource:
    kind = JoinKind[node.type.name]
    namespace = left.namespace + right.namespace
    scope = Scope(context, namespace, _ON)
    conditions: tuple[Expression, ...] = ()
    if node.condition is not None:
        conditions = conjuncts(expressions.bind_condition(node.condition, scope))
    elif node.natural or node.using:
        pairs = _key_pairs(node, left.namespace, right.namespace, context)
        try:
            symbols = ["="] * (len(pairs) - 1) + [">=" if node.asof else "="]
            conditions = tuple(map(_compared, symbols, pairs))
            namespace = _merge_keys(kind, pairs, namespace)
        except Error as error:
            raise error.at(context.source, *node.span) from None
    if kind in (JoinKind.SEMI, JoinKind.ANTI):
        namespace = left.namespace

    if node.strictness is not syntax.Strictness.ALL:
        sides = _with_own_subqueries(left.plan, right.plan, conditions, scope)
        if join is DependentJoin or subqueries.waiting_in(conditions, scope):
            raise context.unsupported(f"a correlated subquery in an {node.strictness} JOIN", node)
        first = first_matches.plan_join(Join(kind, *sides, conditions), node.strictness)
        return BoundSource(first, namespace)
    if node.asof:
        return BoundSource(_asof(kind, left.plan, right.plan, conditions, scope), namespace)
    plain, waiting = subqueries.split_conditions(conditions, scope)
    plan = join(kind, left.plan, right.plan, plain)
    if waiting:
        return BoundSource(_with_subqueries(plan, waiting, scope), namespace)
    return BoundSource(plan, namespace)


def _compared(symbol: str, pair: tuple[Entry, Entry]) -> Expression:
    return functions.bind_written_call(symbol, [entry.expression for entry in pair])


def _asof(
    kind: JoinKind, left: Plan, right: Plan, conditions: tuple[Expression, ...], scope: Scope
) -> Plan:
    left, right = _with_own_subqueries(left, right, conditions, scope)
    if subqueries.waiting_in(conditions, scope):
        raise NotSupportedError("a subquery that reads both sides of an ASOF JOIN is not supported")
    on_left, on_right = set(left.columns), set(right.columns)

    def sides(value: Expression) -> tuple[bool, bool]:
        read = columns_in(value)
        return not on_left.isdisjoint(read), not on_right.isdisjoint(read)

    inequalities, others = [], []
    for condition in conditions:
        match condition:
            case Call(name, (a, b)) if name in _MIRRORED and {sides(a), sides(b)} == {
                (True, False),
                (False, True),
            }:
                mirrored = Call(_MIRRORED[name], (b, a), condition.type)
                inequalities.append(condition if sides(a)[0] else mirrored)
            case _:
                others.append(condition)
    if len(inequalities) != 1:
        raise ProgrammingError("an ASOF JOIN needs exactly one <, <=, > or >= between its sides")
    return AsofJoin(kind, left, right, inequalities[0], tuple(others))


def _with_own_subqueries(
    left: Plan, right: Plan, conditions: tuple[Expression, ...], scope: Scope
) -> tuple[Plan, Plan]:
    """A subquery that reads one side only is computed on that side, before the join."""
    on_left, on_right = set(left.columns), set(right.columns)
    for column in subqueries.waiting_in(conditions, scope):
        inputs = scope.sources_of(column)
        if inputs.isdisjoint(on_right):
            left = subqueries.attach(left, [column], scope)
            on_left.update(left.columns)
        elif inputs.isdisjoint(on_left):
            right = subqueries.attach(right, [column], scope)
            on_right.update(right.columns)
    return left, right


def _key_pairs(
    node: syntax.Join, left: Namespace, right: Namespace, context: Context
) -> list[tuple[Entry, Entry]]:
    keys = {name.parts[0].lower(): name for name in node.using}
    if node.natural:
        on_right = {entry.name.lower() for entry in right.entries if entry.listed}
        shared = [e.name for e in left.entries if e.listed and e.name.lower() in on_right]
        keys = {name.lower(): syntax.Name(node.span, (name,)) for name in shared}
        if not keys:
            raise context.error("the sides of this NATURAL JOIN have no column in common", node)

    def find(key: syntax.Name, namespace: Namespace, side: str) -> Entry:
        name = key.parts[0]
        try:
            entry = namespace.find(name)
        except ProgrammingError:
            message = f'the {side} side of the join has several columns "{name}". Use ON'
            raise context.error(message, key) from None
        if entry is None:
            hint = did_you_mean(name, [each.name for each in namespace.entries])
            raise context.error(f'the {side} side of the join has no column "{name}"{hint}', key)
        return entry

    return [(find(key, left, "left"), find(key, right, "right")) for key in keys.values()]


def _merge_keys(kind: JoinKind, pairs: list[tuple[Entry, Entry]], both: Namespace) -> Namespace:
    """Each pair becomes one column: in the place of its left half, or for ClickHouse first."""
    merged: dict[Entry, Entry | None] = {}
    for left, right in pairs:
        value = right.expression if kind is JoinKind.RIGHT else left.expression
        if kind is JoinKind.FULL:
            halves = left.expression, right.expression
            type_ = functions.common_type(halves)
            value = Coalesce(tuple([functions.cast_to(half, type_) for half in halves]), type_)
        merged[left], merged[right] = left._replace(expression=value), None
    entries = [merged.get(entry, entry) for entry in both.entries]
    if speaks_clickhouse():
        entries = [merged[left] for left, _ in pairs] + [e for e in both.entries if e not in merged]
    return Namespace(tuple([entry for entry in entries if entry is not None]), both.relations)


def _with_subqueries(
    join: Join | DependentJoin, waiting: tuple[Expression, ...], scope: Scope
) -> Plan:
    """The join with further conditions, which hold subqueries."""
    if join.kind is JoinKind.INNER:
        return subqueries.filtered(join, waiting, scope)

    left, right = _with_own_subqueries(join.left, join.right, waiting, scope)
    conditions = join.conditions + waiting
    if not subqueries.waiting_in(waiting, scope):
        return type(join)(join.kind, left, right, conditions)

    # One that reads both makes the matches of each preserved row a correlated subquery.
    if join.kind is JoinKind.FULL:
        return _full_by_all_pairs(left, right, conditions, scope)
    if join.kind is JoinKind.RIGHT:
        return DependentJoin(JoinKind.LEFT, right, subqueries.filtered(left, conditions, scope))
    return DependentJoin(join.kind, left, subqueries.filtered(right, conditions, scope))


def _full_by_all_pairs(
    left: Plan, right: Plan, conditions: tuple[Expression, ...], scope: Scope
) -> Plan:
    """Each side gets one more row, of NULLs. A pair with it stays if the other row has no match."""
    sides, numbers = zip(*map(windows.numbered, (left, right)), strict=True)
    padded = [Join(JoinKind.FULL, side, selects.one_row(), (FALSE,)) for side in sides]
    plan = subqueries.attach(Join(JoinKind.INNER, padded[0], padded[1]), conditions, scope)
    are_rows = [functions.bind_call("is_not_null", [number]) for number in numbers]
    matches = Coalesce((And((*are_rows, *conditions)), FALSE), FALSE.type)
    kept: list[Expression] = [matches]
    for number, is_row, other_is_row in zip(numbers, are_rows, are_rows[::-1], strict=True):
        any_match = functions.bind_aggregate("bool_or", [matches])
        found = Column("found", any_match.type)
        plan = Window(plan, (number,), (), {found: WindowCall(any_match)})
        kept.append(And((is_row, functions.bind_call("not", [Or((other_is_row, found))]))))
    return Filter(plan, (Or(tuple(kept)),))
