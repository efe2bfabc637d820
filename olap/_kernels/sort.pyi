from collections.abc import Sequence
from typing import final

from olap._kernels.cutoff import Cutoff
from olap._kernels.memory import Budget
from olap._kernels.pipeline import Operator, Source
from olap._kernels.program import Program
from olap._kernels.rows import RowLayout

@final
class SortedRuns:
    def __init__(
        self, layout: RowLayout, directions: Sequence[tuple[bool, bool, bool]], budget: Budget
    ) -> None: ...
    def close(self, vector_size: int) -> int: ...

class Sort(Operator):
    def __init__(self, shared: SortedRuns, keys: Program, payload: Program) -> None: ...

@final
class TopN(Sort):
    def __init__(
        self, shared: SortedRuns, keys: Program, payload: Program, limit: int, cutoff: Cutoff
    ) -> None: ...

@final
class SortedScan(Source):
    def __init__(self, shared: SortedRuns) -> None: ...
