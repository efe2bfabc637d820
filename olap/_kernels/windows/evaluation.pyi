from collections.abc import Sequence
from typing import Any

from olap._kernels.pipeline import Source
from olap._kernels.windows.table import WindowTable

class Evaluator:
    def __init__(self, table: WindowTable, call: tuple[Any, ...]) -> None: ...
    @property
    def looks_ahead(self) -> bool: ...

class WindowScan(Source):
    def __init__(
        self,
        table: WindowTable,
        cuts: Sequence[int],
        passed: Sequence[int],
        evaluators: Sequence[Evaluator],
    ) -> None: ...
