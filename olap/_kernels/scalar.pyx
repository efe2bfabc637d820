"""The handle by which a function's declaration names its compiled loop."""

cimport cython

from olap.errors import InternalError
from olap.types import Physical

cdef dict CODES = {physical: code for code, physical in enumerate(Physical)}


@cython.final
cdef class Kernel:
    """A scalar loop, already chosen for its physical types and for this CPU."""


cdef Kernel kernel(ScalarLoop loop):
    if loop == NULL:
        raise InternalError("no kernel was compiled for these types")
    cdef Kernel handle = Kernel.__new__(Kernel)
    handle.loop = loop
    return handle


cdef int physical_code(object physical) except -1:
    return CODES[physical]
