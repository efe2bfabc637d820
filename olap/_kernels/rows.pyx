"""Lay columns out as rows, and read them back."""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memchr, memcpy, memset

from olap._kernels.arrow_reader cimport rows_of, widen_integers
from olap._kernels.memory cimport Budget
from olap._kernels.vector cimport (
    INT8, INT32, STRING, describe, keep_string, load, store, take,
)

from olap.errors import InternalError

# A NULL string in a row is an empty one whose padding is not zero, and so needs no flag.
cdef uint64_t NULL_STRING = <uint64_t>1 << 32


cdef int refuse_null() except -1 with gil:
    raise InternalError("a NULL reached a column that was planned without NULLs")


cdef inline int check_no_nulls(const Vector* column, size_t count) except -1 nogil:
    if column.valid != NULL and memchr(column.valid, 0, count) != NULL:
        return refuse_null()
    return 0


cdef inline void mark_null(String* string) noexcept nogil:
    store[uint64_t](string, NULL_STRING)
    string.pointer = NULL


cdef int store_strings(
    char** rows, size_t offset, const String* values, const uint8_t* valid, size_t count, Heap* heap
) except -1 nogil:
    """`heap` is NULL for strings that need no copy."""
    cdef size_t index
    store_field(rows, offset, values, sizeof(String), count)
    for index in range(count if valid != NULL else 0):
        if not valid[index]:
            mark_null(<String*>(rows[index] + offset))
    for index in range(count if heap != NULL else 0):
        keep_string(<String*>(rows[index] + offset), heap)
    return 0


cdef size_t place_fixed(Field* fields, size_t count, size_t offset) noexcept:
    """Widest first, so that no value straddles two words; then the NULL flags."""
    cdef size_t width, index
    for width in (16, 8, 4, 2, 1):
        for index in range(count):
            if fields[index].like.width == width and fields[index].like.physical != STRING:
                fields[index].offset = offset
                offset += width
    for index in range(count):
        if fields[index].nullable and fields[index].like.physical != STRING:
            fields[index].null_offset = offset
            offset += 1
    return (offset + 7) // 8 * 8


cdef size_t place_strings(Field* fields, size_t count, size_t offset) noexcept:
    cdef size_t index
    for index in range(count):
        if fields[index].like.physical == STRING:
            fields[index].offset = offset
            offset += sizeof(String)
    return offset


cdef uint64_t* word_to_fill(Keys* keys, size_t offset, size_t count, Heap* heap) except NULL nogil:
    cdef size_t word = (offset - HEADER) // 8
    if keys.words[word] == NULL:
        keys.words[word] = <uint64_t*>memset(take(heap, 8 * count), 0, 8 * count)
    return <uint64_t*>keys.words[word]


