from olap._kernels.scalar import Kernel

pack: Kernel
field: Kernel
field_of_elements: Kernel
collect: Kernel
