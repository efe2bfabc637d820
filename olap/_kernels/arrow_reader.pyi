from collections.abc import Sequence
from typing import final

import pyarrow as pa

from olap._kernels.memory import Budget
from olap.types import Type

@final
class Chunks:
    def __init__(self, table: pa.Table, types: Sequence[Type], budget: Budget) -> None: ...
