# The one row layout and key encoding of grouping, DISTINCT, joins and sorting.
#
# A row is: an 8-byte header (a hash, or a link); the key's words, into which its fixed-width
# columns and their NULL flags are packed; the key's strings; the payload. Two keys are equal when
# their words and strings are. Operators may keep more after `size`.
cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from olap._kernels.memory cimport Arena
from olap._kernels.vector cimport Heap, String, Vector, strings_equal


cdef extern from "hashing.h" namespace "olap" nogil:
    ctypedef struct Range:
        int64_t low
        int64_t high

    uint64_t hash_word(uint64_t word) noexcept
    void hash_words(
        uint64_t* hashes, const uint64_t* seeds, const uint64_t* words, size_t count
    ) noexcept
    void hash_strings(
        uint64_t* hashes, const uint64_t* seeds, const String* strings, size_t count
    ) noexcept
    void pack_into_words(uint64_t* words, const Vector* vector, size_t count, int shift) noexcept
    Range widen_range(Range range, const int64_t* values, size_t count) noexcept
    void store_field(
        char** rows, size_t offset, const void* data, size_t width, size_t count
    ) noexcept
    void load_field(void* data, char** rows, size_t offset, size_t width, size_t count) noexcept


cdef enum:
    HEADER = 8


cdef struct Field:
    Vector like
    uint32_t offset
    uint32_t null_offset  # of a byte that is 1 for NULL; 0 if there is none
    bint nullable


# The keys of a batch, a column for each word and string. Columns that need no packing are shared.
cdef struct Keys:
    const uint64_t** words
    const String** strings
    size_t word_count
    size_t string_count
    bint lasting


# Rows that lie one after another.
cdef struct Span:
    char* first
    size_t count


@cython.final
cdef class RowLayout:
    cdef Arena arena
    cdef vector[Field] fields  # the key's, then the payload's
    cdef readonly size_t key_count
    cdef readonly size_t word_count
    cdef readonly size_t string_count
    cdef readonly size_t size

    # The first `key_count` of `columns`. Where a field is not nullable, NULLs are not looked at.
    cdef int encode_keys(
        self, Keys* out, const Vector* columns, size_t count, Heap* heap
    ) except -1 nogil
    # Fail if one of the first `key_count` columns has a NULL that the planner ruled out.
    cdef int check_nulls(self, const Vector* columns, size_t count) except -1 nogil
    # Write keys, or the payload columns that follow them. Strings that do not last go to `strings`.
    cdef int store_keys(
        self, char** rows, const Keys* keys, size_t count, Heap* strings
    ) except -1 nogil
    cdef int store_payload(
        self, char** rows, const Vector* columns, size_t count, Heap* strings
    ) except -1 nogil
    # Read a field. The owner of the rows keeps their strings until the query ends.
    cdef int load(
        self, Vector* out, size_t field, char** rows, size_t count, Heap* heap
    ) except -1 nogil


cdef uint64_t* hash_keys(const Keys* keys, size_t count, Heap* heap) except NULL nogil

# Pointers to the rows of a span.
cdef char** point_to(Span span, size_t row_size, Heap* heap) except NULL nogil


cdef inline uint64_t span_of(Range range) noexcept nogil:
    return <uint64_t>range.high - <uint64_t>range.low


# Tags that compile a loop for one shape of key.
cdef struct OneWord:
    char unused
cdef struct TwoWords:
    char unused
cdef struct OneString:
    char unused
cdef struct TwoStrings:
    char unused
cdef struct AnyShape:
    char unused

ctypedef fused Shape:
    OneWord
    TwoWords
    OneString
    TwoStrings
    AnyShape


cdef inline size_t words_in(Shape* shape, const Keys* keys) noexcept nogil:
    if Shape is AnyShape:
        return keys.word_count
    elif Shape is OneWord:
        return 1
    elif Shape is TwoWords:
        return 2
    else:
        return 0


cdef inline size_t strings_in(Shape* shape, const Keys* keys) noexcept nogil:
    if Shape is AnyShape:
        return keys.string_count
    elif Shape is OneString:
        return 1
    elif Shape is TwoStrings:
        return 2
    else:
        return 0


cdef inline bint key_matches(
    Shape* shape, const Keys* keys, size_t index, const char* row
) noexcept nogil:
    cdef const uint64_t* words = <const uint64_t*>(row + HEADER)
    cdef const String* strings = <const String*>(words + words_in(shape, keys))
    cdef size_t part
    for part in range(words_in(shape, keys)):
        if words[part] != keys.words[part][index]:
            return False
    for part in range(strings_in(shape, keys)):
        if not strings_equal(&strings[part], &keys.strings[part][index]):
            return False
    return True
