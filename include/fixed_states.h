// The states of fixed size: counts, sums, extremes and variances.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "accumulators.h"

namespace olap::accumulators {

// `total` is a T, which may be less aligned than its type.
template <class T>
inline int grow_checked(void* total, T amount) {
    T result;
    const bool overflow = __builtin_add_overflow(load<T>(total), amount, &result);
    return store(total, result), overflow ? SUM_OVERFLOW : FINE;
}

// Rows are aligned to 8 bytes, less than a bare __int128 assumes.
#pragma pack(push, 8)

struct Count {
    using Value = uint8_t;  // never read
    using Result = int64_t;
    using Stored = Count;
    int64_t count;

    int add(const Value&, Room) { return count++, 0; }
    int add_all(const Value*, size_t size, Room) { return count += size, 0; }
    int merge(const Count& other, Room) { return grow_checked(&count, other.count); }
    Outcome finish(Result& out, const void*) const { return out = count, HAS_VALUE; }
    int serialize(Writer& out) const { return out.write(count); }
    static bool deserialize(Stored& out, Reader& in) { return in.get(out.count) && out.count >= 0; }
};

// A sum over at least one value. The total is wide enough for 2^47 values, unless they are int128.
// It is never stored, because it cannot say that there were no values.
template <class T>
struct Total {
    static constexpr bool real = std::is_floating_point_v<T>;
    static constexpr bool checked = sizeof(T) == 16;
    using Value = T;
    using Result = std::conditional_t<real, double, __int128>;
    using Sum = std::conditional_t<sizeof(T) <= 2, int64_t, Result>;
    Sum sum;

    int grow(Sum amount) {
        if constexpr (checked) return grow_checked(&sum, amount);
        else return sum += amount, 0;
    }
    int add(const Value& value, Room) { return grow(load<T>(&value)); }
    // Stored states can be merged with themselves without end, so here every width can overflow.
    int merge(const Total& other, Room) {
        if constexpr (real) return grow(other.sum);
        else return grow_checked(&sum, other.sum);
    }

    int add_all(const Value* values, size_t size, Room) {
        if constexpr (real) {
            // Separate lanes let the compiler vectorise without reordering any one sum.
            double lanes[8] = {};
            size_t i = 0;
            for (; i + 8 <= size; i += 8)
                for (int lane = 0; lane < 8; lane++) lanes[lane] += values[i + lane];
            for (; i < size; i++) lanes[0] += values[i];
            for (double lane : lanes) sum += lane;
        } else if constexpr (checked) {
            for (size_t i = 0; i < size; i++)
                if (grow(load<T>(values + i))) return 1;
        } else if constexpr (sizeof(T) == 8) {
            // Halves cannot overflow within a vector. The bias makes a signed value unsigned.
            constexpr uint64_t bias = std::is_signed_v<T> ? 1ull << 63 : 0;
            uint64_t low = 0, high = 0;
            for (size_t i = 0; i < size; i++) {
                const uint64_t biased = uint64_t(values[i]) ^ bias;
                low += uint32_t(biased);
                high += biased >> 32;
            }
            sum += (__int128(high) << 32) + low - __int128(bias) * size;
        } else {
            int64_t part = 0;
            for (size_t i = 0; i < size; i++) part += values[i];
            sum += part;
        }
        return 0;
    }

    // The parameter is the greatest magnitude that the result's type holds.
    Outcome finish(Result& out, const void* parameters) const {
        out = sum;
        if constexpr (checked) {
            const unsigned __int128 magnitude = out < 0 ? -uint128(out) : uint128(out);
            if (magnitude > load<unsigned __int128>(parameters)) return OVERFLOWED;
        }
        return HAS_VALUE;
    }
};

template <class T>
struct Sum {
    using Value = T;
    using Result = typename Total<T>::Result;
    using Stored = Sum;
    Total<T> total;
    int64_t count;

