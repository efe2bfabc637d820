# Where operators put what does not fit in memory.
cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from olap._kernels.memory cimport Block, Budget
from olap._kernels.rows cimport RowLayout, Span


# One operator's file, which its workers share. It has no name, so it cannot outlive the process.
@cython.final
cdef class SpillFile:
    cdef Budget budget
    cdef object directory
    cdef object owner
    cdef object file
    cdef object opening
    cdef int64_t descriptor
    cdef readonly int64_t size

    # Whether memory is short, and writing out the `held` bytes would be a relief.
    cdef bint is_due(self, int64_t held) noexcept nogil
    # Returns where the bytes went.
    cdef int64_t append(self, const char* data, size_t size) except -1 nogil
    cdef int read(self, int64_t offset, char* out, size_t size) except -1 nogil
    # Give back the disk space of bytes that will not be read again.
    cdef void discard(self, int64_t offset, size_t size) noexcept nogil


# Rows in a file, followed by the bytes of their long strings.
cdef struct Chunk:
    int64_t offset
    size_t size
    size_t count


# Writes rows of one layout to a file, and reads them back. One for each worker.
@cython.final
cdef class RowSpiller:
    cdef SpillFile file
    cdef Block buffer
    cdef size_t row_size
    cdef vector[size_t] strings  # their offsets in a row

    # Appends to `chunks` one or more, each of about `chunk_size` bytes or of one row.
    cdef int write(
        self, char** rows, size_t count, size_t chunk_size, vector[Chunk]& chunks
    ) except -1 nogil
    # `out` has room for `chunk.size` bytes, and holds the strings too: they do not last.
    cdef int read(self, Chunk chunk, char* out, Span* rows) except -1 nogil
