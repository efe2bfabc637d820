from collections.abc import Sequence
from typing import Any, final

from olap._kernels.pipeline import Source
from olap._kernels.windows.table import WindowTable

class Evaluator:
    def __init__(self, table: WindowTable, call: tuple[Any, ...]) -> None: ...

@final
class WindowScan(Source):
    def __init__(
        self,
        table: WindowTable,
        cuts: Sequence[int],
        passed: Sequence[int],
        evaluators: Sequence[Evaluator],
    ) -> None: ...
