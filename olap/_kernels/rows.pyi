from collections.abc import Sequence
from typing import final

from olap._kernels.memory import Budget
from olap.types import Type

@final
class RowLayout:
    @property
    def key_count(self) -> int: ...
    @property
    def word_count(self) -> int: ...
    @property
    def string_count(self) -> int: ...
    @property
    def size(self) -> int: ...
    def __init__(
        self,
        keys: Sequence[tuple[Type, bool]],
        payload: Sequence[tuple[Type, bool]],
        budget: Budget,
    ) -> None: ...
