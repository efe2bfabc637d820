"""Write values of any type as JSON. The parameters are a manner and a shape.

All that is not nested comes as a string, except for doubles.
"""

from libc.math cimport isfinite, isnan
from libc.stdint cimport int64_t
from libc.string cimport memchr

from olap._kernels.functions.drafts cimport Draft, put, put_bytes, write_rows
from olap._kernels.functions.json_nodes cimport (
    CLICKHOUSE, put_escape, put_escaped, put_real, put_word, read_real,
)
from olap._kernels.functions.json_shapes cimport (
    ENTRIES, FIELDS, NUMBER, NUMERAL, TEXT, inner_shape, name_of, next_shape,
)
from olap._kernels.functions.operands cimport parameter
from olap._kernels.functions.spans cimport Span, size_of, span_of
from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport FLOAT64, LIST, STRUCT, ListEntry, String, Vector


cdef int put_string(Draft* draft, Span text, int64_t manner) except -1 nogil:
    """Here ClickHouse escapes slashes."""
    cdef const char* slash
    put_bytes(draft, c'"', 1)
    while manner == CLICKHOUSE:
        slash = <const char*>memchr(text.at, c"/", size_of(text))
        if slash == NULL:
            break
        put_escaped(draft, Span(text.at, slash), manner)
        put_escape(draft, c"/", manner)
        text.at = slash + 1
    put_escaped(draft, text, manner)
    return put_bytes(draft, c'"', 1)


cdef int put_double(Draft* draft, double value, int64_t manner) except -1 nogil:
    if isfinite(value):
        return put_real(draft, value, manner)
    if manner == CLICKHOUSE:
        return put_word(draft, "null")
    if isnan(value):
        return put_word(draft, "NaN")
    put_bytes(draft, c"-", value < 0)
    return put_word(draft, "Infinity")


cdef int put_scalar(Draft* draft, Span text, int64_t form, int64_t manner) except -1 nogil:
    cdef double value
    if form == TEXT:
        return put_string(draft, text, manner)
    if form == NUMBER:
        read_real(text.at, text.end, &value)
        return put_double(draft, value, manner)
    if size_of(text) > 1 and text.at[text.at[0] == c"-"] == c".":  # a DECIMAL without whole digits
        put_bytes(draft, c"-", text.at[0] == c"-")
        put_bytes(draft, c"0", 1)
        text.at += text.at[0] == c"-"
    if form == NUMERAL and memchr(text.at, c".", size_of(text)):
        while (text.end - 1)[0] == c"0":
            text.end -= 1
        text.end -= (text.end - 1)[0] == c"."
    return put(draft, text)


cdef int put_value(
    Draft* draft, const Vector* values, size_t row, const int64_t* shape, int64_t manner
) except -1 nogil:
    cdef bint is_object = shape[0] == FIELDS or shape[0] == ENTRIES
    cdef const int64_t* inner = inner_shape(shape)
    cdef const Vector* children = values.children
    cdef ListEntry entry
    cdef size_t index
    if not is_valid(values, row):
        return put_word(draft, "null")
    if values.physical == FLOAT64:
        return put_double(draft, (<const double*>values.data)[row], manner)
    if values.physical != LIST and values.physical != STRUCT:
        return put_scalar(draft, span_of(<const String*>values.data + row), shape[0], manner)
    put_bytes(draft, c"{" if is_object else c"[", 1)
    if values.physical == STRUCT:
        for index in range(values.child_count):
            put_bytes(draft, c",", index > 0)
            if is_object:
                put_string(draft, name_of(inner), manner)
                put_bytes(draft, c":", 1)
            put_value(draft, children + index, row, inner, manner)
            inner = next_shape(inner)
    else:
        entry = (<const ListEntry*>values.data)[row]
        for index in range(entry.offset, entry.offset + entry.length):
            put_bytes(draft, c",", index > entry.offset)
            if is_object:
                put_value(draft, children.children, index, inner, manner)
                put_bytes(draft, c":", 1)
                put_value(draft, children.children + 1, index, next_shape(inner), manner)
            else:
                put_value(draft, children, index, inner, manner)
    return put_bytes(draft, c"}" if is_object else c"]", 1)


cdef bint write_row(Draft* draft, Call* call, size_t row) except -1 nogil:
    put_value(draft, call.arguments, row, <const int64_t*>call.parameters + 1, parameter(call, 0))
    return True


cdef int64_t write_all(Call* call) except -1 nogil:
    return write_rows(call, write_row)


to_json = kernel(write_all)
