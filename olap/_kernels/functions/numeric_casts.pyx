"""The casts of `include/numeric_casts.h`."""

from olap._kernels.scalar cimport ScalarLoop, kernel, physical_code


cdef extern from "numeric_casts.h" namespace "olap::numeric_casts":
    ScalarLoop find(const char* name, int source, int target)


def loop(str name, source, target):
    """The kernel of the named kind of cast, between two physical types."""
    return kernel(find(name.encode(), physical_code(source), physical_code(target)))
