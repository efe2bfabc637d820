from collections.abc import Iterable

from olap._kernels.scalar import Kernel

to_text: Kernel
from_text: Kernel
between: Kernel

def label_table(labels: Iterable[str]) -> bytes: ...
