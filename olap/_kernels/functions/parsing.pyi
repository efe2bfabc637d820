from olap._kernels.scalar import Kernel

integer: Kernel
decimal: Kernel
float_number: Kernel
boolean: Kernel
blob: Kernel
plain_integer: Kernel
cut_decimal: Kernel
plain_float: Kernel
