"""Encode values of any type as bytes that order as the values do, and decode them again.

Sorting compares these bytes. They also carry nested values through operators that hold only
fixed-width values and strings. No encoding is a prefix of another, so they can be concatenated.

A number is big-endian, shifted to be unsigned. A string ends in 0, and spells 0 and 1 as (1, 1)
and (1, 2). A nested value puts PRESENT or ABSENT before each part, and a list ends in END.
"""

from libc.math cimport NAN, isnan
from libc.stdint cimport UINT32_MAX, UINT64_MAX, int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport (
    FLOAT32, FLOAT64, INT8, INT64, INT128, INTERVAL, LIST, STRING, STRUCT, Interval, ListEntry,
    allocate, int128, load, make_string, store, string_bytes, take, take_bytes,
)

from olap.errors import DataError, InternalError


cdef extern from * nogil:
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t value) noexcept


cdef enum Fidelity:
    CANONICAL  # equal values, such as 0.0 and -0.0, or a month and 30 days, get equal bytes
    EXACT  # decodes to the very same value

cdef uint64_t SIGN = <uint64_t>1 << 63
cdef int64_t MICROS_PER_DAY = 86_400_000_000


cdef inline uint64_t float_rank(double value, Fidelity fidelity) noexcept nogil:
    if isnan(value):
        value = NAN
    elif fidelity == CANONICAL:
        value += 0.0  # -0.0 becomes 0.0
    cdef uint64_t bits = load[uint64_t](&value)
    return ~bits if bits & SIGN else bits | SIGN


cdef inline uint64_t number_rank(
    const Vector* vector, size_t row, Fidelity fidelity
) noexcept nogil:
    """A number of at most 64 bits as an unsigned one, in the top bytes of a word."""
    cdef uint64_t bits
    if vector.physical == FLOAT64:
        return float_rank((<const double*>vector.data)[row], fidelity)
    if vector.physical == FLOAT32:
        return float_rank((<const float*>vector.data)[row], fidelity)
    if vector.width == 8:
        bits = (<const uint64_t*>vector.data)[row]
    elif vector.width == 4:
        bits = <uint64_t>(<const uint32_t*>vector.data)[row] << 32
    elif vector.width == 2:
        bits = <uint64_t>(<const uint16_t*>vector.data)[row] << 48
    else:
        bits = <uint64_t>(<const uint8_t*>vector.data)[row] << 56
    return bits ^ SIGN if INT8 <= vector.physical <= INT128 else bits


cdef inline size_t fixed_size(const Vector* vector, Fidelity fidelity) noexcept nogil:
    if vector.physical == INTERVAL and fidelity == EXACT:
        return 24
    return 8 if vector.physical == FLOAT32 else vector.width


cdef size_t size_bound(const Vector* vector, size_t row) noexcept nogil:
    cdef size_t size = 1, index
    cdef ListEntry entry
    if not is_valid(vector, row):
        return 0
    if vector.physical == STRING:
        return 2 * <size_t>(<const String*>vector.data)[row].length + 1
    if vector.physical == LIST:
        entry = (<const ListEntry*>vector.data)[row]
        for index in range(entry.offset, entry.offset + entry.length):
            size += 1 + size_bound(vector.children, index)
        return size
    if vector.physical == STRUCT:
        for index in range(vector.child_count):
            size += 1 + size_bound(&vector.children[index], row)
        return size
    return fixed_size(vector, EXACT)


cdef inline uint8_t* put_int128(uint8_t* at, int128 value) noexcept nogil:
    store[uint64_t](at, swap_bytes(<uint64_t>(value >> 64) ^ SIGN))
    store[uint64_t](at + 8, swap_bytes(<uint64_t>value))
    return at + 16


cdef inline int128 get_int128(const uint8_t* at) noexcept nogil:
    cdef int128 high = <int64_t>(swap_bytes(load[uint64_t](at)) ^ SIGN)
    return high * (<int128>1 << 64) + <int128>swap_bytes(load[uint64_t](at + 8))


