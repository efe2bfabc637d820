"""Read Arrow arrays, through the C Data Interface, into vectors.

These types are read, at any offset and nested in each other: null, bool, integers, float32 and
float64, decimal32, decimal64 and decimal128, strings and binaries (plain, large and view), date32,
time64, timestamps, month_day_nano intervals, lists (plain and large), structs, maps, dictionaries.
"""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport UINT32_MAX, int32_t
from libc.string cimport memchr

from olap._kernels.memory cimport Budget
from olap._kernels.selection cimport gather_values
from olap._kernels.vector cimport (
    INLINE_LENGTH, INT8, INT16, INT32, INT64, STRING, UINT8, UINT16, UINT32, UINT64, Interval,
    ListEntry, describe, fill_null, int128, make_string, restrict_validity, take,
)

from olap.errors import DataError, InternalError

cdef dict LAYOUTS = {
    "n": ALL_NULL, "b": BITS, "u": STRINGS, "z": STRINGS, "U": LARGE_STRINGS, "Z": LARGE_STRINGS,
    "vu": STRING_VIEWS, "vz": STRING_VIEWS, "tin": NANO_INTERVAL,
    "+l": LISTS, "+m": LISTS, "+L": LARGE_LISTS, "+s": STRUCTS,
}
cdef dict INTEGERS = {
    "c": INT8, "s": INT16, "i": INT32, "l": INT64,
    "C": UINT8, "S": UINT16, "I": UINT32, "L": UINT64,
}
cdef dict WIDTHS = {
    "c": 1, "C": 1, "s": 2, "S": 2, "i": 4, "I": 4, "l": 8, "L": 8, "f": 4, "g": 8,
    "tdD": 4, "ttu": 8, "ttn": 8, "tss": 8, "tsm": 8, "tsu": 8, "tsn": 8,
}
# By Arrow's bits and the vector's bytes.
cdef dict DECIMAL_LAYOUTS = {
    ("32", 8): SHORT_DECIMAL, ("64", 8): PLAIN, ("128", 8): WIDE_DECIMAL, ("128", 16): PLAIN,
}


cdef struct ArrowView:
    int32_t length
    int32_t prefix
    int32_t buffer
    int32_t offset


cdef Layout layout_of(str text, const Vector* like) except *:
    code, _, options = text.partition(":")
    layout = LAYOUTS.get(code)
    if code == "d":
        layout = DECIMAL_LAYOUTS.get(((options.split(",") + ["128"])[2], like.width))
    elif WIDTHS.get(code) == like.width:
        layout = PLAIN
    if layout is None:
        raise InternalError(f"a table gave the Arrow format {text!r}, which cannot be scanned")
    return layout


cdef int parse_format(
    Format* out, const ArrowSchema* schema, const Vector* like, Heap* heap
) except -1:
    cdef str text = schema.format.decode()
    cdef int64_t child
    out.like = like[0]
    if schema.dictionary != NULL:
        out.layout, out.codes = DICTIONARY, INTEGERS[text]
        out.children = <Format*>take(heap, sizeof(Format))
        return parse_format(out.children, schema.dictionary, like, heap)
    out.layout = layout_of(text, like)
    if schema.n_children:
        if schema.n_children != like.child_count:
            raise InternalError("a table's Arrow type does not match its SQL type")
        out.children = <Format*>take(heap, schema.n_children * sizeof(Format))
    for child in range(schema.n_children):
        parse_format(&out.children[child], schema.children[child], &like.children[child], heap)
    return 0


@cython.final
cdef class Chunks:
    def __init__(self, table, types, Budget budget not None):
        cdef ArrowSchema schema
        cdef ArrowArray batch
        cdef Vector like
        cdef int64_t column
        self.arena = Arena(budget)
        capsule = table.__arrow_c_stream__()
        cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(
            capsule, "arrow_array_stream"
        )
        if stream.get_schema(stream, &schema):
            raise DataError(stream.get_last_error(stream).decode())
        try:
            self.formats = <Format*>take(&self.arena.heap, schema.n_children * sizeof(Format))
            for column in range(schema.n_children):
                describe(&like, types[column], &self.arena.heap)
                parse_format(
                    &self.formats[column], schema.children[column], &like, &self.arena.heap
                )
        finally:
            schema.release(&schema)
        while True:
            if stream.get_next(stream, &batch):
                raise DataError(stream.get_last_error(stream).decode())
            if batch.release == NULL:
                break
            self.batches.push_back(batch)

    def __dealloc__(self):
        for index in range(self.batches.size()):
            self.batches[index].release(&self.batches[index])