    int add(const Value& value, Room room) { return count++, total.add(value, room); }
    int add_all(const Value* values, size_t size, Room room) {
        return count += size, total.add_all(values, size, room);
    }
    int merge(const Sum& other, Room room) {
        return grow_checked(&count, other.count) | total.merge(other.total, room);
    }
    Outcome finish(Result& out, const void* parameters) const {
        const Outcome outcome = total.finish(out, parameters);
        return count ? outcome : IS_NULL;
    }
    int serialize(Writer& out) const { return out.write(count, Result(total.sum)); }
    static bool deserialize(Stored& out, Reader& in) {
        int64_t count;
        Result sum;
        if (!in.get(count) || !in.get(sum) || count < 0 || (count == 0 && sum != 0)) return false;
        out.count = count, out.total.sum = sum;
        if constexpr (Total<T>::real || Total<T>::checked) return true;
        else
            return out.total.sum == sum && sum >= Result(count) * std::numeric_limits<T>::min() &&
                   sum <= Result(count) * std::numeric_limits<T>::max();
    }
};

template <class T>
struct Average : Sum<T> {
    using Result = double;

    // The parameter is what a decimal's unscaled value is divided by.
    Outcome finish(Result& out, const void* parameters) const {
        const double unit = load<double>(parameters);
        const auto sum = this->total.sum;
        const int64_t count = this->count;
        if (!count) return out = 0, IS_NULL;
        if constexpr (Total<T>::real) out = sum / count;
        else if (sum == int32_t(sum) && unit == 1) out = double(int32_t(sum)) / count;
        else out = double(static_cast<long double>(sum) / (static_cast<long double>(count) * unit));
        return HAS_VALUE;
    }
};

template <class T>
inline bool is_less(const T& a, const T& b) {
    if constexpr (std::is_same_v<T, String>) return compare_strings(&a, &b) < 0;
    else if constexpr (std::is_floating_point_v<T>) return a < b || (a == a && b != b);
    else return a < b;
}

struct Least {
    template <class T>
    static bool prefers(const T& candidate, const T& kept) { return is_less(candidate, kept); }
};
struct Greatest {
    template <class T>
    static bool prefers(const T& candidate, const T& kept) { return is_less(kept, candidate); }
};

template <class State>
int serialize_choice(const State& state, Writer& out) {
    return state.seen ? out.write(uint8_t{1}, state.kept) : out.write(uint8_t{0});
}

template <class State>
bool deserialize_choice(State& out, Reader& in) {
    uint8_t seen;
    typename State::Value kept{};
    if (!in.get(seen) || seen > 1 || (seen && !in.get_value(kept))) return false;
    return out.seen = seen, out.kept = kept, true;
}

// Keeps the one value that `Rule` prefers.
template <class Rule, class T>
struct Choice {
    using Value = T;
    using Result = T;
    using Stored = Choice;
    T kept;
    bool seen;

    int add(const Value& candidate, Room) {
        const T value = load<T>(&candidate), old = kept;
        kept = !seen || Rule::prefers(value, old) ? value : old;
        return seen = true, 0;
    }
    int add_all(const Value* values, size_t size, Room room) {
        T chosen = load<T>(values);
        for (size_t i = 1; i < size; i++) {
            const T value = load<T>(values + i);
            chosen = Rule::prefers(value, chosen) ? value : chosen;
        }
        return add(chosen, room);
    }
    int merge(const Choice& other, Room room) { return other.seen ? add(T(other.kept), room) : 0; }
    Outcome finish(Result& out, const void*) const { return out = kept, Outcome(seen); }
    int serialize(Writer& out) const { return serialize_choice(*this, out); }
    static bool deserialize(Stored& out, Reader& in) { return deserialize_choice(out, in); }
};

template <class Rule>
struct Choice<Rule, String> {
    using Value = String;
    using Result = String;
    using Stored = Choice;
    String kept;
    char* copy;  // reused, or rising input would leave a copy of every value behind
    uint32_t capacity;
    bool seen;

