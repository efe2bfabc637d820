# What every join's probe shares, however it finds its pairs.
cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libcpp.vector cimport vector

from olap._kernels.join_table cimport JoinTable
from olap._kernels.memory cimport Arena
from olap._kernels.pipeline cimport Operator
from olap._kernels.program cimport Program
from olap._kernels.rows cimport Keys
from olap._kernels.vector cimport Batch, Heap, Vector, take


# What a probe row has met so far.
cdef enum Outcome:
    NO_MATCH = 0
    MATCH = 1
    UNKNOWN = 2  # only pairs whose test was NULL


# Probe rows, each with a row of the table. With no `probe`, they are the batch's first rows.
cdef struct Pairs:
    uint32_t* probe
    char** build
    size_t count
    bint rising  # hint: `probe` rises strictly, so as many pairs as the batch has rows are those


cdef inline int take_pairs(Pairs* pairs, size_t room, Heap* heap) except -1 nogil:
    pairs.probe = <uint32_t*>take(heap, room * sizeof(uint32_t))
    pairs.build = <char**>take(heap, room * sizeof(char*))
    pairs.count, pairs.rising = 0, False
    return 0


@cython.final
cdef class PairColumns:
    cdef vector[size_t] probe
    cdef vector[size_t] build

    # With no `pairs.build`, the table's fields are NULL. One more column is left to fill.
    cdef Vector* read(
        self, JoinTable table, const Batch* batch, Pairs pairs, Heap* heap
    ) except NULL nogil


@cython.final
cdef class PairTest:
    cdef PairColumns columns
    cdef Program program

    cdef Vector* run(
        self, JoinTable table, const Batch* batch, Pairs pairs, Heap* heap
    ) except NULL nogil


cdef class Probe(Operator):
    cdef JoinTable table
    cdef Search search
    cdef Program keys
    cdef PairTest residual
    cdef PairColumns outputs
    cdef Arena pair_scratch  # emptied by each `sift`
    cdef Arena search_scratch
    cdef uint8_t* outcomes  # for each row of the batch, if the kind needs them
    cdef Vector* key_columns  # what `keys` gave for the batch
    cdef uint8_t* usable  # rows without a NULL key; NULL for all
    cdef bint has_met_duplicates
    cdef bint needs_one_match  # of a probe row, after which more change nothing
    cdef bint only_flags  # the table's rows, so that one which is flagged needs no more pairs

    # Find the batch's pairs, and `flush` them.
    cdef int walk(self, const Batch* batch, Heap* heap) except -1 nogil
    # Fill in `key_columns`, `usable`, and the equality keys.
    cdef int encode(self, Keys* keys, const Batch* batch, Heap* heap) except -1 nogil
    cdef int start_outcomes(self, size_t count, Heap* heap) except -1 nogil
    # `sift`, and then `accept`. Answers as `push`, and looks at the cancel flag.
    cdef int flush(self, const Batch* batch, Pairs pairs) except -1 nogil
    # Keep the pairs that pass the residual condition.
    cdef int sift(self, const Batch* batch, Pairs* pairs) except -1 nogil
    # Take pairs that meet every condition. There is at least one, and `pairs.probe` is not NULL.
    cdef int accept(self, const Batch* batch, Pairs pairs, Heap* heap) except -1 nogil

    cdef int walk_chains(self, const Batch* batch, Heap* heap) except -1 nogil
    cdef void prune(self, Pairs* walkers) noexcept nogil
    cdef bint match_codes(
        self, Pairs* pairs, const Keys* keys, size_t count, Heap* heap
    ) except -1 nogil
    cdef int emit_rows_with(self, Outcome outcome, const Batch* batch, Heap* heap) except -1 nogil


# A way to find pairs other than by the table's chains. All workers share it.
cdef class Search:
    # The table has been given other rows, few enough to be got ready in one go.
    cdef int index_page(self) except -1 nogil
    cdef int walk(self, Probe probe, const Batch* batch, Heap* heap) except -1 nogil
