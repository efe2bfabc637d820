"""Immutable records that are quick to define and to make.

`dataclass` compiles six methods for each class, which for the hundreds of kinds of node was 40% of
the time that `import olap` took. Records share all but `__init__`, which is compiled when it is
first used. `dataclasses.replace` and `dataclasses.fields` work on them.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import MISSING, Field, FrozenInstanceError, field, make_dataclass
from operator import attrgetter
from types import MemberDescriptorType
from typing import Any, NoReturn, TypeVar, dataclass_transform

_T = TypeVar("_T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[_T]) -> type[_T]:
    """As `@dataclass(frozen=True, slots=True)`. Its subclasses must be records too."""
    fields, namespace = _fields_of(cls), dict(vars(cls))
    inherited = getattr(cls, "_record_fields", ())
    for name in (*fields, "__dict__", "__weakref__"):
        namespace.pop(name, None)
    compared = [name for name, each in fields.items() if each.compare]
    key: Callable[[object], object] = attrgetter(*compared) if compared else type

    def equals(self: object, other: object) -> Any:
        return key(self) == key(other) if type(self) is type(other) else NotImplemented

    namespace.setdefault("__eq__", equals)
    namespace["__hash__"] = namespace.get("__hash__") or (lambda self: hash(key(self)))
    namespace["__slots__"] = tuple([name for name in fields if name not in inherited])
    namespace["__qualname__"] = cls.__qualname__
    made: Any = type(cls.__name__, cls.__bases__, namespace)
    return _completed(made, fields)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def entity(cls: type[_T]) -> type[_T]:
    """As `@dataclass(frozen=True, eq=False)`: equal only to itself, and may cache properties."""
    return _completed(cls, _fields_of(cls))


def _fields_of(cls: Any) -> dict[str, Field[Any]]:
    fields = dict(getattr(cls, "_record_fields", {}))
    for name in cls.__annotations__:
        given = vars(cls).get(name, MISSING)
        fields[name] = given if isinstance(given, Field) else field(default=given)
    return fields


def _completed(cls: type[_T], fields: dict[str, Field[Any]]) -> type[_T]:
    made: Any = cls

    def initialize_first(self: object, /, *values: object, **named: object) -> None:
        made.__init__ = _initializer(made, fields)
        made.__init__(self, *values, **named)

    made._record_fields = fields
    made.__init__ = initialize_first
    positional = tuple([name for name, each in fields.items() if each.kw_only is not True])
    setattr(made, "__match_args__", positional)  # noqa: B010 - mypy forbids the assignment
    made.__dataclass_fields__ = _DataclassFields()
    made.__setattr__ = made.__delattr__ = _refuse
    made.__getstate__, made.__setstate__ = _state, _restore
    if "__repr__" not in vars(cls):
        made.__repr__ = _describe
    return cls


def _initializer(cls: Any, fields: dict[str, Field[Any]]) -> Any:
    scope: dict[str, Any] = {"MISSING": MISSING}
    positional, named, lines = ["self"], ["*"], []
    for name, each in fields.items():
        parameter = value = name
        if each.default_factory is not MISSING:
            scope[f"_{name}_"] = each.default_factory
            parameter, value = f"{name}=MISSING", f"_{name}_() if {name} is MISSING else {name}"
        elif each.default is not MISSING:
            scope[f"_{name}_"] = each.default
            parameter = f"{name}=_{name}_"
        (named if each.kw_only is True else positional).append(parameter)
        # Both ways are quicker than `object.__setattr__`.
        if isinstance(slot := getattr(cls, name, None), MemberDescriptorType):
            scope[f"_set_{name}"] = slot.__set__
            lines.append(f"_set_{name}(self, {value})")
        else:
            lines.append(f"self.__dict__[{name!r}] = {value}")
    if hasattr(cls, "__post_init__"):
        lines.append("self.__post_init__()")
    parameters = ", ".join(positional + named if named[1:] else positional)
    exec(f"def __init__({parameters}): {'; '.join(lines) or 'pass'}", scope)
    scope["__init__"].__qualname__ = f"{cls.__qualname__}.__init__"
    return scope["__init__"]


class _DataclassFields:
    """What `dataclasses` knows a class by, worked out when it first asks."""

    def __get__(self, instance: object, cls: Any) -> Any:
        listed = [(name, object, copy(each)) for name, each in cls._record_fields.items()]
        twin: Any = make_dataclass(
            "Twin", listed, namespace={"__doc__": "Twin"}, init=False, eq=False, repr=False
        )
        cls.__dataclass_fields__ = twin.__dataclass_fields__
        return twin.__dataclass_fields__


def _describe(self: Any) -> str:
    fields = self._record_fields.items()
    shown = [f"{name}={getattr(self, name)!r}" for name, each in fields if each.repr]
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _refuse(self: object, name: str, *value: object) -> NoReturn:
    raise FrozenInstanceError(f"cannot change the field {name!r}")


def _state(self: Any) -> list[object]:
    return [getattr(self, name) for name in self._record_fields]


def _restore(self: Any, state: list[object]) -> None:
    for name, value in zip(self._record_fields, state, strict=True):
        object.__setattr__(self, name, value)
