from collections.abc import Callable, Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from olap._kernels.block_cache import ColumnBlocks
from olap._kernels.cutoff import Cutoff
from olap._kernels.memory import Budget
from olap._kernels.scan import Scan, ScanFilter
from olap.types import Type

ROW_ID: str
ALIVE: str

@final
class PartInput:
    def __init__(
        self,
        part: object,
        first_id: int,
        columns: Sequence[ColumnBlocks | None],
        load: Callable[[int, int, int], Sequence[bytes | memoryview]],
        deleted: NDArray[np.uint32],
    ) -> None: ...

@final
class KeptBlocks:
    def release(self) -> None: ...

@final
class Granules:
    @property
    def has_alive_column(self) -> bool: ...
    @property
    def granules_read(self) -> int: ...
    @property
    def blocks_read(self) -> int: ...
    def __init__(
        self,
        parts: Sequence[PartInput | None],
        columns: Sequence[tuple[str | None, Type]],
        visits: NDArray[np.void],
        budget: Budget,
    ) -> None: ...
    def __len__(self) -> int: ...
    def keep_text(self, kept: KeptBlocks, width: int) -> None: ...
    def stop_at(self, cutoff: Cutoff) -> None: ...
    def keep_ranges(self, column: int) -> None: ...

@final
class PartScan(Scan):
    def __init__(self, granules: Granules, width: int, filters: Sequence[ScanFilter]) -> None: ...
