// Read the digits of a whole cell eight at a time, and never past its end.
#pragma once

#include <cstdint>
#include <cstring>

namespace olap::csv {

constexpr uint64_t ZEROS = 0x3030303030303030;

template <class Word>
inline uint64_t word_at(const char* at) {
    Word word;
    std::memcpy(&word, at, sizeof word);
    return word;
}

// What the last `count` bytes of a little-endian word spell, or -1. `count` is from 1 to 8.
inline int64_t last_digits(uint64_t word, size_t count) {
    word = (word ^ ZEROS) & ~uint64_t(0) << 8 * (8 - count);
    if ((word | (word + 0x7676767676767676)) & 0x8080808080808080) return -1;
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
    return uint32_t(word * 10000 + (word >> 32));
}

// The number that 1 to 16 digits spell, or -1 for any other text.
inline int64_t plain_integer(const char* at, size_t size) {
    if (size - 1 >= 16) return -1;
    if (size > 8) {
        const int64_t high = last_digits(word_at<uint64_t>(at) << 8 * (16 - size), size - 8);
        const int64_t low = last_digits(word_at<uint64_t>(at + size - 8), 8);
        return (high | low) < 0 ? -1 : high * 100000000 + low;
    }
    // Loads that overlap put the same bytes in the same places.
    const int shift = 8 * (8 - size);
    if (size >= 4)
        return last_digits(word_at<uint32_t>(at) << shift | word_at<uint32_t>(at + size - 4) << 32,
                           size);
    const auto byte = [at, shift](size_t i) { return word_at<uint8_t>(at + i) << (shift + 8 * i); };
    return last_digits(byte(0) | byte(size / 2) | byte(size - 1), size);
}

}  // namespace olap::csv
