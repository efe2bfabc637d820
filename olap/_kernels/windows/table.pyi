from collections.abc import Sequence
from typing import final

from olap._kernels.memory import Budget
from olap._kernels.pipeline import Operator
from olap.types import Type

@final
class WindowTable:
    def __init__(
        self,
        fields: Sequence[tuple[Type, bool]],
        partition_key: Sequence[tuple[Type, bool]],
        budget: Budget,
    ) -> None: ...
    def allocate(self, range_starts: Sequence[int]) -> None: ...
    def join_ranges(self) -> None: ...
    def number_partitions(self) -> None: ...
    def number_groups(self) -> None: ...
    def cut(self, rows: int, least_piece: int, most_pieces: int) -> list[int]: ...

@final
class Place(Operator):
    def __init__(self, table: WindowTable) -> None: ...
