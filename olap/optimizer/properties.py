"""What can be proved about a plan's rows: where there is no NULL, what is unique, what order means.

Invariant: the safe answer is always allowed. Nothing here rests on an estimate.
"""

from collections.abc import Iterable

from olap.functions import is_volatile, may_be_null, propagates_nulls
from olap.plan.expressions import And, Call, Cast, Column, Expression, Literal, Or, columns_in
from olap.plan.nodes import (
    Aggregate,
    DependentJoin,
    Filter,
    Join,
    JoinKind,
    Limit,
    LimitBy,
    PercentLimit,
    Plan,
    Project,
    Sample,
    Scan,
    Sort,
    TopN,
    UnionAll,
    Unnest,
    Values,
    Window,
    With,
)
from olap.plan.traversal import expressions_of
from olap.types import Kind, Type

# The kinds of join whose every row has passed the conditions.
MATCHED_ONLY = frozenset({JoinKind.INNER, JoinKind.SEMI, JoinKind.RIGHT_SEMI})
# The kinds that can fill a side with NULLs.
PADS_LEFT = frozenset({JoinKind.RIGHT, JoinKind.FULL})
PADS_RIGHT = frozenset({JoinKind.LEFT, JoinKind.FULL, JoinKind.SINGLE})
# The kind that gives the same rows with the sides exchanged, where there is one.
FLIPPED = {
    JoinKind.INNER: JoinKind.INNER,
    JoinKind.FULL: JoinKind.FULL,
    JoinKind.LEFT: JoinKind.RIGHT,
    JoinKind.SEMI: JoinKind.RIGHT_SEMI,
    JoinKind.ANTI: JoinKind.RIGHT_ANTI,
}
FLIPPED |= {flipped: kind for kind, flipped in FLIPPED.items()}
# The kinds that only ask whether the right side has a row.
ONLY_TESTS_RIGHT = frozenset({JoinKind.SEMI, JoinKind.ANTI, JoinKind.MARK})
# The kinds that give each left row at most once.
_LEFT_ONCE = ONLY_TESTS_RIGHT | {JoinKind.SINGLE}
# Of values other than floats. A sketch or a mode, say, depends on which rows came first.
_COMMUTATIVE = frozenset(
    {"count", "count_if", "sum", "avg", "min", "max"}
    | {"bool_and", "bool_or", "bit_and", "bit_or", "bit_xor"}
)


def equal_means_identical(type_: Type) -> bool:
    """False for 0.0 and -0.0, or 1 month and 30 days: equal values that a function tells apart."""
    return not (type_.is_float or type_.is_nested or type_.kind is Kind.INTERVAL)


def ignores_order(plan: Aggregate) -> bool:
    """Whether it gives the same set of rows in whatever order its input comes."""
    if not all(call.name in _COMMUTATIVE for call in plan.aggregates.values()):
        return False
    calls = [call for call in plan.aggregates.values() if call.name != "count"]
    values = [*plan.groups.values(), *(each for call in calls for each in call.arguments)]
    is_exact = all(equal_means_identical(value.type) for value in values)
    return is_exact and not any(map(is_volatile, expressions_of(plan)))


def strict_columns(expression: Expression) -> set[Column]:
    """The columns of which any, if NULL, makes the expression NULL."""
    match expression:
        case Column():
            return {expression}
        case Cast():
            return strict_columns(expression.argument)
        case Call(name="in"):
            return strict_columns(expression.arguments[0])
        case Call() if propagates_nulls(expression):
            return set().union(*map(strict_columns, expression.arguments))
    return set()


def rejected_nulls(conditions: Iterable[Expression]) -> set[Column]:
    """The columns that cannot be NULL in a row for which all conditions are true."""
    rejected: set[Column] = set()
    for condition in conditions:
        match condition:
            case And():
                rejected |= rejected_nulls(condition.operands)
            case Or():
                rejected |= set.intersection(*(rejected_nulls([o]) for o in condition.operands))
            case Call(name="is_not_null"):
                rejected |= strict_columns(condition.arguments[0])
            case _:
                rejected |= strict_columns(condition)
    return rejected


