"""Make the block of a subcolumn out of its column's, without unpacking the rest of any value.

The cache then holds only the subcolumn, and a scan reads it as it would a stored column.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from olap._kernels.arrow_reader cimport read_array, rows_of
from olap._kernels.block_encoder cimport REGISTERS, Encoded, encode
from olap._kernels.blocks cimport Decoded, decode_block
from olap._kernels.memory cimport Arena, Budget
from olap._kernels.ordering cimport END, PRESENT, skip_part, unpack_values
from olap._kernels.packed_checks cimport check_packed
from olap._kernels.scalar cimport is_valid
from olap._kernels.series cimport AUTOMATIC
from olap._kernels.vector cimport (
    LIST, STRUCT, Heap, String, Vector, allocate, describe, make_string, string_bytes, take,
)

from olap.errors import InternalError
from olap.types import BIGINT, BLOB, BOOLEAN


cdef Decoded* place(void* heap, size_t size) except NULL nogil:
    return <Decoded*>take(<Heap*>heap, sizeof(Decoded) + 32 + size)


cdef int narrow_to_field(
    Vector* packed, const Vector* like, size_t field, size_t count, Heap* heap
) except -1 nogil:
    cdef const String* structs = <const String*>packed.data
    cdef String* fields = <String*>memset(take(heap, 16 * count), 0, 16 * count)
    cdef uint8_t* valid = <uint8_t*>memset(take(heap, count), 0, count)
    cdef const uint8_t* at
    cdef size_t row, index
    for row in range(count):
        if is_valid(packed, row):
            at = <const uint8_t*>string_bytes(&structs[row])
            for index in range(field):
                at = skip_part(at, &like.children[index])
            if at[0] == PRESENT:
                valid[row] = 1
                fields[row] = make_string(
                    <const char*>at + 1, skip_part(at, &like.children[field]) - at - 1
                )
    packed.data, packed.valid = fields, valid
    packed.codes = NULL
    return 0


cdef void count_elements(
    int64_t* sizes, const Vector* packed, const Vector* like, size_t count
) noexcept nogil:
    cdef const uint8_t* at
    cdef size_t row
    for row in range(count):
        sizes[row] = 0
        if is_valid(packed, row):
            at = <const uint8_t*>string_bytes(<const String*>packed.data + row)
            while at[0] != END:
                at = skip_part(at, like.children)
                sizes[row] += 1


cdef class _Extraction:
    """The packed values of a nested block, or of the field that a path through its structs ends in.

    Each method gives the bytes of a block.
    """

    cdef Arena arena
    cdef size_t count
    cdef Vector packed
    cdef Vector like

    def __init__(self, const uint8_t[::1] block, size_t count, sql_type, path, Budget budget):
        cdef vector[size_t] fields = path
        cdef size_t size = block.shape[0], step
        cdef Decoded* decoded
        cdef Vector blob
        self.arena, self.count = Arena(budget), count
        cdef Heap* heap = &self.arena.heap
        describe(&self.like, sql_type, heap)
        describe(&blob, BLOB, heap)
        with nogil:
            # A copy in the heap has the slack after it that the decoder reads into.
            decoded = decode_block(
                <uint8_t*>memcpy(take(heap, size), &block[0], size), size, count, &blob, place,
                heap, heap,
            )
            read_array(&self.packed, decoded.formats, decoded.arrays, rows_of(0, NULL, count), heap)
            check_packed(&self.packed, &self.like, count)
            for step in range(fields.size()):
                if self.like.physical != STRUCT or fields[step] >= self.like.child_count:
                    raise InternalError("a subcolumn names a field that is not there")
                narrow_to_field(&self.packed, &self.like, fields[step], count, heap)
                self.like = self.like.children[fields[step]]

    cdef bytes values(self):
        cdef Vector values = self.packed
        if self.like.physical < LIST:
            with nogil:
                unpack_values(&values, &self.like, &self.packed, self.count, &self.arena.heap)
        return self.encoded(values)

    cdef bytes sizes(self):
        cdef Vector sizes = self.blank(BIGINT)
        if self.like.physical != LIST:
            raise InternalError("a subcolumn is the size of what is no list")
        with nogil:
            count_elements(<int64_t*>sizes.data, &self.packed, &self.like, self.count)
        return self.encoded(sizes)

    cdef bytes presence(self):
        cdef Vector flags = self.blank(BOOLEAN)
        memset(flags.data, 1, self.count)
        return self.encoded(flags)

    cdef Vector blank(self, sql_type):
        cdef Vector like, made
        describe(&like, sql_type, &self.arena.heap)
        allocate(&made, &like, self.count, &self.arena.heap)
        made.valid = self.packed.valid
        return made

    cdef bytes encoded(self, Vector values):
        cdef uint8_t sketch[REGISTERS]
        cdef Encoded block
        memset(sketch, 0, REGISTERS)
        with nogil:
            encode(&block, values, self.count, AUTOMATIC, sketch, &self.arena.heap)
        return block.data[:block.end - block.data]


def field_block(block, count, sql_type, path, Budget budget not None):
    """The field that `path` ends in. It is NULL where any struct on the way is."""
    return _Extraction(block, count, sql_type, path, budget).values()


def size_block(block, count, sql_type, path, Budget budget not None):
    """How many elements the list there has."""
    return _Extraction(block, count, sql_type, path, budget).sizes()


def presence_block(block, count, sql_type, path, Budget budget not None):
    """True where there is a value, and NULL where there is none."""
    return _Extraction(block, count, sql_type, path, budget).presence()
