from olap._kernels.scalar import Kernel

digest: Kernel
md5_half: Kernel
