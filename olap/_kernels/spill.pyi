from typing import final

from olap._kernels.memory import Budget
from olap._kernels.rows import RowLayout

@final
class SpillFile:
    @property
    def size(self) -> int: ...
    def __init__(self, budget: Budget, directory: str, owner: str) -> None: ...

@final
class RowSpiller:
    def __init__(self, file: SpillFile, layout: RowLayout, row_size: int) -> None: ...
