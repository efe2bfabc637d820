# A shape says how each part of a type is read from JSON, or written as it. It is a tree of words:
# its form, whether it may be NULL, its size in words, the size and bytes of its name, its children.
from libc.stdint cimport int64_t

from olap._kernels.functions.spans cimport Span

# In the order of `olap.functions.json.shapes.Form`.
cdef enum:
    PRESENCE
    LENGTH
    ARRAY_LENGTH
    SORT
    KEY
    SOURCE
    SCALAR_SOURCE
    TEXT
    CAST_TEXT
    NUMERAL
    WHOLE_NUMERAL
    TRUTH_NUMERAL
    NUMBER
    NUMBER_OR_TRUTH
    TRUTH
    ELEMENTS
    KEYS
    ENTRIES
    SUITED_ENTRIES
    FIELDS
    POSITIONS


cdef inline bint is_nullable(const int64_t* shape) noexcept nogil:
    return shape[1]


cdef inline const int64_t* next_shape(const int64_t* shape) noexcept nogil:
    return shape + shape[2]


cdef inline Span name_of(const int64_t* shape) noexcept nogil:
    return Span(<const char*>(shape + 4), <const char*>(shape + 4) + shape[3])


cdef inline const int64_t* inner_shape(const int64_t* shape) noexcept nogil:
    return shape + 4 + (shape[3] + 7) // 8
