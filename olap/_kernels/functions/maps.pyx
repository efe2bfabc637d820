"""Make maps, which are lists of (key, value) whose keys are unique and not NULL."""

from libc.stdint cimport int64_t, uint32_t

from olap._kernels.functions.elements cimport (
    MISSING, ElementSet, Picks, clear_set, end_list, entry_at, equality_keys, finish_picks, pick,
    slot_of, start_picks, start_set, total_length, trim,
)
from olap._kernels.functions.nested_casts cimport Step, compact, run_step
from olap._kernels.scalar cimport Call, is_valid, kernel, reject
from olap._kernels.vector cimport ListEntry, String, Vector, take


cdef int start_key_set(ElementSet* keys, const Vector* maps, const Call* call) except -1 nogil:
    cdef const String* found = equality_keys(maps.children.children, maps.element_count, call.heap)
    return start_set(keys, found, maps, call.count, call.heap)


cdef inline bint has_fit_keys(ElementSet* keys, const Vector* maps, size_t row) noexcept nogil:
    cdef ListEntry entry = entry_at(maps, row)
    cdef uint32_t* slot
    cdef size_t index
    clear_set(keys, entry.length)
    for index in range(entry.offset, entry.offset + entry.length):
        slot = slot_of(keys, keys.keys + index)
        if slot[0] != MISSING or not is_valid(maps.children.children, index):
            return False
        slot[0] = index
    return True


cdef int64_t check_keys(Call* call) except -1 nogil:
    """Rejects the rows of the result that are no maps."""
    cdef Vector* out = call.out
    cdef ElementSet keys
    cdef bint rejected = False
    cdef size_t row
    start_key_set(&keys, out, call)
    for row in range(call.count):
        if not has_fit_keys(&keys, out, row):
            if reject(call, row):
                return row + 1
            rejected = True
    # Arrow allows no NULL key, not even in a map that is NULL.
    return compact(out, out, out.valid, call.count, call.heap) if rejected else 0


cdef int64_t pair_lists(Call* call) except -1 nogil:
    cdef Vector keys, values
    cdef size_t row
    compact(&keys, &call.arguments[0], call.out.valid, call.count, call.heap)
    compact(&values, &call.arguments[1], call.out.valid, call.count, call.heap)
    for row in range(call.count):
        if entry_at(&keys, row).length != entry_at(&values, row).length:
            return row + 1
    call.out.data, call.out.element_count = keys.data, keys.element_count
    call.out.children.children[0] = keys.children[0]
    call.out.children.children[1] = values.children[0]
    return check_keys(call)


cdef int64_t check_entries(Call* call) except -1 nogil:
    compact(call.out, call.arguments, call.out.valid, call.count, call.heap)
    return check_keys(call)


cdef int64_t cast_maps(Call* call) except -1 nogil:
    """The parameter is a `step` that casts the maps as lists, which may spoil their keys."""
    cdef const Step* step = <const Step*>call.parameters
    return run_step(step, call.out, call.arguments, call.count, call) or check_keys(call)


cdef int64_t merge_entries(Call* call) except -1 nogil:
    """Of the entries with one key, the last takes the place of the first."""
    cdef Vector lists
    cdef ElementSet keys
    cdef Picks picks
    cdef ListEntry entry
    cdef uint32_t* slot
    cdef size_t row, index
    trim(&lists, call.arguments, call.count, call.heap)
    start_key_set(&keys, &lists, call)
    start_picks(&picks, total_length(&lists, call.count), call.heap)
    cdef uint32_t* places = <uint32_t*>take(call.heap, lists.element_count * sizeof(uint32_t))
    for row in range(call.count):
        entry = entry_at(&lists, row)
        clear_set(&keys, entry.length)
        for index in range(entry.offset, entry.offset + entry.length):
            slot = slot_of(&keys, keys.keys + index)
            if slot[0] == MISSING:
                slot[0], places[index] = index, picks.count
                pick(&picks, index)
            else:
                picks.rows[places[slot[0]]] = index
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, lists.children, call.heap)


from_lists = kernel(pair_lists)
from_entries = kernel(check_entries)
cast = kernel(cast_maps)
merge = kernel(merge_entries)
