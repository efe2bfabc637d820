"""Compile the hottest loops of a query to native code, if the extra `jit` is installed.

Only `machine` imports llvmlite, and it is not imported before the first compile.
"""

from olap.jit.cache import is_installed
from olap.jit.sites import USES, Jit

__all__ = ["USES", "Jit", "is_installed"]
