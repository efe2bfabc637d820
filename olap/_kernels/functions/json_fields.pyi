from olap._kernels.scalar import Kernel

rest: Kernel
raw: Kernel
string: Kernel
number: Kernel
