// The states of the aggregate functions, and the loops that add to, merge and finish them.
//
// A state starts as all zeros and may be moved by copying its bytes. Its owner provides the memory.
#pragma once

#include <cmath>
#include <type_traits>

#include "cpu.h"
#include "vector.h"

namespace olap {

// The state of the i-th value lies at `rows[i] + offset`.
struct States {
    char* const* rows;
    size_t offset;
    size_t count;
};

// Each returns 0; or 1 on overflow; or -1 with a Python exception set.
struct AccumulatorLoops {
    size_t state_size;
    int (*add)(const States* states, const Vector* values, Heap* heap);
    int (*add_to_one)(char* state, const Vector* values, size_t count, Heap* heap);
    int (*merge)(const States* states, char* const* others);
    int (*finish)(const States* states, Vector* out, const void* parameters);
};

namespace accumulators {

// What `finish` made of one state.
enum Outcome { IS_NULL, HAS_VALUE, OVERFLOWED };

// Rows are aligned to 8 bytes, less than a bare __int128 assumes.
#pragma pack(push, 8)

struct Count {
    using Value = uint8_t;  // never read
    using Result = int64_t;
    int64_t count;

    int add(const Value&, Heap*) { return count++, 0; }
    int add_all(const Value*, size_t size, Heap*) { return count += size, 0; }
    int merge(const Count& other) { return count += other.count, 0; }
    Outcome finish(Result& out, const void*) const { return out = count, HAS_VALUE; }
};

// A sum over at least one value. The total is wide enough for 2^47 values, unless they are int128.
template <class T>
struct Total {
    static constexpr bool real = std::is_floating_point_v<T>;
    static constexpr bool checked = sizeof(T) == 16;
    using Value = T;
    using Result = std::conditional_t<real, double, __int128>;
    using Sum = std::conditional_t<sizeof(T) <= 2, int64_t, Result>;
    Sum sum;

    int grow(Sum amount) {
        if constexpr (checked) {
            __int128 result;
            const bool overflow = __builtin_add_overflow(sum, amount, &result);
            return sum = result, overflow;
        } else {
            return sum += amount, 0;
        }
    }
    int add(const Value& value, Heap*) { return grow(load<T>(&value)); }
    int merge(const Total& other) { return grow(other.sum); }

