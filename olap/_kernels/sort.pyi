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
    def range_starts(self) -> list[int]: ...
    def keep_only_strings(self) -> None: ...

class Sort(Operator):
    def __init__(
        self, shared: SortedRuns, keys: Program, payload: Program, pipeline: int = 0
    ) -> None: ...

@final
class TopN(Sort):
    def __init__(
        self, shared: SortedRuns, keys: Program, payload: Program, limit: int, cutoff: Cutoff
    ) -> None: ...

@final
class SortedScan(Source):
    def __init__(self, shared: SortedRuns, first_field: int = 1) -> None: ...
