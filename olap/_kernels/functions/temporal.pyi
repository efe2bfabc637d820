from olap._kernels.scalar import Kernel

shift_date: Kernel
shift_time: Kernel
shift_timestamp: Kernel
date_at_time: Kernel
days_between: Kernel
interval_between: Kernel
add_intervals: Kernel
negate_interval: Kernel
repeat_interval: Kernel
normalize_interval: Kernel
stretch_interval: Kernel
divide_interval: Kernel
refine_timestamp: Kernel
coarsen_timestamp: Kernel
whole_microseconds: Kernel
date_to_timestamp: Kernel
timestamp_to_date: Kernel
nanoseconds_to_date: Kernel
timestamp_to_time: Kernel
nanoseconds_to_time: Kernel
