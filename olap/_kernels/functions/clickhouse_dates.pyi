from olap._kernels.scalar import Kernel

any_moment: Kernel
plain_moment: Kernel
day: Kernel
year_and_week: Kernel
