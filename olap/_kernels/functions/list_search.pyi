from olap._kernels.scalar import Kernel

position: Kernel
contains: Kernel
has_any: Kernel
has_all: Kernel
intersection: Kernel
distinct: Kernel
occurrences: Kernel
in_order: Kernel
grades: Kernel
