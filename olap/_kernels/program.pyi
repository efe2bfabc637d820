from collections.abc import Sequence
from typing import Any, final

from olap._kernels.memory import Budget
from olap.types import Type

class Step: ...

@final
class Program:
    def __init__(
        self, inputs: Sequence[int], steps: Sequence[Step], outputs: Sequence[int]
    ) -> None: ...
    def evaluate(self, sql_type: Type, budget: Budget) -> Any: ...

@final
class Constant(Step):
    def __init__(self, value: object, sql_type: Type, budget: Budget) -> None: ...
    def repeat(self, vector_size: int) -> None: ...

@final
class Once(Step):
    def __init__(self, step: Step) -> None: ...

@final
class Apply(Step):
    def __init__(
        self, function: object, arguments: Sequence[int], sql_type: Type, budget: Budget
    ) -> None: ...

@final
class Guarded(Step):
    def __init__(self, mask: int, program: Program, sql_type: Type, budget: Budget) -> None: ...
