from collections.abc import Sequence
from typing import Any, final

from olap._kernels.accumulators import Accumulator
from olap._kernels.windows.evaluation import Evaluator
from olap._kernels.windows.table import WindowTable
from olap.types import Type

class Direct(Evaluator):
    def __init__(
        self,
        table: WindowTable,
        call: tuple[Any, ...],
        accumulator: Accumulator,
        result: Type,
        distinct: Sequence[int],
        input_types: Sequence[Type],
    ) -> None: ...

@final
class Running(Direct): ...

@final
class SegmentTree(Direct): ...
