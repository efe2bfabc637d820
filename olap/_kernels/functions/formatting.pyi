from olap._kernels.scalar import Kernel

blob: Kernel
exact_number: Kernel
float_number: Kernel
boolean: Kernel
date: Kernel
time: Kernel
timestamp: Kernel
interval: Kernel
