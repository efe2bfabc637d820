"""Immutable records that are quick to define.

`dataclass` compiles six methods for each class, which for the hundreds of kinds of node was 40% of
the time that `import olap` took. Records share five, and compile `__init__` when it is first used.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import FrozenInstanceError, dataclass, field, fields, make_dataclass
from operator import attrgetter
from typing import Any, NoReturn, TypeVar, dataclass_transform

_T = TypeVar("_T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[_T]) -> type[_T]:
    """As `@dataclass(frozen=True, slots=True)`. Its subclasses must be records too."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would work one out
    made: Any = dataclass(slots=True, init=False, eq=False, repr=False)(cls)
    compared = [each.name for each in fields(made) if each.compare]
    key: Callable[[object], object] = attrgetter(*compared) if compared else type

    def initialize_first(self: object, /, *values: object, **named: object) -> None:
        made.__init__ = _initializer(made)
        made.__init__(self, *values, **named)

    def equals(self: object, other: object) -> Any:
        return key(self) == key(other) if type(self) is type(other) else NotImplemented

    methods = {
        "__init__": initialize_first,
        "__eq__": equals,
        "__hash__": lambda self: hash(key(self)),
        "__repr__": _describe,
        "__setattr__": _refuse,
        "__delattr__": _refuse,
        "__getstate__": _state,
        "__setstate__": _restore,
    }
    for name, method in methods.items():
        if vars(made).get(name) is None:
            setattr(made, name, method)
    return made  # type: ignore[no-any-return]


def _initializer(cls: Any) -> Any:
    """That of a frozen dataclass with the same fields."""
    twin: Any = make_dataclass(
        cls.__name__,
        [(each.name, object, copy(each)) for each in fields(cls)],
        namespace={"__doc__": cls.__doc__} | _checks(cls),
        frozen=True,
        eq=False,
        repr=False,
    )
    return twin.__init__


def _checks(cls: Any) -> dict[str, Any]:
    return {"__post_init__": cls.__post_init__} if hasattr(cls, "__post_init__") else {}


def _describe(self: Any) -> str:
    shown = [f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr]
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _refuse(self: object, name: str, *value: object) -> NoReturn:
    raise FrozenInstanceError(f"cannot change the field {name!r}")


def _state(self: Any) -> list[object]:
    return [getattr(self, each.name) for each in fields(self)]


def _restore(self: Any, state: list[object]) -> None:
    for each, value in zip(fields(self), state, strict=True):
        object.__setattr__(self, each.name, value)
