from olap._kernels.scalar import Kernel

distance: Kernel
inner_product: Kernel
cosine_similarity: Kernel
cross_product: Kernel
running_sum: Kernel
