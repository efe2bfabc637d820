from collections.abc import Callable, Sequence
from typing import final

from olap._kernels.arrow_reader import Chunks
from olap._kernels.parquet_columns import ChunkRows
from olap._kernels.scan import Scan, ScanFilter

@final
class PieceScan(Scan):
    def __init__(
        self,
        load: Callable[[], tuple[int, Chunks, dict[int, ChunkRows]] | None],
        width: int,
        column_count: int,
        filters: Sequence[ScanFilter],
    ) -> None: ...
