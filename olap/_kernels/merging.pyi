from collections.abc import Iterable, Iterator, Sequence
from typing import final

import pyarrow as pa

from olap._kernels.memory import Budget
from olap.types import Type

@final
class KeyMerge:
    def __init__(
        self, streams: Iterable[Iterator[pa.Table]], types: Sequence[Type], budget: Budget
    ) -> None: ...
    def next_order(self, rows: int) -> bytes: ...

def concatenate(
    tables: Sequence[pa.Table],
    types: Sequence[Type],
    arrow_types: Sequence[pa.DataType],
    budget: Budget,
) -> list[pa.Array]: ...
def interleave(
    tables: Sequence[pa.Table],
    order: bytes,
    types: Sequence[Type],
    arrow_types: Sequence[pa.DataType],
    budget: Budget,
) -> list[pa.Array]: ...
