# Sort rows by the order-preserving bytes of their key, a String that follows the row's header.
from libc.stdint cimport int64_t, uint64_t

from olap._kernels.rows cimport HEADER
from olap._kernels.vector cimport String


cdef struct Entry:
    uint64_t prefix  # the key's first eight bytes, as a number
    char* row


# Stable. `spare` has room for `count` entries. Stops early, unsorted, if `cancelled` is raised.
# No key begins another, once `unwritten` zero bytes are thought after each.
cdef void sort_entries(
    Entry* entries, Entry* spare, size_t count, const int64_t* cancelled, size_t unwritten
) noexcept nogil

# Eight bytes of a key from `depth` on, padded with zeros.
cdef uint64_t key_word(const String* key, size_t depth) noexcept nogil


cdef inline const String* key_of(const char* row) noexcept nogil:
    return <const String*>(row + HEADER)
