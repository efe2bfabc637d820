from olap._kernels.scalar import Kernel

length: Kernel
element: Kernel
sublist: Kernel
sublist_by_steps: Kernel
characters: Kernel
octets: Kernel
at_positions: Kernel
where_flagged: Kernel
