from collections.abc import Callable
from typing import final

from olap._kernels.pipeline import Operator, Run, Source
from olap._kernels.program import Program
from olap._kernels.rows import RowLayout
from olap._kernels.spill import SpillFile

@final
class Partition:
    @property
    def count(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def commonest_hash(self) -> int: ...
    def slices(self, size: int) -> list[Partition]: ...
    def split(
        self, file: SpillFile, fan_out: int, level: int, loner: int, buffer_size: int, run: Run
    ) -> list[Partition]: ...

@final
class Partitions:
    def __init__(
        self,
        file: SpillFile,
        layout: RowLayout,
        row_size: int,
        fan_out: int,
        level: int = 0,
        loner: int | None = None,
    ) -> None: ...
    def partition(self, number: int) -> Partition: ...

@final
class Writer:
    def __init__(self, parts: Partitions, run: Run) -> None: ...

class PartitionSink(Operator):
    def __init__(
        self,
        parts: Partitions,
        layout: RowLayout,
        keys: Program,
        payload: Program,
        buffer_size: int,
    ) -> None: ...

@final
class NumberingSink(PartitionSink): ...

@final
class PartitionScan(Source):
    def __init__(self, partition: Partition) -> None: ...

@final
class Outlet(Operator):
    @property
    def has_had_enough(self) -> bool: ...

@final
class ChainSource(Source):
    def __init__(self, make: Callable[[int, Outlet], None], morsel_count: int) -> None: ...
