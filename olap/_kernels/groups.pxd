# One worker's groups: rows of a RowLayout with the hash in the header, then zeroed state.
cimport cython
from libc.stdint cimport int64_t, uint64_t

from olap._kernels.memory cimport Arena, Block, Budget
from olap._kernels.rows cimport Keys, Range, RowLayout
from olap._kernels.vector cimport Heap, Vector


cdef enum:
    BUCKETS = 256  # of a two-level table, chosen by the top byte of the hash


cdef struct Page:
    Page* previous
    size_t capacity  # rows, which follow; every page but a bucket's last is full


cdef struct Bucket:
    char* next
    char* end
    Page* last
    size_t capacity  # of all its pages


cdef enum Method:
    DIRECT  # an array of rows, indexed by a one-word key of small range
    HASHED
    APPENDING  # every input row gets a new row, and the merge finds the duplicates
    ASCENDING  # no one-word key has been below the one before it, so there is no index


@cython.final
cdef class Groups:
    cdef RowLayout layout
    cdef Budget budget
    cdef size_t row_size
    cdef Arena pages
    cdef Arena strings
    cdef Bucket buckets[BUCKETS]
    cdef uint64_t bucket_mask  # 0 while single-level
    cdef size_t count  # of rows
    cdef bint may_repeat  # a key may have several rows
    cdef bint unbounded  # the index grows with the groups, so that no key gets a second row

    cdef Method method
    cdef Block index
    cdef Block spare_index
    cdef size_t index_size
    cdef size_t indexed  # rows that the index holds
    cdef size_t looked_up  # input rows since the index was last emptied
    cdef size_t append_until  # the `count` at which hashing is tried again
    cdef int64_t direct_low
    cdef Range key_range

    # The row of each key, made if it is new. The pointers hold until the next call.
    cdef char** find(self, const Keys* keys, size_t count, Heap* heap) except NULL nogil
    # The same for key columns. Strings with codes are looked up once for each code.
    cdef char** find_columns(
        self, const Vector* columns, size_t count, Heap* heap
    ) except NULL nogil
    # Forget all groups, and keep the memory.
    cdef int clear(self) except -1 nogil
    cdef size_t bucket_count(self, size_t bucket) noexcept nogil
    # Write pointers to a bucket's rows, oldest first, and return how many.
    cdef size_t list_rows(self, size_t bucket, char** out) noexcept nogil
    cdef int go_two_level(self) except -1 nogil
    # Add copies of rows, which the index does not learn of.
    cdef int copy_rows(self, char** rows, size_t count) except -1 nogil
    # Hash every row anew, with room for `extra` more. No key may have two rows.
    cdef int index_all(self, size_t extra) except -1 nogil

    cdef int add_page(self, Bucket* bucket) except -1 nogil
    cdef int prepare(self, const Keys* keys, size_t count) except -1 nogil
    cdef int cover_range(self, Range wanted) except -1 nogil
    cdef int grow_index(self, size_t extra) except -1 nogil
    cdef int empty_index(self, size_t room) except -1 nogil


# A slot of a hash index is 16 bits of the hash above a 48-bit pointer, or 0.
cdef inline uint64_t salt_of(uint64_t hash_) noexcept nogil:
    return hash_ >> 40 << 48


cdef inline char* row_of(uint64_t slot) noexcept nogil:
    return <char*>(slot << 16 >> 16)


cdef inline uint64_t hash_of(const char* row) noexcept nogil:
    return (<const uint64_t*>row)[0]


cdef inline size_t slots_for(size_t rows) noexcept nogil:
    """A power of two that leaves at least half of the slots empty."""
    cdef size_t size = 64
    while size < 2 * rows:
        size *= 2
    return size
