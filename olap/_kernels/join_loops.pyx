"""The joins that try every pair. Each row of the table meets a whole batch of probe rows."""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from olap._kernels.join_operands cimport as_operands
from olap._kernels.join_probe cimport MATCH, Pairs, Probe, Search, take_pairs
from olap._kernels.pipeline cimport ENOUGH, MORE, take_columns
from olap._kernels.rows cimport Keys, Span, point_to
from olap._kernels.selection cimport and_masks, select_rows
from olap._kernels.vector cimport (
    STRING, Batch, Heap, String, Vector, compare_strings, take,
)


# The probe rows that may still gain by a match.
cdef struct Live:
    uint32_t* rows
    uint8_t* mask
    size_t count


cdef int start_live(Live* live, size_t count, Heap* heap) except -1 nogil:
    live.mask = <uint8_t*>memset(take(heap, count), 1, count)
    live.rows = <uint32_t*>take(heap, count * sizeof(uint32_t))
    live.count = select_rows(live.mask, count, 0, live.rows)
    return 0


cdef inline void add_pairs(
    Pairs* pairs, const uint32_t* rows, size_t count, char* partner
) noexcept nogil:
    cdef char** build = pairs.build + pairs.count
    cdef size_t index
    memcpy(pairs.probe + pairs.count, rows, count * sizeof(uint32_t))
    for index in range(count):
        build[index] = partner
    pairs.rising = pairs.count == 0
    pairs.count += count


cdef int empty_pairs(Probe probe, const Batch* batch, Pairs* pairs, Live* live) except -1 nogil:
    cdef int status = probe.flush(batch, pairs[0])
    cdef const uint8_t* outcomes = probe.outcomes
    cdef uint8_t* mask = live.mask
    cdef size_t count = batch.count, row
    pairs.count = 0
    if probe.needs_one_match:
        for row in range(count):
            mask[row] = outcomes[row] != MATCH
        live.count = select_rows(mask, count, 0, live.rows)
    return status


cdef inline bint is_settled(Probe probe, const char* row) noexcept nogil:
    return probe.only_flags and row[probe.table.layout.size]


@cython.final
cdef class BlockwiseLoop(Search):
    """Offers all pairs to the residual condition, which may be any. Without one: a cross join."""

    cdef int walk(self, Probe probe, const Batch* batch, Heap* heap) except -1 nogil:
        cdef size_t room = probe.run.vector_size, span, index
        cdef Live live
        cdef Pairs pairs
        cdef char* row
        start_live(&live, batch.count, heap)
        take_pairs(&pairs, room, heap)
        for span in range(probe.table.spans.size()):
            for index in range(probe.table.spans[span].count):
                row = probe.table.spans[span].first + index * probe.table.row_size
                if is_settled(probe, row):
                    continue
                add_pairs(&pairs, live.rows, live.count, row)
                if pairs.count + live.count > room:
                    if empty_pairs(probe, batch, &pairs, &live) == ENOUGH:
                        return ENOUGH
                    if live.count == 0:
                        return MORE
        return probe.flush(batch, pairs)


# When a comparison of a probe value with a value of the table is true.
cdef struct Comparison:
    size_t field
    uint8_t if_less
    uint8_t if_equal
    uint8_t if_greater
    uint8_t if_one_null
    uint8_t if_both_null


cdef void compare(
    uint8_t* out, Comparison wanted, const Vector* left, size_t count, const Vector* right,
    size_t place,
) noexcept nogil:
    """Each of `left` with one of `right`. Their data are operands."""
    cdef const uint64_t* ranks = <const uint64_t*>left.data
    cdef const uint8_t* valid = left.valid
    cdef uint64_t rank
    cdef size_t row
    cdef int order
    if right.valid != NULL and not right.valid[place]:
        memset(out, wanted.if_one_null, count)
        wanted.if_one_null = wanted.if_both_null
    elif left.physical == STRING:
        for row in range(count):
            order = compare_strings(<const String*>left.data + row, <String*>right.data + place)
            out[row] = wanted.if_less if order < 0 else wanted.if_greater
            out[row] = wanted.if_equal if order == 0 else out[row]
    else:
        rank = (<const uint64_t*>right.data)[place]
        for row in range(count):
            out[row] = (
                (<uint8_t>(ranks[row] < rank) & wanted.if_less)
                | (<uint8_t>(ranks[row] == rank) & wanted.if_equal)
                | (<uint8_t>(ranks[row] > rank) & wanted.if_greater)
            )
    for row in range(count if valid != NULL else 0):
        out[row] = out[row] if valid[row] else wanted.if_one_null


@cython.final
cdef class NestedLoop(Search):
    """Compares operands that were computed once for each row, and pairs only the rows that pass.

    `comparisons` are (the table's field, name of the comparison), one for each probe key.
    """

    cdef vector[Comparison] comparisons

    def __init__(self, comparisons):
        for field, name in comparisons:
            differs = name == "is_distinct_from"
            self.comparisons.push_back(
                Comparison(
                    field, differs or "<" in name, "=" in name, differs or ">" in name, differs, 0
                )
            )

    cdef int walk(self, Probe probe, const Batch* batch, Heap* heap) except -1 nogil:
        cdef size_t width = self.comparisons.size(), count = batch.count, found, span, place, index
        cdef uint8_t* passed = <uint8_t*>take(heap, count)
        cdef uint8_t* verdicts = <uint8_t*>take(heap, count)
        cdef uint32_t* rows = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef Vector* right
        cdef char* row
        cdef Live live
        cdef Pairs pairs
        cdef Keys no_keys
        start_live(&live, count, heap)
        take_pairs(&pairs, probe.run.vector_size, heap)
        probe.encode(&no_keys, batch, heap)
        cdef Vector* left = probe.key_columns
        for index in range(width):
            left[index].data = as_operands(&left[index], False, count, heap)
        for span in range(probe.table.spans.size()):
            right = self.load(probe, probe.table.spans[span])
            for place in range(probe.table.spans[span].count):
                row = probe.table.spans[span].first + place * probe.table.row_size
                if is_settled(probe, row):
                    continue
                for index in range(width):
                    compare(
                        verdicts, self.comparisons[index], &left[index], count, &right[index], place
                    )
                    and_masks(passed, passed if index else live.mask, verdicts, count)
                found = select_rows(passed, count, 0, rows)
                if pairs.count + found > probe.run.vector_size:
                    if empty_pairs(probe, batch, &pairs, &live) == ENOUGH:
                        return ENOUGH
                    if live.count == 0:
                        return MORE
                if found:
                    add_pairs(&pairs, rows, found, row)
            if probe.run.is_cancelled():
                return ENOUGH
        return probe.flush(batch, pairs)

    cdef Vector* load(self, Probe probe, Span span) except NULL nogil:
        cdef Heap* heap = &probe.search_scratch.heap
        cdef size_t index
        probe.search_scratch.reset()
        cdef Vector* columns = take_columns(heap, self.comparisons.size())
        cdef char** rows = point_to(span, probe.table.row_size, heap)
        for index in range(self.comparisons.size()):
            probe.table.layout.load(
                &columns[index], self.comparisons[index].field, rows, span.count, heap
            )
            columns[index].data = as_operands(&columns[index], False, span.count, heap)
        return columns
