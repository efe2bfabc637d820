"""Find the frames of a window's rows."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memset

from olap._kernels.scalar cimport is_valid
from olap._kernels.vector cimport Vector, int128
from olap._kernels.windows.numbers cimport ordinal
from olap._kernels.windows.table cimport stretch_at

from olap.errors import DataError

UNITS = ("ROWS", "RANGE", "GROUPS")
EDGES = ("UNBOUNDED PRECEDING", "PRECEDING", "CURRENT ROW", "FOLLOWING", "UNBOUNDED FOLLOWING")
EXCLUSIONS = ("NO OTHERS", "CURRENT ROW", "GROUP", "TIES")

cdef enum:
    ROWS, RANGE, GROUPS
cdef enum:
    FIRST, PRECEDING, CURRENT, FOLLOWING, LAST
cdef enum:
    NOTHING, ITSELF, GROUP, TIES


cdef int refuse_offset(int unit, int edge, const char* fault) except -1 with gil:
    raise DataError(f"the offset of {UNITS[unit]} {EDGES[edge]} cannot be {fault.decode()}")


# A search for the first row whose key is past `limit`, or also at it.
cdef struct Search:
    const Vector* keys
    int128 limit
    bint descending
    bint passes_equals


cdef inline bint lies_before(const Search* search, size_t row) noexcept nogil:
    cdef int128 key = ordinal(search.keys, row)
    if key == search.limit:
        return search.passes_equals
    return (key < search.limit) != search.descending


cdef inline size_t gallop(const Search* search, Extent within, size_t hint) noexcept nogil:
    """Costs the logarithm of the answer's distance past `hint`."""
    cdef size_t low = within.begin, high = within.end, step = 1, middle
    if low < hint <= high and lies_before(search, hint - 1):
        low = hint
        while low + step <= high and lies_before(search, low + step - 1):
            low += step
            step *= 2
        high = min(high, low + step - 1)
    while low < high:
        middle = (low + high) // 2
        if lies_before(search, middle):
            low = middle + 1
        else:
            high = middle
    return low


cdef inline void set_edge(Frame* frame, bint is_end, size_t row) noexcept nogil:
    if is_end:
        frame.pieces[0].end = row
    else:
        frame.pieces[0].begin = row


cdef inline uint32_t clamp(uint32_t row, Extent extent) noexcept nogil:
    return min(max(row, extent.begin), extent.end)


@cython.final
cdef class Framer:
    """A bound is (edge, column or -1, distance). `key` is (column or -1, descending)."""

    def __init__(self, WindowTable table not None, unit, start, end, exclusion, key):
        self.table, self.unit = table, UNITS.index(unit)
        self.exclusion = EXCLUSIONS.index(exclusion)
        self.start = Bound(EDGES.index(start[0]), start[1], start[2])
        self.end = Bound(EDGES.index(end[0]), end[1], end[2])
        self.key, self.descending = key
        self.piece_count = 1 if self.exclusion == NOTHING else 3

    cdef int find(self, Frame* out, size_t first, size_t count) except -1 nogil:
        cdef size_t index
        cdef uint32_t row
        cdef Extent whole, gap
        memset(out, 0, count * sizeof(Frame))
        self.find_edges(out, self.start, False, first, count)
        self.find_edges(out, self.end, True, first, count)
        for index in range(count if self.floor else 0):
            out[index].pieces[0].begin = min(self.floor, self.table.count)
        for index in range(count):
            out[index].pieces[0].end = max(out[index].pieces[0].begin, out[index].pieces[0].end)
        for index in range(count if self.exclusion != NOTHING else 0):
            row, whole = first + index, out[index].pieces[0]
            gap = Extent(row, row + 1)
            if self.exclusion != ITSELF:
                gap = stretch_at(self.table.groups, row)
            out[index].pieces[0].end = clamp(gap.begin, whole)
            out[index].pieces[1] = Extent(
                clamp(row, whole), clamp(row + (self.exclusion == TIES), whole)
            )
            out[index].pieces[2] = Extent(clamp(gap.end, whole), whole.end)
        return 0

    cdef int find_edges(
        self, Frame* out, Bound bound, bint is_end, size_t first, size_t count
    ) except -1 nogil:
        cdef size_t index
        cdef Extent extent
        if bound.edge == FIRST or bound.edge == LAST:
            for index in range(count):
                extent = stretch_at(self.table.partitions, first + index)
                set_edge(&out[index], is_end, extent.end if bound.edge == LAST else extent.begin)
            return 0
        if self.unit == RANGE and bound.edge != CURRENT:
            return self.search_edges(out, bound, is_end, first, count)
        return self.count_edges(out, bound, is_end, first, count)

    cdef int count_edges(
        self, Frame* out, Bound bound, bint is_end, size_t first, size_t count
    ) except -1 nogil:
        """Edges that lie some number of rows or groups away."""
        cdef const Vector* distances = NULL
        cdef const uint32_t* group_of = self.table.groups.of_row
        cdef int64_t distance = bound.distance, step, low, high
        cdef size_t index, row
        cdef Extent partition
        if bound.column >= 0:
            distances = &self.table.columns[bound.column]
        for index in range(count):
            row = first + index
            if distances != NULL and is_valid(distances, row):
                distance = (<const int64_t*>distances.data)[row]
            elif distances != NULL:
                distance = 0 if self.unit == GROUPS else refuse_offset(ROWS, bound.edge, "NULL")
            if distance < 0:
                refuse_offset(self.unit, bound.edge, "negative")
            step = min(distance, <int64_t>1 << 32)
            step = (-step if bound.edge == PRECEDING else step) + is_end
            partition = stretch_at(self.table.partitions, row)
            if self.unit == ROWS:
                low, high = partition.begin, partition.end
                row = min(max(<int64_t>row + step, low), high)
            else:
                low, high = group_of[partition.begin], group_of[partition.end - 1] + 1
                row = self.table.groups.starts[min(max(<int64_t>group_of[row] + step, low), high)]
            set_edge(&out[index], is_end, row)
        return 0

    cdef int search_edges(
        self, Frame* out, Bound bound, bint is_end, size_t first, size_t count
    ) except -1 nogil:
        """Edges at a value of the key. Where either is NULL, the row's peers give the edge."""
        cdef const Vector* limits = &self.table.columns[bound.column]
        cdef Search search = Search(&self.table.columns[self.key], 0, self.descending, is_end)
        cdef size_t index, row, edge = 0
        cdef int128 own
        cdef Extent extent
        for index in range(count):
            row = first + index
            if not (is_valid(search.keys, row) and is_valid(limits, row)):
                extent = stretch_at(self.table.groups, row)
                set_edge(&out[index], is_end, extent.end if is_end else extent.begin)
                continue
            search.limit, own = ordinal(limits, row), ordinal(search.keys, row)
            if own != search.limit and (
                ((own < search.limit) != self.descending) != (bound.edge == FOLLOWING)
            ):
                refuse_offset(RANGE, bound.edge, "negative")
            extent = stretch_at(self.table.partitions, row)
            if not is_valid(search.keys, extent.begin):
                extent.begin = stretch_at(self.table.groups, extent.begin).end
            elif not is_valid(search.keys, extent.end - 1):
                extent.end = stretch_at(self.table.groups, extent.end - 1).begin
            edge = gallop(&search, extent, edge)
            set_edge(&out[index], is_end, edge)
        return 0
