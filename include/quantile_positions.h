// Where a quantile lies among sorted values, for groups and windows alike.
//
// Positions count from the least of `count` values, of which there is one or more. A negative
// quantile, -0.0 too, is counted from the greatest.
#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "vector.h"

namespace olap {

// The first value that at least this share of the values are not past.
inline size_t discrete_position(double quantile, size_t count) {
    // 0.55 * 100 is a little over 55 in binary, which must not make it 56.
    const size_t needed = std::ceil(std::fabs(quantile) * count * (1 - 0x1p-51));
    const size_t position = needed ? needed - 1 : 0;
    return std::signbit(quantile) ? count - 1 - position : position;
}

// The value that has this share of the values before it, or a little fewer.
inline size_t floored_position(double quantile, size_t count) {
    return std::min<size_t>(quantile * count, count - 1);
}

// `fraction` of the way from the value at `low` to its neighbour at `high`.
struct Between {
    size_t low, high;
    double fraction;
};

inline Between continuous_position(double quantile, size_t count) {
    const double exact = std::fabs(quantile) * (count - 1);
    const size_t low = exact, high = std::ceil(exact);
    if (std::signbit(quantile)) return {count - 1 - low, count - 1 - high, exact - low};
    return {low, high, exact - low};
}

// As if there were one more value at either end.
inline Between exclusive_position(double quantile, size_t count) {
    const double exact = std::clamp<double>(quantile * (count + 1), 1, count) - 1;
    const size_t low = exact, high = std::ceil(exact);
    return {low, high, exact - low};
}

// For floats, and for decimals, which it cuts off: those of 64 bits towards zero, wider ones
// towards `low`. It is exact however many digits they have.
template <class T>
T interpolate(T low, T high, double fraction) {
    if (low == high || fraction == 0) return low;
    if constexpr (std::is_floating_point_v<T>) {
        return low * (1 - fraction) + high * fraction;
    } else {
        const bool rising = low < high;
        const uint128 gap = rising ? uint128(high) - uint128(low) : uint128(low) - uint128(high);
        const uint64_t share = fraction * 0x1p64;
        const uint128 below = uint128(uint64_t(gap)) * share;
        uint128 step = (gap >> 64) * share + (below >> 64);
        // A fraction such as 0.3 has no exact binary form, so nearly whole steps count as whole.
        const uint64_t noise = (gap >> 44 ? 0 : uint64_t(gap) << 14) + (uint64_t{1} << 34);
        const bool is_whole = uint64_t(below) + noise < 2 * noise;
        step += is_whole && uint64_t(below) >> 63;
        const T cut = rising ? uint128(low) + step : uint128(low) - step;
        if (is_whole || sizeof(T) == 16) return cut;
        return rising ? cut + (cut < 0) : cut - (cut > 0);
    }
}

// For times and timestamps, which it rounds to the nearest tick, and halves towards `high`.
inline int64_t interpolate_ticks(int64_t low, int64_t high, double fraction) {
    if (low == high || fraction == 0) return low;
    if (low <= -INT64_MAX || low == INT64_MAX) return low;  // infinite
    if (high <= -INT64_MAX || high == INT64_MAX) return high;
    return low + int128(std::round((static_cast<long double>(high) - low) * fraction));
}

}  // namespace olap
