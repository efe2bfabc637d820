"""Rules that remove a Sort whose order nothing sees, or that another Sort can take over."""

from olap.functions import is_volatile
from olap.optimizer.properties import ONLY_TESTS_RIGHT, ignores_order
from olap.plan.expressions import SortKey, columns_in
from olap.plan.nodes import Aggregate, Filter, Join, Plan, Project, Sort, UnionAll, Unnest
from olap.plan.traversal import expressions_of, map_children, passing_through, with_children

# These give the same rows in whatever order their inputs come.
_ROW_BY_ROW = frozenset({Project, Filter, Join, UnionAll, Unnest})


def drop_unseen_sorts(plan: Aggregate | Join) -> Plan:
    """count(*) FROM (... ORDER BY x)  ->  count(*) FROM (...), and so under IN and EXISTS

    No LIMIT or window lies between, and no aggregate depends on the order, as `list` and a sum
    of floats do. Groups come in no promised order. A DISTINCT keeps the sort below it.
    """
    if isinstance(plan, Join):
        right = _unsorted(plan.right) if plan.kind in ONLY_TESTS_RIGHT else plan.right
        return plan if right is plan.right else with_children(plan, [plan.left, right])
    child = _unsorted(plan.child)
    if child is plan.child or not plan.aggregates or not ignores_order(plan):
        return plan
    return with_children(plan, [child])


def _unsorted(plan: Plan) -> Plan:
    if isinstance(plan, Sort):
        return _unsorted(plan.child)
    if type(plan) not in _ROW_BY_ROW:
        return plan
    result = map_children(plan, _unsorted)
    return plan if result is plan or _is_volatile(plan) else result


def merge_sorts(plan: Sort) -> Plan:
    """(... ORDER BY y) ORDER BY x  ->  ... ORDER BY x, y

    Sorts are stable, so all that the first one did was to break the ties of the second.
    """
    if (found := _take_sort(plan.child)) is None:
        return plan
    child, keys = found
    return Project(Sort(child, plan.keys + keys), passing_through(plan.columns))


def _take_sort(plan: Plan) -> tuple[Plan, tuple[SortKey, ...]] | None:
    """The plan without the Sort that orders it, but with the columns of that Sort's keys."""
    if isinstance(plan, Sort):
        return None if _is_volatile(plan) else (plan.child, plan.keys)
    if not isinstance(plan, Project | Filter) or (found := _take_sort(plan.child)) is None:
        return None
    if _is_volatile(plan):
        return None
    child, keys = found
    if isinstance(plan, Filter):
        return Filter(child, plan.conditions), keys
    read = columns_in(*(key.expression for key in keys))
    return Project(child, plan.outputs | passing_through(read)), keys


def _is_volatile(plan: Plan) -> bool:
    """A sequence, for one, numbers the rows in the order in which they come."""
    return any(map(is_volatile, expressions_of(plan)))
