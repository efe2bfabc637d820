# The input of a window in its order: one vector for each column, and where partitions and groups
# of peers begin. No column is nested.
cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libcpp.vector cimport vector

from olap._kernels.memory cimport Arena, Block
from olap._kernels.vector cimport String, Vector


# The rows from `begin` up to, and not including, `end`.
cdef struct Extent:
    uint32_t begin
    uint32_t end


# A division of all rows into stretches. `starts` ends with the number of rows.
cdef struct Stretches:
    uint32_t* of_row
    uint32_t* starts


cdef struct KeyPart:
    bint nullable
    size_t width  # 0 for a string


@cython.final
cdef class WindowTable:
    cdef Arena arena
    cdef Vector* columns
    cdef size_t width
    cdef size_t count
    cdef Stretches partitions
    cdef Stretches groups
    cdef vector[KeyPart] partition_key
    cdef vector[size_t] range_starts
    cdef vector[String] first_keys  # of each range
    cdef vector[String] last_keys
    cdef uint8_t* changes  # how each row's key differs from the one before
    cdef list numberings

    cdef uint8_t change_between(self, const String* before, const String* key) noexcept nogil
    cdef Stretches number(self, uint8_t least_change) except *


cdef inline Extent stretch_at(Stretches stretches, size_t row) noexcept nogil:
    cdef const uint32_t* start = stretches.starts + stretches.of_row[row]
    return Extent(start[0], start[1])


cdef inline Vector rows_from(const Vector* column, size_t first) noexcept nogil:
    """The rows of a table's column from `first` on."""
    cdef Vector rest = column[0]
    rest.data = <char*>rest.data + first * rest.width
    if rest.valid != NULL:
        rest.valid += first
    return rest
