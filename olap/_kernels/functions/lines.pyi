from collections.abc import Sequence

from olap._kernels.scalar import Kernel

QUOTE_IF_NEEDED: int
QUOTE_ALWAYS: int
DEFUSE_FORMULA: int
ESCAPE: int

def layout(
    quote: bytes,
    escape: bytes,
    special: bytes,
    null: bytes,
    manners: Sequence[int],
    leads: Sequence[bytes],
    ending: bytes,
) -> bytes: ...

join: Kernel
