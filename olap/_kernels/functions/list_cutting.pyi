from olap._kernels.scalar import Kernel

window: Kernel
fill: Kernel
lag: Kernel
split: Kernel
unless: Kernel
