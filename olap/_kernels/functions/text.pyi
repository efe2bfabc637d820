from olap._kernels.scalar import Kernel

byte_count: Kernel
character_count: Kernel
substring: Kernel
left: Kernel
right: Kernel
trim: Kernel
position: Kernel
replace: Kernel
concat: Kernel
recase: Kernel
