"""Numbers as the bytes that hold them, bytes as characters, and IPv4 addresses."""

from libc.stdint cimport int64_t, uint8_t, uint32_t

from olap._kernels.functions.drafts cimport (
    Draft, extend, put, put_character, text_at, write_rows,
)
from olap._kernels.functions.operands cimport parameter
from olap._kernels.functions.printing cimport write_digits
from olap._kernels.functions.scanning cimport at_end, read_rows, take_byte, take_digits
from olap._kernels.functions.spans cimport Span, size_of
from olap._kernels.scalar cimport Call, kernel


cdef inline const char* value_at(const Call* call, size_t row) noexcept nogil:
    return <const char*>call.arguments[0].data + row * call.arguments[0].width


cdef bint write_low_bytes(Draft* draft, Call* call, size_t row) except -1 nogil:
    """The parameter says how many. The lowest comes first."""
    put(draft, Span(value_at(call, row), value_at(call, row) + parameter(call, 0)))
    return True


cdef bint write_significant_bytes(Draft* draft, Call* call, size_t row) except -1 nogil:
    """The highest comes first."""
    cdef const char* value = value_at(call, row)
    cdef size_t size = call.arguments[0].width, index
    while size > 1 and value[size - 1] == 0:
        size -= 1
    cdef char* to = extend(draft, size)
    for index in range(size):
        to[index] = value[size - 1 - index]
    return True


cdef bint write_latin1(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span data = text_at(call, 0, row)
    cdef size_t index
    for index in range(size_of(data)):
        put_character(draft, <uint8_t>data.at[index])
    return True


cdef bint write_address(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef char[40] text
    cdef char* to = text
    cdef int index
    for index in range(3, -1, -1):
        to = write_digits(to, <uint8_t>value_at(call, row)[index], 1)
        to[0] = c"."
        to += 1
    put(draft, Span(&text[0], to - 1))
    return True


cdef int read_address(Span text, void* out, const Call* call) except -1 nogil:
    cdef uint32_t address = 0
    cdef int64_t part
    cdef int index
    for index in range(4):
        if index and not take_byte(&text, c"."):
            return 0
        part = 0 if take_byte(&text, c"0") else take_digits(&text, 3)
        if not 0 <= part <= 255:
            return 0
        address = address << 8 | part
    (<uint32_t*>out)[0] = address
    return at_end(&text)


cdef int64_t low_bytes_rows(Call* call) except -1 nogil:
    return write_rows(call, write_low_bytes)


cdef int64_t significant_bytes_rows(Call* call) except -1 nogil:
    return write_rows(call, write_significant_bytes)


cdef int64_t latin1_rows(Call* call) except -1 nogil:
    return write_rows(call, write_latin1)


cdef int64_t format_addresses(Call* call) except -1 nogil:
    return write_rows(call, write_address)


cdef int64_t parse_addresses(Call* call) except -1 nogil:
    return read_rows(call, read_address)


low_bytes = kernel(low_bytes_rows)
significant_bytes = kernel(significant_bytes_rows)
from_latin1 = kernel(latin1_rows)
format_ipv4 = kernel(format_addresses)
parse_ipv4 = kernel(parse_addresses)
