"""Make lists, structs and maps, and take values out of them.

The parameter of a kernel that compares keys or elements is a `step` that makes their order keys.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort

from olap._kernels.functions.nested_casts cimport (
    Step, compact, next_step, run_step, strings_by_step,
)
from olap._kernels.functions.operands cimport entries, int64s, parameter, strings
from olap._kernels.functions.results cimport check_size
from olap._kernels.scalar cimport Call, is_valid, kernel, own_validity, reject
from olap._kernels.vector cimport (
    LIST, STRUCT, Heap, ListEntry, String, Vector, allocate, compare_strings, gather, spread,
    strings_equal, take,
)


# Some rows of a vector, from its first.
cdef struct Piece:
    Vector vector
    size_t count


cdef int stack_elements(
    Vector* out, const Piece* pieces, size_t piece_count, Heap* heap
) except -1 nogil:
    cdef Piece* children = <Piece*>take(heap, piece_count * sizeof(Piece))
    cdef ListEntry* to = <ListEntry*>out.data
    cdef Vector lists
    cdef size_t index, row, total = 0
    for index in range(piece_count):
        lists = pieces[index].vector
        compact(&lists, &lists, lists.valid, pieces[index].count, heap)
        children[index].vector, children[index].count = lists.children[0], lists.element_count
        for row in range(pieces[index].count):
            to[0] = (<const ListEntry*>lists.data)[row]
            to.offset += total
            to += 1
        total += lists.element_count
    out.element_count = total
    return stack(out.children, children, piece_count, heap)


cdef int stack(Vector* out, const Piece* pieces, size_t piece_count, Heap* heap) except -1 nogil:
    """One vector of all the rows of some pieces, of which there is at least one."""
    cdef Piece* fields
    cdef Piece piece
    cdef size_t index, field, total = 0
    for index in range(piece_count):
        total += pieces[index].count
    check_size(total)
    allocate(out, &pieces.vector, total, heap)
    out.valid = <uint8_t*>memset(take(heap, total), 1, total)
    total = 0
    for index in range(piece_count):
        piece = pieces[index]
        if piece.count and out.width:
            memcpy(<char*>out.data + total * out.width, piece.vector.data, piece.count * out.width)
        if piece.vector.valid != NULL:
            memcpy(out.valid + total, piece.vector.valid, piece.count)
        total += piece.count
    if out.physical == LIST:
        stack_elements(out, pieces, piece_count, heap)
    elif out.physical == STRUCT:
        fields = <Piece*>take(heap, piece_count * sizeof(Piece))
        for field in range(out.child_count):
            for index in range(piece_count):
                fields[index].vector = pieces[index].vector.children[field]
                fields[index].count = pieces[index].count
            stack(&out.children[field], fields, piece_count, heap)
    return 0


cdef int stack_arguments(Vector* out, const Call* call) except -1 nogil:
    """Row `row` of argument `index` becomes row `index * call.count + row`."""
    cdef Piece* pieces = <Piece*>take(call.heap, call.argument_count * sizeof(Piece))
    cdef size_t index
    for index in range(call.argument_count):
        pieces[index].vector, pieces[index].count = call.arguments[index], call.count
    return stack(out, pieces, call.argument_count, call.heap)


cdef int64_t pack_lists(Call* call) except -1 nogil:
    cdef Vector stacked
    stack_arguments(&stacked, call)
    cdef size_t row, index, length = call.argument_count, total = length * call.count
    cdef uint32_t* order = <uint32_t*>take(call.heap, total * sizeof(uint32_t))
    cdef ListEntry* out = <ListEntry*>call.out.data
    for row in range(call.count):
        out[row].offset, out[row].length = row * length, length
        for index in range(length):
            order[row * length + index] = index * call.count + row
    call.out.element_count = total
    return gather(call.out.children, &stacked, order, total, call.heap)


cdef int64_t concatenate_lists(Call* call) except -1 nogil:
    cdef Vector stacked
    stack_arguments(&stacked, call)
    cdef uint32_t* order = <uint32_t*>take(call.heap, stacked.element_count * sizeof(uint32_t))
    cdef ListEntry* out = <ListEntry*>call.out.data
    cdef ListEntry entry
    cdef size_t row, index, element, total = 0
    for row in range(call.count):
        out[row].offset = total
        for index in range(call.argument_count):
            entry = (<const ListEntry*>stacked.data)[index * call.count + row]
            for element in range(entry.length):
                order[total + element] = entry.offset + element
            total += entry.length
        out[row].length = total - out[row].offset
    call.out.element_count = total
    return gather(call.out.children, stacked.children, order, total, call.heap)


cdef int64_t measure_lists(Call* call) except -1 nogil:
    cdef size_t row
    for row in range(call.count):
        (<int64_t*>call.out.data)[row] = entries(call, 0)[row].length
    return 0


# The element that each of some rows takes as its result. The other rows are NULL.
cdef struct Picks:
    uint32_t* rows
    uint32_t* elements
    size_t count


cdef int start_picks(Picks* picks, const Call* call) except -1 nogil:
    picks.rows = <uint32_t*>take(call.heap, 2 * call.count * sizeof(uint32_t))
    picks.elements, picks.count = picks.rows + call.count, 0
    return 0


cdef inline void pick(Picks* picks, size_t row, size_t element) noexcept nogil:
    picks.rows[picks.count], picks.elements[picks.count] = row, element
    picks.count += 1


cdef int finish_picks(const Picks* picks, const Vector* elements, Call* call) except -1 nogil:
    cdef Vector picked
    gather(&picked, elements, picks.elements, picks.count, call.heap)
    return spread(call.out, &picked, picks.rows, picks.count, call.count, call.heap)


cdef int64_t extract_elements(Call* call) except -1 nogil:
    cdef Picks picks
    cdef ListEntry entry
    cdef int64_t index
    cdef size_t row
    start_picks(&picks, call)
    for row in range(call.count):
        entry, index = entries(call, 0)[row], int64s(call, 1)[row]
        index += <int64_t>entry.length if index < 0 else -1
        if is_valid(call.out, row) and 0 <= index < entry.length:
            pick(&picks, row, entry.offset + index)
    return finish_picks(&picks, call.arguments.children, call)


cdef int64_t pack_structs(Call* call) except -1 nogil:
    memcpy(call.out.children, call.arguments, call.argument_count * sizeof(Vector))
    return 0


cdef int64_t extract_fields(Call* call) except -1 nogil:
    """The parameter is the field's position. A field is already NULL where its struct is."""
    call.out[0] = call.arguments.children[parameter(call, 0)]
    return 0


