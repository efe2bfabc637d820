"""Convert single values between Python and vectors."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from olap._kernels.vector cimport (
    BOOL, FLOAT32, FLOAT64, INT8, INT128, INTERVAL, LIST, STRING, STRUCT, Interval, ListEntry,
    String, describe, keep_string, make_string, string_bytes, take,
)

from olap.errors import DataError
from olap.types import Kind


cdef inline bint is_signed(const Vector* vector) noexcept:
    return INT8 <= vector.physical <= INT128


cdef object read_value(const Vector* vector, size_t row, object sql_type):
    cdef const char* value = <const char*>vector.data + row * vector.width
    cdef const Interval* interval = <const Interval*>value
    cdef const ListEntry* entry = <const ListEntry*>value
    cdef size_t index
    if vector.valid != NULL and not vector.valid[row]:
        return None
    if vector.physical == BOOL:
        return value[0] != 0
    if vector.physical == FLOAT32:
        return (<const float*>value)[0]
    if vector.physical == FLOAT64:
        return (<const double*>value)[0]
    if vector.physical == INTERVAL:
        return interval.months, interval.days, interval.micros
    if vector.physical == STRING:
        data = string_bytes(<const String*>value)[:(<const String*>value).length]
        return data.decode("utf-8", "replace") if sql_type.kind is Kind.VARCHAR else data
    if vector.physical == LIST:
        return tuple([
            read_value(vector.children, entry.offset + index, sql_type.element)
            for index in range(entry.length)
        ])
    if vector.physical == STRUCT:
        return tuple([
            read_value(&vector.children[index], row, sql_type.fields[index].type)
            for index in range(vector.child_count)
        ])
    return int.from_bytes(value[:vector.width], "little", signed=is_signed(vector))


cdef int write_scalar(const Vector* vector, char* target, object value, Heap* heap) except -1:
    cdef bytes data
    if vector.physical == FLOAT32:
        (<float*>target)[0] = value
    elif vector.physical == FLOAT64:
        (<double*>target)[0] = value
    elif vector.physical == INTERVAL:
        (<Interval*>target)[0] = Interval(value[0], value[1], value[2])
    elif vector.physical == STRING:
        try:
            data = value.encode() if isinstance(value, str) else value
        except UnicodeEncodeError as error:
            raise DataError(f"the text is not valid Unicode: {error}") from None
        (<String*>target)[0] = make_string(data, len(data))
        keep_string(<String*>target, heap)
    else:
        data = int(value).to_bytes(vector.width, "little", signed=is_signed(vector))
        memcpy(target, <const char*>data, vector.width)
    return 0


cdef int write_values(Vector* out, list values, object sql_type, Heap* heap) except -1:
    cdef size_t count = len(values), row, index
    cdef list elements = []
    describe(out, sql_type, heap)
    out.data = memset(take(heap, count * out.width), 0, count * out.width)
    for row in range(count):
        value = values[row]
        if value is None:
            if out.valid == NULL:
                out.valid = <uint8_t*>memset(take(heap, count), 1, count)
            out.valid[row] = 0
        elif out.physical == LIST:
            (<ListEntry*>out.data)[row] = ListEntry(len(elements), len(value))
            elements.extend(value)
        elif out.physical != STRUCT:
            write_scalar(out, <char*>out.data + row * out.width, value, heap)
    if out.physical == LIST:
        out.element_count = len(elements)
        return write_values(out.children, elements, sql_type.element, heap)
    for index in range(out.child_count):
        fields = [None if value is None else value[index] for value in values]
        write_values(&out.children[index], fields, sql_type.fields[index].type, heap)
    return 0
