"""Compare the elements of lists: find them, treat them as sets, and sort them.

The first parameter of a kernel that hashes elements says whether NULL is a value like any other.
If not, it is left out.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort

from olap._kernels.functions.elements cimport (
    MISSING, ElementSet, Picks, clear_set, end_list, entry_at, equality_keys, finish_picks, pick,
    slot_of, stack_vectors, start_picks, start_set, total_length, trim,
)
from olap._kernels.functions.operands cimport parameter, set_null
from olap._kernels.ordering cimport Direction, encode_sort_keys, rank_roughly
from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport (
    FLOAT32, STRING, Heap, ListEntry, String, Vector, allocate, strings_equal, take,
)

ctypedef fused key_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    String


cdef inline uint32_t position_in(
    const Vector* elements, const key_t* keys, ListEntry entry, const key_t* wanted
) noexcept nogil:
    cdef size_t index
    cdef bint equal
    keys += entry.offset
    for index in range(entry.length):
        if key_t is String:
            equal = strings_equal(keys + index, wanted)
        else:
            equal = keys[index] == wanted[0]
        if equal and is_valid(elements, entry.offset + index):
            return index + 1
    return 0


cdef inline uint32_t position_of_null(const Vector* elements, ListEntry entry) noexcept nogil:
    cdef size_t index
    if elements.valid == NULL:
        return 0
    for index in range(entry.length):
        if not is_valid(elements, entry.offset + index):
            return index + 1
    return 0


cdef void search(
    uint32_t* out, const Vector* lists, const key_t* keys, const key_t* wanted, const Call* call
) noexcept nogil:
    cdef size_t row
    for row in range(call.count):
        if is_valid(&call.arguments[1], row):
            out[row] = position_in(lists.children, keys, entry_at(lists, row), wanted + row)
        else:
            out[row] = position_of_null(lists.children, entry_at(lists, row))


cdef int find_values(uint32_t* out, const Call* call) except -1 nogil:
    """Where in each list the second argument first is, counting from 1, or else 0."""
    cdef Vector lists = call.arguments[0]
    cdef const Vector* values = &call.arguments[1]
    cdef const String* keys
    cdef const String* wanted
    if values.width == 1:
        search(out, &lists, <uint8_t*>lists.children.data, <uint8_t*>values.data, call)
    elif values.width == 2:
        search(out, &lists, <uint16_t*>lists.children.data, <uint16_t*>values.data, call)
    elif values.physical < FLOAT32 and values.width == 4:
        search(out, &lists, <uint32_t*>lists.children.data, <uint32_t*>values.data, call)
    elif values.physical < FLOAT32 and values.width == 8:
        search(out, &lists, <uint64_t*>lists.children.data, <uint64_t*>values.data, call)
    else:
        trim(&lists, &lists, call.count, call.heap)
        keys = equality_keys(lists.children, lists.element_count, call.heap)
        wanted = equality_keys(values, call.count, call.heap)
        search(out, &lists, keys, wanted, call)
    return 0


cdef int64_t find_positions(Call* call) except -1 nogil:
    """Sees NULLs, and finds them too."""
    cdef size_t row
    find_values(<uint32_t*>call.out.data, call)
    for row in range(call.count):
        call.spare_valid[row] = (<const int32_t*>call.out.data)[row] != 0
    call.out.valid = call.spare_valid
    return 0


cdef int64_t test_membership(Call* call) except -1 nogil:
    """Sees NULLs, because not even NULL is in an empty list."""
    cdef uint32_t* positions = <uint32_t*>take(call.heap, call.count * sizeof(uint32_t))
    cdef size_t row
    find_values(positions, call)
    call.out.valid = call.arguments.valid
    for row in range(call.count):
        (<uint8_t*>call.out.data)[row] = positions[row] != 0
        if not is_valid(&call.arguments[1], row) and entry_at(call.arguments, row).length:
            set_null(call, row)
    return 0


# Lists, ready to be looked through or looked into.
cdef struct Keyed:
    Vector lists
    ElementSet members
    ListEntry held  # the list whose elements are the members
    const uint8_t* counted  # 0 for each element that is left out; NULL if none is


cdef inline bint counts(const Keyed* keyed, size_t element) noexcept nogil:
    return keyed.counted == NULL or keyed.counted[element]


cdef const String* key_nulls(
    const String* keys, const uint8_t* valid, size_t count, Heap* heap
) except NULL nogil:
    """The key of NULL is empty but not padded with zeros, so no value has it."""
    cdef size_t size = count * sizeof(String), index
    cdef String* out = <String*>memcpy(take(heap, size), keys, size)
    for index in range(count):
        if not valid[index]:
            memset(&out[index], 0, sizeof(String))
            out[index].prefix[0] = 1
    return out


cdef int key_lists(Keyed* out, const Vector* lists, size_t count, const Call* call) except -1 nogil:
    trim(&out.lists, lists, count, call.heap)
    cdef size_t total = out.lists.element_count
    cdef const String* keys = equality_keys(out.lists.children, total, call.heap)
    out.held, out.counted = ListEntry(MISSING, 0), out.lists.children.valid
    if out.counted != NULL and parameter(call, 0):
        keys = key_nulls(keys, out.counted, total, call.heap)
        out.counted = NULL
    return start_set(&out.members, keys, &out.lists, count, call.heap)


cdef inline int prepare(Keyed* out, const Call* call, size_t argument) except -1 nogil:
    return key_lists(out, &call.arguments[argument], call.count, call)


cdef inline void hold(Keyed* keyed, size_t row) noexcept nogil:
    """Make members of the row's elements. A constant list is hashed just once."""
    cdef ListEntry entry = entry_at(&keyed.lists, row)
    cdef size_t index
    if entry.offset == keyed.held.offset and entry.length == keyed.held.length:
        return
    keyed.held = entry
    clear_set(&keyed.members, entry.length)
    for index in range(entry.offset, entry.offset + entry.length):
        if counts(keyed, index):
            slot_of(&keyed.members, keyed.members.keys + index)[0] = index


