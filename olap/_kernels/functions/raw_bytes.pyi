from olap._kernels.scalar import Kernel

low_bytes: Kernel
significant_bytes: Kernel
from_latin1: Kernel
format_ipv4: Kernel
parse_ipv4: Kernel
