from olap._kernels.scalar import Kernel

fraction: Kernel
restart: Kernel
