// Quantiles and the median deviation of values that can be looked up by their rank.
#pragma once

#include <algorithm>
#include <limits>

#include "quantile_positions.h"

namespace olap {

// One or more values of a column. `row` finds the n-th smallest, from 0.
struct RankedValues {
    const void* data;
    size_t count;
    uint32_t (*row)(const void* context, size_t n);
    const void* context;
};

// Writes one result. False if it does not fit its type.
typedef bool (*Statistic)(void* out, const RankedValues* values, double quantile);

namespace moving {

template <class T, T (*between)(T, T, double)>
struct Statistics {
    static T at(const RankedValues* values, size_t n) {
        const char* data = static_cast<const char*>(values->data);
        return load<T>(data + sizeof(T) * values->row(values->context, n));
    }

    static bool continuous(void* out, const RankedValues* values, double quantile) {
        const Between place = continuous_position(quantile, values->count);
        const T low = at(values, place.low);
        const T high = place.high == place.low ? low : at(values, place.high);
        store(out, between(low, high, place.fraction));
        return true;
    }

    static constexpr T too_far() {
        if constexpr (std::is_floating_point_v<T>) return std::numeric_limits<T>::infinity();
        else return T(~static_cast<unsigned __int128>(0) >> (129 - 8 * sizeof(T)));
    }

    // How far `high` lies above `low`, saturated.
    static T gap(T low, T high) {
        if constexpr (std::is_floating_point_v<T>) return high - low;
        else return __builtin_sub_overflow(high, low, &low) ? (high < 0 ? -1 : 1) * too_far() : low;
    }

    static T distance(T a, T b) { return a < b ? gap(a, b) : gap(b, a); }
    // NaN counts as the greatest.
    static bool is_less(T a, T b) { return a < b || (a == a && b != b); }

    // The values nearest to the median are neighbours, so a binary search finds where they start.
    static bool deviation(void* out, const RankedValues* values, double) {
        T median;
        continuous(&median, values, 0.5);
        const Between place = continuous_position(0.5, values->count);
        const size_t nearest = place.low + 1;
        size_t start = 0, last = values->count - nearest;
        while (start < last) {
            const size_t middle = (start + last) / 2;
            const T above = gap(median, at(values, middle + nearest));
            if (is_less(above, gap(at(values, middle), median))) start = middle + 1;
            else last = middle;
        }
        const auto from = [&](size_t n) { return distance(at(values, n), median); };
        const T low = std::max(from(start), from(start + place.low), is_less);
        T high = low;
        if (place.high != place.low) {
            high = from(start ? start - 1 : nearest);
            if (start && start + nearest < values->count)
                high = std::min(high, from(start + nearest), is_less);
        }
        store(out, between(low, high, place.fraction));
        return std::is_floating_point_v<T> || high != too_far();
    }
};

template <class T>
using Numbers = Statistics<T, interpolate<T>>;
using Ticks = Statistics<int64_t, interpolate_ticks>;

inline bool deviation_of_ticks(void* out, const RankedValues* values, double) {
    constexpr int64_t DAY = 86'400'000'000;
    int64_t micros;
    const bool fits = Ticks::deviation(&micros, values, 0);
    store(out, Interval{0, int32_t(micros / DAY), micros % DAY});
    return fits;
}

// Rows: FLOAT, DOUBLE, the two decimals, and ticks. Columns: quantile and deviation.
constexpr Statistic STATISTICS[][2] = {
    {Numbers<float>::continuous, Numbers<float>::deviation},
    {Numbers<double>::continuous, Numbers<double>::deviation},
    {Numbers<int64_t>::continuous, Numbers<int64_t>::deviation},
    {Numbers<__int128>::continuous, Numbers<__int128>::deviation},
    {Ticks::continuous, deviation_of_ticks},
};

}  // namespace moving
}  // namespace olap