cdef inline bint is_new(Keyed* keyed, size_t element) noexcept nogil:
    """Whether the element counts and is no member. It is one afterwards."""
    if not counts(keyed, element):
        return False
    cdef uint32_t* slot = slot_of(&keyed.members, keyed.members.keys + element)
    cdef bint absent = slot[0] == MISSING
    slot[0] = element
    return absent


cdef inline bint is_shared(const Keyed* source, size_t element, const Keyed* other) noexcept nogil:
    return slot_of(&other.members, source.members.keys + element)[0] != MISSING


cdef inline bint has_one_that(
    const Keyed* source, size_t row, const Keyed* other, bint shared
) noexcept nogil:
    cdef ListEntry entry = entry_at(&source.lists, row)
    cdef size_t index
    for index in range(entry.offset, entry.offset + entry.length):
        if counts(source, index) and is_shared(source, index, other) == shared:
            return True
    return False


cdef int64_t test_overlap(Call* call) except -1 nogil:
    cdef Keyed probed, hashed
    cdef size_t row, constant = call.arguments[1].constant
    prepare(&probed, call, 1 - constant)
    prepare(&hashed, call, constant)
    for row in range(call.count):
        hold(&hashed, row)
        (<uint8_t*>call.out.data)[row] = has_one_that(&probed, row, &hashed, True)
    return 0


cdef int64_t test_inclusion(Call* call) except -1 nogil:
    cdef Keyed whole, part
    cdef size_t row
    prepare(&whole, call, 0)
    prepare(&part, call, 1)
    for row in range(call.count):
        hold(&whole, row)
        (<uint8_t*>call.out.data)[row] = not has_one_that(&part, row, &whole, False)
    return 0


cdef inline bint has_run(const Keyed* whole, const Keyed* part, size_t row) noexcept nogil:
    cdef ListEntry within = entry_at(&whole.lists, row), run = entry_at(&part.lists, row)
    cdef const String* keys = whole.members.keys + within.offset
    cdef const String* wanted = part.members.keys + run.offset
    cdef size_t start = 0, matched = 0
    while matched < run.length and start + run.length <= within.length:
        if strings_equal(keys + start + matched, wanted + matched):
            matched += 1
        else:
            start, matched = start + 1, 0
    return matched == run.length


cdef int64_t test_runs(Call* call) except -1 nogil:
    """NULL must be a value."""
    cdef Keyed whole, part
    cdef size_t row
    prepare(&whole, call, 0)
    prepare(&part, call, 1)
    for row in range(call.count):
        (<uint8_t*>call.out.data)[row] = has_run(&whole, &part, row)
    return 0


