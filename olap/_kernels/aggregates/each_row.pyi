from olap._kernels.accumulators import Accumulator
from olap._kernels.scalar import Kernel

aggregate_rows: Kernel

def parameters(accumulator: Accumulator) -> bytes: ...
