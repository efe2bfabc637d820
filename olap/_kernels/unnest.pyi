from collections.abc import Sequence
from typing import final

from olap._kernels.pipeline import Operator
from olap._kernels.program import Program

@final
class Unnest(Operator):
    def __init__(self, kept: Sequence[int], lists: Program) -> None: ...
