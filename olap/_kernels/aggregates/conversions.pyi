from olap._kernels.scalar import Kernel

repack: Kernel
sort_key: Kernel