    int add_all(const Value* values, size_t size, Heap*) {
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
    Total<T> total;
    int64_t count;

    int add(const Value& value, Heap* heap) { return count++, total.add(value, heap); }
    int add_all(const Value* values, size_t size, Heap* heap) {
        return count += size, total.add_all(values, size, heap);
    }
    int merge(const Sum& other) { return count += other.count, total.merge(other.total); }
    Outcome finish(Result& out, const void* parameters) const {
        const Outcome outcome = total.finish(out, parameters);
        return count ? outcome : IS_NULL;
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
struct Earliest {
    template <class T>
    static bool prefers(const T&, const T&) { return false; }
};

// Keeps the one value that `Rule` prefers.
template <class Rule, class T>
struct Choice {
    using Value = T;
    using Result = T;
    T kept;
    bool seen;

    int add(const Value& candidate, Heap*) {
        const T value = load<T>(&candidate), old = kept;
        kept = !seen || Rule::prefers(value, old) ? value : old;
        return seen = true, 0;
    }
    int add_all(const Value* values, size_t size, Heap* heap) {
        T chosen = load<T>(values);
        for (size_t i = 1; i < size; i++) {
            const T value = load<T>(values + i);
            chosen = Rule::prefers(value, chosen) ? value : chosen;
        }
        return add(chosen, heap);
    }
    int merge(const Choice& other) { return other.seen ? add(T(other.kept), nullptr) : 0; }
    Outcome finish(Result& out, const void*) const { return out = kept, Outcome(seen); }
};

template <class Rule>
struct Choice<Rule, String> {
    using Value = String;
    using Result = String;
    String kept;
    char* room;  // reused, or rising input would leave a copy of every value behind
    uint32_t capacity;
    bool seen;

    // A null heap says that the bytes need no copy.
    int add(const String& value, Heap* heap) {
        if (seen && !Rule::prefers(value, kept)) return 0;
        kept = value, seen = true;
        if (!heap || value.length <= INLINE_LENGTH) return 0;
        if (value.length > capacity) {
            capacity = value.length | value.length >> 1;
            if (!(room = take_bytes(heap, capacity))) return -1;
        }
        kept.pointer = static_cast<char*>(std::memcpy(room, value.pointer, value.length));
        return 0;
    }
    int add_all(const String* values, size_t size, Heap* heap) {
        const String* chosen = values;
        for (size_t i = 1; i < size; i++)
            if (Rule::prefers(values[i], *chosen)) chosen = values + i;
        return add(*chosen, heap);
    }
    int merge(const Choice& other) { return other.seen ? add(other.kept, nullptr) : 0; }
    Outcome finish(Result& out, const void*) const { return out = kept, Outcome(seen); }
};

template <class T> using Minimum = Choice<Least, T>;
template <class T> using Maximum = Choice<Greatest, T>;
template <class T> using AnyValue = Choice<Earliest, T>;

// Welford's running mean and sum of squared deviations, which do not cancel as raw squares would.
struct Variance {
    using Value = double;
    using Result = double;
    double count, mean, squares;

    int add(const double& value, Heap*) {
        const double deviation = value - mean;
        mean += deviation / ++count;
        return squares += deviation * (value - mean), 0;
    }
    int add_all(const double* values, size_t size, Heap* heap) {
        for (size_t i = 0; i < size; i++) add(values[i], heap);
        return 0;
    }
    int merge(const Variance& other) {
        if (!count || !other.count) return *this = count ? *this : other, 0;
        const double gap = other.mean - mean, both = count + other.count;
        squares += other.squares + gap * gap * count * other.count / both;
        mean += gap * other.count / both;
        return count = both, 0;
    }
    // The parameters are the degrees of freedom to take off, and whether to take the root.
    Outcome finish(Result& out, const void* parameters) const {
        const double* options = static_cast<const double*>(parameters);
        if (count <= options[0]) return out = 0, IS_NULL;
        out = squares / (count - options[0]);
        if (options[1]) out = std::sqrt(out);
        return HAS_VALUE;
    }
};

#pragma pack(pop)

template <class State>
struct Loops {
    using Value = typename State::Value;
    using Result = typename State::Result;

    static State& at(char* row, size_t offset) { return *reinterpret_cast<State*>(row + offset); }

    static int add(const States* states, const Vector* vector, Heap* heap) {
        const auto [rows, offset, count] = *states;
        const Value* values = static_cast<const Value*>(vector->data);
        const uint8_t* valid = vector->valid;
        if (vector->lasting) heap = nullptr;
        int status = 0;
        if (valid) {
            for (size_t i = 0; i < count && !status; i++)
                if (valid[i]) status = at(rows[i], offset).add(values[i], heap);
        } else {
#pragma GCC unroll 4
            for (size_t i = 0; i < count && !status; i++)
                status = at(rows[i], offset).add(values[i], heap);
        }
        return status;
    }

    static int add_to_one(char* row, const Vector* vector, size_t count, Heap* heap) {
        const Value* values = static_cast<const Value*>(vector->data);
        const uint8_t* valid = vector->valid;
        if (vector->lasting) heap = nullptr;
        State state = at(row, 0);
        int status = 0;
        if (!valid) status = state.add_all(values, count, heap);
        else
            for (size_t i = 0; i < count && !status; i++)
                if (valid[i]) status = state.add(values[i], heap);
        at(row, 0) = state;
        return status;
    }

    static int merge(const States* states, char* const* others) {
        const auto [rows, offset, count] = *states;
        int status = 0;
        for (size_t i = 0; i < count && !status; i++)
            status = at(rows[i], offset).merge(at(others[i], offset));
        return status;
    }

    static int finish(const States* states, Vector* out, const void* parameters) {
        const auto [rows, offset, count] = *states;
        Result* results = static_cast<Result*>(out->data);
        uint8_t* valid = out->valid;
        int all = HAS_VALUE, any = 0;
        for (size_t i = 0; i < count; i++) {
            const Outcome outcome = at(rows[i], offset).finish(results[i], parameters);
            valid[i] = outcome, all &= outcome, any |= outcome;
        }
        if (all) out->valid = nullptr;
        return any >= OVERFLOWED;
    }

    static AccumulatorLoops all() {
        return {(sizeof(State) + 7) & ~size_t{7}, add, best<add_to_one>(), merge, finish};
    }
};

template <template <class> class State>
AccumulatorLoops over_numbers(Physical physical) {
    switch (physical) {
        case INT8: return Loops<State<int8_t>>::all();
        case INT16: return Loops<State<int16_t>>::all();
        case INT32: return Loops<State<int32_t>>::all();
        case INT64: return Loops<State<int64_t>>::all();
        case INT128: return Loops<State<__int128>>::all();
        case BOOL:
        case UINT8: return Loops<State<uint8_t>>::all();
        case UINT16: return Loops<State<uint16_t>>::all();
        case UINT32: return Loops<State<uint32_t>>::all();
        case UINT64: return Loops<State<uint64_t>>::all();
        case FLOAT32: return Loops<State<float>>::all();
        case FLOAT64: return Loops<State<double>>::all();
        default: return {};
    }
}

template <template <class> class State>
AccumulatorLoops over_values(Physical physical) {
    return physical == STRING ? Loops<State<String>>::all() : over_numbers<State>(physical);
}

inline AccumulatorLoops count_loops() { return Loops<Count>::all(); }
inline AccumulatorLoops variance_loops() { return Loops<Variance>::all(); }
inline AccumulatorLoops total_loops(Physical input) { return over_numbers<Total>(input); }
inline AccumulatorLoops sum_loops(Physical input) { return over_numbers<Sum>(input); }
inline AccumulatorLoops average_loops(Physical input) { return over_numbers<Average>(input); }
inline AccumulatorLoops minimum_loops(Physical input) { return over_values<Minimum>(input); }
inline AccumulatorLoops maximum_loops(Physical input) { return over_values<Maximum>(input); }
inline AccumulatorLoops any_value_loops(Physical input) { return over_values<AnyValue>(input); }

}  // namespace accumulators
}  // namespace olap
