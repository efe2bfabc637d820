from collections.abc import Sequence
from typing import final

from olap._kernels.memory import Budget
from olap._kernels.pipeline import Operator, Source
from olap._kernels.program import Program
from olap.types import Type

@final
class Compute(Operator):
    def __init__(self, program: Program) -> None: ...

@final
class Filter(Operator):
    def __init__(self, condition: Program, outputs: Program) -> None: ...

@final
class Limit(Operator):
    def __init__(self, width: int, count: int, offset: int) -> None: ...

@final
class Tally: ...

@final
class Quota(Operator):
    def __init__(self, tally: Tally, count: int) -> None: ...

@final
class Fork(Operator):
    def __init__(self, sinks: Sequence[Operator]) -> None: ...

@final
class ValuesSource(Source):
    def __init__(
        self, columns: Sequence[list[object]], types: Sequence[Type], count: int, budget: Budget
    ) -> None: ...
