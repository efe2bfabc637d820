from collections.abc import Sequence
from typing import final

from olap._kernels.memory import Budget
from olap._kernels.program import Program, Step
from olap.types import Type

class Looping(Step):
    def __init__(
        self, arguments: Sequence[int], body: Program, sql_type: Type, budget: Budget
    ) -> None: ...

class OverElements(Looping): ...

@final
class Transform(OverElements): ...

@final
class Filter(OverElements): ...

class Fold(Looping): ...

@final
class Reduce(Fold): ...

@final
class Accumulate(Fold): ...

@final
class Attempt(Looping): ...
