"""Declarations by name. The modules that declare a name are imported when it is first looked up.

`families.py` says which those are. This writes it anew:

    python -m olap.functions.indexing
"""

import sys
from collections.abc import Iterator, Mapping
from functools import cache
from types import FrameType
from typing import Any, TypeVar

from olap.functions.families import FAMILIES
from olap.late import load

_T = TypeVar("_T")
_PACKAGE = "olap.functions."

NAMES_BY_FAMILY: dict[str, set[str]] = {}  # of those that have been declared so far


class Declared(Mapping[str, _T]):
    def __init__(self) -> None:
        self.so_far: dict[str, _T] = {}

    def declare(self, name: str, value: _T) -> None:
        NAMES_BY_FAMILY.setdefault(declaring_family(), set()).add(name)
        self.so_far[name] = value

    def get(self, name: str, default: _T | None = None) -> _T | None:  # type: ignore[override]
        if name in _unloaded():
            _load(name)
        return self.so_far.get(name, default)

    def __contains__(self, name: Any) -> bool:
        return self.get(name) is not None

    def __getitem__(self, name: str) -> _T:
        if name in _unloaded():
            _load(name)
        return self.so_far[name]

    def __iter__(self) -> Iterator[str]:
        for name in list(_unloaded()):
            _load(name)
        return iter(self.so_far)

    def __len__(self) -> int:
        return len(list(iter(self)))


def declaring_family() -> str:
    """The module that is being imported."""
    frame: FrameType = sys._getframe(1)
    while frame.f_code.co_name != "<module>" and frame.f_back:
        frame = frame.f_back
    return str(frame.f_globals["__name__"]).removeprefix(_PACKAGE)


def precedence(family: str) -> int:
    """Of two overloads that fit equally well, that of the earlier family is taken."""
    return list(FAMILIES).index(family) if family in FAMILIES else len(FAMILIES)


@cache
def _unloaded() -> dict[str, tuple[str, ...]]:
    families: dict[str, tuple[str, ...]] = {}
    for family, names in FAMILIES.items():
        for name in names.split():
            families[name] = (*families.get(name, ()), family)
    return families


def _load(name: str) -> None:
    for family in _unloaded().get(name, ()):
        load(_PACKAGE + family)
    _unloaded().pop(name, None)
