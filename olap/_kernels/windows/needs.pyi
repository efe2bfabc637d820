from typing import Literal, final

from olap._kernels.windows.evaluation import Evaluator

class Need: ...

@final
class Neighbour(Need):
    def __init__(self, call: Evaluator, step: int) -> None: ...

class MovingFrame(Need):
    def __init__(self, call: Evaluator) -> None: ...

@final
class GrowingFrame(MovingFrame):
    def __init__(
        self, call: Evaluator, end: Literal["peers", "partition"] | None = None
    ) -> None: ...
