"""Immutable records that are quick to define.

`dataclass` compiles six methods for each class, which for the hundreds of kinds of node was most of
the time that `import olap` took. Records share the code of three of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

_T = TypeVar("_T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[_T]) -> type[_T]:
    """As `@dataclass(frozen=True, slots=True)`."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would work one out
    made: Any = dataclass(frozen=True, slots=True, eq=False, repr=False)(cls)
    compared = [each.name for each in fields(made) if each.compare]
    key: Callable[[object], object] = attrgetter(*compared) if compared else type

    def equals(self: object, other: object) -> Any:
        return key(self) == key(other) if type(self) is type(other) else NotImplemented

    methods = {"__eq__": equals, "__hash__": lambda self: hash(key(self)), "__repr__": _describe}
    for name, method in methods.items():
        if vars(made).get(name) is None:
            setattr(made, name, method)
    return made  # type: ignore[no-any-return]


def _describe(self: Any) -> str:
    shown = [f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr]
    return f"{type(self).__qualname__}({', '.join(shown)})"
