"""The functions of whole numbers in `include/integer_maths.h`."""

from olap._kernels.scalar cimport ScalarLoop, kernel, physical_code


cdef extern from "integer_maths.h" namespace "olap::integer_maths":
    ScalarLoop find(const char* name, int physical)


def loop(str name, physical):
    """The kernel of the named operation, for arguments of that physical type."""
    return kernel(find(name.encode(), physical_code(physical)))