cdef inline size_t row_at(Rows which, size_t index) noexcept nogil:
    return which.start + (index if which.rows == NULL else which.rows[index])


cdef int read_validity(
    uint8_t** out, const ArrowArray* array, Rows which, Heap* heap
) except -1 nogil:
    out[0] = NULL
    if array.null_count != 0 and array.buffers[0] != NULL:
        out[0] = <uint8_t*>take(heap, which.count)
        unpack_bits(out[0], <const uint8_t*>array.buffers[0], which)
        if memchr(out[0], 0, which.count) == NULL:
            out[0] = NULL
    return 0


cdef int refuse(const char* problem) except -1 with gil:
    raise DataError(problem.decode())


cdef int read_wide_decimals(Vector* out, const int128* values, Rows which) except -1 nogil:
    cdef int64_t* narrow = <int64_t*>out.data
    cdef size_t index
    if narrow_decimals(narrow, values, which):
        for index in range(which.count):
            if values[row_at(which, index)] != narrow[index] and (
                out.valid == NULL or out.valid[index]
            ):
                refuse("an Arrow decimal has more digits than its type allows")
    return 0


cdef int read_intervals(Vector* out, const Interval* values, Rows which) except -1 nogil:
    cdef Interval* intervals = <Interval*>out.data
    cdef size_t index
    for index in range(which.count):
        intervals[index] = values[row_at(which, index)]
        if intervals[index].micros % 1000 and (out.valid == NULL or out.valid[index]):
            refuse("an Arrow interval has nanoseconds, and INTERVAL holds only microseconds")
        intervals[index].micros //= 1000
    return 0


cdef void read_views(Vector* out, const ArrowArray* array, Rows which) noexcept nogil:
    cdef const ArrowView* views = <const ArrowView*>array.buffers[1]
    cdef const ArrowView* view
    cdef String* strings = <String*>out.data
    cdef size_t index
    for index in range(which.count):
        view = &views[row_at(which, index)]
        # Under a NULL, Arrow allows a view that points nowhere.
        if out.valid != NULL and not out.valid[index]:
            strings[index] = make_string(NULL, 0)
            continue
        strings[index] = (<const String*>view)[0]
        if <uint32_t>view.length > INLINE_LENGTH:
            strings[index].pointer = <const char*>array.buffers[2 + view.buffer] + view.offset


cdef inline size_t offset_at(
    const Format* format, const ArrowArray* array, size_t row
) noexcept nogil:
    if format.layout == LARGE_LISTS or format.layout == LARGE_STRINGS:
        return (<const int64_t*>array.buffers[1])[row]
    return (<const int32_t*>array.buffers[1])[row]


cdef int read_strings(
    Vector* out, const Format* format, const ArrowArray* array, Rows which
) except -1 nogil:
    cdef const char* data = <const char*>array.buffers[2]
    cdef size_t size = offset_at(format, array, array.offset + array.length), index, row
    if format.layout == STRINGS:
        view_strings(<String*>out.data, <const int32_t*>array.buffers[1], data, size, which)
        return 0
    for index in range(which.count if size > UINT32_MAX else 0):
        row = row_at(which, index)
        if offset_at(format, array, row + 1) - offset_at(format, array, row) > UINT32_MAX:
            refuse("a string is longer than the limit of 4 GiB")
    view_strings(<String*>out.data, <const int64_t*>array.buffers[1], data, size, which)
    return 0


