from olap._kernels.scalar import Kernel

pack: Kernel
concat: Kernel
flatten: Kernel
repeat: Kernel
resize: Kernel
zip_together: Kernel
zip_equal: Kernel
series: Kernel
