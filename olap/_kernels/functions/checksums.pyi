from olap._kernels.scalar import Kernel

city: Kernel
sip: Kernel
xxhash32: Kernel
xxhash64: Kernel
half_md5: Kernel
crc: Kernel
integer_hash32: Kernel
