from olap._kernels.scalar import Kernel

part_of_date: Kernel
part_of_timestamp: Kernel
nanosecond: Kernel
part_of_time: Kernel
part_of_interval: Kernel
truncate_timestamp: Kernel
truncate_interval: Kernel
last_day: Kernel

def part_code(name: str) -> bytes: ...
