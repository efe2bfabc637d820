from olap._kernels.scalar import Kernel
from olap.types import Physical

def loop(name: str, source: Physical, target: Physical) -> Kernel: ...
