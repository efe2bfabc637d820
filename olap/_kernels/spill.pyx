"""Spill files, and the form that rows take in them."""

cimport cython
from libc.errno cimport EINTR, EIO, errno
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from posix.unistd cimport pread, pwrite

from olap._kernels.atomics cimport fetch_add, load_shared
from olap._kernels.block_cache cimport BlockCache
from olap._kernels.vector cimport INLINE_LENGTH, STRING, String

import logging
import os
import threading

from olap.errors import OperationalError


cdef extern from * nogil:
    """
    #include <fcntl.h>
    #ifdef FALLOC_FL_PUNCH_HOLE
    #define punch_hole(file, offset, size) \\
        (void)!fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size)
    #else
    #define punch_hole(file, offset, size)
    #endif
    #include <pthread.h>
    #include <unistd.h>
    static void close_in_background(int descriptor) {
        auto work = [](void* file) -> void* { return close((intptr_t)file), nullptr; };
        void* file = (void*)(intptr_t)descriptor;
        pthread_t thread;
        if (pthread_create(&thread, nullptr, work, file)) work(file);
        else pthread_detach(thread);
    }
    """
    const int F_DUPFD_CLOEXEC
    int fcntl(int descriptor, int command, int argument)
    void close_in_background(int descriptor)
    void punch_hole(int descriptor, int64_t offset, size_t size)


# Shares of the memory limit. What is left above the first is for batches in flight, for tables that
# double, and for what pyarrow holds.
cdef double SHORT_OF_MEMORY = 0.55
cdef double WORTH_WRITING = 1 / 32.0
# Freeing a file's pages takes half a second a gigabyte, which an interrupt must not wait for.
cdef int64_t SLOW_TO_CLOSE = 64 << 20

_log = logging.getLogger("olap.spills")


@cython.final
cdef class SpillFile:
    """It is made on the first write. `owner` names the operator, for the log and for errors."""

    def __init__(self, Budget budget not None, str directory, str owner):
        self.budget, self.directory, self.owner = budget, directory, owner
        self.opening = threading.Lock()
        self.descriptor = -1

    def __dealloc__(self):
        if self.file is None:
            return
        cdef int last = fcntl(self.descriptor, F_DUPFD_CLOEXEC, 0) if self.size > SLOW_TO_CLOSE else -1
        self.file.close()
        if last >= 0:
            close_in_background(last)

    def should_take(self, int64_t held):
        return self.is_due(held)

    def store(self, data):
        """Append a pyarrow.Buffer, and return where it went."""
        cdef size_t address = data.address, size = data.size
        cdef int64_t offset
        with nogil:
            offset = self.append(<const char*>address, size)
        return offset

    def fetch(self, int64_t offset, out):
        """Fill a pyarrow.Buffer."""
        cdef size_t address = out.address, size = out.size
        with nogil:
            self.read(offset, <char*>address, size)

    cdef bint is_due(self, int64_t held) noexcept nogil:
        cdef int64_t used = load_shared(&self.budget.used)
        if self.budget.reclaim != NULL:  # cached blocks give way by themselves
            used -= load_shared(&(<BlockCache>self.budget.cache).size)
        return (
            used > SHORT_OF_MEMORY * self.budget.limit and held > WORTH_WRITING * self.budget.limit
        )

    cdef int64_t append(self, const char* data, size_t size) except -1 nogil:
        if load_shared(&self.descriptor) < 0:
            create(self)
        cdef int64_t offset = fetch_add(&self.size, size)
        cdef size_t done = 0
        cdef ssize_t step
        while done < size:
            step = pwrite(self.descriptor, data + done, size - done, offset + done)
            if step < 0 and errno != EINTR:
                return fail(self, errno)
            done += max(step, 0)
        return offset

    cdef int read(self, int64_t offset, char* out, size_t size) except -1 nogil:
        cdef size_t done = 0
        cdef ssize_t step
        while done < size:
            step = pread(self.descriptor, out + done, size - done, offset + done)
            if step == 0 or (step < 0 and errno != EINTR):
                return fail(self, errno if step else EIO)
            done += max(step, 0)
        return 0

    cdef void discard(self, int64_t offset, size_t size) noexcept nogil:
        punch_hole(self.descriptor, offset, size)


cdef int create(SpillFile spill) except -1 with gil:
    import tempfile

    with spill.opening:
        if spill.file is not None:
            return 0
        try:
            if spill.directory:
                os.makedirs(spill.directory, exist_ok=True)
            spill.file = tempfile.TemporaryFile(buffering=0, dir=spill.directory or None)
        except OSError as error:
            return fail(spill, error.errno or EIO)
        _log.info("%s does not fit in memory_limit, and spills to disk", spill.owner)
        fetch_add(&spill.descriptor, spill.file.fileno() + 1)
    return 0


cdef int fail(SpillFile spill, int number) except -1 with gil:
    place = f"'{spill.directory}'" if spill.directory else "the system's temporary folder"
    raise OperationalError(
        f"{spill.owner} does not fit in memory_limit, and cannot spill to {place}: "
        f"{os.strerror(number)}. Name another folder with SET temp_directory"
    )


@cython.final
cdef class RowSpiller:
    """`row_size` covers what the operator keeps after the layout's fields, which is copied."""

    def __init__(self, SpillFile file not None, RowLayout layout not None, size_t row_size):
        self.file, self.row_size = file, row_size
        self.buffer = Block(file.budget)
        for field in layout.fields:
            if field.like.physical == STRING:
                self.strings.push_back(field.offset)

    cdef int write(
        self, char** rows, size_t count, size_t chunk_size, vector[Chunk]& chunks
    ) except -1 nogil:
        cdef Chunk chunk
        while count:
            chunk.size = chunk.count = 0
            while chunk.count < count and chunk.size < chunk_size:
                chunk.size += self.row_size + text_size(self, rows[chunk.count])
                chunk.count += 1
            self.buffer.reserve(chunk.size, 0)
            pack(self, rows, chunk.count)
            chunk.offset = self.file.append(self.buffer.data, chunk.size)
            chunks.push_back(chunk)
            rows += chunk.count
            count -= chunk.count
        return 0

    cdef int read(self, Chunk chunk, char* out, Span* rows) except -1 nogil:
        cdef char* text = out + chunk.count * self.row_size
        cdef String* string
        cdef size_t row, offset
        self.file.read(chunk.offset, out, chunk.size)
        for row in range(chunk.count):
            for offset in self.strings:
                string = <String*>(out + row * self.row_size + offset)
                if string.length > INLINE_LENGTH:
                    string.pointer = text
                    text += string.length
        rows.first, rows.count = out, chunk.count
        return 0


cdef inline size_t text_size(RowSpiller spiller, const char* row) noexcept nogil:
    cdef size_t size = 0, offset, length
    for offset in spiller.strings:
        length = (<const String*>(row + offset)).length
        size += length if length > INLINE_LENGTH else 0
    return size


cdef void pack(RowSpiller spiller, char** rows, size_t count) noexcept nogil:
    cdef char* out = spiller.buffer.data
    cdef char* text = out + count * spiller.row_size
    cdef const String* string
    cdef size_t row, offset
    for row in range(count):
        memcpy(out + row * spiller.row_size, rows[row], spiller.row_size)
        for offset in spiller.strings:
            string = <const String*>(rows[row] + offset)
            if string.length > INLINE_LENGTH:
                memcpy(text, string.pointer, string.length)
                text += string.length
