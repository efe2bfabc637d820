from olap._kernels.scalar import Kernel

date: Kernel
time: Kernel
zoned_time: Kernel
timestamp: Kernel
instant: Kernel
interval: Kernel
by_format: Kernel
