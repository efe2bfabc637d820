from olap._kernels.accumulators import Accumulator
from olap._kernels.scalar import Kernel

build: Kernel
to_list: Kernel
cardinality: Kernel
least: Kernel
greatest: Kernel
contains: Kernel
combined: Kernel
compared: Kernel
in_range: Kernel
from_value: Kernel
from_position: Kernel
transformed: Kernel

def of_values(width: int) -> Accumulator: ...
def folded_count(operation: int, width: int, format: bytes) -> Accumulator: ...
def folded_bitmap(operation: int, width: int, format: bytes) -> Accumulator: ...
