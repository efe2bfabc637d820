"""Bring values into the flat forms that accumulators hold, and their results back."""

from libc.stdint cimport int64_t

from olap._kernels.ordering cimport Direction, encode_sort_keys, pack_values, unpack_values
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.vector cimport LIST, STRING, String, string_bytes, take


cdef int repack_values(
    Vector* out, const Vector* like, const Vector* values, size_t count, Heap* heap
) except -1 nogil:
    cdef Vector model = like[0], source = values[0]
    cdef size_t child
    if model.physical != source.physical:
        if source.physical == STRING:
            return unpack_values(out, &model, &source, count, heap)
        return pack_values(out, &source, count, heap)
    out[0] = source
    if source.child_count:
        out.children = <Vector*>take(heap, source.child_count * sizeof(Vector))
    if source.physical == LIST:
        count = source.element_count
    for child in range(source.child_count):
        repack_values(
            &out.children[child], &model.children[child], &source.children[child], count, heap
        )
    return 0


cdef int64_t repack_argument(Call* call) except -1 nogil:
    return repack_values(call.out, call.out, call.arguments, call.count, call.heap)


cdef int64_t encode_keys(Call* call) except -1 nogil:
    cdef size_t width = call.argument_count - 1, index
    cdef const char* flags = string_bytes(<const String*>call.arguments.data)
    cdef Direction* directions = <Direction*>take(call.heap, width * sizeof(Direction))
    for index in range(width):
        directions[index] = Direction(flags[2 * index], flags[2 * index + 1], True)
    return encode_sort_keys(
        <String*>call.out.data, call.arguments + 1, directions, width, call.count, call.heap
    )


# Packs or unpacks whichever parts of its argument have another type in its result.
repack = kernel(repack_argument)
# One BLOB, never NULL, that orders as its arguments after the first do. The first is a constant
# BLOB with two bytes for each of them: whether it descends, and whether its NULLs come first.
sort_key = kernel(encode_keys)
