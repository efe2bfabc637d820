"""Bytes and integers as digits of some base, and back; URL escapes; bytes as UTF-8."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from olap._kernels.functions.characters cimport is_utf8, well_formed_size
from olap._kernels.functions.drafts cimport Draft, extend, put, put_bytes, text_at, write_rows
from olap._kernels.functions.operands cimport int32s, int64s, parameter
from olap._kernels.functions.spans cimport Span, size_of
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.vector cimport uint128

cdef const char* DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
cdef const char* BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

cdef enum:
    NO_DIGIT = 255

cdef uint8_t[256] HEX_VALUES
cdef uint8_t[256] BASE64_VALUES
for _byte in range(256):
    HEX_VALUES[_byte] = DIGITS[:16].find(bytes([_byte]).upper()) % 256
    BASE64_VALUES[_byte] = BASE64[:64].find(bytes([_byte])) % 256


cdef bint write_digits(Draft* draft, Call* call, size_t row) except -1 nogil:
    """The parameter is the bits of a digit: 1 or 4."""
    cdef Span data = text_at(call, 0, row)
    cdef size_t bits = parameter(call, 0), each = 8 // bits, index, digit
    cdef char* to = extend(draft, size_of(data) * each)
    for index in range(size_of(data)):
        for digit in range(each):
            to[0] = DIGITS[<uint8_t>(data.at[index] << digit * bits) >> (8 - bits)]
            to += 1
    return True


cdef bint write_integer_digits(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef size_t bits = parameter(call, 0)
    cdef char[128] text
    cdef char* first = &text[0] + 128
    cdef uint128 value
    if call.arguments[0].width == 8:
        value = (<const uint64_t*>call.arguments[0].data)[row]
    else:
        value = (<const uint128*>call.arguments[0].data)[row]
    while value or first == &text[0] + 128:
        first -= 1
        first[0] = DIGITS[<uint8_t>value & ((1 << bits) - 1)]
        value >>= bits
    put(draft, Span(first, &text[0] + 128))
    return True


cdef bint read_digits(Draft* draft, Call* call, size_t row) except -1 nogil:
    """The first byte takes the digits that are left over."""
    cdef Span text = text_at(call, 0, row)
    cdef size_t bits = parameter(call, 0), each = 8 // bits
    cdef char* to = extend(draft, (size_of(text) + each - 1) // each)
    cdef uint8_t byte = 0, digit
    while text.at < text.end:
        digit = HEX_VALUES[<uint8_t>text.at[0]]
        if digit >> bits:
            return False
        byte = byte << bits | digit
        text.at += 1
        if size_of(text) & (each - 1) == 0:
            to[0], byte = byte, 0
            to += 1
    return True


cdef bint write_in_base(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef int64_t value = int64s(call, 0)[row], base = int32s(call, 1)[row]
    cdef int64_t least = int32s(call, 2)[row], size = 0
    cdef char[64] text
    if value < 0 or not (2 <= base <= 36 and 0 <= least <= 64):
        return False
    while value or size < max(least, 1):
        size += 1
        text[64 - size], value = DIGITS[value % base], value // base
    put(draft, Span(&text[0] + 64 - size, &text[0] + 64))
    return True


cdef bint write_base64(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span data = text_at(call, 0, row)
    cdef char* to = extend(draft, (size_of(data) + 2) // 3 * 4)
    cdef size_t size, index
    cdef uint32_t group
    while data.at < data.end:
        size, group = min(size_of(data), <size_t>3), 0
        for index in range(size):
            group |= <uint32_t><uint8_t>data.at[index] << (16 - 8 * index)
        for index in range(4):
            to[index] = BASE64[group >> (18 - 6 * index) & 63] if index <= size else c"="
        data.at += size
        to += 4
    return True


cdef bint read_base64(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span text = text_at(call, 0, row)
    cdef uint32_t group = 0, bits = 0, digit, _
    if size_of(text) % 4:
        return False
    for _ in range(2):
        text.end -= size_of(text) > 0 and text.at[size_of(text) - 1] == c"="
    cdef char* to = extend(draft, size_of(text) * 3 // 4)
    while text.at < text.end:
        digit = BASE64_VALUES[<uint8_t>text.at[0]]
        if digit == NO_DIGIT:
            return False
        group, bits = group << 6 | digit, bits + 6
        text.at += 1
        if bits >= 8:
            bits -= 8
            to[0] = <char>(group >> bits)
            to += 1
    return True


cdef bint write_url(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span text = text_at(call, 0, row)
    cdef uint8_t byte
    cdef size_t index
    cdef char* to
    for index in range(size_of(text)):
        byte = text.at[index]
        if BASE64_VALUES[byte] < 62 or byte == c"_" or byte == c"-" or byte == c"." or byte == c"~":
            put_bytes(draft, byte, 1)
        else:
            to = extend(draft, 3)
            to[0], to[1], to[2] = c"%", DIGITS[byte >> 4], DIGITS[byte & 15]
    return True


cdef bint read_url(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span text = text_at(call, 0, row)
    cdef uint8_t high, low
    while text.at < text.end:
        high = low = NO_DIGIT
        if text.at[0] == c"%" and size_of(text) >= 3:
            high, low = HEX_VALUES[<uint8_t>text.at[1]], HEX_VALUES[<uint8_t>text.at[2]]
        if high == NO_DIGIT or low == NO_DIGIT:
            put_bytes(draft, text.at[0], 1)
            text.at += 1
        else:
            put_bytes(draft, high << 4 | low, 1)
            text.at += 3
    return is_utf8(Span(draft.start, draft.at))


cdef bint write_utf8(Draft* draft, Call* call, size_t row) except -1 nogil:
    """The parameter is how many `?`s stand for a stray byte. If it is negative, one fails."""
    cdef Span data = text_at(call, 0, row)
    cdef const char* start = data.at
    cdef size_t size
    while data.at < data.end:
        size = well_formed_size(data.at, data.end)
        if size == 0:
            if parameter(call, 0) < 0:
                return False
            put(draft, Span(start, data.at))
            put_bytes(draft, c"?", parameter(call, 0))
            start = data.at + 1
        data.at += size or 1
    put(draft, Span(start, data.end))
    return True


cdef int64_t share_bytes(Call* call) except -1 nogil:
    call.out.data, call.out.lasting = call.arguments[0].data, call.arguments[0].lasting
    return 0


cdef int64_t to_digits_rows(Call* call) except -1 nogil:
    return write_rows(call, write_digits)


cdef int64_t integer_to_digits_rows(Call* call) except -1 nogil:
    return write_rows(call, write_integer_digits)


cdef int64_t from_digits_rows(Call* call) except -1 nogil:
    return write_rows(call, read_digits)


cdef int64_t to_base_rows(Call* call) except -1 nogil:
    return write_rows(call, write_in_base)


cdef int64_t to_base64_rows(Call* call) except -1 nogil:
    return write_rows(call, write_base64)


cdef int64_t from_base64_rows(Call* call) except -1 nogil:
    return write_rows(call, read_base64)


cdef int64_t url_encode_rows(Call* call) except -1 nogil:
    return write_rows(call, write_url)


cdef int64_t url_decode_rows(Call* call) except -1 nogil:
    return write_rows(call, read_url)


cdef int64_t to_text_rows(Call* call) except -1 nogil:
    return write_rows(call, write_utf8)


to_digits = kernel(to_digits_rows)
integer_to_digits = kernel(integer_to_digits_rows)
from_digits = kernel(from_digits_rows)
to_base = kernel(to_base_rows)
to_base64 = kernel(to_base64_rows)
from_base64 = kernel(from_base64_rows)
url_encode = kernel(url_encode_rows)
url_decode = kernel(url_decode_rows)
to_text = kernel(to_text_rows)
to_bytes = kernel(share_bytes)
