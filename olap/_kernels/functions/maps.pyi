from olap._kernels.scalar import Kernel

from_lists: Kernel
from_entries: Kernel
cast: Kernel
merge: Kernel
