from olap._kernels.scalar import Kernel

fill: Kernel
size: Kernel
