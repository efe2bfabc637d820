"""What a compiled function depends on, and so the keys of the cache.

No constant of a query is part of a shape. Those reach the function as inputs or as parameters.
"""

from typing import NamedTuple, TypeAlias

from olap.types import Physical

# Of each input, its type and whether it can be NULL.
Inputs: TypeAlias = tuple[tuple[Physical, bool], ...]

# The types that compiled code computes with.
NUMBERS = frozenset(Physical) - {Physical.INTERVAL, Physical.STRING, Physical.LIST, Physical.STRUCT}


class Node(NamedTuple):
    """One operation. Values are numbered: first the inputs, and then the results of the nodes."""

    operation: str
    arguments: tuple[int, ...]
    physical: Physical
    parameter_count: int  # of eight bytes each, which follow those of the nodes before
    masks: tuple[int, ...]  # it matters only for the rows in which all of these are set


class ChainShape(NamedTuple):
    inputs: Inputs
    varying: int  # the inputs after so many are constants
    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]

    @property
    def size(self) -> int:
        return sum(1 + node.parameter_count for node in self.nodes)


class State(NamedTuple):
    """As `Accumulator.layout` gives it, but with offsets from the start of a group's row."""

    update: str
    fields: tuple[tuple[str, int, int], ...]
    value: int | None  # its input, unless it only counts rows
    filter: int | None


class UpdateShape(NamedTuple):
    inputs: Inputs
    states: tuple[State, ...]

    @property
    def size(self) -> int:
        return len(self.states)


class Direction(NamedTuple):
    descending: bool
    nulls_first: bool


class ComparatorShape(NamedTuple):
    inputs: Inputs  # the keys of the rows, and then those of the one that they are compared with
    directions: tuple[Direction, ...]
    keeps_ties: bool

    @property
    def size(self) -> int:
        return 4 * len(self.directions)


Shape: TypeAlias = ChainShape | UpdateShape | ComparatorShape
