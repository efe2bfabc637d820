from olap._kernels.scalar import Kernel

substring: Kernel
right: Kernel
position: Kernel
occurrences: Kernel
has_token: Kernel
pad: Kernel
reverse: Kernel
replace_once: Kernel
capitalise: Kernel
soundex: Kernel
first_byte: Kernel
