# What the kernels on lists share. A list of any type is rearranged by picking rows of its child,
# and its elements are compared through keys, so no kernel is written once for each type.
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from olap._kernels.scalar cimport Call, is_valid
from olap._kernels.vector cimport Heap, ListEntry, String, Vector, strings_equal


cdef extern from "hashing.h" namespace "olap" nogil:
    uint64_t hash_string(const String* string, uint64_t seed) noexcept

cdef extern from * nogil:
    const uint32_t MISSING "UINT32_MAX"  # in place of a row


cdef inline ListEntry entry_at(const Vector* lists, size_t row) noexcept nogil:
    """A list that is NULL has no elements."""
    return (<const ListEntry*>lists.data)[row] if is_valid(lists, row) else ListEntry(0, 0)


cdef inline ListEntry needed_entry(const Call* call, size_t argument, size_t row) noexcept nogil:
    """An argument's list, or none if the row's result is NULL anyway."""
    return entry_at(&call.arguments[argument], row) if is_valid(call.out, row) else ListEntry(0, 0)


# The sum of the lengths of the lists that are not NULL.
cdef size_t total_length(const Vector* lists, size_t count) noexcept nogil

# The same lists, over a child with no more rows than they have elements. They may still share some.
cdef int trim(Vector* out, const Vector* lists, size_t count, Heap* heap) except -1 nogil

# out[i] = source[rows[i]], or NULL where that is MISSING.
cdef int gather_or_null(
    Vector* out, const Vector* source, const uint32_t* rows, size_t count, Heap* heap
) except -1 nogil

# A copy that points to nothing outside `heap`.
cdef int copy_deeply(Vector* out, const Vector* source, size_t count, Heap* heap) except -1 nogil


# Some rows of a vector, from its first.
cdef struct Piece:
    Vector vector
    size_t count

# One vector of all the rows of some pieces, of which there is at least one.
cdef int stack(Vector* out, const Piece* pieces, size_t piece_count, Heap* heap) except -1 nogil

# Row `row` of vector `index` becomes row `index * count + row`.
cdef int stack_vectors(
    Vector* out, const Vector* vectors, size_t width, size_t count, Heap* heap
) except -1 nogil


# The lists of a result, made one after another from rows of some vector.
cdef struct Picks:
    uint32_t* rows
    size_t count
    size_t start  # of the list that is being made

cdef int start_picks(Picks* picks, size_t capacity, Heap* heap) except -1 nogil


cdef inline void pick(Picks* picks, uint32_t element) noexcept nogil:
    picks.rows[picks.count] = element
    picks.count += 1


cdef inline void pick_run(Picks* picks, ListEntry run) noexcept nogil:
    cdef uint32_t* rows = picks.rows + picks.count
    cdef size_t index
    for index in range(run.length):
        rows[index] = run.offset + index
    picks.count += run.length


cdef inline void end_list(Picks* picks, Vector* out, size_t row) noexcept nogil:
    (<ListEntry*>out.data)[row] = ListEntry(picks.start, picks.count - picks.start)
    picks.start = picks.count


# Give the lists their elements.
cdef int finish_picks(
    const Picks* picks, Vector* out, const Vector* source, Heap* heap
) except -1 nogil


# Strings that are equal exactly when the values are. That of a NULL means nothing.
cdef const String* equality_keys(const Vector* values, size_t count, Heap* heap) except NULL nogil


# A hash set of the elements of one list at a time.
cdef struct ElementSet:
    const String* keys
    uint32_t* slots
    size_t mask

# Room for the longest of the lists, whose elements have the `keys`.
cdef int start_set(
    ElementSet* members, const String* keys, const Vector* lists, size_t count, Heap* heap
) except -1 nogil


cdef inline size_t slots_for(size_t length) noexcept nogil:
    cdef size_t slots = 8
    while slots < 3 * length:
        slots *= 2
    return slots


cdef inline void clear_set(ElementSet* members, size_t length) noexcept nogil:
    """Make it empty, and fit for a list of that length."""
    members.mask = slots_for(length) - 1
    memset(members.slots, 0xFF, (members.mask + 1) * sizeof(uint32_t))


cdef inline uint32_t* slot_of(const ElementSet* members, const String* key) noexcept nogil:
    """The slot that holds an element with the key; or else MISSING, and is the place for one."""
    cdef size_t at = hash_string(key, 0) & members.mask
    while members.slots[at] != MISSING and not strings_equal(members.keys + members.slots[at], key):
        at = (at + 1) & members.mask
    return members.slots + at