cdef int64_t sift_lists(Call* call) except -1 nogil:
    """The second parameter says whether the elements that the second list has stay, or the rest."""
    cdef Keyed source, sieve
    cdef ListEntry entry
    cdef Picks picks
    cdef size_t row, index
    prepare(&source, call, 0)
    prepare(&sieve, call, 1)
    start_picks(&picks, total_length(&source.lists, call.count), call.heap)
    for row in range(call.count):
        hold(&sieve, row)
        entry = entry_at(&source.lists, row)
        for index in range(entry.offset, entry.offset + entry.length):
            if counts(&source, index) and is_shared(&source, index, &sieve) == parameter(call, 1):
                pick(&picks, index)
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, source.lists.children, call.heap)


cdef int64_t intersect_lists(Call* call) except -1 nogil:
    """Sees NULLs: a second list that is NULL counts as empty. The shorter list is hashed."""
    cdef Vector both
    cdef Keyed keyed
    cdef ListEntry entry
    cdef Picks picks
    cdef uint32_t* slot
    cdef size_t count = call.count, row, index, longer, shorter
    stack_vectors(&both, call.arguments, 2, count, call.heap)
    key_lists(&keyed, &both, 2 * count, call)
    start_picks(&picks, total_length(call.arguments, count), call.heap)
    # For each member, one more than the last row that picked it.
    cdef size_t size = keyed.lists.element_count * sizeof(uint32_t)
    cdef uint32_t* picked = <uint32_t*>memset(take(call.heap, size), 0, size)
    for row in range(count):
        shorter, longer = row, count + row
        if entry_at(&both, shorter).length > entry_at(&both, longer).length:
            shorter, longer = longer, shorter
        hold(&keyed, shorter)
        entry = entry_at(&keyed.lists, longer)
        for index in range(entry.offset, entry.offset + entry.length):
            slot = slot_of(&keyed.members, keyed.members.keys + index)
            if slot[0] == MISSING or picked[slot[0]] == row + 1:
                continue
            if counts(&keyed, index):
                picked[slot[0]] = row + 1
                pick(&picks, index)
        end_list(&picks, call.out, row)
    call.out.valid = call.arguments.valid
    return finish_picks(&picks, call.out, keyed.lists.children, call.heap)


cdef int64_t drop_duplicates(Call* call) except -1 nogil:
    cdef Keyed keyed
    cdef ListEntry entry
    cdef Picks picks
    cdef size_t row, index
    prepare(&keyed, call, 0)
    start_picks(&picks, total_length(&keyed.lists, call.count), call.heap)
    for row in range(call.count):
        entry = entry_at(&keyed.lists, row)
        clear_set(&keyed.members, entry.length)
        for index in range(entry.offset, entry.offset + entry.length):
            if is_new(&keyed, index):
                pick(&picks, index)
        end_list(&picks, call.out, row)
    return finish_picks(&picks, call.out, keyed.lists.children, call.heap)


cdef int64_t* start_numbers(Picks* picks, const Vector* lists, Call* call) except NULL nogil:
    """Room for a result that has a BIGINT for each element. Of `picks`, just the counts serve."""
    cdef size_t total = total_length(lists, call.count)
    start_picks(picks, total, call.heap)
    call.out.element_count = total
    allocate(call.out.children, call.out.children, total, call.heap)
    return <int64_t*>call.out.children.data


cdef enum Numbering:
    OCCURRENCES  # how often the element's value has occurred
    VALUES  # how many values had occurred when the element's first did


cdef inline int64_t number_elements(Call* call, Numbering numbering) except -1 nogil:
    """NULL must be a value."""
    cdef Keyed keyed
    cdef ListEntry entry
    cdef Picks picks
    cdef uint32_t* slot
    cdef int64_t* numbers
    cdef size_t row, index, values
    prepare(&keyed, call, 0)
    cdef int64_t* out = start_numbers(&picks, &keyed.lists, call)
    for row in range(call.count):
        entry, numbers, values = entry_at(&keyed.lists, row), out + picks.count, 0
        clear_set(&keyed.members, entry.length)
        for index in range(entry.length):
            slot = slot_of(&keyed.members, keyed.members.keys + entry.offset + index)
            if slot[0] == MISSING:
                values += 1
                numbers[index] = values if numbering == VALUES else 1
            else:
                numbers[index] = numbers[slot[0] - entry.offset] + (numbering == OCCURRENCES)
            slot[0] = entry.offset + index
        picks.count += entry.length
        end_list(&picks, call.out, row)
    return 0


