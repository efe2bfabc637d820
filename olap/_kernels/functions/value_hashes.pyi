from olap._kernels.scalar import Kernel

of_keys: Kernel
