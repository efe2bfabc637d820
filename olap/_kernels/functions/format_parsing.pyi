from olap._kernels.scalar import Kernel

by_formats: Kernel
