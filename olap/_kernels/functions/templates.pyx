"""Fill in the templates of `printf` and `format`, and write sizes in bytes.

Both kinds of template are read into one Field, which says how to write a value.
"""

from libc.math cimport fabs, isfinite, isnan, signbit
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy, memmove, memset, strchr, strlen

from olap._kernels.functions.characters cimport is_character
from olap._kernels.functions.drafts cimport (
    Draft, extend, put, put_bytes, put_character, put_copies, text_at, write_rows,
)
from olap._kernels.functions.operands cimport int64s, parameter
from olap._kernels.functions.spans cimport (
    Span, count_characters, next_character, size_of, skip_characters, span_of,
)
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.vector cimport FLOAT64, INT64, INT128, STRING, String, Vector, int128, uint128


cdef extern from "<charconv>" namespace "std" nogil:
    ctypedef struct to_chars_result:
        char* ptr
    ctypedef enum chars_format:
        FIXED "std::chars_format::fixed"
        SCIENTIFIC "std::chars_format::scientific"
        HEXADECIMAL "std::chars_format::hex"
    to_chars_result shortest "std::to_chars"(char*, char*, double, chars_format)
    to_chars_result rounded "std::to_chars"(char*, char*, double, chars_format, int)

cdef enum:
    NONE = -1
    WIDEST = 1 << 30
    MOST_DECIMALS = 1100  # no double has more
    LONGEST = MOST_DECIMALS + 400

cdef const char* PADDING = " 0"


cdef struct Field:
    Span fill
    char align  # one of <>^= or 0
    char sign  # what goes before a number that is not negative, or 0
    char separator  # between thousands, or 0
    char kind
    bint alternate
    bint is_printf
    int integer_bits  # what `%hhd` and `%hd` cut an integer to, or 0
    int64_t width
    int64_t precision


cdef struct Reader:
    Span rest
    const Call* call
    size_t row
    int64_t next_argument  # 0 once one was chosen by its number


cdef inline bint is_among(char byte, const char* choices) noexcept nogil:
    return byte != 0 and strchr(choices, byte) != NULL


cdef inline char last_taken(const Reader* reader) noexcept nogil:
    return (reader.rest.at - 1)[0]


cdef inline char take_one(Reader* reader, const char* choices) noexcept nogil:
    """The next byte if it is among the choices, and else 0."""
    if size_of(reader.rest) == 0 or not is_among(reader.rest.at[0], choices):
        return 0
    reader.rest.at += 1
    return last_taken(reader)


cdef int64_t take_number(Reader* reader) noexcept nogil:
    cdef int64_t number = NONE
    while take_one(reader, "0123456789"):
        number = min(10 * max(number, 0) + last_taken(reader) - c"0", <int64_t>WIDEST + 1)
    return number


cdef const Vector* choose_argument(Reader* reader, int64_t number) noexcept nogil:
    """The one of that number, from 1, or else the next. A template must not mix the two ways."""
    if number == NONE:
        number = reader.next_argument
        reader.next_argument += number > 0
    elif reader.next_argument > 1:
        return NULL
    else:
        reader.next_argument = 0
    if 0 < number < <int64_t>reader.call.argument_count:
        return &reader.call.arguments[number]
    return NULL


cdef int64_t size_in(const Vector* argument, size_t row) noexcept nogil:
    """A width or precision that an argument gives. One that makes no sense is too wide."""
    if argument == NULL or argument.physical != INT64:
        return WIDEST + 1
    return max(-WIDEST - 1, min((<const int64_t*>argument.data)[row], <int64_t>WIDEST + 1))


cdef inline Field plain_field() noexcept nogil:
    cdef Field field
    memset(&field, 0, sizeof(Field))
    field.fill, field.width, field.precision = Span(PADDING, PADDING + 1), NONE, NONE
    return field


