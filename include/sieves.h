// A scan's commonest filters, run on a column as it is stored, with no vector in between.
#pragma once

#include <algorithm>

#include "arrow.h"

namespace olap {

// The integers from `low` to `high`, or if `outside` all others.
struct IntegerRange {
    int64_t low, high;
    bool outside;
};

// The same for the codes that stand for integers. None is beyond what `code_width` bytes hold.
inline IntegerRange range_of_codes(IntegerRange range, Frame frame) {
    const __int128 low = __int128(range.low) - int64_t(frame.base), step = frame.step;
    const __int128 high = __int128(range.high) - int64_t(frame.base);
    const __int128 first = low > 0 ? (low + step - 1) / step : 0;
    const __int128 last = std::min(high / step, (__int128(1) << 8 * frame.code_width) - 1);
    if (high < 0 || first > last) return {1, 0, range.outside};
    return {int64_t(first), int64_t(last), range.outside};
}

inline size_t range_test_loop(uint8_t* __restrict mask, const void* data, size_t width,
                              IntegerRange range, Rows which) {
    uint32_t passed = 0;
    by_width(width, [&](auto type) {
        using T = decltype(type);
        if constexpr (sizeof(T) <= 8) {
            const T* __restrict values = static_cast<const T*>(data);
            const T low = T(range.low), span = T(uint64_t(range.high) - uint64_t(range.low));
            const uint8_t outside = range.outside, has_values = range.low <= range.high;
            for_rows(which, [=](size_t i, size_t row) {
                mask[i] &= ((T(values[row] - low) <= span) & has_values) ^ outside;
            });
        }
    });
    // Eight bytes add up at once, as long as none of the eight sums can reach 256.
    size_t done = 0;
    for (; done + 128 <= which.count; done += 128) {
        uint64_t sums = 0;
        for (size_t i = 0; i < 128; i += 8) sums += load<uint64_t>(mask + done + i);
        passed += sums * 0x0101010101010101ull >> 56;
    }
    for (; done < which.count; done++) passed += mask[done];
    return passed;
}

// Clear the mask of each row that is not in the range, and return how many are left. The ends of
// the range are values of the column's type.
inline size_t test_range(uint8_t* mask, const void* data, size_t width, IntegerRange range,
                         Rows which) {
    return best<range_test_loop>()(mask, data, width, range, which);
}

inline void verdict_loop(uint8_t* __restrict mask, const uint8_t* __restrict verdicts,
                         const void* data, Physical physical, Rows which) {
    by_integer(physical, [=](auto type) {
        const auto* __restrict codes = static_cast<const decltype(type)*>(data);
        for_rows(which, [=](size_t i, size_t row) { mask[i] = verdicts[codes[row]]; });
    });
}

// The verdict on each row's dictionary code. No row is NULL.
inline void look_up_verdicts(uint8_t* mask, const uint8_t* verdicts, const void* codes,
                             Physical physical, Rows which) {
    best<verdict_loop>()(mask, verdicts, codes, physical, which);
}

inline size_t sparse_loop(const uint8_t* __restrict mask, size_t count, uint32_t first,
                          uint32_t* __restrict rows) {
    size_t kept = 0, row = 0;
    for (; row + 64 <= count; row += 64) {
        uint64_t bits = 0;
        for (int byte = 0; byte < 8; byte++)
            bits |= uint64_t{pack_eight(load<uint64_t>(mask + row + 8 * byte))} << 8 * byte;
        // Four are stored whether or not there are so many, which spares most branches.
        uint32_t* out = rows + kept;
        kept += __builtin_popcountll(bits);
        do {
            for (int i = 0; i < 4; i++, bits &= bits - 1)
                *out++ = first + uint32_t(row) + __builtin_ctzll(bits | 1ull << 63);
        } while (bits);
    }
    return kept + select_loop(mask + row, count - row, first + uint32_t(row), rows + kept);
}

// `select_rows`, faster where fewer than one row in twenty is set.
inline size_t select_sparse_rows(const uint8_t* mask, size_t count, uint32_t first,
                                 uint32_t* rows) {
    return best<sparse_loop>()(mask, count, first, rows);
}

}  // namespace olap
