from olap._kernels.scalar import Kernel

blob: Kernel
exact_number: Kernel
float_number: Kernel
boolean: Kernel
trimmed_number: Kernel
short_float: Kernel
quoted: Kernel
padded: Kernel
