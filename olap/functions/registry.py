"""The declarations of scalar functions: one feeds binding, execution, the docs and a test."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from olap._kernels.scalar import Kernel
from olap.errors import InternalError
from olap.functions.implementation import Implementation
from olap.plan.expressions import Call, Expression
from olap.types import Kind, Type


class Wildcard(Enum):
    ANY = "ANY"
    MORE = "..."  # as the last parameter: the one before it may repeat


ANY, MORE = Wildcard.ANY, Wildcard.MORE

# A Kind takes any type of that kind. Only an argument for a Type is cast by the resolver.
Parameter: TypeAlias = Type | Kind | Wildcard


class Signature(NamedTuple):
    """What a typing rule decides: the type that each argument is cast to, and the result's."""

    parameters: Sequence[Type]
    result: Type


class Overload(NamedTuple):
    """One form of a function.

    `result` is a type, or a typing rule that takes the arguments. `compute` is a kernel that
    cannot fail, or a function that picks an implementation for the call.
    """

    parameters: tuple[Parameter, ...]
    result: Type | Callable[..., Signature]
    compute: Kernel | Callable[[Call], Implementation]


class Macro(NamedTuple):
    """A form that is bound as another expression, which `expand` makes from the arguments."""

    parameters: tuple[Parameter, ...]
    expand: Callable[..., Expression]


class Nulls(Enum):
    """When a function gives NULL."""

    PROPAGATED = auto()  # exactly when an argument is NULL
    ADDED = auto()  # when an argument is NULL, and for some other arguments
    SKIPPED = auto()  # only when an argument is NULL, but not always then
    NEVER = auto()


class Function(NamedTuple):
    name: str
    aliases: Sequence[str]
    overloads: Sequence[Overload | Macro]
    doc: str
    examples: Mapping[str, object]  # an expression, and the Python value that it gives
    nulls: Nulls
    volatile: bool  # equal arguments may give different results, or calling it has an effect
    topic: str


# By name and by alias, in lower case.
FUNCTIONS: dict[str, Function] = {}


class Topic(NamedTuple):
    """A section of the reference page, through which its functions are declared."""

    title: str

    def __call__(
        self,
        name: str,
        *,
        overloads: Sequence[Overload | Macro],
        doc: str,
        examples: Mapping[str, object],
        aliases: Sequence[str] = (),
        nulls: Nulls = Nulls.PROPAGATED,
        volatile: bool = False,
    ) -> None:
        function = Function(name, aliases, overloads, doc, examples, nulls, volatile, self.title)
        for spelling in (name, *aliases):
            if FUNCTIONS.setdefault(spelling.lower(), function) is not function:
                raise InternalError(f'the function "{spelling}" is declared twice')


def parameters_for(overload: Overload | Macro, count: int) -> tuple[Parameter, ...] | None:
    """One parameter for each of `count` arguments, or None if the overload takes not so many."""
    declared = overload.parameters
    if declared and declared[-1] is MORE:
        extra = count - len(declared) + 1
        return declared[:-1] + declared[-2:-1] * extra if extra >= 0 else None
    return declared if len(declared) == count else None


def spell(name: str, parameters: Sequence[Parameter | str]) -> str:
    """A call as the user would write it, with types in place of values."""
    words = [each.value if isinstance(each, Enum) else str(each) for each in parameters]
    if name.isidentifier():
        return f"{name}({', '.join(words)})"
    return f"{name}{words[0]}" if len(words) == 1 else f" {name} ".join(words)