cdef bint sorts_before(const String& a, const String& b) noexcept nogil:
    return compare_strings(&a, &b) < 0


cdef bint are_fit_keys(Vector* order_keys, ListEntry entry) noexcept nogil:
    """Whether they are unique and not NULL. Leaves them sorted."""
    cdef String* keys = <String*>order_keys.data + entry.offset
    cdef size_t index
    sort(keys, keys + entry.length, sorts_before)
    for index in range(entry.length):
        if not is_valid(order_keys, entry.offset + index):
            return False
        if index and strings_equal(&keys[index - 1], &keys[index]):
            return False
    return True


cdef int64_t pack_maps(Call* call) except -1 nogil:
    cdef Vector keys, values, order_keys
    compact(&keys, &call.arguments[0], call.out.valid, call.count, call.heap)
    compact(&values, &call.arguments[1], call.out.valid, call.count, call.heap)
    cdef const Step* key_step = <const Step*>call.parameters
    strings_by_step(key_step, &order_keys, keys.children, keys.element_count, call)
    cdef ListEntry entry
    cdef size_t row
    for row in range(call.count):
        entry = (<const ListEntry*>keys.data)[row]
        if entry.length != (<const ListEntry*>values.data)[row].length:
            return row + 1
        if not are_fit_keys(&order_keys, entry):
            return row + 1
    call.out.data, call.out.element_count = keys.data, keys.element_count
    call.out.children.children[0] = keys.children[0]
    call.out.children.children[1] = values.children[0]
    return 0


cdef int64_t cast_maps(Call* call) except -1 nogil:
    """A second step casts the maps as lists, which may leave keys that are NULL or equal."""
    cdef const Step* key_step = <const Step*>call.parameters
    cdef Vector* out = call.out
    cdef int64_t status = run_step(next_step(key_step), out, call.arguments, call.count, call)
    if status:
        return status
    cdef Vector order_keys
    strings_by_step(key_step, &order_keys, out.children.children, out.element_count, call)
    cdef size_t row
    for row in range(call.count):
        if not are_fit_keys(&order_keys, (<const ListEntry*>out.data)[row]) and reject(call, row):
            return row + 1
    # Arrow allows no NULL key, not even in a map that is NULL.
    return compact(out, out, out.valid, call.count, call.heap)


cdef int64_t look_up_keys(Call* call) except -1 nogil:
    """The second argument is the order key of the key that is wanted."""
    cdef Vector maps, order_keys
    compact(&maps, call.arguments, call.out.valid, call.count, call.heap)
    cdef const Vector* pairs = maps.children.children
    strings_by_step(<const Step*>call.parameters, &order_keys, &pairs[0], maps.element_count, call)
    cdef Picks picks
    cdef ListEntry entry
    cdef size_t row, element
    start_picks(&picks, call)
    for row in range(call.count):
        entry = (<const ListEntry*>maps.data)[row]
        for element in range(entry.offset, entry.offset + entry.length):
            if strings_equal(<const String*>order_keys.data + element, &strings(call, 1)[row]):
                pick(&picks, row, element)
                break
    return finish_picks(&picks, &pairs[1], call)


cdef int64_t find_elements(Call* call) except -1 nogil:
    """Whether each list has the element whose order key is the second argument. Sees NULLs."""
    cdef Vector lists, order_keys
    compact(&lists, call.arguments, call.arguments.valid, call.count, call.heap)
    cdef const Step* key_step = <const Step*>call.parameters
    strings_by_step(key_step, &order_keys, lists.children, lists.element_count, call)
    cdef const String* keys = <const String*>order_keys.data
    cdef uint8_t* out = <uint8_t*>memset(call.out.data, 0, call.count)
    cdef ListEntry entry
    cdef size_t row, index
    for row in range(call.count):
        entry = (<const ListEntry*>lists.data)[row]
        if not is_valid(call.arguments, row) or (
            entry.length and not is_valid(&call.arguments[1], row)
        ):
            own_validity(call)[row] = False
            continue
        for index in range(entry.offset, entry.offset + entry.length):
            if is_valid(&order_keys, index) and strings_equal(&keys[index], &strings(call, 1)[row]):
                out[row] = True
                break
    return 0


pack_list = kernel(pack_lists)
concat_lists = kernel(concatenate_lists)
list_length = kernel(measure_lists)
element = kernel(extract_elements)
has_element = kernel(find_elements)
pack_struct = kernel(pack_structs)
field = kernel(extract_fields)
pack_map = kernel(pack_maps)
cast_map = kernel(cast_maps)
look_up = kernel(look_up_keys)
