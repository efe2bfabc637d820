from collections.abc import Sequence
from typing import final

from olap._kernels.arrow_reader import Chunks
from olap._kernels.pipeline import Source
from olap._kernels.program import Program

@final
class ScanFilter:
    def __init__(
        self,
        program: Program,
        cost: float,
        *,
        can_fail: bool,
        optional: bool,
        integers: tuple[int, int, bool] | None = None,
    ) -> None: ...

@final
class Morsels:
    def __init__(self, chunks: Chunks, vector_size: int) -> None: ...
    def __len__(self) -> int: ...

class Scan(Source): ...
class ArrowScan(Scan): ...

@final
class MemoryScan(ArrowScan):
    def __init__(
        self, morsels: Morsels, width: int, column_count: int, filters: Sequence[ScanFilter]
    ) -> None: ...