cdef int64_t take_printf_position(Reader* reader) noexcept nogil:
    cdef Span before = reader.rest
    cdef int64_t number = take_number(reader)
    if number != NONE and take_one(reader, "$"):
        return number
    reader.rest = before
    return NONE


cdef int64_t take_printf_size(Reader* reader) noexcept nogil:
    if take_one(reader, "*"):
        return size_in(choose_argument(reader, take_printf_position(reader)), reader.row)
    return max(take_number(reader), 0)


cdef const Vector* take_printf_field(Reader* reader, Field* field) noexcept nogil:
    """%[n$][flags][width][.precision][size]kind"""
    cdef int64_t position = take_printf_position(reader)
    cdef bint pads_with_zeros = False
    cdef char flag
    field.is_printf, field.align = True, c">"
    while take_one(reader, "-+ 0#,_'"):
        flag = last_taken(reader)
        field.align = c"<" if flag == c"-" else field.align
        field.sign = max(field.sign, flag) if is_among(flag, "+ ") else field.sign
        field.separator = flag if is_among(flag, ",_'") else field.separator
        field.alternate |= flag == c"#"
        pads_with_zeros |= flag == c"0"
    field.width = take_printf_size(reader)
    if field.width < 0:
        field.width, field.align = -field.width, c"<"
    if take_one(reader, "."):
        if size_of(reader.rest) and is_among(reader.rest.at[0], "diu") and not field.separator:
            field.separator = c"."
        else:
            field.precision = max(take_printf_size(reader), <int64_t>NONE)
    while take_one(reader, "hljztL"):
        if last_taken(reader) == c"h":
            field.integer_bits = 8 if field.integer_bits else 16
    field.kind = take_one(reader, "diuxXobBcsfFeEgGaA")
    cdef const Vector* argument = choose_argument(reader, position)
    if argument == NULL or not field.kind:
        return NULL
    if pads_with_zeros and field.align == c">" and argument.physical != STRING:
        field.fill, field.align = Span(PADDING + 1, PADDING + 2), c"="
    return argument


cdef const Vector* take_format_argument(Reader* reader) noexcept nogil:
    cdef int64_t number = take_number(reader)
    return choose_argument(reader, number if number == NONE else number + 1)


cdef int64_t take_format_size(Reader* reader) noexcept nogil:
    if not take_one(reader, "{"):
        return take_number(reader)
    cdef int64_t size = size_in(take_format_argument(reader), reader.row)
    return size if size >= 0 and take_one(reader, "}") else WIDEST + 1


cdef const Vector* take_format_field(Reader* reader, Field* field) noexcept nogil:
    """{[n][:[[fill]align][sign][separator][#][0][width][separator][.precision][kind]]}"""
    cdef const Vector* argument = take_format_argument(reader)
    cdef const char* second
    if take_one(reader, ":") and size_of(reader.rest):
        second = next_character(reader.rest.at, reader.rest.end)
        if second < reader.rest.end and is_among(second[0], "<>^=") and reader.rest.at[0] != c"}":
            field.fill, reader.rest.at = Span(reader.rest.at, second), second
        field.align = take_one(reader, "<>^=")
        field.sign = take_one(reader, "+- ")
        field.sign = 0 if field.sign == c"-" else field.sign
        field.separator = take_one(reader, ",_'t")
        if field.separator == c"t":
            if size_of(reader.rest) == 0 or reader.rest.at[0] & 0x80:
                return NULL
            field.separator = reader.rest.at[0]
            reader.rest.at += 1
        field.alternate = take_one(reader, "#") != 0
        if take_one(reader, "0"):
            field.fill, field.align = Span(PADDING + 1, PADDING + 2), c"="
        field.width = take_format_size(reader)
        field.separator = field.separator or take_one(reader, ",_")
        if take_one(reader, "."):
            field.precision = take_format_size(reader)
            if field.precision == NONE:
                return NULL
        field.kind = take_one(reader, "dxXobBnLsfFeEgGaA")
        field.kind = 0 if is_among(field.kind, "nL") else field.kind
    if take_one(reader, "}"):
        return argument
    return NULL