cdef int read_lists(
    Vector* out, const Format* format, const ArrowArray* array, Rows which, Heap* heap
) except -1 nogil:
    cdef ListEntry* entries = <ListEntry*>out.data
    cdef size_t total = 0, index, row, start, length, element
    cdef uint32_t* elements = NULL
    cdef size_t first = offset_at(format, array, which.start)
    for index in range(which.count):
        row = row_at(which, index)
        length = offset_at(format, array, row + 1) - offset_at(format, array, row)
        entries[index] = ListEntry(total, length)
        total += length
        if max(total, offset_at(format, array, row + 1) - first) > UINT32_MAX:
            refuse("neighbouring lists hold more than the limit of 2^32 elements")
    if which.rows != NULL:
        elements = <uint32_t*>take(heap, total * sizeof(uint32_t))
        for index in range(which.count):
            start = offset_at(format, array, row_at(which, index)) - first
            for element in range(entries[index].length):
                elements[entries[index].offset + element] = start + element
    out.element_count = total
    out.children = <Vector*>take(heap, sizeof(Vector))
    return read_array(
        out.children, format.children, array.children[0], rows_of(first, elements, total), heap
    )


cdef uint32_t* read_codes(
    const Format* format, const ArrowArray* array, Rows which, uint32_t null_code, Heap* heap
) except NULL nogil:
    cdef size_t count = which.count, index
    cdef uint32_t* codes = <uint32_t*>take(heap, count * sizeof(uint32_t))
    cdef uint8_t* valid
    which.start += array.offset
    read_validity(&valid, array, which, heap)
    widen_codes(codes, array.buffers[1], format.codes, which)
    if valid != NULL:
        for index in range(count):
            codes[index] = codes[index] if valid[index] else null_code
    return codes


cdef int read_dictionary(
    Vector* out, const Format* format, const ArrowArray* array, Rows which, Heap* heap
) except -1 nogil:
    cdef uint8_t* valid = out.valid
    cdef size_t index
    if array.dictionary.length == 0:
        return fill_null(out, &format.like, which.count, heap)
    cdef uint32_t* codes = read_codes(format, array, which, 0, heap)
    read_array(out, format.children, array.dictionary, rows_of(0, codes, which.count), heap)
    restrict_validity(out, valid, which.count, heap)
    if out.physical == STRING and array.dictionary.length < UINT32_MAX:
        for index in range(which.count if valid != NULL else 0):
            codes[index] = codes[index] if valid[index] else array.dictionary.length
        out.codes = codes
        out.code_count = array.dictionary.length + (valid != NULL)
    return 0


cdef int read_array(
    Vector* out, const Format* format, const ArrowArray* array, Rows which, Heap* heap
) except -1 nogil:
    cdef Layout layout = format.layout
    cdef Rows own = rows_of(which.start + array.offset, which.rows, which.count)
    cdef size_t child
    if layout == ALL_NULL or which.count == 0:
        return fill_null(out, &format.like, which.count, heap)
    out[0] = format.like
    read_validity(&out.valid, array, own, heap)
    if layout == DICTIONARY:
        return read_dictionary(out, format, array, which, heap)
    if layout == STRUCTS:
        out.children = <Vector*>take(heap, out.child_count * sizeof(Vector))
        for child in range(out.child_count):
            read_array(
                &out.children[child], &format.children[child], array.children[child], own, heap
            )
        return restrict_validity(out, out.valid, own.count, heap)

    cdef const char* data = <const char*>array.buffers[1]
    if layout == PLAIN and own.rows == NULL:
        out.data = <void*>(data + own.start * out.width)
        return 0
    out.data = take(heap, own.count * out.width)
    if layout == PLAIN:
        gather_values(out.data, data + own.start * out.width, out.width, own.rows, own.count)
    elif layout == FRAMED:
        read_frame(out.data, out.width, data, format.frame, own)
    elif layout == BITS:
        unpack_bits(<uint8_t*>out.data, <const uint8_t*>data, own)
    elif layout == WIDE_DECIMAL:
        read_wide_decimals(out, <const int128*>data, own)
    elif layout == SHORT_DECIMAL:
        widen_integers(<int64_t*>out.data, data, INT32, own)
    elif layout == NANO_INTERVAL:
        read_intervals(out, <const Interval*>data, own)
    elif layout == STRING_VIEWS:
        read_views(out, array, own)
    elif layout == STRINGS or layout == LARGE_STRINGS:
        read_strings(out, format, array, own)
    else:
        read_lists(out, format, array, own, heap)
    return 0
