from collections.abc import Sequence
from typing import final

from olap._kernels.accumulators import Accumulator
from olap._kernels.memory import Budget
from olap._kernels.pipeline import Operator, Source
from olap._kernels.program import Program
from olap._kernels.rows import RowLayout
from olap.types import Type

@final
class GroupTable:
    @property
    def layout(self) -> RowLayout: ...
    def __init__(
        self, layout: RowLayout, aggregates: Sequence[tuple[Accumulator, Type]], budget: Budget
    ) -> None: ...
    def close(self) -> int: ...

@final
class Merger: ...

@final
class Aggregate(Operator):
    def __init__(
        self,
        table: GroupTable,
        inputs: Program,
        feeds: Sequence[tuple[int, range, int]],
        pipeline: int = 0,
    ) -> None: ...

@final
class GroupScan(Source):
    def __init__(self, table: GroupTable, buckets: int, wanted: Sequence[int]) -> None: ...

@final
class MorselAggregate(Operator):
    def __init__(
        self,
        table: GroupTable,
        inputs: Program,
        feeds: Sequence[tuple[int, range, int]],
        wanted: Sequence[int],
    ) -> None: ...

@final
class LimitBy(Operator):
    def __init__(
        self, layout: RowLayout, keys: Program, outputs: Program, count: int, offset: int
    ) -> None: ...