cdef inline int128 day_micros(int32_t months, int32_t days) noexcept nogil:
    return <int128>(30 * <int64_t>months + days) * MICROS_PER_DAY


cdef inline uint8_t* put_string(uint8_t* at, const String* string) noexcept nogil:
    cdef const uint8_t* data = <const uint8_t*>string_bytes(string)
    cdef size_t length = string.length, index
    cdef uint8_t least = 255
    for index in range(length):
        least = min(least, data[index])
    if least > 1:
        at = <uint8_t*>memcpy(at, data, length) + length
    else:
        for index in range(length):
            at[0] = 1
            at += data[index] < 2
            at[0] = data[index] + (data[index] < 2)
            at += 1
    at[0] = END
    return at + 1


cdef uint8_t* put_part(
    uint8_t* at, const Vector* vector, size_t row, Fidelity fidelity
) noexcept nogil:
    at[0] = PRESENT if is_valid(vector, row) else ABSENT
    return put_value(at + 1, vector, row, fidelity) if at[0] == PRESENT else at + 1


cdef uint8_t* put_value(
    uint8_t* at, const Vector* vector, size_t row, Fidelity fidelity
) noexcept nogil:
    """Returns the end of the encoding. May scribble on the seven bytes after it."""
    cdef size_t index
    cdef ListEntry entry
    cdef const Interval* interval
    if vector.physical == STRING:
        return put_string(at, <const String*>vector.data + row)
    if vector.physical == INT128:
        return put_int128(at, (<const int128*>vector.data)[row])
    if vector.physical == INTERVAL:
        interval = <const Interval*>vector.data + row
        at = put_int128(at, day_micros(interval.months, interval.days) + interval.micros)
        return <uint8_t*>memcpy(at, interval, 8) + 8 if fidelity == EXACT else at
    if vector.physical == LIST:
        entry = (<const ListEntry*>vector.data)[row]
        for index in range(entry.offset, entry.offset + entry.length):
            at = put_part(at, vector.children, index, fidelity)
        at[0] = END
        return at + 1
    if vector.physical == STRUCT:
        for index in range(vector.child_count):
            at = put_part(at, &vector.children[index], row, fidelity)
        return at
    store[uint64_t](at, swap_bytes(number_rank(vector, row, fidelity)))
    return at + fixed_size(vector, fidelity)


cdef uint8_t* take_room(
    const Vector* columns, size_t width, size_t count, Heap* heap
) except NULL nogil:
    cdef size_t size = 0, column, row
    for column in range(width):
        if columns[column].physical < STRING:
            size += count * (1 + fixed_size(&columns[column], EXACT))
        else:
            for row in range(count):
                size += 1 + size_bound(&columns[column], row)
    return <uint8_t*>take(heap, size)


cdef int refuse_size() except -1 with gil:
    raise DataError("a value to sort, group or store is too large: the limit is 4 GiB")


cdef int refuse_null() except -1 with gil:
    raise InternalError("a NULL reached a sort key that was planned without NULLs")


cdef inline int end_key(String* out, const uint8_t* start, const uint8_t* end) except -1 nogil:
    if <size_t>(end - start) > UINT32_MAX:
        refuse_size()
    out[0] = make_string(<const char*>start, end - start)
    return 0


cdef int encode_sort_keys(
    String* out, const Vector* columns, const Direction* directions, size_t width, size_t count,
    Heap* heap,
) except -1 nogil:
    cdef uint8_t* at = take_room(columns, width, count, heap)
    cdef uint8_t* start
    cdef uint8_t* value
    cdef size_t row, column
    cdef bint valid
    for row in range(count):
        start = at
        for column in range(width):
            valid = is_valid(&columns[column], row)
            if directions[column].nullable:
                at[0] = valid == directions[column].nulls_first
                at += 1
            elif not valid:
                refuse_null()
            if valid:
                value = at
                at = put_value(at, &columns[column], row, CANONICAL)
                while directions[column].descending and value < at:
                    store[uint64_t](value, ~load[uint64_t](value))
                    value += 8
        end_key(&out[row], start, at)
    return 0


