import pyarrow as pa

from olap._kernels.arrow_reader import Chunks
from olap._kernels.memory import Budget
from olap._kernels.program import Program

def run_over(
    program: Program,
    chunks: Chunks,
    width: int,
    vector_size: int,
    arrow_type: pa.DataType,
    budget: Budget,
) -> pa.Array: ...
