from olap._kernels.scalar import Kernel

window: Kernel
fill: Kernel
split: Kernel
unless: Kernel
