from olap._kernels.scalar import Kernel

has_ends: Kernel
has_segments: Kernel
has_any: Kernel
contains: Kernel
starts_with: Kernel
ends_with: Kernel
like: Kernel
glob: Kernel
