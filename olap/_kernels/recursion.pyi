from collections.abc import Callable, Sequence
from typing import final

from olap._kernels.memory import Budget
from olap._kernels.pipeline import Operator, Source
from olap._kernels.program import Program
from olap._kernels.rows import RowLayout

@final
class RowList:
    def __init__(self, layout: RowLayout, budget: Budget) -> None: ...
    def morsels(self, vector_size: int) -> int: ...

class Rounds:
    def __init__(self, layout: RowLayout, budget: Budget) -> None: ...
    @property
    def working(self) -> RowList: ...
    @property
    def result(self) -> RowList: ...
    def keep_result(self) -> None: ...

class IndexedRounds(Rounds):
    def __init__(self, layout: RowLayout, key_layout: RowLayout, budget: Budget) -> None: ...

@final
class DistinctRounds(IndexedRounds): ...

class KeyedRounds(IndexedRounds): ...

@final
class ChangingRounds(KeyedRounds): ...

@final
class RoundSink(Operator):
    def __init__(self, rounds: Rounds, keys: Program, values: Program) -> None: ...

class RowScan(Source):
    def __init__(self, rows: RowList, fields: Sequence[int]) -> None: ...

@final
class RecursionScan(RowScan):
    def __init__(
        self,
        rounds: Rounds,
        rows: RowList,
        fields: Sequence[int],
        run_round: Callable[[], None],
        chains: Sequence[Source],
    ) -> None: ...
