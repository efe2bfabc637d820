from collections.abc import Sequence
from typing import final

from olap._kernels.accumulators import Accumulator
from olap._kernels.memory import Budget
from olap._kernels.pipeline import Operator
from olap._kernels.program import Program
from olap.types import Type

class Streamer: ...

@final
class RowNumber(Streamer): ...

@final
class FirstValue(Streamer):
    def __init__(self, budget: Budget) -> None: ...

@final
class Lag(Streamer):
    def __init__(self, offset: int, budget: Budget) -> None: ...

@final
class RunningAggregate(Streamer):
    def __init__(
        self, accumulator: Accumulator, inputs: int, result: Type, budget: Budget
    ) -> None: ...

@final
class StreamingWindow(Operator):
    def __init__(self, program: Program, passed: int, streamers: Sequence[Streamer]) -> None: ...
