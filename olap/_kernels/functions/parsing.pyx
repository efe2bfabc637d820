"""Cast VARCHAR to numbers, booleans and BLOB."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memcpy

from olap._kernels.functions.scanning cimport (
    at_digit, at_end, is_word, read_rows, stripped, take_byte, take_digits, take_word,
)
from olap._kernels.functions.spans cimport Span, size_of, view_of
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.vector cimport FLOAT32, String, int128, take_bytes, uint128


cdef extern from "<charconv>" namespace "std" nogil:
    ctypedef struct from_chars_result:
        const char* ptr
        int error "ec"
    from_chars_result float_from_chars "std::from_chars"(const char*, const char*, float&)
    from_chars_result double_from_chars "std::from_chars"(const char*, const char*, double&)


# The parameters of a cast to an integer or a decimal.
cdef struct Target:
    int128 scale
    int128 low
    int128 high


# A number without its sign, such as 1_000.25e-3.
cdef struct Numeral:
    Span digits  # with the point and the underscores among them
    int64_t whole  # how many digits are before the point, once the exponent has moved it


cdef inline int64_t take_digit_run(Span* text) noexcept nogil:
    """Returns the number of digits. An underscore may stand between two."""
    cdef int64_t count = 0
    while at_digit(text):
        text.at += 1
        count += 1
        if take_byte(text, c"_") and not at_digit(text):
            text.at -= 1
    return count


cdef inline bint take_sign(Span* text) noexcept nogil:
    """Returns whether it is a minus."""
    return not take_byte(text, c"+") and take_byte(text, c"-")


cdef bint read_numeral(Span text, Numeral* numeral) noexcept nogil:
    cdef int64_t exponent = 0
    cdef bint negative
    numeral.digits.at = text.at
    numeral.whole = take_digit_run(&text)
    if numeral.whole + (take_digit_run(&text) if take_byte(&text, c".") else 0) == 0:
        return False
    numeral.digits.end = text.at
    if take_word(&text, "e"):
        negative = take_sign(&text)
        if not at_digit(&text):
            return False
        while at_digit(&text):
            exponent = min(10 * exponent + take_digits(&text, 1), 1LL << 40)
        numeral.whole += -exponent if negative else exponent
    return at_end(&text)


cdef inline int take_next_digit(Span* digits) noexcept nogil:
    """Past the last digit come zeros."""
    while not at_end(digits) and not at_digit(digits):
        digits.at += 1
    return max(take_digits(digits, 1), 0)


cdef bint cut_numeral(Numeral* numeral, int64_t scale, uint128* size) noexcept nogil:
    """Takes the whole part of the numeral times 10^scale. False if that is far past 2^127."""
    cdef int64_t wanted = numeral.whole + scale
    size[0] = 0
    while wanted > 0 and (size[0] or not at_end(&numeral.digits)):
        if size[0] >> 124:
            return False
        size[0] = size[0] * 10 + take_next_digit(&numeral.digits)
        wanted -= 1
    return True


cdef bint round_numeral(Numeral numeral, int64_t scale, uint128* size) noexcept nogil:
    """The same, with halves rounded up."""
    if not cut_numeral(&numeral, scale, size):
        return False
    if numeral.whole + scale >= 0:
        size[0] += take_next_digit(&numeral.digits) >= 5
    return True


cdef inline bint store_exact(
    uint128 size, bint negative, void* out, const Call* call
) noexcept nogil:
    cdef const Target* target = <const Target*>call.parameters
    if negative and size > -<uint128>target.low or not negative and size > <uint128>target.high:
        return False
    if negative:
        size = -size
    memcpy(out, &size, call.out.width)
    return True


cdef int read_decimal(Span text, void* out, const Call* call) except -1 nogil:
    cdef Numeral numeral
    cdef uint128 size
    text = stripped(text)
    cdef bint negative = take_sign(&text)
    return (
        read_numeral(text, &numeral)
        and round_numeral(numeral, (<const Target*>call.parameters).scale, &size)
        and store_exact(size, negative, out, call)
    )


cdef int read_cut_decimal(Span text, void* out, const Call* call) except -1 nogil:
    """No spaces may stand around it, and digits past the scale are dropped."""
    cdef Numeral numeral
    cdef uint128 size
    cdef bint negative = take_sign(&text)
    return (
        read_numeral(text, &numeral)
        and cut_numeral(&numeral, (<const Target*>call.parameters).scale, &size)
        and store_exact(size, negative, out, call)
    )


cdef int read_plain_integer(Span text, void* out, const Call* call) except -1 nogil:
    """Only digits, after a sign if there is one."""
    cdef Span rest = text
    cdef bint negative = take_sign(&rest)
    cdef int64_t size = take_digits(&rest, 18)
    if at_end(&rest):
        return size >= 0 and store_exact(size, negative, out, call)
    while at_digit(&rest):
        rest.at += 1
    return at_end(&rest) and read_cut_decimal(text, out, call)


cdef inline int hexadecimal_value(char byte) noexcept nogil:
    """16 for a byte that is no digit."""
    if c"0" <= byte <= c"9":
        return byte - c"0"
    return (byte | 0x20) - c"a" + 10 if c"a" <= byte | 0x20 <= c"f" else 16


cdef bint read_bits(Span text, int digit_bits, void* out, const Call* call) noexcept nogil:
    cdef uint128 size = 0
    cdef int digit
    while True:
        digit = 16 if at_end(&text) else hexadecimal_value(text.at[0])
        if digit >> digit_bits or size >> (128 - digit_bits):
            return False
        size = size << digit_bits | digit
        text.at += 1
        if at_end(&text):
            return store_exact(size, False, out, call)
        take_byte(&text, c"_")


cdef int read_integer(Span text, void* out, const Call* call) except -1 nogil:
    cdef Span rest = text
    cdef bint negative = take_sign(&rest)
    cdef int64_t size = take_digits(&rest, 18)
    if size >= 0 and at_end(&rest):
        return store_exact(size, negative, out, call)
    text = stripped(text)
    if take_word(&text, "0x"):
        return read_bits(text, 4, out, call)
    if take_word(&text, "0b"):
        return read_bits(text, 1, out, call)
    return read_decimal(text, out, call)


cdef bint is_at_least_one(Numeral numeral) noexcept nogil:
    while numeral.whole > 0 and not at_end(&numeral.digits):
        if take_next_digit(&numeral.digits):
            return True
        numeral.whole -= 1
    return False


cdef int drop_underscores(Span* text, const Call* call) except -1 nogil:
    cdef char* copy = take_bytes(call.heap, size_of(text[0]))
    cdef size_t index, kept = 0
    for index in range(size_of(text[0])):
        copy[kept] = text.at[index]
        kept += text.at[index] != c"_"
    text.at, text.end = copy, copy + kept
    return 0


cdef int read_float_number(Span text, void* out, const Call* call) except -1 nogil:
    cdef Numeral numeral
    cdef from_chars_result result
    cdef double wide = 0
    cdef float narrow = 0
    text = stripped(text)
    cdef bint negative = take_sign(&text)
    if read_numeral(text, &numeral):
        if memchr(text.at, c"_", size_of(text)):
            drop_underscores(&text, call)
    elif not (is_word(text, "nan") or is_word(text, "inf") or is_word(text, "infinity")):
        return False
    if call.out.physical == FLOAT32:
        result = float_from_chars(text.at, text.end, narrow)
        wide = narrow
    else:
        result = double_from_chars(text.at, text.end, wide)
    if <int>result.error:  # the form is right, so it is the range
        wide = INFINITY if is_at_least_one(numeral) else 0
    if negative:
        wide = -wide
    if call.out.physical == FLOAT32:
        (<float*>out)[0] = wide
    else:
        (<double*>out)[0] = wide
    return True


cdef int read_plain_float(Span text, void* out, const Call* call) except -1 nogil:
    if size_of(stripped(text)) < size_of(text) or memchr(text.at, c"_", size_of(text)):
        return False
    return read_float_number(text, out, call)


cdef inline bint is_any(Span text, const char* word, const char* other, char digit) noexcept nogil:
    if size_of(text) == 1:
        return text.at[0] == digit or text.at[0] | 0x20 == word[0] or text.at[0] | 0x20 == other[0]
    return is_word(text, word) or is_word(text, other)


cdef int read_boolean(Span text, void* out, const Call* call) except -1 nogil:
    (<uint8_t*>out)[0] = is_any(text, "true", "yes", c"1")
    return (<uint8_t*>out)[0] or is_any(text, "false", "no", c"0")


cdef int read_blob(Span text, void* out, const Call* call) except -1 nogil:
    """ASCII stands for itself, and `\\xFF` for any byte."""
    cdef char* start = take_bytes(call.heap, size_of(text))
    cdef char* to = start
    cdef int high, low
    while not at_end(&text):
        if take_byte(&text, c"\\"):
            if size_of(text) < 3 or text.at[0] != c"x":
                return False
            high, low = hexadecimal_value(text.at[1]), hexadecimal_value(text.at[2])
            if high > 15 or low > 15:
                return False
            to[0] = 16 * high + low
            text.at += 3
        elif <uint8_t>text.at[0] < 0x80:
            to[0] = text.at[0]
            text.at += 1
        else:
            return False
        to += 1
    (<String*>out)[0] = view_of(start, to)
    return True


cdef int64_t parse_integers(Call* call) except -1 nogil:
    return read_rows(call, read_integer)


cdef int64_t parse_decimals(Call* call) except -1 nogil:
    return read_rows(call, read_decimal)


cdef int64_t parse_float_numbers(Call* call) except -1 nogil:
    return read_rows(call, read_float_number)


cdef int64_t parse_booleans(Call* call) except -1 nogil:
    return read_rows(call, read_boolean)


cdef int64_t parse_blobs(Call* call) except -1 nogil:
    return read_rows(call, read_blob)


cdef int64_t parse_plain_integers(Call* call) except -1 nogil:
    return read_rows(call, read_plain_integer)


cdef int64_t parse_cut_decimals(Call* call) except -1 nogil:
    return read_rows(call, read_cut_decimal)


cdef int64_t parse_plain_floats(Call* call) except -1 nogil:
    return read_rows(call, read_plain_float)


integer = kernel(parse_integers)
decimal = kernel(parse_decimals)
float_number = kernel(parse_float_numbers)
boolean = kernel(parse_booleans)
blob = kernel(parse_blobs)
plain_integer = kernel(parse_plain_integers)
cut_decimal = kernel(parse_cut_decimals)
plain_float = kernel(parse_plain_floats)
