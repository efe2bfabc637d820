from olap._kernels.scalar import Kernel

position: Kernel
contains: Kernel
has_any: Kernel
has_all: Kernel
has_sublist: Kernel
sifted: Kernel
intersection: Kernel
distinct: Kernel
occurrences: Kernel
value_numbers: Kernel
in_order: Kernel
grades: Kernel
