"""Tell when two plans are the same but for the identity of their columns."""

from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

from olap.functions import is_volatile
from olap.plan.expressions import Column, Literal
from olap.plan.nodes import Plan, Sample, Scan, SharedScan
from olap.plan.traversal import expressions_of, walk_plan
from olap.types import Type

_T = TypeVar("_T")


class Outline:
    """`shape` is equal for such plans, whose `columns` then correspond one for one.

    The filters of scans are left out of it, and are in `filters`.
    """

    def __init__(self, plan: Plan) -> None:
        self._numbers: dict[int, int] = {}
        self.columns: list[Column] = []
        self.scans: list[Scan] = []
        self.shape = self._of(plan)
        self.filters = tuple([self._of(scan.filters) for scan in self.scans])

    def _number(self, column: Column) -> int:
        number = self._numbers.setdefault(column.id, len(self.columns))
        if number == len(self.columns):
            self.columns.append(column)
        return number

    def _of(self, part: Any) -> object:
        match part:
            case Column():
                return self._number(part), part.type
            case tuple():
                return tuple(map(self._of, part))
            case Literal() | Type():
                return part
            case Scan():
                self.scans.append(part)
                numbers = tuple(map(self._number, (*part.positions, *part.columns)))
                return part.table, tuple(part.positions.values()), numbers
            case SharedScan():
                return part.key, tuple(part.sources.values()), self._of(part.columns)
            case dict():
                return tuple(map(self._of, part.items()))
        if is_dataclass(part):
            return type(part), *[self._of(getattr(part, field.name)) for field in fields(part)]
        constant: object = part
        return constant


def equal_plans(plans: Iterable[Plan]) -> list[list[Plan]]:
    """The groups of two or more that are sure to give the same rows."""

    def whole(plan: Plan) -> object:
        outline = Outline(plan)
        return outline.shape, outline.filters

    return [
        group
        for similar in repeated(plans, skeleton)
        for group in repeated(filter(is_repeatable, similar), whole)
    ]


def repeated(items: Iterable[_T], key: Callable[[_T], object]) -> list[list[_T]]:
    """The groups of two or more items that have one key."""
    groups: dict[object, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return [group for group in groups.values() if len(group) > 1]


def skeleton(plan: Plan) -> object:
    """Equal for plans of one shape, and much quicker to find."""
    return tuple([node.table if type(node) is Scan else type(node) for node in walk_plan(plan)])


def is_repeatable(plan: Plan) -> bool:
    """False also for one that reads no table, which is cheaper to repeat than to share."""
    nodes = list(walk_plan(plan))
    if any(type(node) is Sample or any(map(is_volatile, expressions_of(node))) for node in nodes):
        return False
    return any(isinstance(node, Scan | SharedScan) for node in nodes)