def is_nullable(expression: Expression, plan: Plan) -> bool:
    """Whether an expression over the plan's columns, or over outer ones, could be NULL."""
    return may_be_null(
        expression, lambda column: column not in plan.columns or _holds_null(plan, column)
    )


def _holds_null(plan: Plan, column: Column) -> bool:
    match plan:
        case Scan():
            nullable = plan.table.may_hold_null(plan.positions[column])
            return nullable and column not in rejected_nulls(plan.filters)
        case Filter():
            return _holds_null(plan.child, column) and column not in rejected_nulls(plan.conditions)
        case Project():
            return is_nullable(plan.outputs[column], plan.child)
        case Aggregate():
            if column in plan.groups:
                return is_nullable(plan.groups[column], plan.child)
            return plan.aggregates[column].name != "count"
        case Join() | DependentJoin():
            return _join_holds_null(plan, column)
        case Sort() | TopN() | Limit() | LimitBy() | PercentLimit() | Sample():
            return _holds_null(plan.child, column)
        case Window() | Unnest() if column in plan.child.columns:
            return _holds_null(plan.child, column)
        case UnionAll():
            return any(map(_holds_null, plan.inputs, plan.sources[column]))
        case Values():
            place = plan.columns.index(column)
            return any(may_be_null(row[place], lambda _: True) for row in plan.rows)
        case With():
            return _holds_null(plan.body, column)
    return True


def _join_holds_null(join: Join | DependentJoin, column: Column) -> bool:
    if join.mark is not None and column == join.mark.column:
        return True
    if join.kind in MATCHED_ONLY and column in rejected_nulls(join.conditions):
        return False
    if column in join.left.columns:
        return join.kind in PADS_LEFT or _holds_null(join.left, column)
    return join.kind in PADS_RIGHT or _holds_null(join.right, column)


def has_one_row(plan: Plan) -> bool:
    match plan:
        case Aggregate():
            return not plan.groups
        case Values():
            return len(plan.rows) == 1
        case Project() | Sort() | Window():
            return has_one_row(plan.child)
        case Join(kind=JoinKind.INNER, conditions=()):
            return has_one_row(plan.left) and has_one_row(plan.right)
        case Join(kind=JoinKind.SINGLE):
            return has_one_row(plan.left)
        case Join(kind=JoinKind.LEFT):
            return has_one_row(plan.left) and matches_at_most_once(plan)
    return False


def matches_at_most_once(join: Join) -> bool:
    """Whether no left row can have two partners."""
    right = set(join.right.columns)
    keys = set()
    for condition in join.conditions:
        match condition:
            case Call("=" | "is_not_distinct_from", (first, second)):
                for key, other in ((first, second), (second, first)):
                    if isinstance(key, Column) and right.isdisjoint(columns_in(other)):
                        keys.add(key)
    return is_unique(join.right, keys)


def is_unique(plan: Plan, keys: set[Column]) -> bool:
    """Whether no two rows agree in all the keys. With no keys: whether there is at most one."""
    match plan:
        case Aggregate():
            return keys.issuperset(plan.groups)
        case Values():
            return len(plan.rows) <= 1
        case Project():
            sources = map(plan.outputs.get, keys)
            return is_unique(plan.child, {each for each in sources if isinstance(each, Column)})
        case Limit(count=0 | 1) | TopN(count=0 | 1):
            return True
        case LimitBy(count=0 | 1) if all(k in keys or isinstance(k, Literal) for k in plan.keys):
            return True
        case Filter() | Sort() | TopN() | Limit() | LimitBy() | Window() | Sample():
            return is_unique(plan.child, keys)
        case Join(kind=JoinKind.INNER | JoinKind.LEFT):
            return is_unique(plan.left, keys) and matches_at_most_once(plan)
        case Join() if plan.kind in _LEFT_ONCE:
            return is_unique(plan.left, keys)
        case With():
            return is_unique(plan.body, keys)
    return False
