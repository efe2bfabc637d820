from collections.abc import Sequence
from typing import final

from olap._kernels.sort_runs import SpilledRuns
from olap._kernels.windows.evaluation import Evaluator, WindowScan
from olap._kernels.windows.needs import Need
from olap._kernels.windows.table import WindowTable

@final
class Store:
    def __init__(self, table: WindowTable, runs: SpilledRuns, step: tuple[int, int]) -> None: ...

@final
class SlidingScan(WindowScan):
    def __init__(
        self,
        store: Store,
        scout: Store,
        passed: Sequence[int],
        evaluators: Sequence[Evaluator],
        needs: Sequence[Need],
    ) -> None: ...
