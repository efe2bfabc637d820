"""The rounding and elementary functions of `include/maths.h`."""

from olap._kernels.scalar cimport ScalarLoop, kernel, physical_code


cdef extern from "maths.h" namespace "olap::maths":
    ScalarLoop find(const char* name, int physical)


def loop(str name, physical):
    """The kernel of the named operation, for arguments of that physical type."""
    return kernel(find(name.encode(), physical_code(physical)))
