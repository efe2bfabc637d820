from olap._kernels.scalar import Kernel

by_arguments: Kernel
by_path: Kernel
by_paths: Kernel
is_well_formed: Kernel
has_inside: Kernel
