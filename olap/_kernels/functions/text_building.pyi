from olap._kernels.scalar import Kernel

pad: Kernel
repeat: Kernel
translate: Kernel
final_sigmas: Kernel
expand: Kernel
overlay: Kernel
character: Kernel
escape: Kernel
bar: Kernel
first_code: Kernel
join: Kernel
