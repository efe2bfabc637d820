"""Check the invariants of a plan. Tests do so after every pass of the optimizer."""

from collections.abc import Iterable, Mapping

from olap.errors import InternalError
from olap.plan.expressions import AggregateCall, Column, Expression, columns_in
from olap.plan.nodes import (
    Aggregate,
    DependentJoin,
    Filter,
    Join,
    JoinKind,
    Plan,
    Project,
    Query,
    Recursion,
    Scan,
    SharedScan,
    UnionAll,
    Unnest,
    Window,
    With,
)
from olap.plan.printing import format_node
from olap.plan.traversal import children, expressions_of
from olap.types import BOOLEAN


def verify(query: Query) -> None:
    """Raises InternalError unless each column that is read is defined below, with its type."""
    _require_defined(query.plan, query.outputs, set(query.plan.columns))
    _verify(query.plan, set(), {})


def _verify(plan: Plan, outer: set[Column], shared: dict[Column, Plan]) -> None:
    inputs = [column for child in children(plan) for column in child.columns]
    match plan:
        case Scan():
            inputs = list(plan.positions)
            _require_defined(plan, plan.columns, set(inputs))
            _require_boolean(plan, plan.filters)
        case Filter():
            _require_boolean(plan, plan.conditions)
        case Project():
            _require_types(plan, plan.outputs)
        case Aggregate():
            _require_types(plan, {**plan.groups, **plan.aggregates})
        case Join() | DependentJoin():
            _require_boolean(plan, plan.conditions)
            _require(plan, len(set(inputs)) == len(inputs), "has a column on both sides")
            _require(plan, (plan.kind is JoinKind.MARK) == bool(plan.mark), "has the wrong mark")
        case UnionAll():
            for index, child in enumerate(plan.inputs):
                _require_sources(plan, {c: each[index] for c, each in plan.sources.items()}, child)
        case Recursion():
            for index, child in enumerate(children(plan)):
                _require_sources(plan, {c: each[index] for c, each in plan.sources.items()}, child)
            shared = shared | {plan.key: plan, plan.recurring: plan}
        case Window():
            _require_types(plan, {column: call.function for column, call in plan.calls.items()})
        case Unnest():
            fits = [c.type == each.type.fields[0].type for c, each in plan.lists.items()]
            _require(plan, all(fits), "gives elements of another type than its lists have")
        case SharedScan():
            _require(plan, plan.key in shared, "is outside its With")
            _require_sources(plan, plan.sources, shared[plan.key])
    _require_defined(plan, columns_in(*expressions_of(plan)), outer.union(inputs))
    if isinstance(plan, DependentJoin):
        _verify(plan.left, outer, shared)
        _verify(plan.right, outer.union(plan.left.columns), shared)
    elif isinstance(plan, With):
        _verify(plan.definition, outer, shared)
        _verify(plan.body, outer, shared | {plan.key: plan.definition})
    else:
        for child in children(plan):
            _verify(child, outer, shared)


def _require(plan: Plan, holds: bool, complaint: str) -> None:
    if not holds:
        raise InternalError(f"invalid plan: {format_node(plan)} {complaint}")


def _require_defined(plan: Plan, columns: Iterable[Column], defined: set[Column]) -> None:
    for column in columns:
        _require(plan, column in defined, f'reads "{column.name}", which is not defined below it')


def _require_boolean(plan: Plan, conditions: Iterable[Expression]) -> None:
    _require(plan, all(each.type == BOOLEAN for each in conditions), "has a non-boolean condition")


def _require_types(plan: Plan, definitions: Mapping[Column, Expression | AggregateCall]) -> None:
    for column, value in definitions.items():
        _require(plan, column.type == value.type, f'gives "{column.name}" a {value.type}')


def _require_sources(plan: Plan, sources: dict[Column, Column], source: Plan) -> None:
    _require_defined(plan, sources.values(), set(source.columns))
    _require_types(plan, sources)
