from collections.abc import Callable, Sequence
from typing import TypeAlias, final

import pyarrow as pa

from olap._kernels.memory import Block, Budget
from olap._kernels.pipeline import Operator
from olap._kernels.program import Step
from olap.types import Type

_Deliver: TypeAlias = Callable[[pa.RecordBatch, list[tuple[int, int]], list[Block]], None]

class Collector(Operator):
    def __init__(self, schema: pa.Schema, deliver: _Deliver, budget: Budget) -> None: ...

@final
class StreamCollector(Collector):
    def __init__(
        self, schema: pa.Schema, deliver: _Deliver, on_end: Callable[[int], None], budget: Budget
    ) -> None: ...

@final
class LibraryCall(Step):
    def __init__(
        self,
        function: Callable[..., pa.Array],
        arguments: Sequence[tuple[int, pa.DataType]],
        sql_type: Type,
        budget: Budget,
    ) -> None: ...

def array_of_value(
    value: object, sql_type: Type, arrow_type: pa.DataType, budget: Budget
) -> pa.Array: ...
