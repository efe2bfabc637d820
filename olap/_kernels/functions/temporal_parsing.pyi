from olap._kernels.scalar import Kernel

date: Kernel
time: Kernel
timestamp: Kernel
interval: Kernel