cdef bint rank_roughly(
    uint64_t* out, const Vector* column, Direction direction, size_t count
) noexcept nogil:
    cdef Vector vector = column[0]
    cdef uint64_t flip = UINT64_MAX if direction.descending else 0
    cdef uint64_t null_rank = 0 if direction.nulls_first else UINT64_MAX
    cdef size_t row
    cdef int128 wide, most = <int128>(SIGN - 1)
    cdef const String* strings = <const String*>vector.data
    if vector.physical == STRING:
        for row in range(count):
            out[row] = swap_bytes(load[uint64_t](string_bytes(&strings[row]))) ^ flip
    elif vector.physical == INT128:
        for row in range(count):
            wide = max(min((<const int128*>vector.data)[row], most), -most)
            out[row] = <uint64_t>wide ^ SIGN ^ flip
    elif vector.physical == INT64:
        for row in range(count):
            out[row] = (<const uint64_t*>vector.data)[row] ^ SIGN ^ flip
    elif vector.physical < INTERVAL:
        for row in range(count):
            out[row] = number_rank(&vector, row, CANONICAL) ^ flip
    else:
        for row in range(count):
            out[row] = 1
    if vector.valid != NULL:
        for row in range(count):
            out[row] = out[row] if vector.valid[row] else null_rank
    return vector.physical < INTERVAL and vector.physical != INT128 and not direction.nullable


cdef int encode(
    Vector* out, const Vector* values, size_t count, Fidelity fidelity, Heap* heap
) except -1 nogil:
    cdef uint8_t* at = take_room(values, 1, count, heap)
    cdef uint8_t* start
    cdef size_t row
    out.valid = values.valid
    for row in range(count):
        start = at
        if is_valid(values, row):
            at = put_value(at, values, row, fidelity)
        end_key(<String*>out.data + row, start, at)
    return 0


cdef int64_t encode_canonically(Call* call) except -1 nogil:
    return encode(call.out, call.arguments, call.count, CANONICAL, call.heap)


cdef int64_t encode_exactly(Call* call) except -1 nogil:
    return encode(call.out, call.arguments, call.count, EXACT, call.heap)


cdef int pack_values(Vector* out, const Vector* values, size_t count, Heap* heap) except -1 nogil:
    memset(out, 0, sizeof(Vector))
    out.physical, out.width = STRING, sizeof(String)
    out.data = take(heap, count * sizeof(String))
    return encode(out, values, count, EXACT, heap)


cdef const uint8_t* skip_part(const uint8_t* at, const Vector* like) noexcept nogil:
    cdef size_t index
    if at[0] == ABSENT:
        return at + 1
    at += 1
    if like.physical == STRUCT:
        for index in range(like.child_count):
            at = skip_part(at, &like.children[index])
        return at
    if like.physical < STRING:
        return at + fixed_size(like, EXACT)
    while at[0] != END:
        at = skip_part(at, like.children) if like.physical == LIST else at + 1
    return at + 1


cdef const uint8_t* get_string(String* out, const uint8_t* at, Heap* heap) except NULL nogil:
    cdef size_t size = 0, length = 0
    while at[size] != END:
        size += 1
    cdef char* data = take_bytes(heap, size)
    while at[0] != END:
        data[length] = at[1] - 1 if at[0] == 1 else at[0]
        at += 1 + (at[0] == 1)
        length += 1
    out[0] = make_string(data, length)
    return at + 1


