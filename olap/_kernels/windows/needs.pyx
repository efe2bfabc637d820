"""How far around a row each kind of window function looks."""

cimport cython

from olap._kernels.scalar cimport is_valid
from olap._kernels.vector cimport Vector
from olap._kernels.windows.evaluation cimport Evaluator, argument
from olap._kernels.windows.frames cimport Frame

from olap.errors import OperationalError


cdef enum:
    CHUNK = 256


cdef class Need:
    cdef Py_ssize_t first_unsettled(self, size_t first) except -1 nogil:
        return first

    cdef Py_ssize_t first_needed(self, size_t row) except -1 nogil:
        return 0

    cdef int check(self, Extent rows) except -1 nogil:
        return 0

    cdef int drop(self, size_t count) except -1 nogil:
        return 0

    cdef void end_partition(self) noexcept nogil:
        pass


@cython.final
cdef class Neighbour(Need):
    """The row that is `step` rows on, or back if that is negative. NULLs may not count."""

    cdef Evaluator call
    cdef size_t before
    cdef size_t after

    def __init__(self, Evaluator call not None, step):
        self.call, self.before, self.after = call, max(-step, 0), max(step, 0)

    cdef Py_ssize_t first_unsettled(self, size_t first) except -1 nogil:
        return max(first, self.go_back(self.call.table.count, self.after))

    cdef Py_ssize_t first_needed(self, size_t row) except -1 nogil:
        return self.go_back(row, self.before)

    cdef size_t go_back(self, size_t row, size_t steps) noexcept nogil:
        if not self.call.skips_nulls:
            return row - min(row, steps)
        cdef const Vector* values = argument(self.call, 0)
        while row and steps:
            row -= 1
            steps -= is_valid(values, row)
        return row


cdef inline size_t end_of(const Frame* frame) noexcept nogil:
    return max(frame.pieces[0].end, frame.pieces[2].end)


cdef int refuse_jump() except -1 with gil:
    raise OperationalError(
        "out of memory: a window's partition does not fit in memory_limit, and its frames move "
        "backwards. Raise it with SET memory_limit."
    )


cdef class MovingFrame(Need):
    """The rows of a frame whose edges move forwards."""

    cdef Evaluator call

    def __init__(self, Evaluator call not None):
        self.call = call

    cdef size_t first_read(self, const Frame* frame) noexcept nogil:
        return frame.pieces[0].begin

    cdef Py_ssize_t first_unsettled(self, size_t first) except -1 nogil:
        cdef Frame frames[CHUNK]
        cdef size_t end = self.call.table.count, count, index
        while first < end:
            count = min(<size_t>CHUNK, end - first)
            self.call.framer.find(frames, first, count)
            for index in range(count):
                if end_of(&frames[index]) == end:
                    return first + index
            first += count
        return end

    cdef Py_ssize_t first_needed(self, size_t row) except -1 nogil:
        cdef Frame frame
        self.call.framer.find(&frame, row, 1)
        cdef size_t first = min(self.first_read(&frame), row)
        # Some more, since a month before one instant can be earlier than a month before the last.
        return first - min(first, (row - first) // 4)

    cdef int check(self, Extent rows) except -1 nogil:
        cdef Frame frames[CHUNK]
        cdef size_t count, index
        while rows.begin < rows.end:
            count = min(<size_t>CHUNK, rows.end - rows.begin)
            self.call.framer.find(frames, rows.begin, count)
            for index in range(count):
                if self.first_read(&frames[index]) == 0:
                    refuse_jump()
            rows.begin += count
        return 0


@cython.final
cdef class GrowingFrame(MovingFrame):
    """A frame from the partition's start, for a call that carries what it needs of dropped rows."""

    cdef size_t first_read(self, const Frame* frame) noexcept nogil:
        return end_of(frame)

    cdef int drop(self, size_t count) except -1 nogil:
        return self.call.carry(count)

    cdef void end_partition(self) noexcept nogil:
        self.call.forget()
