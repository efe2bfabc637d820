from typing import final

from olap._kernels.memory import Budget

@final
class BlockCache:
    @property
    def size(self) -> int: ...

def cache_of(budget: Budget) -> BlockCache: ...

@final
class ColumnBlocks:
    def __init__(self, cache: BlockCache, granules: int) -> None: ...

@final
class Reservation:
    def __new__(cls, budget: Budget, size: int) -> Reservation: ...

def shrink_cache(budget: Budget, most: int) -> None: ...
