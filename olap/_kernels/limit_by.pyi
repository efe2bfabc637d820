from collections.abc import Callable
from typing import final

from olap._kernels.pipeline import Operator
from olap._kernels.program import Program
from olap._kernels.rows import RowLayout
from olap._kernels.spill import SpillFile

class KeyCounter(Operator):
    def __init__(
        self, layout: RowLayout, keys: Program, outputs: Program, count: int, offset: int
    ) -> None: ...

@final
class SortedLimitBy(KeyCounter): ...

@final
class LimitBy(KeyCounter):
    def __init__(
        self,
        layout: RowLayout,
        keys: Program,
        outputs: Program,
        count: int,
        offset: int,
        file: SpillFile,
        row_format: Callable[[int], tuple[RowLayout, Program, Program]],
    ) -> None: ...
