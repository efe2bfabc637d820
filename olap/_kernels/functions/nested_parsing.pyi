from olap._kernels.scalar import Kernel

to_list: Kernel
to_map: Kernel
to_struct: Kernel
