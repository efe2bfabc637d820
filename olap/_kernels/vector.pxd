# Vectors and batches. `include/vector.h` documents their layout.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "vector.h" namespace "olap" nogil:
    # Cython needs only to know that these are integers.
    ctypedef long long int128
    ctypedef unsigned long long uint128

    cdef enum Physical:
        BOOL, INT8, INT16, INT32, INT64, INT128, UINT8, UINT16, UINT32, UINT64, FLOAT32, FLOAT64
        INTERVAL, STRING, LIST, STRUCT

    const uint32_t INLINE_LENGTH

    ctypedef struct Interval:
        int32_t months
        int32_t days
        int64_t micros

    ctypedef struct ListEntry:
        uint32_t offset
        uint32_t length

    ctypedef struct String:
        uint32_t length
        char prefix[4]
        const char* pointer

    ctypedef struct Vector:
        void* data
        uint8_t* valid
        Vector* children
        const uint32_t* codes
        uint32_t child_count
        uint32_t element_count
        uint32_t code_count
        Physical physical
        uint8_t width
        bint constant
        bint lasting

    ctypedef struct Batch:
        Vector* columns
        size_t count
        uint64_t morsel

    ctypedef struct Heap:
        char* next
        char* end
        void* arena
        char* (*grow)(void* arena, size_t size) except NULL nogil

    T load[T](const void* source) noexcept
    void store[T](void* target, T value) noexcept
    const char* string_bytes(const String* string) noexcept
    String make_string(const char* data, size_t length) noexcept
    bint strings_equal(const String* a, const String* b) noexcept
    int compare_strings(const String* a, const String* b) noexcept
    char* take_bytes(Heap* heap, size_t size) except NULL
    void* take(Heap* heap, size_t size) except NULL
    int keep_string(String* string, Heap* heap) except -1


# Fill in a vector of no rows for an `olap.types.Type`, to serve as the `like` of `allocate`.
cdef int describe(Vector* out, object sql_type, Heap* heap) except -1

# A vector of `like`'s type with room for `count` rows and no NULLs. A LIST gets no elements.
cdef int allocate(Vector* out, const Vector* like, size_t count, Heap* heap) except -1 nogil

# out[i] = source[rows[i]]. Strings and list elements stay shared with the source.
cdef int gather(
    Vector* out, const Vector* source, const uint32_t* rows, size_t count, Heap* heap
) except -1 nogil

# The inverse: out[rows[i]] = source[i] for `count` rows, in a vector of `size` otherwise NULL rows.
cdef int spread(
    Vector* out, const Vector* source, const uint32_t* rows, size_t count, size_t size, Heap* heap
) except -1 nogil

# `count` rows, all NULL.
cdef int fill_null(Vector* out, const Vector* like, size_t count, Heap* heap) except -1 nogil

# Drop the first `count` rows.
cdef int skip_rows(Vector* vector, size_t count, Heap* heap) except -1 nogil

# The AND of two masks, either of which may be NULL for all ones. `out` may come to share one.
cdef int intersect(
    uint8_t** out, const uint8_t* a, const uint8_t* b, size_t count, Heap* heap
) except -1 nogil

# Make NULL the rows where `valid` is 0, in a STRUCT's fields too.
cdef int restrict_validity(
    Vector* vector, const uint8_t* valid, size_t count, Heap* heap
) except -1 nogil

# Rows that stand for all the others, found by the codes of strings.
cdef struct Representatives:
    uint32_t* rows
    size_t count
    uint32_t* of_row  # for each row, its representative's place in `rows`

# Returns False, and finds none, unless all of the `width` columns have codes and those are few.
cdef bint find_representatives(
    Representatives* out, const Vector* columns, size_t width, size_t count, Heap* heap
) except -1 nogil

# One byte a row: 1 where a BOOL vector is true, 0 where it is false or NULL.
cdef const uint8_t* true_mask(const Vector* flags, size_t count, Heap* heap) except NULL nogil
