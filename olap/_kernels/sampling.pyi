from collections.abc import Sequence
from typing import final

from olap._kernels.pipeline import Operator

class RowLottery(Operator):
    def __init__(self, kept: Sequence[int], seed: int, bound: int) -> None: ...

@final
class BatchLottery(RowLottery): ...

@final
class Reservoir(RowLottery):
    def __init__(self, kept: Sequence[int], seed: int, size: int) -> None: ...
