"""Write vectors out as Arrow arrays, whose buffers are counted blocks."""

cimport cython
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memchr, memcpy, memset

from olap._kernels.scalar cimport is_valid
from olap._kernels.selection cimport pack_eight
from olap._kernels.vector cimport (
    INLINE_LENGTH, INTERVAL, LIST, STRING, STRUCT, Interval, ListEntry, String, gather, int128,
    load, take,
)

import pyarrow as pa

from olap.errors import DataError

cdef size_t PADDING = 64  # that Arrow recommends after a buffer


cdef int refuse(const char* problem) except -1 with gil:
    raise DataError(problem.decode())


cdef size_t pack_in_place(Block block, size_t count) noexcept:
    """Turn a byte a row into a bit a row, and return the bytes that they take."""
    cdef size_t byte, size = (count + 7) // 8
    memset(block.data + count, 0, 8 * size - count)
    for byte in range(size):
        block.data[byte] = pack_eight(load[uint64_t](block.data + 8 * byte))
    return size


cdef object as_buffer(Block block, size_t size, list blocks):
    block.trim(size + PADDING)
    blocks.append(block)
    return pa.foreign_buffer(<uintptr_t>block.data, size, block)


@cython.final
cdef class ArrayWriter:
    def __init__(self, arrow_type, Budget budget not None):
        cdef ArrayWriter child
        self.arrow_type = arrow_type
        self.budget = budget
        self.children = [
            ArrayWriter(arrow_type.field(index).type, budget)
            for index in range(arrow_type.num_fields)
        ]
        for child in self.children:
            self.child_pointers.push_back(<void*>child)
        self.is_large = pa.types.is_large_string(arrow_type) or pa.types.is_large_binary(arrow_type)
        self.is_map = pa.types.is_map(arrow_type)
        if pa.types.is_struct(arrow_type):
            self.width = 0
        elif self.children or arrow_type.num_buffers == 3:
            self.width = 8 if self.is_large else 4
        else:
            self.width = max(1, arrow_type.bit_width // 8)
        self.start()

    cdef int start(self) except -1:
        self.values, self.valid, self.text = Block(self.budget), Block(self.budget), Block(
            self.budget
        )
        self.count = self.extent = 0
        self.values.zero(8)
        return 0

    cdef int append(self, const Vector* source, size_t count, Heap* heap) except -1 nogil:
        cdef size_t index
        self.append_validity(source, count)
        # Eight spare: for the last offset, and for packing whole bytes of bits.
        self.values.reserve((self.count + count) * self.width + 8, self.count * self.width + 8)
        if source.physical == STRING:
            self.append_strings(source, count)
        elif source.physical == LIST:
            self.append_lists(source, count, heap)
        elif source.physical == STRUCT:
            for index in range(source.child_count):
                (
                    <ArrayWriter>self.child_pointers[index]
                ).append(&source.children[index], count, heap)
        else:
            self.append_fixed(source, count)
        self.count += count
        return 0

    cdef int append_validity(self, const Vector* source, size_t count) except -1 nogil:
        cdef bint has_null = source.valid != NULL and memchr(source.valid, 0, count) != NULL
        if self.valid.data != NULL:
            self.valid.reserve(self.count + count + 8, self.count)
        elif has_null:
            self.valid.reserve(self.count + count + 8, 0)
            memset(self.valid.data, 1, self.count)
        else:
            return 0
        if has_null:
            memcpy(self.valid.data + self.count, source.valid, count)
        else:
            memset(self.valid.data + self.count, 1, count)
        return 0

    cdef int append_fixed(self, const Vector* source, size_t count) except -1 nogil:
        cdef char* target = self.values.data + self.count * self.width
        cdef Interval* intervals = <Interval*>target
        cdef const int64_t* narrow = <const int64_t*>source.data
        cdef size_t row
        if source.width < self.width:
            for row in range(count):
                (<int128*>target)[row] = narrow[row]
            return 0
        memcpy(target, source.data, count * self.width)
        for row in range(count if source.physical == INTERVAL else 0):
            if not -(INT64_MAX // 1000) <= intervals[row].micros <= INT64_MAX // 1000:
                if is_valid(source, row):
                    refuse("an INTERVAL's time part is past Arrow's limit of 292 years")
                intervals[row].micros = 0
            intervals[row].micros *= 1000
        return 0

    cdef int append_offsets(self, const Vector* source, size_t count) except -1 nogil:
        """A NULL takes no room, whatever lies under it."""
        cdef size_t end = self.extent, first = self.count + 1, row, length
        cdef const String* strings = <const String*>source.data
        cdef const ListEntry* entries = <const ListEntry*>source.data
        cdef bint holds_strings = source.physical == STRING, is_large = self.is_large
        cdef char* offsets = self.values.data
        for row in range(count):
            length = strings[row].length if holds_strings else entries[row].length
            end += length if is_valid(source, row) else 0
            if is_large:
                (<int64_t*>offsets)[first + row] = end
            else:
                (<int32_t*>offsets)[first + row] = end
        if end > INT32_MAX and not is_large:
            refuse("one vector of a column holds over 1 GiB. Lower vector_size with SET.")
        self.extent = end
        return 0

    cdef int append_strings(self, const Vector* source, size_t count) except -1 nogil:
        cdef const String* strings = <const String*>source.data
        cdef size_t start = self.extent, row
        self.append_offsets(source, count)
        self.text.reserve(self.extent + INLINE_LENGTH, start)
        cdef char* at = self.text.data + start
        for row in range(count):
            if not is_valid(source, row):
                continue
            if strings[row].length <= INLINE_LENGTH:
                memcpy(at, <const char*>&strings[row] + 4, INLINE_LENGTH)
            else:
                memcpy(at, strings[row].pointer, strings[row].length)
            at += strings[row].length
        return 0

    cdef int append_lists(self, const Vector* source, size_t count, Heap* heap) except -1 nogil:
        cdef const ListEntry* entries = <const ListEntry*>source.data
        cdef size_t start = self.extent, total = 0, row, element
        cdef Vector elements
        self.append_offsets(source, count)
        cdef uint32_t* rows = <uint32_t*>take(heap, (self.extent - start) * sizeof(uint32_t))
        for row in range(count):
            if not is_valid(source, row):
                continue
            for element in range(entries[row].length):
                rows[total] = entries[row].offset + element
                total += 1
        gather(&elements, source.children, rows, total, heap)
        # pyarrow would abort the process on one.
        if self.is_map and elements.children.valid != NULL:
            if memchr(elements.children.valid, 0, total) != NULL:
                refuse("a MAP has a NULL key")
        return (<ArrayWriter>self.child_pointers[0]).append(&elements, total, heap)

    cdef object seal(self, list blocks):
        cdef ArrayWriter child
        cdef size_t count = self.count, size = count * self.width
        buffers = [None]
        if self.valid.data != NULL:
            buffers[0] = as_buffer(self.valid, pack_in_place(self.valid, count), blocks)
        if pa.types.is_boolean(self.arrow_type):
            size = pack_in_place(self.values, count)
        elif self.children or self.arrow_type.num_buffers == 3:
            size += self.width
        if self.width:
            buffers.append(as_buffer(self.values, size, blocks))
        if self.arrow_type.num_buffers == 3:
            self.text.reserve(self.extent, self.extent)
            buffers.append(as_buffer(self.text, self.extent, blocks))
        children = [child.seal(blocks) for child in self.children]
        self.start()
        return pa.Array.from_buffers(self.arrow_type, count, buffers, children=children or None)
