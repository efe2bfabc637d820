"""Go between an ENUM's codes and its labels. The parameter of each kernel is a `label_table`."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from olap._kernels.functions.operands cimport strings
from olap._kernels.scalar cimport Call, is_valid, kernel, reject
from olap._kernels.vector cimport (
    INLINE_LENGTH, ListEntry, String, Vector, allocate, make_string, strings_equal, take,
)


cdef extern from "hashing.h" namespace "olap" nogil:
    uint64_t hash_string(const String* string, uint64_t seed) noexcept


# After it lie a view of each label, the slots, and the labels' bytes. A long view holds an offset
# from the table's start, and a slot holds 1 + a code, or 0 if it is free.
cdef struct Table:
    uint64_t count
    uint64_t mask  # one less than the slots, of which at least half are free


cdef inline String* views_of(const Table* table) noexcept nogil:
    return <String*>(table + 1)


cdef inline uint32_t* slots_of(const Table* table) noexcept nogil:
    return <uint32_t*>(views_of(table) + table.count)


cdef inline String label_at(const Table* table, size_t code) noexcept nogil:
    cdef String label = views_of(table)[code]
    if label.length > INLINE_LENGTH:
        label.pointer = <const char*>table + <size_t>label.pointer
    return label


cdef inline uint32_t* slot_for(const Table* table, const String* text) noexcept nogil:
    """The slot that holds the label, or else the free one where it would go."""
    cdef uint32_t* slots = slots_of(table)
    cdef uint64_t at = hash_string(text, 0) & table.mask
    cdef String label
    while slots[at]:
        label = label_at(table, slots[at] - 1)
        if strings_equal(&label, text):
            break
        at = (at + 1) & table.mask
    return slots + at


def label_table(labels):
    cdef list encoded = [label.encode() for label in labels]
    cdef size_t count = len(encoded), slots = 2 << len(encoded).bit_length(), code
    cdef size_t offset = sizeof(Table) + count * sizeof(String) + slots * sizeof(uint32_t)
    cdef bytearray packed = bytearray(offset) + b"".join(encoded)
    cdef Table* table = <Table*><char*>packed
    cdef String view
    table.count, table.mask = count, slots - 1
    for code in range(count):
        view = make_string(<char*>table + offset, len(encoded[code]))
        slot_for(table, &view)[0] = code + 1
        if view.length > INLINE_LENGTH:
            view.pointer = <const char*>offset
        views_of(table)[code] = view
        offset += view.length
    return bytes(packed)


cdef inline uint32_t code_at(const Vector* codes, size_t row) noexcept nogil:
    if codes.width == 1:
        return (<const unsigned char*>codes.data)[row]
    if codes.width == 2:
        return (<const unsigned short*>codes.data)[row]
    return (<const uint32_t*>codes.data)[row]


cdef int64_t write_labels(Call* call) except -1 nogil:
    """The codes stay as a hint, with one past the last for NULL."""
    cdef const Table* table = <const Table*>call.parameters
    cdef uint32_t* codes = <uint32_t*>take(call.heap, call.count * sizeof(uint32_t))
    cdef String* out = <String*>call.out.data
    cdef size_t row
    for row in range(call.count):
        codes[row] = code_at(call.arguments, row)
        if is_valid(call.out, row) and codes[row] < table.count:
            out[row] = label_at(table, codes[row])
        else:
            codes[row], out[row] = table.count, make_string(NULL, 0)
    call.out.codes, call.out.code_count = codes, table.count + 1
    return 0


cdef int64_t read_labels(Call* call) except -1 nogil:
    cdef const Table* table = <const Table*>call.parameters
    cdef size_t row, width = call.out.width
    cdef uint32_t found, code
    for row in range(call.count):
        found = slot_for(table, &strings(call, 0)[row])[0] if is_valid(call.out, row) else 0
        code = found - 1 if found else 0
        memcpy(<char*>call.out.data + row * width, &code, width)
        if not found and reject(call, row):
            return row + 1
    return 0


cdef int64_t list_labels(Call* call) except -1 nogil:
    """The labels from the first argument to the second. Sees NULLs, which stand for the ends."""
    cdef const Table* table = <const Table*>call.parameters
    cdef const Vector* bounds = call.arguments
    cdef size_t row, code, first, end
    allocate(call.out.children, call.out.children, table.count, call.heap)
    call.out.element_count = table.count
    for code in range(table.count):
        (<String*>call.out.children.data)[code] = label_at(table, code)
    for row in range(call.count):
        first = code_at(&bounds[0], row) if is_valid(&bounds[0], row) else 0
        end = code_at(&bounds[1], row) + 1 if is_valid(&bounds[1], row) else table.count
        (<ListEntry*>call.out.data)[row] = ListEntry(first, max(first, end) - first)
    return 0


to_text = kernel(write_labels)
from_text = kernel(read_labels)
between = kernel(list_labels)