cdef int64_t number_occurrences(Call* call) except -1 nogil:
    return number_elements(call, OCCURRENCES)


cdef int64_t number_values(Call* call) except -1 nogil:
    return number_elements(call, VALUES)


cdef extern from * nogil:
    """
    // Ranks decide, then keys where there are any, and then the order that the elements had.
    struct Ranked {
        uint64_t rank;
        uint32_t element;
    };

    struct RankedOrder {
        const olap::String* keys;
        bool operator()(const Ranked& a, const Ranked& b) const {
            if (a.rank != b.rank) return a.rank < b.rank;
            const int order = keys ? olap::compare_strings(keys + a.element, keys + b.element) : 0;
            return order ? order < 0 : a.element < b.element;
        }
    };
    """
    ctypedef struct Ranked:
        uint64_t rank
        uint32_t element

    ctypedef struct RankedOrder:
        const String* keys


cdef int rank_elements(
    uint64_t* ranks, RankedOrder* order, const Vector* lists, Direction direction, Heap* heap
) except -1 nogil:
    cdef size_t count = lists.element_count
    cdef Vector keys
    direction.nullable = lists.children.valid != NULL
    order.keys = NULL
    if rank_roughly(ranks, lists.children, direction, count):
        return 0
    memset(&keys, 0, sizeof(Vector))
    keys.physical, keys.width = STRING, sizeof(String)
    keys.data = take(heap, count * sizeof(String))
    order.keys = <const String*>keys.data
    encode_sort_keys(<String*>keys.data, lists.children, &direction, 1, count, heap)
    if lists.children.physical > STRING:
        rank_roughly(ranks, &keys, Direction(False, False, False), count)
    return 0


cdef int pick_in_order(Picks* picks, const Vector* lists, Call* call) except -1 nogil:
    """The parameters say whether the order descends, and whether NULLs come first."""
    cdef uint64_t* ranks = <uint64_t*>take(call.heap, lists.element_count * sizeof(uint64_t))
    cdef RankedOrder order
    cdef ListEntry entry
    cdef size_t row, index, longest = 0
    rank_elements(
        ranks, &order, lists, Direction(parameter(call, 0), parameter(call, 1), True), call.heap
    )
    for row in range(call.count):
        longest = max(longest, entry_at(lists, row).length)
    cdef Ranked* ranked = <Ranked*>take(call.heap, longest * sizeof(Ranked))
    for row in range(call.count):
        entry = entry_at(lists, row)
        for index in range(entry.length):
            ranked[index] = Ranked(ranks[entry.offset + index], entry.offset + index)
        sort(ranked, ranked + entry.length, order)
        for index in range(entry.length):
            pick(picks, ranked[index].element)
        end_list(picks, call.out, row)
    return 0


cdef int64_t sort_lists(Call* call) except -1 nogil:
    cdef Vector lists
    cdef Picks picks
    trim(&lists, call.arguments, call.count, call.heap)
    start_picks(&picks, total_length(&lists, call.count), call.heap)
    pick_in_order(&picks, &lists, call)
    return finish_picks(&picks, call.out, lists.children, call.heap)


cdef int64_t grade_lists(Call* call) except -1 nogil:
    cdef Vector lists
    cdef Picks picks
    cdef ListEntry graded
    cdef size_t row, index
    trim(&lists, call.arguments, call.count, call.heap)
    cdef int64_t* out = start_numbers(&picks, &lists, call)
    pick_in_order(&picks, &lists, call)
    for row in range(call.count):
        graded = (<const ListEntry*>call.out.data)[row]
        for index in range(graded.offset, graded.offset + graded.length):
            out[index] = picks.rows[index] - entry_at(&lists, row).offset + 1
    return 0


position = kernel(find_positions)
contains = kernel(test_membership)
has_any = kernel(test_overlap)
has_all = kernel(test_inclusion)
has_sublist = kernel(test_runs)
sifted = kernel(sift_lists)
intersection = kernel(intersect_lists)
distinct = kernel(drop_duplicates)
occurrences = kernel(number_occurrences)
value_numbers = kernel(number_values)
in_order = kernel(sort_lists)
grades = kernel(grade_lists)
