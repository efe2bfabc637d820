from olap._kernels.scalar import Kernel

seconds_of_date: Kernel
seconds_of_ticks: Kernel
seconds_of_interval: Kernel
julian_day_of_date: Kernel
julian_day_of_timestamp: Kernel
ticks_of_moment: Kernel
ticks_of_interval: Kernel
timestamp_of_count: Kernel
timestamp_of_seconds: Kernel
make_date: Kernel
make_time: Kernel
