from olap._kernels.scalar import Kernel

unchanged: Kernel
all_null: Kernel
fields: Kernel
elements: Kernel
fields_to_text: Kernel
elements_to_text: Kernel

def step(
    source: int, cast: Kernel, parameters: bytes, before: bytes = b"", after: bytes = b""
) -> bytes: ...
