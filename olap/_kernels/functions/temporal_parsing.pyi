from olap._kernels.scalar import Kernel

date: Kernel
time: Kernel
precise_time: Kernel
zoned_time: Kernel
timestamp: Kernel
instant: Kernel
interval: Kernel
