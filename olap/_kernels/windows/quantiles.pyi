from collections.abc import Sequence
from typing import Any, final

from olap._kernels.windows.evaluation import Evaluator
from olap._kernels.windows.table import WindowTable
from olap.types import Type

FORMS: tuple[str, ...]
FUNCTIONS: tuple[str, ...]

@final
class Quantiles(Evaluator):
    def __init__(
        self,
        table: WindowTable,
        call: tuple[Any, ...],
        function: str,
        form: str,
        quantiles: Sequence[float],
        result: Type,
    ) -> None: ...