cdef int pad(
    Draft* draft, const Field* field, size_t start, size_t prefix, char usual
) except -1 nogil:
    """Widen what was written from `start` on. Its first `prefix` bytes are a sign or a base."""
    cdef size_t size = draft.at - draft.start - start, each = size_of(field.fill), index
    cdef int64_t missing = field.width - count_characters(draft.start + start, draft.at)
    cdef char align = field.align or usual
    if missing <= 0:
        return 0
    cdef size_t before = 0 if align == c"<" else missing // 2 if align == c"^" else missing
    prefix = prefix if align == c"=" else 0
    extend(draft, before * each)
    cdef char* gap = draft.start + start + prefix
    memmove(gap + before * each, gap, size - prefix)
    for index in range(before):
        memcpy(gap + index * each, field.fill.at, each)
    return put_copies(draft, field.fill, missing - before)


cdef int put_grouped(Draft* draft, Span digits, char separator) except -1 nogil:
    cdef size_t size
    while separator and size_of(digits) > 3:
        size = (size_of(digits) - 1) % 3 + 1
        put(draft, Span(digits.at, digits.at + size))
        put_bytes(draft, separator, 1)
        digits.at += size
    return put(draft, digits)


cdef inline int put_sign(Draft* draft, const Field* field, bint is_negative) except -1 nogil:
    return put_bytes(draft, c"-" if is_negative else field.sign, is_negative or field.sign != 0)


cdef void raise_case(char* at, const char* end) noexcept nogil:
    while at < end:
        at[0] -= 32 * (c"a" <= at[0] <= c"z")
        at += 1


cdef bint put_text(Draft* draft, const Field* field, Span text) except -1 nogil:
    cdef size_t start = draft.at - draft.start
    if field.kind and field.kind != c"s":
        return False
    if not field.is_printf and (field.align == c"=" or field.sign or field.alternate):
        return False
    if field.precision != NONE:
        text.end = skip_characters(text.at, text.end, field.precision)
    put(draft, text)
    pad(draft, field, start, 0, c"<")
    return True


cdef bint put_integer(Draft* draft, const Field* field, int128 value, int bits) except -1 nogil:
    cdef size_t start = draft.at - draft.start, prefix
    cdef char kind = field.kind or c"d"
    cdef bint is_fixed = kind == c"f" and field.separator != 0
    cdef uint64_t base = 16 if kind | 32 == c"x" else 8 if kind == c"o" else 10
    cdef bint is_unsigned = field.is_printf and is_among(kind, "uxXobB")
    cdef char[128] digits
    cdef char* end = &digits[0] + 128
    cdef char* first = end
    cdef uint64_t digit
    if kind == c"c":
        if not (0 <= value <= 0x10FFFF and is_character(value)):
            return False
        put_character(draft, value)
        return pad(draft, field, start, 0, c">") == 0
    if not is_fixed and (
        not is_among(kind, "diuxXobB") or (field.precision != NONE and not field.is_printf)
    ):
        return False
    base = 2 if kind | 32 == c"b" else base
    bits = field.integer_bits or bits
    cdef uint128 magnitude = <uint128>value << (128 - bits)
    if is_unsigned:
        magnitude >>= 128 - bits
    else:
        value = <int128>magnitude
        value >>= 128 - bits
        magnitude = -<uint128>value if value < 0 else <uint128>value
    while magnitude or first == end:
        if magnitude >> 64:
            digit = <uint64_t>(magnitude % base)
            magnitude //= <uint128>base
        else:
            digit, magnitude = <uint64_t>magnitude % base, <uint64_t>magnitude // base
        first -= 1
        first[0] = digit + (c"0" if digit < 10 else (c"A" if kind == c"X" else c"a") - 10)
    put_sign(draft, field, value < 0 and not is_unsigned)
    if field.alternate and base != 10:
        put_bytes(draft, c"0", base != 8 or value != 0)
        put_bytes(draft, kind, base != 8)
    prefix = draft.at - draft.start - start
    put_bytes(draft, c"0", 0 if is_fixed else field.precision - (end - first))
    put_grouped(draft, Span(first, end), field.separator)
    if is_fixed and field.precision != 0:
        put_bytes(draft, c"," if field.separator == c"." else c".", 1)
        put_bytes(draft, c"0", 6 if field.precision == NONE else field.precision)
    pad(draft, field, start, prefix, c">")
    return True


