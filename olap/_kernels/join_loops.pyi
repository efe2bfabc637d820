from collections.abc import Sequence
from typing import final

from olap._kernels.join_probe import Search

@final
class BlockwiseLoop(Search): ...

@final
class NestedLoop(Search):
    def __init__(self, comparisons: Sequence[tuple[int, str]]) -> None: ...
