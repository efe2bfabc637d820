// Integers of any width from 0 to 56 bits, or 64, laid end to end from the lowest bit up.
#pragma once

#include <algorithm>
#include <type_traits>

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

// The integers `base + step * code`, for codes of so many bits.
struct Packed {
    const uint8_t* codes;
    int bits;
    uint64_t base, step;
};

template <class T, class Map>
inline void unpack_mapped(T* __restrict out, Packed packed, size_t count, Map map) {
    const size_t bits = packed.bits;
    const uint64_t mask = bits == 64 ? ~0ull : (1ull << bits) - 1;
    size_t i = 0, at = 0;
    // One load serves as many codes as surely lie whole in it.
    auto several = [&](auto at_once) {
        for (; i + at_once <= count; i += at_once, at += at_once * bits) {
            const uint64_t word = load<uint64_t>(packed.codes + at / 8) >> at % 8;
            for (size_t k = 0; k < at_once; k++) out[i + k] = map(word >> k * bits & mask);
        }
    };
    if (bits <= 14) several(std::integral_constant<size_t, 4>{});
    if (bits <= 28) several(std::integral_constant<size_t, 2>{});
    several(std::integral_constant<size_t, 1>{});
}

inline void unpack_loop(void* out, size_t width, Packed packed, size_t count) {
    by_width(width, [=](auto type) {
        using T = decltype(type);
        if constexpr (sizeof(T) <= 8) {
            T* values = static_cast<T*>(out);
            if (packed.step == 1)
                unpack_mapped(values, packed, count, [=](uint64_t c) { return packed.base + c; });
            else
                unpack_mapped(values, packed, count,
                              [=](uint64_t c) { return packed.base + packed.step * c; });
        }
    });
}

// The low `width` bytes of each integer. Reads up to eight bytes past the last code.
inline void unpack_values(void* out, size_t width, Packed packed, size_t count) {
    best<unpack_loop>()(out, width, packed, count);
}

inline uint64_t largest_loop(const void* data, size_t width, size_t count) {
    uint64_t found = 0;
    by_width(width, [&](auto type) {
        if constexpr (sizeof(type) <= 8) {
            decltype(type) most = 0;
            for (size_t i = 0; i < count; i++)
                most = std::max(most, static_cast<const decltype(type)*>(data)[i]);
            found = most;
        }
    });
    return found;
}

inline uint64_t largest_of(const void* data, size_t width, size_t count) {
    return best<largest_loop>()(data, width, count);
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

inline void code_loop(void* out, size_t width, const int64_t* __restrict values, size_t count,
                      uint64_t base, uint64_t step) {
    const Divisor divisor(step);
    by_width(width, [=](auto type) {
        using T = decltype(type);
        if constexpr (sizeof(T) <= 8) {
            // The low bits of a product need only those of its factors, and those vectorise.
            using Lane = std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>;
            T* __restrict codes = static_cast<T*>(out);
            for (size_t i = 0; i < count; i++)
                codes[i] = Lane((values[i] - base) >> divisor.shift) * Lane(divisor.inverse);
        }
    });
}

// For values that are all `base + step * code`, the codes in `width` bytes each.
inline void write_codes(void* out, size_t width, const int64_t* values, size_t count,
                        uint64_t base, uint64_t step) {
    best<code_loop>()(out, width, values, count, base, step);
}

}  // namespace olap
