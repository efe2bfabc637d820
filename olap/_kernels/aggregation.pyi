from collections.abc import Callable, Sequence
from typing import final

from olap._kernels.compiled.updates import Updates
from olap._kernels.group_table import GroupTable
from olap._kernels.pipeline import Operator, Source
from olap._kernels.program import Program
from olap._kernels.rows import RowLayout

@final
class Aggregate(Operator):
    def __init__(
        self,
        buckets: Buckets,
        inputs: Program,
        feeds: Sequence[tuple[int, range, int]],
        row_format: Callable[[int], tuple[RowLayout, Program, Program]],
        pipeline: int = 0,
        updates: Updates | None = None,
    ) -> None: ...

@final
class Buckets:
    @property
    def workers(self) -> int: ...
    def __init__(self, table: GroupTable) -> None: ...
    def close(self) -> None: ...
    def release(self) -> None: ...

@final
class GroupScan(Source):
    def __init__(self, buckets: Buckets, wanted: Sequence[int]) -> None: ...

@final
class MorselAggregate(Operator):
    def __init__(
        self,
        table: GroupTable,
        inputs: Program,
        feeds: Sequence[tuple[int, range, int]],
        row_format: Callable[[int], tuple[RowLayout, Program, Program]],
        wanted: Sequence[int],
        updates: Updates | None = None,
    ) -> None: ...
