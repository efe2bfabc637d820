"""Choose a join's operator from its conditions, and say what becomes of each of them."""

import math
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from olap.functions import is_volatile
from olap.plan import nodes
from olap.plan.expressions import TRUE, Call, Column, Expression, columns_in, conjuncts
from olap.plan.nodes import AsofJoin, Join, JoinKind
from olap.types import BLOB, Physical

AnyJoin: TypeAlias = Join | AsofJoin

ONLY_RIGHT = {JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI}
ONLY_LEFT = {JoinKind.SEMI, JoinKind.ANTI, JoinKind.MARK}
PADS_LEFT = {JoinKind.RIGHT, JoinKind.FULL}
PADS_RIGHT = {JoinKind.LEFT, JoinKind.FULL, JoinKind.SINGLE}
FLAGS_RIGHT = PADS_LEFT | ONLY_RIGHT
DROPS_UNMATCHED_LEFT = {JoinKind.INNER, JoinKind.SEMI, JoinKind.RIGHT, *ONLY_RIGHT}
# The same join with its sides swapped, where that one flags no right rows.
SWAPPED = {
    JoinKind.INNER: JoinKind.INNER,
    JoinKind.RIGHT: JoinKind.LEFT,
    JoinKind.RIGHT_SEMI: JoinKind.SEMI,
    JoinKind.RIGHT_ANTI: JoinKind.ANTI,
}

_EQUALITIES = ("=", "is_not_distinct_from")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_COMPARISONS = {*_EQUALITIES, *_MIRRORED, "<>", "is_distinct_from"}
_FEW_ROWS = 8  # so few are all tried sooner than they are sorted


class Method(StrEnum):
    HASH = "Hash join"
    INDEX = "Index join"
    SORT_MERGE = "Sort-merge join"
    MERGE = "Piecewise merge join"
    IE = "IEJoin"
    ASOF = "ASOF join"
    NESTED_LOOP = "Nested-loop join"
    BLOCKWISE = "Blockwise nested-loop join"
    CROSS = "Cross product"


class Comparison(NamedTuple):
    """A condition between an expression over the left side and one over the right."""

    name: str
    left: Expression
    right: Expression

    @property
    def nulls_match(self) -> bool:
        return self.name == "is_not_distinct_from"

    @property
    def descending(self) -> bool:
        """Whether the right values that pass an inequality are the greatest ones."""
        return self.name.startswith("<")


class Matching:
    """A condition is one of `keys`, one of `comparisons`, or left to the `residual`."""

    def __init__(self, join: AnyJoin) -> None:
        self.join = join
        self.left, self.right = set(join.left.columns), set(join.right.columns)
        self.mark = join.mark if isinstance(join, Join) else None
        # What is left of a mark's test. None is TRUE.
        self.test = None if self.mark is None or self.mark.test == TRUE else self.mark.test
        self.is_quantified = False  # the test has become the one key or comparison
        self._choose(join.conditions)

    @property
    def is_sorted(self) -> bool:
        return self.method in (Method.MERGE, Method.IE, Method.ASOF)

    @property
    def tests(self) -> list[Expression]:
        """What is evaluated for each pair."""
        return self.residual if self.test is None else [*self.residual, self.test]

    @property
    def twins(self) -> dict[Column, Column]:
        """The right keys that each row of the join has on its left side too, where they are at
        hand without a look at the table."""
        if self.join.kind is not JoinKind.INNER:
            return {}
        return {
            right: left
            for _, left, right in self.keys
            if isinstance(left, Column) and isinstance(right, Column) and left.type.is_integer
        }

    def absorb_test(self, may_be_null: Callable[[Expression], bool]) -> None:
        """Let the operator search by a mark's test, where it can still tell NULL from false."""
        test = self.test
        if test is None:
            return
        if not may_be_null(test):
            self.test = None
            self._choose((*self.join.conditions, *conjuncts(test)))
        elif not self.join.conditions and (found := self._as_comparison(test)):
            if found.name == "=":
                self.method, self.keys = Method.HASH, [found]
            elif found.name in _MIRRORED:
                self.method, self.comparisons = Method.MERGE, [found]
            else:
                return
            self.test, self.is_quantified = None, True

    def _choose(self, conditions: tuple[Expression, ...]) -> None:
        found = {each: parts for each in conditions if (parts := self._as_comparison(each))}
        keys = [each for each in found if found[each].name in _EQUALITIES]
        inequalities = [each for each in found if found[each].name in _MIRRORED]
        only_compares = found.keys() == set(conditions)
        compared: list[Expression] = []
        if isinstance(self.join, AsofJoin):
            nearest = self.join.nearest
            found[nearest] = Comparison(nearest.name, *nearest.arguments)
            self.method, compared = Method.ASOF, [nearest]
        elif keys:
            self.method = Method.HASH
        elif not conditions:
            self.method = Method.CROSS if self.test is None else Method.BLOCKWISE
        elif inequalities and most_rows(self.join.right) > _FEW_ROWS:
            compared = inequalities[:2]
            self.method = Method.IE if len(compared) == 2 else Method.MERGE
        elif only_compares and all(operand(each.left) is each.left for each in found.values()):
            self.method, compared = Method.NESTED_LOOP, list(found)
        else:
            self.method = Method.BLOCKWISE
        self.keys = [found[each] for each in keys]
        self.comparisons = [found[each] for each in compared]
        self.residual = [each for each in conditions if each not in keys and each not in compared]

    def _as_comparison(self, condition: Expression) -> Comparison | None:
        match condition:
            case Call(name, (a, b)) if name in _COMPARISONS and not is_volatile(condition):
                for found in (Comparison(name, a, b), Comparison(_MIRRORED.get(name, name), b, a)):
                    left, right = set(columns_in(found.left)), set(columns_in(found.right))
                    if set() < left <= self.left and set() < right <= self.right:
                        return found
        return None


def oriented(join: AnyJoin) -> AnyJoin:
    """On inequalities, a semi or anti join must probe with the rows that it returns. Only then can
    it stop at a row's first match."""
    if join.kind in ONLY_RIGHT:
        swapped = Join(SWAPPED[join.kind], join.right, join.left, join.conditions)
        if Matching(swapped).is_sorted:
            return swapped
    return join


def operand(expression: Expression) -> Expression:
    """A value of the same order that the join kernels compare: of up to 64 bits, or a string."""
    type_ = expression.type
    if type_.is_nested or type_.physical in (Physical.INT128, Physical.INTERVAL):
        return Call("order_key", (expression,), BLOB)
    return expression


def most_rows(plan: nodes.Plan) -> float:
    """How many rows a plan gives at most, as far as its tables know their size."""
    match plan:
        case nodes.Scan():
            return plan.table.estimate_rows()
        case nodes.Values():
            return len(plan.rows)
        case nodes.Aggregate() if not plan.groups:
            return 1
        case nodes.Limit(count=int(count)) | nodes.TopN(count=count):
            return min(count, most_rows(plan.child))
        case nodes.Project() | nodes.Filter() | nodes.Sort() | nodes.Aggregate() | nodes.Window():
            return most_rows(plan.child)
        case nodes.UnionAll():
            return sum(map(most_rows, plan.inputs))
    return math.inf
