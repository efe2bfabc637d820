from olap._kernels.scalar import Kernel

part_of_date: Kernel
part_of_timestamp: Kernel
part_of_nanoseconds: Kernel
part_of_time: Kernel
part_of_interval: Kernel
seconds_of_ticks: Kernel
seconds_of_interval: Kernel
truncate_timestamp: Kernel
truncate_interval: Kernel
make_date: Kernel

def part_code(name: str) -> bytes: ...
