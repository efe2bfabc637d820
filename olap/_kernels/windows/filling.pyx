"""Fill the gaps in a column from the line through the nearest known points."""

cimport cython
from libc.math cimport fabsl, isfinite, roundl, truncl
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

from olap._kernels.scalar cimport is_valid
from olap._kernels.vector cimport FLOAT32, FLOAT64, Heap, Vector, allocate, int128, take
from olap._kernels.windows.evaluation cimport Evaluator, argument, rank_of
from olap._kernels.windows.numbers cimport ordinal
from olap._kernels.windows.table cimport Extent, rows_from, stretch_at


cdef inline long double number_at(const Vector* column, size_t row) noexcept nogil:
    if column.physical == FLOAT64:
        return (<const double*>column.data)[row]
    if column.physical == FLOAT32:
        return (<const float*>column.data)[row]
    return <long double>ordinal(column, row)


@cython.final
cdef class Fill(Evaluator):
    """The call's one order key is the x-axis.

    `limits` are the least and greatest result, and keys as large as `infinity` have no place on it.
    """

    cdef long double least
    cdef long double greatest
    cdef long double infinity
    cdef uint32_t* points  # the rows that have both a key and a value, in order
    cdef uint32_t* points_before  # by rank

    def __init__(self, table, call, limits, infinity):
        Evaluator.__init__(self, table, call)
        self.least, self.greatest = exact(limits[0]), exact(limits[1])
        self.infinity = exact(infinity)

    cdef inline bint has_key(self, size_t row) noexcept nogil:
        cdef const Vector* keys = &self.table.columns[self.order[0].column]
        return is_valid(keys, row) and fabsl(number_at(keys, row)) < self.infinity

    cdef int prepare(self) except -1 nogil:
        cdef size_t size = self.span.end - self.span.begin, found = 0, rank, row
        self.rank_span(&self.ranking, self.order)
        self.points = <uint32_t*>take(&self.arena.heap, size * sizeof(uint32_t))
        self.points_before = <uint32_t*>take(&self.arena.heap, (size + 1) * sizeof(uint32_t))
        for rank in range(size):
            row = self.ranking.rows[rank]
            self.points_before[rank], self.points[found] = found, row
            found += is_valid(argument(self, 0), row) and self.has_key(row)
        self.points_before[size] = found
        return 0

    cdef int evaluate(self, Vector* out, size_t first, size_t count, Heap* heap) except -1 nogil:
        cdef Vector values = rows_from(argument(self, 0), first)
        cdef size_t index
        allocate(out, &values, count, heap)
        memcpy(out.data, values.data, count * out.width)
        out.valid = <uint8_t*>take(heap, count)
        for index in range(count):
            out.valid[index] = is_valid(&values, index) or (
                self.has_key(first + index)
                and self.estimate(<char*>out.data + index * out.width, first + index)
            )
        return 0

    cdef bint estimate(self, char* out, size_t row) noexcept nogil:
        cdef const Vector* keys = &self.table.columns[self.order[0].column]
        cdef const Vector* values = argument(self, 0)
        cdef Extent partition = stretch_at(self.table.partitions, row)
        cdef size_t first = self.points_before[partition.begin - self.span.begin]
        cdef size_t end = self.points_before[partition.end - self.span.begin]
        if first == end:
            return False
        cdef size_t after = min(max(self.points_before[rank_of(self, row)], first + 1), end - 1)
        cdef size_t low = self.points[max(after, first + 1) - 1], high = self.points[after]
        cdef long double run = number_at(keys, high) - number_at(keys, low)
        if run == 0:
            memcpy(out, <const char*>values.data + low * values.width, values.width)
            return True
        cdef long double along = number_at(keys, row) - number_at(keys, low)
        cdef long double start = number_at(values, low)
        cdef long double rise = (number_at(values, high) - start) * along / run
        if values.physical == FLOAT64:
            (<double*>out)[0] = <double>(start + rise)
            return True
        if values.physical == FLOAT32:
            (<float*>out)[0] = <float>(start + rise)
            return True
        if not (isfinite(<double>rise) and self.least <= start + roundl(rise) <= self.greatest):
            return False
        # A value between two points is cut off, and one beyond them is rounded.
        cdef bint is_between = 0 <= along / run <= 1
        cdef int128 result = ordinal(values, low) + <int128>(
            truncl(rise) if is_between else roundl(rise)
        )
        if is_between and rise != truncl(rise) and (result > 0 if rise < 0 else result < 0):
            result += 1 if rise > 0 else -1
        memcpy(out, &result, values.width)
        return True


cdef long double exact(number):
    """A double would round the limits of 64-bit integers outwards."""
    cdef double rough = number
    cdef double rest = 0 if isinstance(number, float) else number - int(rough)
    return <long double>rough + rest
