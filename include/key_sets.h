// Test integers against the keys of a join: an exact bitmap over their range, or a Bloom filter.
#pragma once

#include "cpu.h"
#include "hashing.h"
#include "selection.h"

namespace olap {

// Bit i stands for the key `low` + i. Bit `size` exists and is clear: all other keys map to it.
struct Bitmap {
    uint64_t* words;
    int64_t low;
    uint64_t size;
};

inline uint64_t bit_of(Bitmap bitmap, int64_t key) {
    const uint64_t bit = uint64_t(key) - uint64_t(bitmap.low);
    return bit < bitmap.size ? bit : bitmap.size;
}

inline void bitmap_loop(uint8_t* __restrict found, Bitmap bitmap, const Vector* keys,
                        size_t count) {
    by_integer(keys->physical, [=](auto type) {
        const auto* values = static_cast<const decltype(type)*>(keys->data);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            const uint64_t bit = bit_of(bitmap, int64_t(values[i]));
            found[i] = bitmap.words[bit / 64] >> bit % 64 & 1;
        }
    });
}

inline void test_bitmap(uint8_t* found, Bitmap bitmap, const Vector* keys, size_t count) {
    best<bitmap_loop>()(found, bitmap, keys, count);
}

inline uint32_t count_loop(uint32_t* before, Bitmap bitmap) {
    uint32_t total = 0;
    for (size_t word = 0; word <= bitmap.size / 64; word++) {
        before[word] = total;
        total += __builtin_popcountll(bitmap.words[word]);
    }
    return total;
}

// Write how many keys lie before each word, and return how many there are in all.
inline uint32_t count_keys(uint32_t* before, Bitmap bitmap) {
    return best<count_loop>()(before, bitmap);
}

inline void rank_loop(uint32_t* __restrict ranks, Bitmap bitmap, const uint32_t* before,
                      const int64_t* keys, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const uint64_t bit = uint64_t(keys[i]) - uint64_t(bitmap.low);
        const uint64_t earlier = bitmap.words[bit / 64] & ((1ull << bit % 64) - 1);
        ranks[i] = before[bit / 64] + __builtin_popcountll(earlier);
    }
}

// For keys that are in the bitmap, how many keys are smaller: a perfect hash that keeps order.
inline void rank_keys(uint32_t* ranks, Bitmap bitmap, const uint32_t* before, const int64_t* keys,
                      size_t count) {
    best<rank_loop>()(ranks, bitmap, before, keys, count);
}

// A key sets three bits of one word, so that a test touches one cache line.
struct Bloom {
    uint64_t* words;
    uint64_t mask;
};

inline uint64_t bloom_bits(uint64_t hash) {
    return 1ull << (hash >> 58) | 1ull << (hash >> 52 & 63) | 1ull << (hash >> 46 & 63);
}

inline void bloom_loop(uint8_t* __restrict found, Bloom bloom, const Vector* keys, size_t count) {
    by_integer(keys->physical, [=](auto type) {
        const auto* values = static_cast<const decltype(type)*>(keys->data);
        for (size_t i = 0; i < count; i++) {
            const uint64_t hash = hash_word(uint64_t(int64_t(values[i])));
            found[i] = (bloom_bits(hash) & ~bloom.words[hash & bloom.mask]) == 0;
        }
    });
}

inline void test_bloom(uint8_t* found, Bloom bloom, const Vector* keys, size_t count) {
    best<bloom_loop>()(found, bloom, keys, count);
}

}  // namespace olap
