"""The one walk over a syntax tree."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass

from olap.sql.syntax import Node


def nodes_in(root: Node) -> Iterator[Node]:
    """The node and all that it contains, subqueries too, in no particular order."""
    pending: list[object] = [root]
    while pending:
        current = pending.pop()
        if isinstance(current, Node):
            yield current
        if isinstance(current, tuple):
            pending += current
        elif is_dataclass(current):
            pending += [getattr(current, field.name) for field in fields(current)]
