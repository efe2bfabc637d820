"""Strings, rows and checksums of ClickHouse's binary formats. `wire_values.h` has the loops."""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint32_t, uint64_t
from libcpp.string cimport string
from libcpp.utility cimport pair
from libcpp.vector cimport vector

import pyarrow as pa

from olap.errors import DataError


cdef extern from "frame_checksum.h" nogil:
    pair[uint64_t, uint64_t] of_frame "olap::checksums::city::of_frame"(
        const char* at, size_t size
    ) noexcept


cdef extern from "wire_values.h" namespace "olap::wire" nogil:
    const size_t SHORT

    enum Shape:
        pass
    enum Outcome:
        WHOLE, CUT, TOO_LARGE, BAD_FLAG

    cppclass Laid:
        Shape shape
        size_t width
        const char* data
        const int32_t* offsets
        vector[Laid] members
        char* put(size_t row, char* out) noexcept

    cppclass Gathered:
        Shape shape
        size_t width
        string data
        vector[int32_t] offsets
        vector[Gathered] members
        Outcome take(const char*& at, const char* end, uint64_t& room) except +
        void keep(size_t count) except +

    char* put_strings(const int32_t* offsets, size_t count, const char* text, char* out) noexcept
    size_t take_strings(
        const char*& at, const char* end, size_t count, int32_t* offsets, char* text
    ) noexcept


cdef extern from "wire_dictionary.h" namespace "olap::wire" nogil:
    cppclass Dictionary:
        string keys
        uint32_t key_count
        void code(const int32_t* offsets, size_t count, const char* text, uint32_t* codes) except +


cdef const char* start_of(const uint8_t[::1] data) except NULL:
    """The caller keeps the buffer alive."""
    if not data.shape[0]:
        return ""
    return <const char*>&data[0]


cdef char* address_of(buffer):
    return <char*><size_t>buffer.address


def frame_checksum(const uint8_t[::1] frame not None):
    cdef const char* start = start_of(frame)
    cdef pair[uint64_t, uint64_t] halves
    with nogil:
        halves = of_frame(start, frame.shape[0])
    return (<char*>&halves)[:16]


def write_strings(const int32_t[::1] offsets not None, const uint8_t[::1] text not None):
    """Each string of an Arrow array, after its length."""
    cdef size_t count = offsets.shape[0] - 1
    cdef size_t size = offsets[count] - offsets[0]
    # A length takes a byte, and at most one more for each 128 that it counts.
    written = pa.allocate_buffer(size + count + size // 128 + SHORT)
    cdef const char* start = start_of(text)
    cdef const int32_t* first = &offsets[0]
    cdef char* out = address_of(written)
    with nogil:
        size = put_strings(first, count, start, out) - out
    return written[:size]


def code_strings(const int32_t[::1] offsets not None, const uint8_t[::1] text not None):
    """The count of distinct strings, those as `write_strings` has them, and each row's number."""
    cdef size_t count = offsets.shape[0] - 1
    codes = pa.allocate_buffer(count * sizeof(uint32_t))
    cdef Dictionary dictionary
    cdef const char* start = start_of(text)
    cdef const int32_t* first = &offsets[0]
    cdef uint32_t* out = <uint32_t*>address_of(codes)
    with nogil:
        dictionary.code(first, count, start, out)
    return dictionary.key_count, <bytes>dictionary.keys, codes


def read_strings(const uint8_t[::1] data not None, int32_t[::1] offsets not None):
    """Take whole strings from the front of `data`, until the `offsets` after the first are filled.

    Returns how many, the bytes of `data` that they took, and their text.
    """
    cdef size_t size = min(data.shape[0], INT32_MAX - offsets[0]), count = offsets.shape[0] - 1
    text = pa.allocate_buffer(size, resizable=True)
    cdef const char* start = start_of(data)
    cdef const char* at = start
    cdef int32_t* first = &offsets[0]
    cdef char* out = address_of(text)
    with nogil:
        count = take_strings(at, start + size, count, first, out)
    text.resize(offsets[count] - offsets[0], shrink_to_fit=True)
    return count, at - start, text


cdef Py_ssize_t lay(Laid& laid, layout) except -1:
    """Returns a size that the column's values do not pass in rows."""
    cdef const int32_t[::1] offsets = layout.offsets
    cdef size_t size = len(layout.data) + 5 * offsets.shape[0], place
    laid.shape, laid.width = <Shape><int>layout.shape, layout.width
    laid.data, laid.offsets = start_of(layout.data), &offsets[0]
    laid.members.resize(len(layout.members))
    for place, member in enumerate(layout.members):
        size += lay(laid.members[place], member)
    return size


def write_rows(layout, size_t count):
    """RowBinary, from columns that each have so many values."""
    cdef Laid laid
    cdef size_t row
    written = pa.allocate_buffer(lay(laid, layout))
    cdef char* start = address_of(written)
    cdef char* out = start
    with nogil:
        for row in range(count):
            out = laid.put(row, out)
    return written[:out - start]


cdef int prepare(Gathered& gathered, layout) except -1:
    cdef size_t place
    gathered.shape, gathered.width = <Shape><int>layout.shape, layout.width
    gathered.members.resize(len(layout.members))
    for place, member in enumerate(layout.members):
        prepare(gathered.members[place], member)
    return 0


cdef object filled(Gathered& gathered, layout):
    cdef size_t place
    members = []
    for place, member in enumerate(layout.members):
        members.append(filled(gathered.members[place], member))
    offsets = (<char*>gathered.offsets.data())[:gathered.offsets.size() * sizeof(int32_t)]
    return layout._replace(
        data=<bytes>gathered.data, offsets=memoryview(offsets).cast("i"), members=tuple(members)
    )


@cython.final
cdef class RowGatherer:
    """Turns RowBinary into columns of the layout's shapes, of at most `room` bytes in all."""

    cdef Gathered gathered
    cdef object layout
    cdef uint64_t room
    cdef size_t most_rows
    cdef readonly size_t rows
    cdef readonly bint is_full

    def __init__(self, layout, size_t most_rows, uint64_t room):
        self.layout, self.most_rows, self.room = layout, most_rows, min(room, <uint64_t>INT32_MAX)
        prepare(self.gathered, layout)

    def add(self, const uint8_t[::1] data not None):
        """Take the whole rows at the front that there is room for, and return their size."""
        cdef const char* start = start_of(data)
        cdef const char* end = start + data.shape[0]
        cdef const char* at = start
        cdef uint64_t room = self.room
        cdef size_t taken = 0
        cdef Outcome outcome = WHOLE
        with nogil:
            while at < end and self.rows < self.most_rows:
                outcome = self.gathered.take(at, end, room)
                if outcome != WHOLE:
                    self.gathered.keep(self.rows)
                    break
                self.rows += 1
                self.room, taken = room, at - start
        if outcome == BAD_FLAG:
            raise DataError("the byte that says whether a value is NULL is neither 0 nor 1")
        self.is_full = outcome == TOO_LARGE or self.rows == self.most_rows
        return taken

    def finish(self):
        return filled(self.gathered, self.layout)
