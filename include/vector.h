// The layout of values, vectors and batches, shared by the Cython operators and the C++ loops.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace olap {

// Arrow's buffers and packed rows promise less than the 16-byte alignment of a bare __int128.
typedef __int128 int128 __attribute__((aligned(8)));
typedef unsigned __int128 uint128 __attribute__((aligned(8)));

// The order of `olap.types.Physical`.
enum Physical : uint8_t {
    BOOL, INT8, INT16, INT32, INT64, INT128, UINT8, UINT16, UINT32, UINT64, FLOAT32, FLOAT64,
    INTERVAL, STRING, LIST, STRUCT,
};

struct Interval {
    int32_t months;
    int32_t days;
    int64_t micros;
};

// The rows of a list's child vector that hold its elements.
struct ListEntry {
    uint32_t offset;
    uint32_t length;
};

constexpr uint32_t INLINE_LENGTH = 12;

// Up to 12 bytes lie in the view itself, padded with zeros, so that equal short strings are equal
// views. A longer string keeps its first four bytes here and points to all of them.
struct String {
    uint32_t length;
    char prefix[4];
    const char* pointer;
};

inline const char* string_bytes(const String* string) {
    return string->length <= INLINE_LENGTH ? reinterpret_cast<const char*>(string) + 4
                                           : string->pointer;
}

template <class T>
inline T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof(T));
    return value;
}

template <class T>
inline void store(void* to, T value) {
    std::memcpy(to, &value, sizeof(T));
}

// A view of `bytes`, which must outlive it if they are more than 12. Reads no byte past the end.
inline String make_string(const char* bytes, size_t length) {
    uint64_t head = 0, tail = 0;
    if (length > INLINE_LENGTH) {
        head = load<uint32_t>(bytes);
        tail = reinterpret_cast<uint64_t>(bytes);
    } else if (length >= 8) {
        head = load<uint32_t>(bytes);
        tail = load<uint64_t>(bytes + length - 8) >> (8 * (12 - length));
    } else if (length >= 4) {
        head = load<uint32_t>(bytes);
        tail = uint64_t{load<uint32_t>(bytes + length - 4)} >> (8 * (8 - length));
    } else {
        for (size_t i = 0; i < length; i++) head |= uint64_t{uint8_t(bytes[i])} << (8 * i);
    }
    const uint64_t words[2] = {length | head << 32, tail};
    return load<String>(words);
}

inline bool strings_equal(const String* a, const String* b) {
    if (load<uint64_t>(a) != load<uint64_t>(b)) return false;
    if (a->pointer == b->pointer) return true;
    return a->length > INLINE_LENGTH && std::memcmp(a->pointer, b->pointer, a->length) == 0;
}

// Negative, zero or positive, by unsigned bytes.
inline int compare_strings(const String* a, const String* b) {
    const uint32_t left = __builtin_bswap32(load<uint32_t>(a->prefix));
    const uint32_t right = __builtin_bswap32(load<uint32_t>(b->prefix));
    if (left != right) return left < right ? -1 : 1;
    const uint32_t shared = a->length < b->length ? a->length : b->length;
    const int order = std::memcmp(string_bytes(a), string_bytes(b), shared);
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

// Some rows of one column. `data` always holds a value for every row, so a loop that ignores the
// hints is still right. Under a NULL lies any value that is safe to read, but never a wild pointer.
struct Vector {
    void* data;            // none for a STRUCT; a BOOL is one byte, 0 or 1
    uint8_t* valid;        // one byte a row, 0 for NULL and else 1; may be null if no row is NULL
    union {
        Vector* children;  // a STRUCT's fields, NULL wherever it is; or a LIST's elements
        const uint32_t* codes;  // hint: STRING rows with one code are equal, or all NULL
    };
    uint32_t child_count;
    union {
        uint32_t element_count;  // the rows of a LIST's child
        uint32_t code_count;     // more than any of a STRING's codes; 0 if it has none
    };
    Physical physical;
    uint8_t width;         // bytes a value
    bool constant;         // hint: every row equals the first
    bool lasting;          // hint: the bytes of the strings outlive the query, so need no copy
};

struct Batch {
    Vector* columns;
    size_t count;     // rows, never more than the pipeline's vector size
    uint64_t morsel;  // rises with the position of the rows in the source
};

// The bump pointer of an arena. Nothing taken from it is freed until the whole arena is.
struct Heap {
    char* next;
    char* end;
    void* arena;
    char* (*grow)(void* arena, size_t size);
};

// Unaligned room for `size` bytes. Null, with the Python exception set, past the memory limit.
inline char* take_bytes(Heap* heap, size_t size) {
    if (size >= size_t(heap->end - heap->next)) return heap->grow(heap->arena, size);
    char* taken = heap->next;
    heap->next += size;
    return taken;
}

// The same, aligned to a cache line and with 32 bytes to spare for whole-register stores.
inline void* take(Heap* heap, size_t size) {
    char* taken = take_bytes(heap, size + 63 + 32);
    return reinterpret_cast<void*>(taken ? (reinterpret_cast<uintptr_t>(taken) + 63) & ~63ull : 0);
}

// Point a long string at a copy of its bytes in `heap`.
inline int keep_string(String* string, Heap* heap) {
    if (string->length <= INLINE_LENGTH) return 0;
    char* copy = take_bytes(heap, string->length);
    if (!copy) return -1;
    string->pointer = static_cast<char*>(std::memcpy(copy, string->pointer, string->length));
    return 0;
}

}  // namespace olap
