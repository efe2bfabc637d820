from collections.abc import Callable
from typing import final

from typing_extensions import disjoint_base

from olap._kernels.pipeline import Operator
from olap._kernels.program import Program
from olap._kernels.rows import RowLayout
from olap._kernels.spill import SpillFile

@disjoint_base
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