cdef inline char* find_or_end(char* text, char* end, char byte) noexcept nogil:
    cdef char* found = <char*>memchr(text, byte, end - text)
    return end if found == NULL else found


cdef int exponent_of(char* text, char* end) noexcept nogil:
    cdef char* sign = find_or_end(text, end, c"e") + 1
    cdef int exponent = 0, index
    for index in range(1, end - sign):
        exponent = 10 * exponent + sign[index] - c"0"
    return -exponent if sign[0] == c"-" else exponent


cdef char* drop_zeros(char* text, char* end) noexcept nogil:
    cdef char* suffix = find_or_end(text, end, c"e")
    cdef char* kept = suffix
    if memchr(text, c".", end - text) == NULL:
        return end
    while (kept - 1)[0] == c"0":
        kept -= 1
    kept -= (kept - 1)[0] == c"."
    return <char*>memmove(kept, suffix, end - suffix) + (end - suffix)


cdef char* spell_float(char* text, const Field* field, double value) noexcept nogil:
    """Of a finite value that is not negative."""
    cdef char* end = text + LONGEST
    cdef char kind = field.kind | 32 if field.kind else 0
    cdef int precision = 6 if field.precision == NONE else field.precision, exponent
    cdef bint is_fixed
    if kind == c"f" or kind == c"e":
        return rounded(text, end, value, FIXED if kind == c"f" else SCIENTIFIC, precision).ptr
    if kind == c"a" and field.precision == NONE:
        return shortest(text, end, value, HEXADECIMAL).ptr
    if kind == c"a":
        return rounded(text, end, value, HEXADECIMAL, precision).ptr
    if kind == 0 and field.precision <= 0:
        end = shortest(text, end, value, SCIENTIFIC).ptr
        is_fixed = -4 <= exponent_of(text, end) < 16
        if is_fixed:
            end = shortest(text, text + LONGEST, value, FIXED).ptr
    else:
        precision = max(precision, 1)
        end = rounded(text, end, value, SCIENTIFIC, precision - 1).ptr
        exponent = exponent_of(text, end)
        is_fixed = -4 <= exponent < precision
        if is_fixed:
            end = rounded(text, text + LONGEST, value, FIXED, precision - 1 - exponent).ptr
        if not field.alternate and (kind != 0 or (is_fixed and exponent < 0)):
            end = drop_zeros(text, end)
    if kind == 0 and is_fixed and field.precision != 0 and find_or_end(text, end, c".") == end:
        end = <char*>memcpy(end, <const char*>".0", 2) + 2
    return end


cdef bint put_float(Draft* draft, const Field* field, double value) except -1 nogil:
    cdef size_t start = draft.at - draft.start, prefix
    cdef char[LONGEST] room
    cdef char* text = &room[0]
    cdef char* end = text + 3
    if field.precision > MOST_DECIMALS or (field.kind and not is_among(field.kind, "fFeEgGaA")):
        return False
    put_sign(draft, field, signbit(value) and not isnan(value))
    if not isfinite(value):
        memcpy(text, <const char*>"nan" if isnan(value) else <const char*>"inf", 3)
    else:
        end = spell_float(text, field, fabs(value))
        if field.kind | 32 == c"a":
            put_bytes(draft, c"0", 1)
            put_bytes(draft, c"x" if field.kind == c"a" else c"X", 1)
    prefix = draft.at - draft.start - start
    cdef char* whole_end = text
    while whole_end < end and c"0" <= whole_end[0] <= c"9":
        whole_end += 1
    if is_among(field.kind, "FEGA"):
        raise_case(text, end)
    put_grouped(draft, Span(text, whole_end), field.separator)
    if whole_end < end and whole_end[0] == c".":
        whole_end[0] = c"," if field.separator == c"." else c"."
    elif field.alternate and isfinite(value):
        put_bytes(draft, c".", 1)
    put(draft, Span(whole_end, end))
    pad(draft, field, start, prefix, c">")
    return True


