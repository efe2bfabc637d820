from typing import final

import pyarrow as pa

from olap._kernels.memory import Budget
from olap._kernels.parquet_pages import Pages
from olap.types import Type

@final
class Leaf:
    def __init__(
        self, sql_type: Type, stored: str, length: int, factor: int, is_optional: bool
    ) -> None: ...

@final
class ColumnChunk:
    def __init__(self, leaf: Leaf, pages: Pages, rows: int, may_hold_null: bool) -> None: ...

@final
class ChunkRows:
    def __init__(self, chunk: ColumnChunk, start: int, count: int) -> None: ...
    def to_arrow(self, arrow_type: pa.DataType, budget: Budget) -> pa.Array: ...

@final
class ColumnReader:
    def __init__(self, budget: Budget) -> None: ...
