"""The ways in which a scalar function or a cast can be computed."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import pyarrow as pa

from olap._kernels.scalar import Kernel
from olap.errors import Error
from olap.plan.expressions import Call, Expression
from olap.records import record
from olap.types import Physical


@record
class Native:
    """A compiled loop over `arguments`. Unless it `sees_nulls`, a NULL argument gives NULL."""

    kernel: Kernel
    arguments: tuple[Expression, ...]
    parameters: bytes = b""
    # Words the error, from the physical values of the row's arguments. None: it cannot fail.
    failure: Callable[..., Error] | None = None
    lenient: bool = False  # a failing row becomes NULL
    sees_nulls: bool = False
    makes_nulls: bool = False  # may give NULL although no argument is NULL
    costly: bool = False  # worth skipping for the rows that do not need it


@record
class Batched:
    """A library call on large batches, which takes and returns Arrow arrays, NULLs included."""

    function: Callable[..., pa.Array]
    arguments: tuple[Expression, ...]


# An expression stands for itself: the function is another way to write it.
Implementation: TypeAlias = Native | Batched | Expression


def costly(kernel: Kernel, parameters: bytes = b"") -> Callable[[Call], Implementation]:
    """The `compute` of a kernel that reads whole strings or lists, and cannot fail."""
    return lambda bound: Native(kernel, bound.arguments, parameters, costly=True)


# The kernels whose work `olap.jit` knows, by the names that it knows it under.
OPERATIONS: dict[Kernel, str] = {}


def operation(name: str, kernel: Kernel) -> Kernel:
    OPERATIONS[kernel] = name
    return kernel


@cache
def operation_loop(find: Callable[..., Kernel], name: str, *physicals: Physical) -> Kernel:
    """The kernel that a module's `loop` finds for an operation over these types."""
    return operation(name, find(name, *physicals))
