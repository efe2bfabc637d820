"""The functions that only a window can compute."""

from collections.abc import Sequence

from olap.errors import NotSupportedError
from olap.functions.aggregates import Modifiers
from olap.plan.expressions import AggregateCall, Expression


def is_window_function(name: str) -> bool:
    return False


def bind_window(name: str, arguments: Sequence[Expression], modifiers: Modifiers) -> AggregateCall:
    raise NotSupportedError(f"{name} is not supported")
