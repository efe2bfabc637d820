from typing import final

from olap._kernels.program import Step

@final
class Cutoff:
    @property
    def descending(self) -> bool: ...
    @property
    def nulls_first(self) -> bool: ...
    def __init__(self, *, descending: bool, nulls_first: bool) -> None: ...

@final
class WithinCutoff(Step):
    def __init__(self, cutoff: Cutoff) -> None: ...