cdef const uint8_t* get_fixed(Vector* out, size_t row, const uint8_t* at) noexcept nogil:
    cdef char* target = <char*>out.data + row * out.width
    cdef Interval* interval = <Interval*>target
    cdef size_t size = fixed_size(out, EXACT)
    cdef uint64_t bits = 0
    if out.physical == INT128:
        (<int128*>target)[0] = get_int128(at)
    elif out.physical == INTERVAL:
        memcpy(interval, at + 16, 8)
        interval.micros = <int64_t>(get_int128(at) - day_micros(interval.months, interval.days))
    else:
        memcpy(&bits, at, size)
        bits = swap_bytes(bits)
        if out.physical == FLOAT32 or out.physical == FLOAT64:
            bits = bits ^ SIGN if bits & SIGN else ~bits
        elif INT8 <= out.physical <= INT128:
            bits ^= SIGN
        if out.physical == FLOAT32:
            (<float*>target)[0] = <float>load[double](&bits)
        else:
            bits >>= 64 - 8 * size
            memcpy(target, &bits, size)
    return at + size


cdef int get_lists(Vector* out, const uint8_t** cursors, size_t count, Heap* heap) except -1 nogil:
    cdef ListEntry* entries = <ListEntry*>out.data
    cdef size_t total = 0, row, index
    cdef const uint8_t* at
    for row in range(count):
        entries[row].offset = total
        at = cursors[row]
        while at != NULL and at[0] != END:
            at = skip_part(at, out.children)
            total += 1
        entries[row].length = total - entries[row].offset
    if total > UINT32_MAX:
        refuse_size()
    cdef const uint8_t** elements = <const uint8_t**>take(heap, total * sizeof(void*))
    for row in range(count):
        for index in range(entries[row].offset, entries[row].offset + entries[row].length):
            elements[index] = cursors[row] + 1 if cursors[row][0] == PRESENT else NULL
            cursors[row] = skip_part(cursors[row], out.children)
    out.element_count = total
    allocate(out.children, out.children, total, heap)
    return get_values(out.children, elements, total, heap)


cdef int get_values(Vector* out, const uint8_t** cursors, size_t count, Heap* heap) except -1 nogil:
    """Decode the value at each cursor, or NULL where there is none. Uses the cursors up."""
    cdef size_t row, index
    cdef const uint8_t** parts
    out.valid = <uint8_t*>take(heap, count)
    memset(out.data, 0, count * out.width)
    for row in range(count):
        out.valid[row] = cursors[row] != NULL
    if out.physical == LIST:
        return get_lists(out, cursors, count, heap)
    if out.physical == STRUCT:
        parts = <const uint8_t**>take(heap, count * sizeof(void*))
        for index in range(out.child_count):
            for row in range(count):
                parts[row] = NULL
                if out.valid[row]:
                    if cursors[row][0] == PRESENT:
                        parts[row] = cursors[row] + 1
                    cursors[row] = skip_part(cursors[row], &out.children[index])
            get_values(&out.children[index], parts, count, heap)
        return 0
    for row in range(count):
        if out.valid[row] and out.physical == STRING:
            get_string(<String*>out.data + row, cursors[row], heap)
        elif out.valid[row]:
            get_fixed(out, row, cursors[row])
    return 0


cdef int unpack_values(
    Vector* out, const Vector* like, const Vector* packed, size_t count, Heap* heap
) except -1 nogil:
    cdef const uint8_t** cursors = <const uint8_t**>take(heap, count * sizeof(void*))
    cdef size_t row
    for row in range(count):
        cursors[row] = NULL
        if is_valid(packed, row):
            cursors[row] = <const uint8_t*>string_bytes(<const String*>packed.data + row)
    allocate(out, like, count, heap)
    return get_values(out, cursors, count, heap)


cdef int64_t decode(Call* call) except -1 nogil:
    return unpack_values(call.out, call.out, call.arguments, call.count, call.heap)


def order_key():
    """Any value as a BLOB that orders and equals as it does. NULL stays NULL."""
    return kernel(encode_canonically)


def pack():
    """Any value as a BLOB that `unpack` restores exactly, and that orders unequal values."""
    return kernel(encode_exactly)


def unpack():
    return kernel(decode)
