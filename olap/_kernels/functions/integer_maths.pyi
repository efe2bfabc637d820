from olap._kernels.scalar import Kernel
from olap.types import Physical

def loop(name: str, physical: Physical) -> Kernel: ...
