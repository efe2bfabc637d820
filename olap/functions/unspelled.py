"""Declare the functions that only the engine calls. They are in no reference page."""

from collections.abc import Callable
from typing import NoReturn

from olap._kernels.scalar import Kernel
from olap.errors import ProgrammingError
from olap.functions.implementation import Implementation
from olap.functions.registry import ANY, FUNCTIONS, MORE, Function, Nulls, Overload
from olap.plan.expressions import Call, Expression


def declare_unspelled(
    name: str, compute: Kernel | Callable[[Call], Implementation], nulls: Nulls
) -> str:
    """Returns the name, for calls that are built already typed."""

    def refuse(*_: Expression) -> NoReturn:
        raise ProgrammingError(f'there is no function "{name}"')

    overloads = [Overload((ANY, MORE), refuse, compute)]
    FUNCTIONS.declare(name, [Function(name, (), overloads, "", {}, nulls, False, "")])
    return name
