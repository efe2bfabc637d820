from olap._kernels.scalar import Kernel

wall_of_instant: Kernel
instant_of_wall: Kernel
cast_instant: Kernel
cast_wall: Kernel
offset_of_instant: Kernel
start_of_minute: Kernel
shift_instant: Kernel
series_of_instants: Kernel
time_with_offset: Kernel
zoned_time_of_instant: Kernel
clock_of_zoned_time: Kernel
offset_of_zoned_time: Kernel
shift_zoned_time: Kernel
time_in_zone: Kernel
time_at_offset: Kernel
date_at_zoned_time: Kernel

def loop_address(cast: Kernel) -> int: ...
