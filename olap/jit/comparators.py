"""Find the keys of a top-N that one compiled function can compare."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile

from olap._kernels.compiled.comparators import Comparator
from olap._kernels.memory import Budget
from olap.jit.shapes import NUMBERS, ComparatorShape, Direction, Inputs
from olap.jit.sites import COMPARATORS, Jit
from olap.plan.expressions import SortKey
from olap.plan.printing import format_expression
from olap.types import Physical

# Nanoseconds, for each row that ties on the first key and so would be stored and sorted.
_SAVING = 20
_MOST_KEYS = 8
_COMPARABLE = NUMBERS | {Physical.STRING}


def comparators_for(
    jit: Jit | None, keys: Sequence[SortKey], budget: Budget
) -> Callable[[], Comparator | None]:
    """What makes the comparator of each worker."""
    leading = [*takewhile(lambda key: key.expression.type.physical in _COMPARABLE, keys)]
    del leading[_MOST_KEYS:]
    if len(leading) < 2 or jit is None or not jit.wants(COMPARATORS, _SAVING):
        return lambda: None

    def shape(inputs: Inputs) -> tuple[ComparatorShape, bytes]:
        directions = tuple([Direction(key.descending, key.nulls_first) for key in leading])
        return ComparatorShape(inputs, directions, keeps_ties=len(leading) < len(keys)), b""

    def label() -> str:
        return "Comparator of " + ", ".join(format_expression(key.expression) for key in leading)

    site = jit.site(2 * len(leading), _SAVING, shape, label)
    return partial(Comparator, site, len(leading), budget)
