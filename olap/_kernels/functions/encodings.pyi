from olap._kernels.scalar import Kernel

to_digits: Kernel
integer_to_digits: Kernel
from_digits: Kernel
to_base: Kernel
to_base64: Kernel
from_base64: Kernel
url_encode: Kernel
url_decode: Kernel
to_text: Kernel
to_bytes: Kernel
