"""What the physical planner may ask of a table that knows where a column's values lie."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from olap._kernels.cutoff import Cutoff
from olap._kernels.part_scan import Granules
from olap.plan.table import Bound


@runtime_checkable
class ClusteredTable(Protocol):
    """`columns` and `bounds` are those of `Table.scan`. `key` is one of `columns`."""

    def scan_best_first(
        self, columns: Sequence[int], bounds: Sequence[Bound], key: int, cutoff: Cutoff
    ) -> Granules:
        """Starts where a top-N by `key` finds its rows, and ends once none can pass the cutoff."""
        ...

    def is_clustered_by(self, key: int) -> bool:
        """Whether `scan_by_ranges` is worth it."""
        ...

    def scan_by_ranges(self, columns: Sequence[int], bounds: Sequence[Bound], key: int) -> Granules:
        """Puts all rows that have the same `key` in one morsel."""
        ...
