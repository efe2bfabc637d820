"""Calls of functions that one database has and the registry does not, such as a sequence's.

The Python function travels inside the call's first argument, a literal that prints as its name.
So it lives exactly as long as the plans that call it.
"""

from collections.abc import Callable, Sequence
from typing import NoReturn

import pyarrow as pa

from olap.errors import ProgrammingError
from olap.functions.implementation import Batched
from olap.functions.registry import ANY, FUNCTIONS, MORE, Function, Nulls, Overload
from olap.plan.expressions import TRUE, Call, Expression, Literal
from olap.types import VARCHAR, Type

_STABLE, _VOLATILE = "python_call", "volatile_python_call"


class Hosted(str):
    """A function from a row count and an Arrow array for each argument to an array."""

    function: Callable[..., pa.Array]

    def __new__(cls, name: str, function: Callable[..., pa.Array]) -> "Hosted":
        hosted = super().__new__(cls, name)
        hosted.function = function
        return hosted

    def __repr__(self) -> str:
        """By which literals are compared."""
        return f"<{self} at {id(self)}>"

    def call(self, arguments: Sequence[Expression], result: Type) -> Call:
        """The function must give NULL where an argument is NULL."""
        return Call(_STABLE, (Literal(self, VARCHAR), TRUE, *arguments), result)

    def volatile_call(self, arguments: Sequence[Expression], result: Type) -> Call:
        return Call(_VOLATILE, self.call(arguments, result).arguments, result)


def _implement(call: Call) -> Batched:
    hosted, *arguments = call.arguments
    assert isinstance(hosted, Literal)
    function = hosted.value.function
    return Batched(lambda flags, *arrays: function(len(flags), *arrays), tuple(arguments))


def _refuse(*arguments: Expression) -> NoReturn:
    raise ProgrammingError("a Python function is called by the name that create_function gave it")


# Not among the declarations, since SQL cannot spell such a call.
for _name in (_STABLE, _VOLATILE):
    _overloads = [Overload((VARCHAR, ANY, MORE), _refuse, _implement)]
    _function = Function(_name, (), _overloads, "", {}, Nulls.ADDED, _name == _VOLATILE, "")
    FUNCTIONS.declare(_name, [_function])
