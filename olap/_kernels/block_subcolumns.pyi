from collections.abc import Sequence

from olap._kernels.memory import Budget
from olap.types import Type

def field_block(
    block: bytes | memoryview, count: int, sql_type: Type, path: Sequence[int], budget: Budget
) -> bytes: ...
def size_block(
    block: bytes | memoryview, count: int, sql_type: Type, path: Sequence[int], budget: Budget
) -> bytes: ...
def presence_block(
    block: bytes | memoryview, count: int, sql_type: Type, path: Sequence[int], budget: Budget
) -> bytes: ...
