"""Before a window's sort, drop the rows that cannot be among the first few of their partition."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from olap._kernels.atomics cimport prefetch
from olap._kernels.memory cimport Arena, Block, Budget
from olap._kernels.ordering cimport Direction, rank_roughly
from olap._kernels.pipeline cimport MORE, Operator
from olap._kernels.program cimport Program
from olap._kernels.rows cimport HEADER, AnyShape, Keys, RowLayout, hash_keys, key_matches
from olap._kernels.vector cimport Batch, Heap, String, Vector, keep_string, take


cdef enum:
    FIRST_CAPACITY = 64
    # Of a worker's table, or else a share of the limit. The rows of further partitions all pass.
    MOST_BYTES = 1 << 28
    SHARES = 32
    LOOKAHEAD = 16


@cython.final
cdef class Contenders(Operator):
    """`keys` computes the layout's keys and then the window's first order key.

    A slot of the hash table is a partition's key, whose header is never 0, and the `limit` best
    rough ranks that this worker has seen in it, the worst first.
    """

    cdef RowLayout layout
    cdef Program keys
    cdef Program outputs
    cdef Direction direction
    cdef size_t limit
    cdef Block table
    cdef Block grown
    cdef Arena strings
    cdef size_t slot_size
    cdef size_t capacity
    cdef size_t used
    cdef size_t most_bytes

    def __init__(
        self, RowLayout layout not None, Program keys not None, Program outputs not None, direction,
        size_t limit, Budget budget not None,
    ):
        self.layout, self.keys, self.outputs, self.limit = layout, keys, outputs, limit
        self.direction = Direction(direction[0], direction[1], True)
        self.table, self.grown, self.strings = Block(budget), Block(budget), Arena(budget)
        self.slot_size, self.capacity = layout.size + limit * sizeof(uint64_t), FIRST_CAPACITY
        self.most_bytes = min(budget.limit // SHARES, MOST_BYTES)
        self.table.zero(self.capacity * self.slot_size)

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef size_t count = batch.count, kept = 0, index
        cdef Vector* columns = self.keys.run(batch.columns, NULL, count, heap)
        cdef uint64_t* ranks = <uint64_t*>take(heap, count * sizeof(uint64_t))
        cdef uint32_t* rows = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef Keys keys
        self.layout.encode_keys(&keys, columns, count, heap)
        cdef const uint64_t* hashes = hash_keys(&keys, count, heap)
        cdef uint64_t* best
        rank_roughly(ranks, &columns[self.layout.key_count], self.direction, count)
        for index in range(count):
            if index + LOOKAHEAD < count:
                prefetch(self.table.data + self.home(hashes[index + LOOKAHEAD]) * self.slot_size)
            best = self.find(&keys, index, hashes[index] | 1)
            if best == NULL or ranks[index] <= best[0]:
                rows[kept] = index
                kept += 1
                if best != NULL:
                    replace_worst(best, self.limit, ranks[index])
        if kept == 0:
            return MORE
        return self.emit(self.outputs.run(batch.columns, rows, kept, heap), kept, batch.morsel)

    cdef inline size_t home(self, uint64_t hash) noexcept nogil:
        return hash >> 32 & (self.capacity - 1)

    cdef inline uint64_t* find(
        self, const Keys* keys, size_t index, uint64_t hash
    ) except <uint64_t*>1 nogil:
        cdef size_t place = self.home(hash)
        cdef char* slot
        while True:
            slot = self.table.data + place * self.slot_size
            if (<uint64_t*>slot)[0] == hash and key_matches(<AnyShape*>NULL, keys, index, slot):
                return <uint64_t*>(slot + self.layout.size)
            if (<uint64_t*>slot)[0] == 0:
                return self.insert(slot, keys, index, hash)
            place = (place + 1) & (self.capacity - 1)

    cdef uint64_t* insert(
        self, char* slot, const Keys* keys, size_t index, uint64_t hash
    ) except <uint64_t*>1 nogil:
        cdef uint64_t* words = <uint64_t*>(slot + HEADER)
        cdef String* strings = <String*>(words + keys.word_count)
        cdef size_t part
        if self.strings.size > self.most_bytes:
            return NULL
        if 2 * self.used >= self.capacity:
            if 2 * self.capacity * self.slot_size > self.most_bytes:
                return NULL
            self.grow()
            return self.find(keys, index, hash)
        (<uint64_t*>slot)[0] = hash
        for part in range(keys.word_count):
            words[part] = keys.words[part][index]
        for part in range(keys.string_count):
            strings[part] = keys.strings[part][index]
            keep_string(&strings[part], &self.strings.heap)
        self.used += 1
        return <uint64_t*>memset(slot + self.layout.size, 255, self.limit * sizeof(uint64_t))

    cdef int grow(self) except -1 nogil:
        cdef size_t old_capacity = self.capacity, index, place
        cdef const char* slot
        self.grown.zero(2 * old_capacity * self.slot_size)
        self.capacity *= 2
        for index in range(old_capacity):
            slot = self.table.data + index * self.slot_size
            if (<const uint64_t*>slot)[0]:
                place = self.home((<const uint64_t*>slot)[0])
                while (<uint64_t*>(self.grown.data + place * self.slot_size))[0]:
                    place = (place + 1) & (self.capacity - 1)
                memcpy(self.grown.data + place * self.slot_size, slot, self.slot_size)
        self.table.take_over(self.grown)
        return 0


cdef inline void replace_worst(uint64_t* best, size_t count, uint64_t rank) noexcept nogil:
    """`best` is a max-heap."""
    cdef size_t place = 0, child = 1
    while child < count:
        child += child + 1 < count and best[child + 1] > best[child]
        if best[child] <= rank:
            break
        best[place] = best[child]
        place, child = child, 2 * child + 1
    best[place] = rank
