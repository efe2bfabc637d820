from olap._kernels.scalar import Kernel

to_json: Kernel
