from typing import Any, final

from olap._kernels.windows.evaluation import Evaluator
from olap._kernels.windows.table import WindowTable

MEASURES: tuple[str, ...]

@final
class Position(Evaluator):
    def __init__(self, table: WindowTable, call: tuple[Any, ...], measure: str) -> None: ...

@final
class Count(Evaluator): ...

class Pick(Evaluator): ...

@final
class NthValue(Pick):
    def __init__(self, table: WindowTable, call: tuple[Any, ...]) -> None: ...

@final
class Shift(Pick):
    def __init__(self, table: WindowTable, call: tuple[Any, ...], direction: int) -> None: ...
