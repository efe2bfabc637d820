from typing import Any, final

from olap._kernels.windows.evaluation import Evaluator
from olap._kernels.windows.table import WindowTable

@final
class Fill(Evaluator):
    def __init__(
        self,
        table: WindowTable,
        call: tuple[Any, ...],
        limits: tuple[float, float],
        infinity: float,
    ) -> None: ...
