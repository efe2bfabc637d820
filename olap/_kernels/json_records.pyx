"""Cut, survey and read blocks of JSON records. `include/json_records.h` has the loops."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libcpp.memory cimport unique_ptr
from libcpp.string cimport string
from libcpp.vector cimport vector


cdef extern from "json_columns.h" namespace "olap::json" nogil:
    enum Framing:
        pass
    enum Form:
        pass

    cppclass Fault:
        int problem
        const char* start
        const char* end
        size_t column

    cppclass Keys:
        vector[string] names
        void add(string name) except +

    cppclass Survey:
        uint32_t traits
        uint64_t values, objects
        int64_t whole, decimals
        string example
        unique_ptr[Survey] element
        Keys keys
        vector[Survey] members
        Fault add_records(const char* at, const char* end, Framing framing, size_t depth) except +

    cppclass Column:
        Form form
        uint32_t accepted
        bint is_guess
        size_t number
        Keys keys
        vector[Column] children
        string valid, data
        vector[int32_t] offsets
        vector[uint32_t] places

    size_t whole_records(const char* text, const char* end, char separator) noexcept
    Fault read_records(Column& column, const char* at, const char* end, Framing framing) except +


class BadRecord(Exception):
    """Its arguments: the problem, its start and end in the block, and the reading that met it."""


def size_of_records(bytes data not None, char separator):
    """How many bytes at the front are whole records, each followed by the separator."""
    cdef const char* text = data
    cdef size_t size = len(data)
    with nogil:
        size = whole_records(text, text + size, separator)
    return size


def survey(bytes data not None, int framing, size_t depth):
    """What the records are like, as nested tuples in the order of `json_types.Survey`."""
    cdef const char* text = data
    cdef size_t size = len(data)
    cdef Survey seen
    cdef Fault fault
    with nogil:
        fault = seen.add_records(text, text + size, <Framing>framing, depth)
    if fault.problem:
        raise BadRecord(fault.problem, fault.start - text, fault.end - text, None)
    return findings(&seen)


cdef tuple findings(Survey* seen):
    element = findings(seen.element.get()) if seen.element.get() != NULL else None
    members = {}
    for index in range(seen.members.size()):
        members[seen.keys.names[index].decode("utf-8")] = findings(&seen.members[index])
    example = seen.example.decode("utf-8")
    return (
        seen.traits, seen.values, seen.objects, seen.whole, seen.decimals, example, element, members
    )


def read(bytes data not None, int framing, reading):
    """For a `json_types.Reading`: validity, data, offsets, places, and those of its children."""
    cdef const char* text = data
    cdef size_t size = len(data)
    cdef Column column
    cdef Fault fault
    cdef list readings = []
    prepare(&column, reading, readings)
    with nogil:
        fault = read_records(column, text, text + size, <Framing>framing)
    if fault.problem:
        raise BadRecord(fault.problem, fault.start - text, fault.end - text, readings[fault.column])
    return buffers(&column)


cdef int prepare(Column* column, reading, list readings) except -1:
    column.form, column.accepted = <Form><int>reading.form, reading.accepted
    column.is_guess = reading.is_guess
    column.number = len(readings)
    readings.append(reading)
    column.children.resize(len(reading.children))
    for index, child in enumerate(reading.children):
        column.keys.add(<bytes>child.key.encode())
        prepare(&column.children[index], child, readings)
    return 0


cdef tuple buffers(Column* column):
    children = []
    for index in range(column.children.size()):
        children.append(buffers(&column.children[index]))
    offsets = (<const char*>column.offsets.data())[: 4 * column.offsets.size()]
    places = b""
    if not column.places.empty():
        places = (<const char*>column.places.data())[: 4 * column.places.size()]
    return <bytes>column.valid, <bytes>column.data, offsets, places, children
