// Loops that turn masks into row numbers, and move values by row numbers.
#pragma once

#include <type_traits>

#include "cpu.h"
#include "vector.h"

namespace olap {

// For each byte, the positions of its set bits.
struct BitPositions {
    uint8_t of[256][8] = {};
    uint8_t count[256] = {};
    constexpr BitPositions() {
        for (int byte = 0; byte < 256; byte++)
            for (int bit = 0; bit < 8; bit++)
                if (byte >> bit & 1) of[byte][count[byte]++] = uint8_t(bit);
    }
};
static constexpr BitPositions BIT_POSITIONS;

// Eight bytes, each 0 or 1, as eight bits.
inline uint8_t pack_eight(uint64_t bytes) { return uint8_t(bytes * 0x0102040810204080ull >> 56); }

// Eight rows a step, stored first and counted after, so that no branch depends on the data.
inline size_t select_loop(const uint8_t* __restrict mask, size_t count, uint32_t first,
                          uint32_t* __restrict rows) {
    size_t kept = 0, row = 0;
    for (; row + 8 <= count; row += 8) {
        const uint8_t bits = pack_eight(load<uint64_t>(mask + row));
        const uint8_t* positions = BIT_POSITIONS.of[bits];
        uint32_t* out = rows + kept;
#pragma GCC unroll 1
        for (int i = 0; i < 8; i++) out[i] = first + uint32_t(row) + positions[i];
        kept += BIT_POSITIONS.count[bits];
    }
    for (; row < count; row++) {
        rows[kept] = first + uint32_t(row);
        kept += mask[row];
    }
    return kept;
}

// Write `first` + i for each i where `mask` is 1. `rows` needs room for `count`.
inline size_t select_rows(const uint8_t* mask, size_t count, uint32_t first, uint32_t* rows) {
    return best<select_loop>()(mask, count, first, rows);
}

inline void and_loop(uint8_t* out, const uint8_t* a, const uint8_t* b, size_t count) {
    for (size_t i = 0; i < count; i++) out[i] = a[i] & b[i];
}

inline void and_masks(uint8_t* out, const uint8_t* a, const uint8_t* b, size_t count) {
    best<and_loop>()(out, a, b, count);
}

struct Bytes16 {
    uint64_t low, high;
};

// Call `visit` with a value of the unsigned type that is `width` bytes wide.
template <class Visit>
inline void by_width(size_t width, Visit visit) {
    switch (width) {
        case 1: return visit(uint8_t{});
        case 2: return visit(uint16_t{});
        case 4: return visit(uint32_t{});
        case 8: return visit(uint64_t{});
        case 16: return visit(Bytes16{});
    }
}

// Call `visit` with a value of an integer type of at most 64 bits.
template <class Visit>
inline auto by_integer(Physical physical, Visit visit) {
    switch (physical) {
        case INT8: return visit(int8_t{});
        case INT16: return visit(int16_t{});
        case INT32: return visit(int32_t{});
        case BOOL:
        case UINT8: return visit(uint8_t{});
        case UINT16: return visit(uint16_t{});
        case UINT32: return visit(uint32_t{});
        case UINT64: return visit(uint64_t{});
        default: return visit(int64_t{});
    }
}

inline void gather_values(void* out, const void* source, size_t width, const uint32_t* rows,
                          size_t count) {
    by_width(width, [=](auto type) {
        using T = decltype(type);
        T* __restrict to = static_cast<T*>(out);
        const T* from = static_cast<const T*>(source);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) to[i] = from[rows[i]];
    });
}

inline void scatter_values(void* out, const void* source, size_t width, const uint32_t* rows,
                           size_t count) {
    by_width(width, [=](auto type) {
        using T = decltype(type);
        T* __restrict to = static_cast<T*>(out);
        const T* from = static_cast<const T*>(source);
        for (size_t i = 0; i < count; i++) to[rows[i]] = from[i];
    });
}

inline void blend_loop(void* out, const void* source, size_t width, const uint8_t* mask,
                       size_t count) {
    by_width(width, [=](auto type) {
        using T = decltype(type);
        constexpr size_t words = sizeof(T) == 16 ? 2 : 1;
        using Word = std::conditional_t<words == 2, uint64_t, T>;
        Word* __restrict to = static_cast<Word*>(out);
        const Word* __restrict from = static_cast<const Word*>(source);
        for (size_t i = 0; i < count; i++) {
            const Word chosen = Word(0) - Word(mask[i]);
            for (size_t w = i * words; w < (i + 1) * words; w++)
                to[w] = (from[w] & chosen) | (to[w] & ~chosen);
        }
    });
}

// out[i] = source[i] wherever mask[i] is 1.
inline void blend_values(void* out, const void* source, size_t width, const uint8_t* mask,
                         size_t count) {
    best<blend_loop>()(out, source, width, mask, count);
}

}  // namespace olap
