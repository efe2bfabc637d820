from typing import final

from olap._kernels.memory import Budget
from olap._kernels.pipeline import Operator
from olap._kernels.program import Program
from olap._kernels.rows import RowLayout

@final
class Contenders(Operator):
    def __init__(
        self,
        layout: RowLayout,
        keys: Program,
        outputs: Program,
        direction: tuple[bool, bool],
        limit: int,
        budget: Budget,
    ) -> None: ...
