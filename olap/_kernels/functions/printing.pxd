# What the casts to VARCHAR share. Each `write_` function returns the end of what it wrote.
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memmove, memset, strlen

from olap._kernels.functions.spans cimport view_of
from olap._kernels.scalar cimport Call
from olap._kernels.vector cimport String, keep_string


cdef extern from "<charconv>" namespace "std" nogil:
    ctypedef struct to_chars_result:
        char* ptr
    to_chars_result integer_to_chars "std::to_chars"(char* first, char* last, uint64_t value)

cdef enum:
    LONGEST = 96  # an interval with every part at its most negative takes 70 bytes

ctypedef char* (*Writer)(char* to, const Call* call, size_t row) noexcept nogil


cdef inline int64_t write_rows(Call* call, Writer write) except -1 nogil:
    cdef String* out = <String*>call.out.data
    cdef char[LONGEST] text
    cdef size_t row
    for row in range(call.count):
        out[row] = view_of(text, write(text, call, row))
        keep_string(&out[row], call.heap)
    return 0


cdef inline char* write_text(char* to, const char* text) noexcept nogil:
    memcpy(to, text, strlen(text))
    return to + strlen(text)


cdef inline char* write_digits(char* to, uint64_t value, int least) noexcept nogil:
    """With zeros in front, up to `least` digits."""
    cdef int size = integer_to_chars(to, to + 20, value).ptr - to
    if size >= least:
        return to + size
    memmove(to + least - size, to, size)
    memset(to, c"0", least - size)
    return to + least
