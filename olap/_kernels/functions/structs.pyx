"""Make structs and take them apart. A field is a vector of its own, so no value is touched."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from olap._kernels.functions.operands cimport parameter
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.vector cimport Vector


cdef int64_t pack_structs(Call* call) except -1 nogil:
    memcpy(call.out.children, call.arguments, call.argument_count * sizeof(Vector))
    return 0


cdef int64_t extract_fields(Call* call) except -1 nogil:
    """The parameter is the field's position. A field is already NULL where its struct is."""
    call.out[0] = call.arguments.children[parameter(call, 0)]
    return 0


cdef int64_t extract_fields_of_elements(Call* call) except -1 nogil:
    """The same for each struct of a list."""
    call.out[0] = call.arguments[0]
    call.out.children = &call.arguments.children.children[parameter(call, 0)]
    return 0


cdef int64_t collect_fields(Call* call) except -1 nogil:
    """For each field of the result, two parameters give an argument and a field of it."""
    cdef const Vector* source
    cdef size_t index
    for index in range(call.out.child_count):
        source = &call.arguments[parameter(call, 2 * index)]
        call.out.children[index] = source.children[parameter(call, 2 * index + 1)]
    return 0


pack = kernel(pack_structs)
field = kernel(extract_fields)
field_of_elements = kernel(extract_fields_of_elements)
collect = kernel(collect_fields)