cdef bint put_value(
    Draft* draft, const Field* field, const Vector* values, size_t row
) except -1 nogil:
    cdef const char* word
    if values == NULL or field.width > WIDEST or field.precision > WIDEST:
        return False
    if values.physical == STRING:
        return put_text(draft, field, span_of(<const String*>values.data + row))
    if values.physical == FLOAT64:
        return put_float(draft, field, (<const double*>values.data)[row])
    if values.physical == INT64:
        return put_integer(draft, field, (<const int64_t*>values.data)[row], 64)
    if values.physical == INT128:
        return put_integer(draft, field, (<const int128*>values.data)[row], 128)
    if field.kind and field.kind != c"s":
        return put_integer(draft, field, (<const uint8_t*>values.data)[row], 64)
    word = <const char*>"true" if (<const uint8_t*>values.data)[row] else <const char*>"false"
    return put_text(draft, field, Span(word, word + strlen(word)))


cdef bint write_filled(Draft* draft, Call* call, size_t row) except -1 nogil:
    """The parameter is 1 for `printf`."""
    cdef Reader reader
    cdef bint is_printf = parameter(call, 0)
    cdef const Vector* values
    cdef Field field
    cdef char byte
    reader.rest, reader.call, reader.row, reader.next_argument = text_at(call, 0, row), call, row, 1
    while size_of(reader.rest):
        byte = reader.rest.at[0]
        reader.rest.at += 1
        if byte != c"%" if is_printf else (byte != c"{" and byte != c"}"):
            put_bytes(draft, byte, 1)
        elif size_of(reader.rest) and reader.rest.at[0] == byte:
            put_bytes(draft, byte, 1)
            reader.rest.at += 1
        elif byte == c"}":
            return False
        else:
            field = plain_field()
            if is_printf:
                values = take_printf_field(&reader, &field)
            else:
                values = take_format_field(&reader, &field)
            if not put_value(draft, &field, values, row):
                return False
    return True


cdef bint write_size(Draft* draft, Call* call, size_t row) except -1 nogil:
    """The parameter is 1000 or 1024. Tenths are cut off, not rounded."""
    cdef int128 count = int64s(call, 0)[row]
    cdef int64_t base = parameter(call, 0), unit = 1, power = 0
    cdef const char* prefixes = <const char*>" KMGTP" if base == 1024 else <const char*>" kMGTP"
    cdef const char* word = " bytes"
    cdef Field field = plain_field()
    put_bytes(draft, c"-", count < 0)
    count = -count if count < 0 else count
    while power < 5 and count >= unit * base:
        unit, power = unit * base, power + 1
    put_integer(draft, &field, count // unit, 128)
    if power == 0:
        return put(draft, Span(word, word + 6 - (count == 1))) == 0
    put_bytes(draft, c".", 1)
    put_bytes(draft, c"0" + count // (unit // base) % base * 10 // base, 1)
    put_bytes(draft, c" ", 1)
    put_bytes(draft, prefixes[power], 1)
    put_bytes(draft, c"i", base == 1024)
    put_bytes(draft, c"B", 1)
    return True


cdef int64_t fill_rows(Call* call) except -1 nogil:
    return write_rows(call, write_filled)


cdef int64_t size_rows(Call* call) except -1 nogil:
    return write_rows(call, write_size)


fill = kernel(fill_rows)
size = kernel(size_rows)
