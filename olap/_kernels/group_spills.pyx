"""Write the buckets of groups to disk, and read them back a slice at a time.

A bucket that is too large is read once for each half of its hashes, and so on. It is a 256th of the
table, so that is rare, and takes no more disk. A slice with one hash is never too large: its group
may take all the memory that there is.
"""

cimport cython
from libc.stdint cimport SIZE_MAX, UINT64_MAX

from olap._kernels.groups cimport APPENDING, BUCKETS, HASHED, hash_of
from olap._kernels.memory cimport Budget
from olap._kernels.pipeline cimport take_columns
from olap._kernels.rows cimport Span
from olap._kernels.spill cimport SpillFile

cdef size_t CHUNK_SIZE = 64 << 10
cdef size_t LEAST_ALLOWANCE = 4 * CHUNK_SIZE
cdef size_t INDEX_BYTES = 32  # for each row, to find or to merge it


cdef int free_groups(Groups groups) except -1 nogil:
    groups.pages.release()
    groups.strings.release()
    groups.index.release()
    groups.may_repeat = False
    return groups.clear()


cdef int spread(Groups groups) except -1 nogil:
    if groups.bucket_mask:
        return 0
    groups.go_two_level()
    return groups.index_all(0) if groups.method == HASHED else 0


cdef int only_append(Groups groups) except -1 nogil:
    groups.method, groups.append_until = APPENDING, SIZE_MAX
    return groups.go_two_level()


cdef Vector* load_columns(
    RowLayout layout, size_t width, char** rows, size_t count, Heap* heap
) except NULL nogil:
    cdef Vector* columns = take_columns(heap, width)
    cdef size_t index
    for index in range(width):
        layout.load(&columns[index], index, rows, count, heap)
        columns[index].lasting = False
    return columns


@cython.final
cdef class SpilledBuckets:
    def __init__(self, SpillFile file not None, RowLayout layout not None, size_t row_size):
        self.layout, self.row_size = layout, row_size
        self.spiller, self.row_list = RowSpiller(file, layout, row_size), Block(file.budget)
        self.chunks.resize(BUCKETS)

    cdef int write(self, size_t bucket, char** rows, size_t count) except -1 nogil:
        return self.spiller.write(rows, count, CHUNK_SIZE, self.chunks[bucket])

    cdef int take_all(self, Groups groups, Run run) except -1 nogil:
        cdef size_t bucket, count
        groups.index.release()
        groups.go_two_level()
        for bucket in range(<size_t>BUCKETS):
            if run.is_cancelled():
                break
            self.row_list.reserve(groups.bucket_count(bucket) * sizeof(char*), 0)
            count = groups.list_rows(bucket, <char**>self.row_list.data)
            self.write(bucket, <char**>self.row_list.data, count)
        self.row_list.release()
        self.spiller.buffer.release()
        return free_groups(groups)

    cdef size_t bytes_in(self, size_t bucket) noexcept nogil:
        cdef size_t size = 0
        for chunk in self.chunks[bucket]:
            size += chunk.size + chunk.count * INDEX_BYTES
        return size


cdef size_t keep_own(Slice slice_, size_t count) noexcept nogil:
    cdef char** rows = <char**>slice_.row_list.data
    cdef size_t kept = 0, index
    cdef uint64_t hash_
    for index in range(count):
        hash_ = hash_of(rows[index])
        if slice_.hashes.low <= hash_ <= slice_.hashes.high:
            slice_.seen = HashRange(min(slice_.seen.low, hash_), max(slice_.seen.high, hash_))
            rows[kept] = rows[index]
            kept += 1
    return kept


@cython.final
cdef class Slice:
    def __init__(
        self, RowLayout layout not None, size_t state_size, Budget budget not None, size_t allowance
    ):
        self.groups, self.states = Groups(layout, state_size, budget), Arena(budget)
        self.groups.unbounded = True
        self.buffer, self.row_list = Block(budget), Block(budget)
        self.allowance = max(allowance, LEAST_ALLOWANCE)

    cdef void open(self, size_t bucket) noexcept nogil:
        self.bucket = bucket
        self.pending.assign(1, HashRange(bucket << 56, bucket << 56 | UINT64_MAX >> 8))

    cdef bint advance(self) except -1 nogil:
        free_groups(self.groups)
        self.states.release()
        if self.pending.empty():
            return False
        self.hashes, self.seen = self.pending.back(), HashRange(UINT64_MAX, 0)
        self.pending.pop_back()
        return True

    cdef bint overflows(self) noexcept nogil:
        cdef size_t size = bytes_of(self.groups) + self.states.size
        size += self.groups.count * INDEX_BYTES
        return size > self.allowance and self.seen.low < self.seen.high

    cdef void halve(self) noexcept nogil:
        cdef uint64_t middle = self.hashes.low + (self.hashes.high - self.hashes.low) // 2
        self.pending.push_back(HashRange(middle + 1, self.hashes.high))
        self.pending.push_back(HashRange(self.hashes.low, middle))

    cdef int64_t read(self, SpilledBuckets source, Chunk chunk) except -1 nogil:
        cdef Span span
        cdef size_t index
        self.buffer.reserve(chunk.size, 0)
        self.row_list.reserve(chunk.count * sizeof(char*), 0)
        source.spiller.read(chunk, self.buffer.data, &span)
        for index in range(span.count):
            (<char**>self.row_list.data)[index] = span.first + index * source.row_size
        return keep_own(self, span.count)

    cdef int64_t pick(self, Groups source) except -1 nogil:
        self.row_list.reserve(source.bucket_count(self.bucket) * sizeof(char*), 0)
        return keep_own(self, source.list_rows(self.bucket, <char**>self.row_list.data))
