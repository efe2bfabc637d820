"""Write the LLVM IR of a shape, as text. `_kernels/compiled/sites.pxd` says how it is called.

The loops are written over vectors as they are meant to run, so LLVM has only to pick instructions.
No instruction has a fast-math flag, and none becomes a call of a library.
"""

from olap.jit.ir.chains import write_chain
from olap.jit.ir.comparators import write_comparator
from olap.jit.ir.updates import write_updates
from olap.jit.ir.writer import FUNCTION_NAME
from olap.jit.shapes import ChainShape, ComparatorShape, Shape, UpdateShape

__all__ = ["FUNCTION_NAME", "write"]


def write(shape: Shape) -> str:
    match shape:
        case ChainShape():
            return write_chain(shape)
        case UpdateShape():
            return write_updates(shape)
        case ComparatorShape():
            return write_comparator(shape)
