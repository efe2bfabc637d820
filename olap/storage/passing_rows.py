"""Make room for the rows that a load or an export holds, which the budget does not count."""

import pyarrow as pa

from olap._kernels.block_cache import shrink_cache
from olap._kernels.memory import Budget
from olap.formats.buffers import release_freed_memory

_CACHE_SHARE = 8  # of the memory limit: what a write that is larger leaves of the block cache
_FEWEST_TIDIED = 32 << 20  # bytes; after fewer there is too little to give back


class PassingRows:
    """Sees each batch of one write."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._size = 0

    def add(self, batch: pa.RecordBatch) -> None:
        self._size += batch.get_total_buffer_size()
        if self._size > (most := self._budget.limit // _CACHE_SHARE):
            shrink_cache(self._budget, most)

    def end(self) -> None:
        """Or what the write has freed would stay, on top of what later queries need."""
        if self._size >= _FEWEST_TIDIED:
            release_freed_memory()
