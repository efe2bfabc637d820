from olap._kernels.scalar import Kernel

equal_widths: Kernel
