from collections.abc import Callable
from typing import final

from olap._kernels.memory import Budget

@final
class ByteSource:
    def __init__(
        self, read_at: Callable[[int, int], bytes], descriptor: int, ahead: int
    ) -> None: ...

@final
class Pages:
    def __init__(
        self,
        source: ByteSource,
        label: str,
        start: int,
        end: int,
        size: int,
        decompress: Callable[[memoryview, memoryview], int] | None,
        is_snappy: bool,
    ) -> None: ...
    def first_size(self, budget: Budget) -> int: ...

@final
class PageReader:
    def __init__(self, budget: Budget) -> None: ...
