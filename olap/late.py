"""Imports that take place when what they name is first used.

A process uses a small part of the engine, and importing all of it takes three times as long as
importing NumPy and pyarrow.
"""

import builtins
import importlib
import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any

# Modules import each other in circles, so two threads at once could each see one half done.
_importing = threading.RLock()
# A fork waits for it, and the child's one thread is the one that then holds it.
os.register_at_fork(
    before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
)
_replacing = threading.Lock()


def load(module: str) -> ModuleType:
    with _importing:
        return importlib.import_module(module)


class Late:
    """Stands for a function, a class or a module, and on first use puts that in its own place."""

    __slots__ = ("_late_module", "_late_name", "_late_value")

    def __init__(self, module: str, name: str) -> None:
        self._late_module, self._late_name = module, name
        self._late_value: Any = None

    def __call__(self, *arguments: object, **named: object) -> Any:
        return resolved(self)(*arguments, **named)

    def __getattr__(self, name: str) -> Any:
        return getattr(resolved(self), name)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, resolved(self))


def resolved(late: Late) -> Any:
    if late._late_value is None:
        name = late._late_name
        value = vars(load(late._late_module)).get(name)
        if value is None or value is late:
            value = load(f"{late._late_module}.{name}")
        late._late_value = value = resolved(value) if type(value) is Late else value
        for key, module in sys.modules.copy().items():
            if key.startswith("olap") and vars(module).get(name) is late:
                setattr(module, name, value)
    return late._late_value


@contextmanager
def on_first_use() -> Iterator[None]:
    """Inside it, `from module import name` gives a `Late`.

    So the name may be called, asked for an attribute or given alone to `isinstance`. It may not be
    a constant, a base class, a pattern or an exception that is caught.
    """
    importer = sys._getframe(2).f_globals

    def import_late(
        module: str,
        scope: Mapping[str, object] | None = None,
        local: Mapping[str, object] | None = None,
        names: Sequence[str] = (),
        level: int = 0,
    ) -> Any:
        if scope is not importer:
            return usual(module, scope, local, names, level)
        return SimpleNamespace(**{name: Late(module, name) for name in names})

    with _replacing:
        usual, builtins.__import__ = builtins.__import__, import_late  # type: ignore[assignment]
        try:
            yield
        finally:
            builtins.__import__ = usual
