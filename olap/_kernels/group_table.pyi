from collections.abc import Sequence
from typing import final

from olap._kernels.accumulators import Accumulator
from olap._kernels.rows import RowLayout
from olap._kernels.spill import SpillFile
from olap.types import Type

@final
class GroupTable:
    @property
    def layout(self) -> RowLayout: ...
    def __init__(
        self,
        layout: RowLayout,
        aggregates: Sequence[tuple[Accumulator, Type]],
        file: SpillFile,
        threads: int,
    ) -> None: ...
    def state_of(self, aggregate: int) -> tuple[Accumulator, int]: ...

@final
class Merger: ...
