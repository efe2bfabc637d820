from olap._kernels.scalar import Kernel

low_bits: Kernel
shift_left: Kernel
