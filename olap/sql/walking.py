"""The walks over a syntax tree: one that reads it, and one that rewrites it."""

from collections.abc import Callable, Iterator
from dataclasses import is_dataclass, replace
from functools import cache
from operator import is_
from typing import Any, TypeVar

from olap.sql.syntax import Name, Node, Query, Resolved

T = TypeVar("T")


@cache
def _fields_of(kind: type) -> tuple[str, ...]:
    names: tuple[str, ...] = getattr(kind, "__match_args__", ())
    if issubclass(kind, Node):
        return () if kind in (Name, Resolved) else names[1:]  # all but the span
    return names


def nodes_in(root: object, opaque: type | tuple[type, ...] = ()) -> Iterator[Node]:
    """The root and all that it contains, from left to right, but nothing inside `opaque` nodes."""
    pending = [root]
    while pending:
        current = pending.pop()
        if isinstance(current, tuple):
            pending += current[::-1]
            continue
        if isinstance(current, Node):
            yield current
        if not isinstance(current, opaque):
            for name in _fields_of(type(current))[::-1]:  # type: ignore[arg-type]
                if (part := getattr(current, name)) and type(part) is not str:
                    pending.append(part)


def own_nodes(root: object) -> Iterator[Node]:
    """Those of an expression, without what is in its subqueries."""
    return nodes_in(root, Query)


def map_parts(node: T, change: Callable[[Node], Node | tuple[Node, ...]]) -> T:
    """The node with `change` applied to those directly inside it. A tuple is spliced in."""
    names = _fields_of(type(node))  # type: ignore[arg-type]
    old: list[Any] = [getattr(node, name) for name in names]
    new = [_mapped(part, change) for part in old]
    if all(map(is_, old, new)):
        return node
    return replace(node, **dict(zip(names, new, strict=True)))  # type: ignore[type-var]


def _mapped(part: Any, change: Callable[[Node], Node | tuple[Node, ...]]) -> Any:
    if isinstance(part, Node):
        return change(part)
    if not isinstance(part, tuple):
        return map_parts(part, change) if is_dataclass(part) else part
    new: list[Any] = []
    for item in part:
        result = _mapped(item, change)
        new += result if isinstance(item, Node) and isinstance(result, tuple) else [result]
    return part if len(new) == len(part) and all(map(is_, part, new)) else tuple(new)
