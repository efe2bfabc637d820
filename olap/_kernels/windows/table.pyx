"""Lay the sorted input of a window out as columns, and find its partitions and peers."""

cimport cython
from libc.stdint cimport UINT32_MAX, uint64_t
from libc.string cimport memcmp

from olap._kernels.memory cimport Budget
from olap._kernels.pipeline cimport MORE, Operator, take_columns
from olap._kernels.vector cimport (
    STRING, Batch, Heap, describe, string_bytes, strings_equal, take,
)

from olap.errors import OperationalError


cdef int check_count(size_t count) except -1:
    if count >= UINT32_MAX:
        raise OperationalError(f"a window holds fewer than {UINT32_MAX:,} rows at once")
    return 0


@cython.final
cdef class WindowTable:
    """`fields` and `partition_key` are lists of (SQL type, nullable).

    The partition key is how each sort key begins: ascending integers and strings.
    """

    def __init__(self, fields, partition_key, Budget budget not None):
        cdef Vector like
        self.arena, self.numberings, self.width = Arena(budget), [], len(fields)
        self.is_lasting = True
        self.columns = take_columns(&self.arena.heap, self.width)
        for index, (sql_type, nullable) in enumerate(fields):
            describe(&self.columns[index], sql_type, &self.arena.heap)
            self.columns[index].lasting = True
            if nullable:
                self.columns[index].valid = <uint8_t*>take(&self.arena.heap, 0)
        for sql_type, nullable in partition_key:
            describe(&like, sql_type, &self.arena.heap)
            self.partition_key.push_back(
                KeyPart(nullable, 0 if like.physical == STRING else like.width)
            )

    @property
    def row_size(self):
        """The bytes that `allocate` takes for each row."""
        cdef size_t size = 1, index
        for index in range(self.width):
            size += self.columns[index].width + (self.columns[index].valid != NULL)
        return size

    def allocate(self, range_starts):
        """Make room for the ranges of a sort."""
        cdef Heap* heap = &self.arena.heap
        cdef size_t index
        self.range_starts, self.count = range_starts, range_starts[len(range_starts) - 1]
        check_count(self.count)
        self.first_keys.resize(len(range_starts))
        self.last_keys.resize(len(range_starts))
        self.changes = <uint8_t*>take(heap, self.count)
        for index in range(self.width):
            self.columns[index].data = take(heap, self.count * self.columns[index].width)
            if self.columns[index].valid != NULL:
                self.columns[index].valid = <uint8_t*>take(heap, self.count)

    def join_ranges(self):
        """Called when all rows are placed, and before they are numbered."""
        cdef const String* before = NULL
        cdef size_t index
        for index in range(self.range_starts.size() - 1):
            if self.range_starts[index] < self.range_starts[index + 1]:
                self.changes[self.range_starts[index]] = (
                    NEW_PARTITION if before == NULL
                    else self.change_between(before, &self.first_keys[index])
                )
                before = &self.last_keys[index]

    def number_partitions(self):
        self.partitions = self.number(NEW_PARTITION)

    def number_groups(self):
        self.groups = self.number(NEW_GROUP)

    def cut(self, size_t rows, size_t least_piece, size_t most_pieces):
        """The first row of each morsel, and then the number of rows.

        A morsel is about `rows` rows of whole partitions, or a piece of one large partition.
        """
        cdef size_t at = 0, size, pieces, piece
        cdef Extent last
        cuts = [0]
        while at < self.count:
            last = stretch_at(self.partitions, min(at + rows, self.count) - 1)
            size = last.end - last.begin
            pieces = min(size // least_piece, most_pieces)
            for piece in range(1, pieces):
                cuts.append(last.begin + size * piece // pieces)
            at = last.end
            cuts.append(at)
        return cuts

    def partition_of(self, bytes key):
        """What tells the partition, of a sort key or of its first bytes."""
        return key[:self.partition_length(key, len(key))]

    cdef size_t partition_length(self, const char* key, size_t size) noexcept nogil:
        cdef size_t length = 0, index
        cdef KeyPart part
        for index in range(self.partition_key.size()):
            if length >= size:
                break
            part = self.partition_key[index]
            length += part.nullable
            if part.nullable and key[length - 1]:  # NULL, which sorts last
                continue
            while part.width == 0 and length < size and key[length]:
                length += 1
            length += part.width or 1
        return min(length, size)

    cdef uint8_t change_between(self, const String* before, const String* key) noexcept nogil:
        if strings_equal(before, key):
            return PEER
        cdef const char* data = string_bytes(key)
        cdef size_t length = self.partition_length(data, key.length)
        if length == 0:
            return NEW_GROUP
        if before.length < length or memcmp(string_bytes(before), data, length):
            return NEW_PARTITION
        return NEW_GROUP

    cdef Stretches number(self, uint8_t least_change) except *:
        cdef Block block = Block(self.arena.budget)
        cdef const uint8_t* changes = self.changes
        cdef size_t count = self.count, found = 0, row
        cdef uint32_t* of_row
        cdef uint32_t* starts
        self.numberings.append(block)
        with nogil:
            for row in range(count):
                found += changes[row] >= least_change
            block.reserve((count + found + 1) * sizeof(uint32_t), 0)
            of_row = <uint32_t*>block.data
            starts, found = of_row + count, 0
            for row in range(count):
                starts[found] = row
                found += changes[row] >= least_change
                of_row[row] = found - 1
            starts[found] = count
        return Stretches(of_row, starts)


@cython.final
cdef class Place(Operator):
    """A sink that copies sorted rows, each its key and then its columns, to their place."""

    cdef WindowTable table
    cdef size_t placed  # of the range in hand

    def __init__(self, WindowTable table not None):
        self.table = table

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef size_t first = self.table.range_starts[batch.morsel] + self.placed, index
        cdef const String* keys = <const String*>batch.columns.data
        cdef uint8_t* changes = self.table.changes + first
        if self.placed == 0:
            self.table.first_keys[batch.morsel] = keys[0]
        else:
            changes[0] = self.table.change_between(&self.table.last_keys[batch.morsel], keys)
        for index in range(1, batch.count):
            changes[index] = self.table.change_between(&keys[index - 1], &keys[index])
        self.table.last_keys[batch.morsel] = keys[batch.count - 1]
        for index in range(self.table.width):
            put_rows(
                rows_from(&self.table.columns[index], first), &batch.columns[1 + index], batch.count
            )
        self.placed += batch.count
        return MORE

    cdef int end_morsel(self, uint64_t morsel) except -1 nogil:
        self.placed = 0
        return MORE
