from olap._kernels.scalar import Kernel

through_text: Kernel
to_array: Kernel
struct_to_map: Kernel
