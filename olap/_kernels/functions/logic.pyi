from olap._kernels.scalar import Kernel

negation: Kernel
is_null: Kernel
is_not_null: Kernel
fail: Kernel
