from olap._kernels.scalar import Kernel

reverse: Kernel
length: Kernel
substring: Kernel
