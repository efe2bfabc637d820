from typing import final

from olap._kernels.program import Step

@final
class KeySet:
    @property
    def is_exact(self) -> bool: ...
    @property
    def is_filled(self) -> bool: ...
    @property
    def bounds(self) -> tuple[int, int]: ...

@final
class MayBeKey(Step):
    def __init__(self, keys: KeySet) -> None: ...