    int add(const String& value, Room room) {
        if (seen && !Rule::prefers(value, kept)) return 0;
        kept = value, seen = true;
        if (room.lasting || value.length <= INLINE_LENGTH) return 0;
        if (value.length > capacity) {
            capacity = value.length | value.length >> 1;
            if (!(copy = take_bytes(room.heap, capacity))) return -1;
        }
        kept.pointer = static_cast<char*>(std::memcpy(copy, value.pointer, value.length));
        return 0;
    }
    int add_all(const String* values, size_t size, Room room) {
        const String* chosen = values;
        for (size_t i = 1; i < size; i++)
            if (Rule::prefers(values[i], *chosen)) chosen = values + i;
        return add(*chosen, room);
    }
    int merge(const Choice& other, Room room) { return other.seen ? add(other.kept, room) : 0; }
    Outcome finish(Result& out, const void*) const { return out = kept, Outcome(seen); }
    int serialize(Writer& out) const { return serialize_choice(*this, out); }
    static bool deserialize(Stored& out, Reader& in) { return deserialize_choice(out, in); }
};

template <class T> using Minimum = Choice<Least, T>;
template <class T> using Maximum = Choice<Greatest, T>;

// Welford's running mean and sum of squared deviations, which do not cancel as raw squares would.
struct Variance {
    using Value = double;
    using Result = double;
    using Stored = Variance;
    double count, mean, squares;

    int add(const double& value, Room) {
        const double deviation = value - mean;
        mean += deviation / ++count;
        return squares += deviation * (value - mean), 0;
    }
    int add_all(const double* values, size_t size, Room room) {
        for (size_t i = 0; i < size; i++) add(values[i], room);
        return 0;
    }
    int merge(const Variance& other, Room) {
        if (!count || !other.count) return *this = count ? *this : other, 0;
        const double gap = other.mean - mean, both = count + other.count;
        squares += other.squares + gap * gap * count * other.count / both;
        mean += gap * other.count / both;
        return count = both, both < 0x1p63 ? FINE : SUM_OVERFLOW;
    }
    enum Measure : uint8_t { VARIANCE, DEVIATION, ERROR_OF_MEAN };
    struct Options {
        Measure measure;
        uint8_t lost_degrees;
        uint8_t least_count;  // for a result that is not NULL
    };
    Outcome finish(Result& out, const void* parameters) const {
        const auto [measure, lost_degrees, least_count] = load<Options>(parameters);
        if (count < least_count) return out = 0, IS_NULL;
        out = squares / (count - lost_degrees);
        if (measure != VARIANCE) out = std::sqrt(out);
        if (measure == ERROR_OF_MEAN) out /= std::sqrt(count);
        return HAS_VALUE;
    }
    int serialize(Writer& out) const { return out.write(int64_t(count), mean, squares); }
    static bool deserialize(Stored& out, Reader& in) {
        int64_t count;
        if (!in.get(count) || !in.get(out.mean) || !in.get(out.squares)) return false;
        out.count = count;
        // Squares that overflowed may have either sign.
        const bool negative = out.squares < 0 && std::isfinite(out.squares);
        return count >= 0 && out.count < 0x1p63 && !negative;
    }
};

#pragma pack(pop)

inline AccumulatorLoops count_loops() { return Loops<Count>::all(); }
inline AccumulatorLoops variance_loops() { return Loops<Variance>::all(); }
inline AccumulatorLoops total_loops(Physical input) { return over_numbers<Total>(input); }
inline AccumulatorLoops sum_loops(Physical input) { return over_numbers<Sum>(input); }
inline AccumulatorLoops average_loops(Physical input) { return over_numbers<Average>(input); }
inline AccumulatorLoops minimum_loops(Physical input) { return over_values<Minimum>(input); }
inline AccumulatorLoops maximum_loops(Physical input) { return over_values<Maximum>(input); }

}  // namespace olap::accumulators
