from collections.abc import Sequence

from olap._kernels.accumulators import Accumulator
from olap._kernels.scalar import Kernel

aggregate_lists: Kernel

def parameters(
    accumulator: Accumulator, sources: Sequence[int], packed_depth: int | None
) -> bytes: ...
