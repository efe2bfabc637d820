from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import pyarrow as pa

from olap._kernels.memory import Budget
from olap.types import Type

_T = TypeVar("_T")
_Keep: TypeAlias = Callable[[bytes, int, int, int], _T]

def encode_blocks(
    granules: Sequence[pa.Array],
    sql_type: Type,
    budget: Budget,
    keep: _Keep[_T],
    encoding: str = ...,
) -> tuple[list[_T], bytes]: ...
def encode_granule(
    table: pa.Table, sql_types: Sequence[Type], budget: Budget, keeps: Sequence[_Keep[_T]]
) -> list[tuple[list[_T], bytes]]: ...
