from collections.abc import Sequence

import pyarrow as pa

from olap._kernels.memory import Budget
from olap.types import Type

def encode_blocks(
    granules: Sequence[pa.Array], sql_type: Type, budget: Budget, encoding: str = ...
) -> tuple[list[tuple[bytes, int, int, int]], bytes]: ...
def encode_granule(
    table: pa.Table, sql_types: Sequence[Type], budget: Budget
) -> list[tuple[list[tuple[bytes, int, int, int]], bytes]]: ...
