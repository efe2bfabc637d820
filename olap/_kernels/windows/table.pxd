# The input of a window in its order: one vector for each column, and where partitions and groups
# of peers begin. No column is nested.
cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset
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


# How a row's key differs from the one before.
cdef enum:
    PEER = 0
    NEW_GROUP = 1
    NEW_PARTITION = 2


# What is missing of a table that slides along one partition. All zeros for any other.
cdef struct Margins:
    size_t rows_before
    size_t groups_before  # the first row's
    size_t peers_before  # of the first row
    size_t rows_after
    size_t peers_after  # of the last row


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
    cdef uint8_t* changes
    cdef list numberings
    cdef Margins margins
    cdef bint is_lasting  # if not, its strings last only for the evaluators
    cdef int64_t morsels_read

    # How many of a key's first `size` bytes are its partition's.
    cdef size_t partition_length(self, const char* key, size_t size) noexcept nogil
    cdef uint8_t change_between(self, const String* before, const String* key) noexcept nogil
    cdef Stretches number(self, uint8_t least_change) except *


# Fail if a table cannot have so many rows.
cdef int check_count(size_t count) except -1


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


cdef inline void put_rows(Vector target, const Vector* source, size_t count) noexcept nogil:
    memcpy(target.data, source.data, count * target.width)
    if source.valid != NULL:
        memcpy(target.valid, source.valid, count)
    elif target.valid != NULL:
        memset(target.valid, 1, count)
