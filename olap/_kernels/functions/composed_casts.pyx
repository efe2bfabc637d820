"""Casts that are made of other casts. The parameters are the `step`s of `nested_casts.pyx`."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from olap._kernels.functions.nested_casts cimport Step, next_step, run_step, strings_by_step
from olap._kernels.functions.operands cimport entries, parameter
from olap._kernels.functions.results cimport check_size
from olap._kernels.scalar cimport Call, kernel, reject
from olap._kernels.vector cimport STRING, STRUCT, String, Vector, allocate, make_string, take


cdef int64_t cast_through_text(Call* call) except -1 nogil:
    """One step makes VARCHARs, and a second reads them."""
    cdef const Step* step = <const Step*>call.parameters
    cdef Vector texts
    strings_by_step(step, &texts, call.arguments, call.count, call)
    return run_step(next_step(step), call.out, &texts, call.count, call)


cdef int64_t cast_to_arrays(Call* call) except -1 nogil:
    """The size that each list must have, and then the step that casts the lists."""
    cdef Vector lists = call.arguments[0]
    cdef size_t row
    for row in range(call.count):
        if entries(call, 0)[row].length != parameter(call, 0) and reject(call, row):
            return row + 1
    lists.valid, lists.constant = call.out.valid, False
    cdef const Step* step = <const Step*>(<const int64_t*>call.parameters + 1)
    return run_step(step, call.out, &lists, call.count, call)


cdef int64_t cast_structs_to_maps(Call* call) except -1 nogil:
    """Makes maps whose keys are VARCHAR, which the first step casts to the result.

    The second step packs lists. Each further one casts a field, and has its name as `before`.
    """
    cdef const Step* finish = <const Step*>call.parameters
    cdef const Step* pack = next_step(finish)
    cdef const Step* step = next_step(pack)
    cdef const Vector* like = &call.out.children.children[1]
    cdef size_t size = call.arguments.child_count, total = size * call.count, index, row
    cdef Vector* values = <Vector*>take(call.heap, size * sizeof(Vector))
    check_size(total)
    cdef String* names = <String*>take(call.heap, total * sizeof(String))
    cdef int64_t status
    for index in range(size):
        values[index] = like[0]
        status = run_step(step, &values[index], &call.arguments.children[index], call.count, call)
        if status:
            return status
        for row in range(call.count):
            names[row * size + index] = make_string(
                <const char*>step + step.before, step.after - step.before
            )
        step = next_step(step)

    cdef Vector maps = call.out[0]
    maps.children = <Vector*>like
    allocate(&maps, &maps, call.count, call.heap)
    cdef Call packing = call[0]
    packing.arguments, packing.argument_count, packing.out = values, size, &maps
    pack.loop(&packing)

    cdef Vector* parts = <Vector*>memset(take(call.heap, 3 * sizeof(Vector)), 0, 3 * sizeof(Vector))
    parts[0].physical, parts[0].child_count, parts[0].children = STRUCT, 2, parts + 1
    parts[1].physical, parts[1].width, parts[1].data = STRING, sizeof(String), names
    parts[2] = maps.children[0]
    maps.children, maps.valid = parts, call.out.valid
    return run_step(finish, call.out, &maps, call.count, call)


through_text = kernel(cast_through_text)
to_array = kernel(cast_to_arrays)
struct_to_map = kernel(cast_structs_to_maps)
