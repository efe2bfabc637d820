"""The functions that take a lambda."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from olap.errors import NotSupportedError
from olap.plan.expressions import Expression

# Binds a lambda's body, given what each parameter stands for. It may be called more than once.
BindBody: TypeAlias = Callable[[Sequence[Expression]], Expression]


def is_higher_order(name: str) -> bool:
    return False


def bind_higher_order(
    name: str, arguments: Sequence[Expression], arity: int, bind_body: BindBody
) -> Expression:
    """`arguments` are those other than the lambda, which has `arity` parameters.

    Any column that the body reads, other than the parameters, is captured.
    """
    raise NotSupportedError(f"{name} is not supported")
