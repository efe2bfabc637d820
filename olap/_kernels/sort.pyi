from collections.abc import Sequence
from typing import final

from olap._kernels.compiled.comparators import Comparator
from olap._kernels.cutoff import Cutoff
from olap._kernels.pipeline import Operator, Signal, Source
from olap._kernels.program import Program
from olap._kernels.rows import RowLayout
from olap._kernels.sort_runs import SpilledRuns
from olap._kernels.spill import SpillFile

@final
class HeldRun: ...

@final
class SortedRuns:
    def __init__(
        self,
        layout: RowLayout,
        directions: Sequence[tuple[bool, bool, bool]],
        file: SpillFile,
        reader_bytes: int = 0,
    ) -> None: ...
    @property
    def spilled(self) -> SpilledRuns: ...
    @property
    def is_spilled(self) -> bool: ...
    @property
    def cancellation(self) -> Signal: ...
    def borrow_text(self) -> None: ...
    def spill(self) -> None: ...
    def close(self, vector_size: int) -> int: ...
    def range_starts(self) -> list[int]: ...

class Sort(Operator):
    def __init__(
        self, shared: SortedRuns, keys: Program, payload: Program, pipeline: int = 0
    ) -> None: ...

@final
class TopN(Sort):
    def __init__(
        self,
        shared: SortedRuns,
        keys: Program,
        payload: Program,
        limit: int,
        cutoff: Cutoff,
        comparator: Comparator | None = None,
    ) -> None: ...

@final
class SortedScan(Source):
    def __init__(self, shared: SortedRuns, first_field: int = 1) -> None: ...

@final
class SpilledScan(Source):
    def __init__(self, runs: SpilledRuns) -> None: ...
