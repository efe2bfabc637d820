from olap._kernels.scalar import Kernel

PART_NAMES: list[str]
part: Kernel
without_part: Kernel
port: Kernel
parameter_named: Kernel
without_parameter: Kernel
parameters: Kernel
hierarchy: Kernel
registered_domain: Kernel
