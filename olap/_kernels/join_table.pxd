# The build side of a hash join. A row's header links it to the next row of its chain.
cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from olap._kernels.join_partitions cimport Partition, Partitions
from olap._kernels.key_set cimport KeySet
from olap._kernels.memory cimport Arena, Block, Budget
from olap._kernels.pipeline cimport Run
from olap._kernels.rows cimport Keys, RowLayout, Span
from olap._kernels.vector cimport Heap, Vector


@cython.final
cdef class JoinTable:
    cdef readonly RowLayout layout
    cdef Budget budget
    cdef size_t row_size  # past `layout.size` may lie a byte that says whether the row has matched
    cdef list row_arenas
    cdef list string_arenas
    cdef vector[Span] spans
    cdef vector[uint64_t] morsels  # the one that each of `spans` came from
    cdef vector[Span] keyless_spans  # rows with a NULL key, if the join returns unmatched rows
    cdef readonly size_t count  # in `spans`
    cdef bint saw_null_key
    cdef bint saw_key  # one without a NULL. In a page, these two are about the whole side
    cdef list key_sets  # for each key; None unless it is an integer

    cdef KeySet dense_keys  # if set, the directory has a chain for each of its keys, in order
    cdef Block ranks
    cdef Block directory
    cdef int shift  # a hash's top bits choose its chain
    cdef bint is_unique  # known to have one row for each key

    cdef readonly Partitions overflow  # for the rows if memory is short; None if they must stay
    cdef size_t buffer_size  # what a worker then gathers before it writes
    cdef int64_t held  # bytes that the workers have stored, and will need for a directory
    cdef list index_rooms  # the workers' reservations for the directory
    cdef int64_t overflows  # not 0 once the rows go to disk, all of them
    cdef Run run  # of some worker, for its cancel flag
    cdef Block page  # rows that were read back from disk; None in the table that was built

    # Replace the rows by those of `Partition.read`.
    cdef int read_rows(self, Partition rows, size_t first, size_t size, Run run) except -1 nogil
    # Read a field of some rows.
    cdef int load(
        self, Vector* out, size_t field, char** rows, size_t count, Heap* heap
    ) except -1 nogil

    # Write the rows of `keys`, among those where `valid` is 1, that may match, and their chains.
    # Returns how many. The chains of a dense table hold nothing but matches.
    cdef int64_t look_up(
        self, const Keys* keys, const uint8_t* valid, size_t count, uint32_t* rows, char** chains,
        Heap* heap,
    ) except -1 nogil
    # Like `look_up` without the chains, for a dense table.
    cdef int64_t look_up_dense(
        self, const Keys* keys, const uint8_t* valid, size_t count, uint32_t* rows, Heap* heap
    ) except -1 nogil

    cdef int64_t* load_integers(
        self, size_t key, char** rows, size_t count, Heap* heap
    ) except NULL nogil
    cdef int link_span(self, Span span, bint contended, Heap* heap) except -1 nogil


# Which rows have no NULL in a key that is compared with `=`. NULL if that is all of them.
cdef int find_usable(
    uint8_t** out, RowLayout layout, const Vector* keys, size_t count, Heap* heap
) except -1 nogil


cdef inline char* next_in_chain(const char* row) noexcept nogil:
    return (<char**>row)[0]
