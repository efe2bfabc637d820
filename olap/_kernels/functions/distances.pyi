from olap._kernels.scalar import Kernel

days_apart: Kernel
boundaries_apart: Kernel
whole_micros: Kernel
whole_days: Kernel
whole_months: Kernel
interval_between_instants: Kernel
age: Kernel
bucket: Kernel
