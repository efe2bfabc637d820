# Room for a string or a list that a kernel makes, whose size must fit in 32 bits.
from libc.stdint cimport UINT32_MAX

from olap._kernels.vector cimport Heap, take_bytes


cdef inline int check_size(size_t size) except -1 nogil:
    if size > UINT32_MAX:
        with gil:
            from olap.errors import DataError

            raise DataError(f"a string or list of {size} bytes or elements is too long")
    return 0


cdef inline char* take_text(Heap* heap, size_t size) except NULL nogil:
    check_size(size)
    return take_bytes(heap, size)
