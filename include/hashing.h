// Pack key columns into words, and hash them. Every bit of a hash depends on every bit of the key.
#pragma once

#include "cpu.h"
#include "selection.h"
#include "vector.h"

namespace olap {

constexpr uint64_t GOLDEN = 0x9e3779b97f4a7c15ull;
constexpr uint64_t SCRAMBLE = 0xc2b2ae3d27d4eb4full;

inline uint64_t hash_word(uint64_t word) {
    word = (word ^ word >> 32) * GOLDEN;
    word = (word ^ word >> 32) * SCRAMBLE;
    return word ^ word >> 32;
}

inline void hash_words_loop(uint64_t* hashes, const uint64_t* seeds, const uint64_t* words,
                            size_t count) {
    if (seeds)
        for (size_t i = 0; i < count; i++) hashes[i] = hash_word(seeds[i] + words[i]);
    else
        for (size_t i = 0; i < count; i++) hashes[i] = hash_word(words[i]);
}

// `seeds` are the hashes of the key's earlier parts, or null.
inline void hash_words(uint64_t* hashes, const uint64_t* seeds, const uint64_t* words,
                       size_t count) {
    best<hash_words_loop>()(hashes, seeds, words, count);
}

inline uint64_t fold_product(uint64_t a, uint64_t b) {
    const unsigned __int128 product = static_cast<unsigned __int128>(a) * b;
    return uint64_t(product) ^ uint64_t(product >> 64);
}

inline uint64_t absorb(uint64_t state, const void* bytes) {
    const uint64_t second = load<uint64_t>(static_cast<const char*>(bytes) + 8);
    return fold_product(load<uint64_t>(bytes) ^ GOLDEN, second ^ state);
}

inline uint64_t hash_string(const String* string, uint64_t seed) {
    const size_t length = string->length;
    uint64_t state = seed ^ SCRAMBLE;
    if (length <= INLINE_LENGTH) return fold_product(absorb(state, string), SCRAMBLE);
    const char* bytes = string->pointer;
    state += length * GOLDEN;
    if (length <= 16) {
        const uint64_t ends[2] = {load<uint64_t>(bytes), load<uint64_t>(bytes + length - 8)};
        return fold_product(absorb(state, ends), SCRAMBLE);
    }
    // Two lanes, from the front and from the back, halve the chain of dependent multiplications.
    uint64_t back = state * SCRAMBLE;
    for (size_t done = 0; 2 * done < length; done += 16) {
        state = absorb(state, bytes + done);
        back = absorb(back, bytes + length - 16 - done);
    }
    return fold_product(state ^ GOLDEN, back ^ SCRAMBLE);
}

inline void hash_strings(uint64_t* hashes, const uint64_t* seeds, const String* strings,
                         size_t count) {
    for (size_t i = 0; i < count; i++) hashes[i] = hash_string(strings + i, seeds ? seeds[i] : 0);
}

inline void pack_loop(uint64_t* __restrict words, const Vector* vector, size_t count, int shift) {
    const uint8_t* __restrict valid = vector->valid;
    by_width(vector->width, [=](auto type) {
        if constexpr (sizeof(type) <= 8) {
            const auto* __restrict values = static_cast<const decltype(type)*>(vector->data);
            if (valid)
                for (size_t i = 0; i < count; i++)
                    words[i] |= (values[i] & -uint64_t(valid[i])) << shift;
            else
                for (size_t i = 0; i < count; i++) words[i] |= uint64_t(values[i]) << shift;
        }
    });
}

// OR the values, of at most 8 bytes, into `words` at bit `shift`. A NULL adds nothing.
inline void pack_into_words(uint64_t* words, const Vector* vector, size_t count, int shift) {
    best<pack_loop>()(words, vector, count, shift);
}

struct Range {
    int64_t low, high;
};

inline Range range_loop(Range range, const int64_t* values, size_t count) {
    int64_t low = range.low, high = range.high;
    for (size_t i = 0; i < count; i++) {
        low = values[i] < low ? values[i] : low;
        high = values[i] > high ? values[i] : high;
    }
    return {low, high};
}

inline Range widen_range(Range range, const int64_t* values, size_t count) {
    return best<range_loop>()(range, values, count);
}

// Move one field between a vector and the rows that `rows` point to.
inline void store_field(char* const* rows, size_t offset, const void* data, size_t width,
                        size_t count) {
    by_width(width, [=](auto type) {
        const auto* values = static_cast<const decltype(type)*>(data);
        for (size_t i = 0; i < count; i++) store(rows[i] + offset, values[i]);
    });
}

inline void load_field(void* data, char* const* rows, size_t offset, size_t width, size_t count) {
    by_width(width, [=](auto type) {
        auto* __restrict values = static_cast<decltype(type)*>(data);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) values[i] = load<decltype(type)>(rows[i] + offset);
    });
}

}  // namespace olap
