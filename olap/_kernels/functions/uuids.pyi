from olap._kernels.scalar import Kernel

from_text: Kernel
from_blob: Kernel
to_text: Kernel
to_blob: Kernel
version_4: Kernel
version_7: Kernel
version: Kernel
timestamp: Kernel
