"""How far around a row each kind of window function looks."""

cimport cython

from olap._kernels.scalar cimport is_valid
from olap._kernels.vector cimport Vector
from olap._kernels.windows.evaluation cimport argument
from olap._kernels.windows.table cimport NEW_GROUP, NEW_PARTITION, PEER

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


cdef int carry_from(Evaluator call, size_t first) except -1:
    """The table is one partition, so no frame is looked at."""
    with nogil:
        call.open(Extent(0, call.table.count))
        if not call.run.is_cancelled():
            call.carry(Extent(first, call.table.count))
    return 0


@cython.final
cdef class GrowingFrame(MovingFrame):
    """A frame from the partition's start, for a call that carries what it needs of dropped rows.

    If it ends with the row's "peers" or "partition", rows can also be carried before their time.
    """

    def __init__(self, Evaluator call not None, end=None):
        self.call = call
        self.ends_at = {None: PEER, "peers": NEW_GROUP, "partition": NEW_PARTITION}[end]

    cdef Py_ssize_t first_unsettled(self, size_t first) except -1 nogil:
        if self.call.framer.floor >= self.call.table.count:
            return self.call.table.count
        return MovingFrame.first_unsettled(self, first)

    cdef size_t first_read(self, const Frame* frame) noexcept nogil:
        return end_of(frame)

    cdef int drop(self, size_t count) except -1 nogil:
        cdef size_t floor = self.call.framer.floor
        self.call.framer.floor -= min(floor, count)
        return self.call.carry(Extent(floor, count)) if floor < count else 0

    cdef int carry_table(self) except -1:
        carry_from(self.call, self.call.framer.floor)
        self.call.framer.floor = self.call.table.count
        return 0

    cdef int carry_ahead(self, WindowTable other) except -1:
        cdef WindowTable own = self.call.table
        self.call.table = other
        carry_from(self.call, 0)
        self.call.table = own
        self.call.framer.floor += other.count
        return 0

    cdef void end_partition(self) noexcept nogil:
        self.call.framer.floor = 0
        self.call.forget()
