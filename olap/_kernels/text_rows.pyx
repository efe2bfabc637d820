"""Split rows of ClickHouse's text formats into texts. `include/text_rows.h` has the loops."""

from libc.stdint cimport int32_t
from libcpp.string cimport string
from libcpp.vector cimport vector


cdef extern from "text_rows.h" namespace "olap::text_rows" nogil:
    enum Syntax:
        pass
    enum Form:
        pass

    cppclass Keys "olap::json::Keys":
        void add(string name) except +

    cppclass Column:
        Form form
        Keys keys
        vector[Column] children
        string presence, data
        vector[int32_t] offsets

    cppclass Fault:
        const char* complaint
        const char* at

    cppclass Options:
        Syntax syntax
        char delimiter
        bint skips_unknown, is_last
        size_t most_rows

    cppclass Outcome:
        size_t rows
        const char* next
        bint is_closed
        Fault fault

    Outcome split_rows "olap::text_rows::split"(
        Column& row, const char* text, const char* end, Options options
    ) except +


def split(
    bytes data not None, shape, int syntax, char delimiter, size_t most_rows, *,
    bint skips_unknown, bint is_last,
):
    """The whole rows at the front of `data`, in the order of `splitting.Split`."""
    cdef const char* text = data
    cdef size_t size = len(data)
    cdef Column row
    cdef Options options
    cdef Outcome outcome
    if size >= 1 << 31:
        raise ValueError("the text is too long")
    prepare(&row, shape)
    options.syntax, options.delimiter, options.most_rows = <Syntax>syntax, delimiter, most_rows
    options.skips_unknown, options.is_last = skips_unknown, is_last
    with nogil:
        outcome = split_rows(row, text, text + size, options)
    fault = None
    if outcome.fault.complaint != NULL:
        fault = outcome.fault.complaint.decode("ascii"), outcome.fault.at - text
    return outcome.rows, outcome.next - text, outcome.is_closed, fault, buffers(&row)


cdef int prepare(Column* column, shape) except -1:
    column.form = <Form><int>shape.form
    column.children.resize(len(shape.children))
    for index, child in enumerate(shape.children):
        prepare(&column.children[index], child)
    for key in shape.keys:
        column.keys.add(<bytes>key.encode())
    return 0


cdef tuple buffers(Column* column):
    children = []
    for index in range(column.children.size()):
        children.append(buffers(&column.children[index]))
    offsets = (<const char*>column.offsets.data())[: 4 * column.offsets.size()]
    return <bytes>column.presence, offsets, <bytes>column.data, children
