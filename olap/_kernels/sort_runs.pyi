from typing import final

from olap._kernels.pipeline import Signal
from olap._kernels.rows import RowLayout
from olap._kernels.spill import SpillFile

@final
class SpilledRun:
    @property
    def largest_chunk(self) -> int: ...

@final
class SpilledRuns:
    runs: list[SpilledRun]
    splitters: list[bytes]
    def __init__(self, layout: RowLayout, file: SpillFile) -> None: ...
    @property
    def buffer_size(self) -> int: ...
    def find_splitters(self) -> list[bytes]: ...
    def merge(self, runs: list[SpilledRun], cancellation: Signal) -> SpilledRun: ...

@final
class Merger:
    def __init__(self, shared: SpilledRuns) -> None: ...
