// Integers of any width from 0 to 56 bits, or 64, laid end to end from the lowest bit up.
#pragma once

#include "arrow.h"
#include "cpu.h"
#include "vector.h"

namespace olap {

// `out` needs eight bytes more than the values take.
inline void pack_bits(uint8_t* out, const uint64_t* values, size_t count, int bits) {
    if (bits == 64) return void(std::memcpy(out, values, 8 * count));
    uint64_t held = 0;
    int filled = 0;
    for (size_t i = 0; i < count; i++) {
        held |= values[i] << filled;
        filled += bits;
        store(out, held);
        out += filled / 8, held >>= filled & ~7, filled &= 7;
    }
}

inline void unpack_loop(uint64_t* __restrict out, const uint8_t* packed, size_t count, int bits,
                        uint64_t base, uint64_t step) {
    const uint64_t mask = bits == 64 ? ~0ull : (1ull << bits) - 1;
    for (size_t i = 0, at = 0; i < count; i++, at += bits)
        out[i] = base + step * (load<uint64_t>(packed + at / 8) >> at % 8 & mask);
}

// out[i] = base + step * the i-th value. Reads up to eight bytes past the last.
inline void unpack_values(uint64_t* out, const uint8_t* packed, size_t count, int bits,
                          uint64_t base, uint64_t step) {
    best<unpack_loop>()(out, packed, count, bits, base, step);
}

// Keep the low `width` bytes of each value.
inline void truncate_values(void* out, const uint64_t* values, size_t width, size_t count) {
    by_width(width, [=](auto type) {
        if constexpr (sizeof(type) <= 8)
            for (size_t i = 0; i < count; i++) static_cast<decltype(type)*>(out)[i] = values[i];
    });
}

// Exact division by multiplication, which is many times faster than the instruction.
struct Divisor {
    int shift = 0;
    uint64_t inverse = 1, largest = ~0ull;

    Divisor() = default;
    explicit Divisor(uint64_t value) : shift(__builtin_ctzll(value)) {
        const uint64_t odd = value >> shift;
        for (int round = 0; round < 6; round++) inverse *= 2 - odd * inverse;
        largest = ~0ull / odd;
    }
    uint64_t quotient(uint64_t multiple) const { return (multiple >> shift) * inverse; }
    bool divides(uint64_t value) const {
        return (value >> shift << shift) == value && quotient(value) <= largest;
    }
};

}  // namespace olap
