"""The declarations of scalar functions: one feeds binding, execution, the docs and a test.

Several declarations may share a name or an alias, as `length` of a string and of a list do. A call
chooses among the overloads of them all, and is bound under the name of the one that it chose.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from itertools import count
from typing import NamedTuple, TypeAlias

from olap._kernels.scalar import Kernel
from olap.errors import InternalError, ProgrammingError
from olap.functions.declared import Declared, declaring_family, precedence
from olap.functions.implementation import Implementation
from olap.plan.expressions import Call, Expression
from olap.types import Kind, Type


class Wildcard(Enum):
    ANY = "ANY"
    MORE = "..."  # as the last parameter: the one before it may repeat
    LAMBDA = "LAMBDA"


ANY, MORE, LAMBDA = Wildcard.ANY, Wildcard.MORE, Wildcard.LAMBDA
CLICKHOUSE_PREFIX = "clickhouse."  # of a name that means something else in the default dialect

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


# Binds a lambda's body, given what each parameter stands for. It may be called more than once.
BindBody: TypeAlias = Callable[[Sequence[Expression]], Expression]


class Body(NamedTuple):
    """A lambda that is not yet bound, because its parameters have no types."""

    arity: int
    bind: BindBody

    def check_arity(self, least: int, most: int) -> None:
        if not least <= self.arity <= most:
            wanted = least if least == most else f"{least} or {most}"
            raise ProgrammingError(f"this lambda must take {wanted} parameters, not {self.arity}")


class HigherOrder(NamedTuple):
    """A form with a LAMBDA among its parameters. `expand` takes its Body, and then the rest."""

    parameters: tuple[Parameter, ...]
    expand: Callable[..., Expression]


Form: TypeAlias = Overload | Macro | HigherOrder


class Nulls(Enum):
    """When a function gives NULL."""

    PROPAGATED = auto()  # exactly when an argument is NULL
    ADDED = auto()  # when an argument is NULL, and for some other arguments
    SKIPPED = auto()  # only when an argument is NULL, but not always then
    ANYWHERE = auto()  # whether or not an argument is NULL
    NEVER = auto()


# Binds a call from its arguments without names, and those with.
BindNamed: TypeAlias = Callable[
    [Sequence[Expression], Sequence[tuple[str, Expression]]], Expression
]


class Function(NamedTuple):
    name: str
    aliases: Sequence[str]
    overloads: Sequence[Form]
    doc: str
    examples: Mapping[str, object]  # an expression, and the Python value that it gives
    nulls: Nulls
    volatile: bool  # equal arguments may give different results, or calling it has an effect
    topic: str
    bind_named: BindNamed | None = None
    family: str = ""  # the module that declares it
    number: int = 0  # rises from one declaration to the next


_numbers = count()
# By name and by alias, in lower case.
FUNCTIONS: Declared[Sequence[Function]] = Declared()


def declarations() -> list[Function]:
    """All that SQL can call."""
    found = {id(each): each for functions in FUNCTIONS.values() for each in functions if each.topic}
    return sorted(found.values(), key=lambda each: (precedence(each.family), each.number))


class Topic(NamedTuple):
    """A section of the reference page, through which its functions are declared."""

    title: str

    def __call__(
        self,
        name: str,
        *,
        overloads: Sequence[Form],
        doc: str,
        examples: Mapping[str, object],
        aliases: Sequence[str] = (),
        nulls: Nulls = Nulls.PROPAGATED,
        volatile: bool = False,
        bind_named: BindNamed | None = None,
    ) -> None:
        described = name, aliases, overloads, doc, examples, nulls, volatile, self.title, bind_named
        function = Function(*described, declaring_family(), next(_numbers))
        for spelling in dict.fromkeys([each.lower() for each in (name, *aliases)]):
            # An import that was cut short, as by Ctrl-C, is repeated from its start.
            others = [f for f in FUNCTIONS.so_far.get(spelling, ()) if not _repeats(function, f)]
            for other in others:
                _check_distinct(spelling, function, other)
            ranked = sorted([*others, function], key=lambda each: precedence(each.family))
            FUNCTIONS.declare(spelling, ranked)


def _repeats(function: Function, other: Function) -> bool:
    return (function.family, function.name, function.doc) == (other.family, other.name, other.doc)


def _check_distinct(spelling: str, function: Function, other: Function) -> None:
    taken = {overload.parameters for overload in other.overloads}
    for overload in function.overloads:
        if overload.parameters in taken:
            raise InternalError(f"{spell(spelling, overload.parameters)} is declared twice")


def parameters_for(overload: Form, arguments: int) -> tuple[Parameter, ...] | None:
    """One parameter for each of so many arguments but a lambda, if the overload takes them."""
    declared = tuple([each for each in overload.parameters if each is not LAMBDA])
    if declared and declared[-1] is MORE:
        extra = arguments - len(declared) + 1
        return declared[:-1] + declared[-2:-1] * extra if extra >= 0 else None
    return declared if len(declared) == arguments else None


def spell(name: str, parameters: Sequence[Parameter | str]) -> str:
    """A call as the user would write it, with types in place of values."""
    name = name.removeprefix(CLICKHOUSE_PREFIX)
    words = [each.value if isinstance(each, Enum) else str(each) for each in parameters]
    if name.isidentifier():
        return f"{name}({', '.join(words)})"
    return f"{name}{words[0]}" if len(words) == 1 else f" {name} ".join(words)