cdef int encode_fixed(
    Keys* keys, const Field* field, Vector column, size_t count, Heap* heap
) except -1 nogil:
    cdef const uint64_t* values = <const uint64_t*>column.data
    cdef uint64_t* words
    cdef size_t half, row
    cdef int shift = 8 * (field.null_offset % 8)
    if column.width == 8 and column.valid == NULL:
        keys.words[(field.offset - HEADER) // 8] = values
    elif column.width == 16:
        for half in range(2):
            words = word_to_fill(keys, field.offset + 8 * half, count, heap)
            for row in range(count):
                if column.valid == NULL or column.valid[row]:
                    words[row] = values[2 * row + half]
    else:
        words = word_to_fill(keys, field.offset, count, heap)
        pack_into_words(words, &column, count, 8 * (field.offset % 8))
    if field.nullable:
        words = word_to_fill(keys, field.null_offset, count, heap)
        for row in range(count if column.valid != NULL else 0):
            words[row] |= <uint64_t>(column.valid[row] ^ 1) << shift
    return 0


cdef const String* encode_strings(const Vector* column, size_t count, Heap* heap) except NULL nogil:
    cdef size_t size = count * sizeof(String), row
    if column.valid == NULL:
        return <const String*>column.data
    cdef String* strings = <String*>memcpy(take(heap, size), column.data, size)
    for row in range(count):
        if not column.valid[row]:
            mark_null(&strings[row])
    return strings


@cython.final
cdef class RowLayout:
    def __init__(self, keys, payload, Budget budget not None):
        """Both are lists of (SQL type, nullable). No type is nested."""
        cdef Field field
        self.arena = Arena(budget)
        for sql_type, nullable in (*keys, *payload):
            if sql_type.is_nested:
                raise InternalError(f"a {sql_type} must be packed to go in a row")
            describe(&field.like, sql_type, &self.arena.heap)
            field.nullable = nullable
            field.offset = field.null_offset = 0
            self.fields.push_back(field)
        self.key_count = len(keys)
        cdef Field* fields = self.fields.data()
        cdef size_t words_end = place_fixed(fields, self.key_count, HEADER)
        cdef size_t key_end = place_strings(fields, self.key_count, words_end)
        self.word_count = (words_end - HEADER) // 8
        self.string_count = (key_end - words_end) // sizeof(String)
        fields += self.key_count
        self.size = place_strings(fields, len(payload), place_fixed(fields, len(payload), key_end))

    cdef int encode_keys(
        self, Keys* out, const Vector* columns, size_t count, Heap* heap
    ) except -1 nogil:
        cdef size_t size = (self.word_count + self.string_count) * sizeof(void*), index
        cdef const Field* field
        cdef Vector column
        out.words = <const uint64_t**>memset(take(heap, size), 0, size)
        out.strings = <const String**>(out.words + self.word_count)
        out.word_count, out.string_count, out.lasting = self.word_count, 0, True
        for index in range(self.key_count):
            field, column = &self.fields[index], columns[index]
            if not field.nullable:
                column.valid = NULL
            if column.physical == STRING:
                out.strings[out.string_count] = encode_strings(&column, count, heap)
                out.string_count += 1
                out.lasting = out.lasting and column.lasting
            elif self.key_count == 1 and INT8 <= column.physical <= INT32 and not field.nullable:
                # A lone integer keeps its sign, so that close values make close words.
                out.words[0] = <uint64_t*>take(heap, 8 * count)
                widen_integers(
                    <int64_t*>out.words[0], column.data, column.physical, rows_of(0, NULL, count)
                )
            else:
                encode_fixed(out, field, column, count, heap)
        return 0

    cdef int check_nulls(self, const Vector* columns, size_t count) except -1 nogil:
        cdef size_t index
        for index in range(self.key_count):
            if not self.fields[index].nullable:
                check_no_nulls(&columns[index], count)
        return 0

    cdef int store_keys(
        self, char** rows, const Keys* keys, size_t count, Heap* strings
    ) except -1 nogil:
        cdef size_t offset = HEADER, part
        for part in range(keys.word_count):
            store_field(rows, offset, keys.words[part], 8, count)
            offset += 8
        for part in range(keys.string_count):
            store_strings(
                rows, offset, keys.strings[part], NULL, count,
                <Heap*>NULL if keys.lasting else strings,
            )
            offset += sizeof(String)
        return 0

    cdef int store_payload(
        self, char** rows, const Vector* columns, size_t count, Heap* strings
    ) except -1 nogil:
        cdef const Field* field
        cdef const Vector* column
        cdef size_t index, row, null_offset
        for index in range(self.fields.size() - self.key_count):
            field, column = &self.fields[self.key_count + index], &columns[index]
            if not field.nullable:
                check_no_nulls(column, count)
            if column.physical == STRING:
                store_strings(
                    rows, field.offset, <const String*>column.data, column.valid, count,
                    <Heap*>NULL if column.lasting else strings,
                )
                continue
            store_field(rows, field.offset, column.data, column.width, count)
            null_offset = field.null_offset
            for row in range(count if field.nullable else 0):
                rows[row][null_offset] = column.valid != NULL and not column.valid[row]
        return 0

    cdef int load(
        self, Vector* out, size_t field, char** rows, size_t count, Heap* heap
    ) except -1 nogil:
        cdef Field place = self.fields[field]
        cdef size_t row
        out[0] = place.like
        out.lasting = True
        out.data = take(heap, count * out.width)
        load_field(out.data, rows, place.offset, out.width, count)
        if not place.nullable:
            return 0
        cdef uint8_t* valid = <uint8_t*>take(heap, count)
        cdef String* strings = <String*>out.data
        if out.physical == STRING:
            for row in range(count):
                valid[row] = load[uint64_t](&strings[row]) != NULL_STRING
                if not valid[row]:
                    store[uint64_t](&strings[row], 0)
        else:
            for row in range(count):
                valid[row] = rows[row][place.null_offset] ^ 1
        if memchr(valid, 0, count) != NULL:
            out.valid = valid
        return 0


cdef uint64_t* hash_keys(const Keys* keys, size_t count, Heap* heap) except NULL nogil:
    cdef uint64_t* hashes = <uint64_t*>take(heap, 8 * count)
    cdef const uint64_t* seeds = NULL
    cdef size_t part
    for part in range(keys.word_count):
        hash_words(hashes, seeds, keys.words[part], count)
        seeds = hashes
    for part in range(keys.string_count):
        hash_strings(hashes, seeds, keys.strings[part], count)
        seeds = hashes
    if seeds == NULL:
        memset(hashes, 0, 8 * count)
    return hashes


cdef char** point_to(Span span, size_t row_size, Heap* heap) except NULL nogil:
    cdef char** rows = <char**>take(heap, span.count * sizeof(char*))
    cdef size_t index
    for index in range(span.count):
        rows[index] = span.first + index * row_size
    return rows
