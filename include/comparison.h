// Comparisons, IN, greatest and least for every flat type, all in the order of ORDER BY.
#pragma once

#include "rowwise.h"

namespace olap::comparison {

template <class T>
bool equal(T a, T b) {
    if constexpr (is_real<T>) return (a == b) | ((a != a) & (b != b));
    else return a == b;
}

template <class T>
bool less(T a, T b) {
    if constexpr (is_real<T>) return (a < b) | ((a == a) & (b != b));
    else return a < b;
}

inline __int128 duration(Interval interval) {
    return __int128(int64_t{interval.months} * 30 + interval.days) * 86'400'000'000 +
           interval.micros;
}

inline bool equal(Interval a, Interval b) { return duration(a) == duration(b); }
inline bool less(Interval a, Interval b) { return duration(a) < duration(b); }
inline bool equal(String a, String b) { return strings_equal(&a, &b); }
inline bool less(String a, String b) { return compare_strings(&a, &b) < 0; }

struct Equal {
    template <class T> uint8_t operator()(T a, T b, Fault<T>&) const { return equal(a, b); }
};
struct Less {
    template <class T> uint8_t operator()(T a, T b, Fault<T>&) const { return less(a, b); }
};
struct LessOrEqual {
    template <class T> uint8_t operator()(T a, T b, Fault<T>&) const { return !less(b, a); }
};

// Set the flag of each row that equals `wanted`, and leave the others as they are.
template <class T>
void mark_equal(uint8_t* __restrict flags, const Values<T> values, size_t count, const T wanted) {
    for (size_t row = 0; row < count; row++) flags[row] |= equal(values[row], wanted);
}

// A short string is equal if its view is, which takes no branch to find out.
inline void mark_equal(uint8_t* __restrict flags, Values<String> values, size_t count,
                       const String wanted) {
    if (wanted.length > INLINE_LENGTH) return mark_equal<String>(flags, values, count, wanted);
    const uint64_t head = load<uint64_t>(&wanted), tail = load<uint64_t>(&wanted.pointer);
    for (size_t row = 0; row < count; row++) {
        const char* view = values.data + row * sizeof(String);
        flags[row] |= ((load<uint64_t>(view) ^ head) | (load<uint64_t>(view + 8) ^ tail)) == 0;
    }
}

inline uint8_t* cleared_flags(Call* call) {
    return static_cast<uint8_t*>(std::memset(call->out->data, 0, call->count));
}

template <class T>
int64_t equals(Call* call) {
    if constexpr (std::is_same_v<T, String>) {
        const Vector* arguments = call->arguments;
        const int fixed = arguments[1].constant;
        if (!arguments[fixed].constant || !call->count) return binary<T, Equal>(call);
        const Values<T> values(arguments[1 - fixed]);
        mark_equal(cleared_flags(call), values, call->count, Values<T>(arguments[fixed])[0]);
        return 0;
    } else {
        return fast_binary<T, Equal>(call);
    }
}

template <class T>
int64_t differs(Call* call) {
    best<equals<T>>()(call);
    uint8_t* flags = static_cast<uint8_t*>(call->out->data);
    for (size_t row = 0, count = call->count; row < count; row++) flags[row] ^= 1;
    return 0;
}

template <class T>
int64_t not_distinct(Call* call) {
    best<equals<T>>()(call);
    uint8_t* flags = static_cast<uint8_t*>(call->out->data);
    const Vector left = call->arguments[0], right = call->arguments[1];
    if (!left.valid && !right.valid) return 0;
    for (size_t row = 0, count = call->count; row < count; row++) {
        const bool a = is_valid(&left, row), b = is_valid(&right, row);
        flags[row] = (a & b & flags[row]) | !(a | b);
    }
    return 0;
}

// The parameters of IN: a count of at least one, then that many values in ascending order.
// A long string's view holds, in place of a pointer, the offset of its bytes from the first view.
template <class T>
struct Members {
    size_t count;
    const char* data;

    explicit Members(const void* parameters)
        : count(load<uint64_t>(parameters)), data(static_cast<const char*>(parameters) + 8) {}

    T operator[](size_t index) const {
        T member = load<T>(data + index * sizeof(T));
        if constexpr (std::is_same_v<T, String>) {
            if (member.length > INLINE_LENGTH) member.pointer = data + size_t(member.pointer);
        }
        return member;
    }

    // The steps are the same for every value, so the only unknown is a conditional move.
    bool contain(T value) const {
        size_t first = 0;
        for (size_t size = count; size > 1; size -= size / 2) {
            first += less(value, (*this)[first + size / 2]) ? 0 : size / 2;
        }
        return equal(value, (*this)[first]);
    }
};

// Up to so many members, a vectorised pass for each one is used in place of a search.
constexpr size_t FEW_MEMBERS = 16;

template <class T>
int64_t is_member(Call* call) {
    const Members<T> members(call->parameters);
    const Values<T> values(call->arguments[0]);
    uint8_t* flags = cleared_flags(call);
    const size_t count = call->count;
    if (members.count <= FEW_MEMBERS) {
        for (size_t i = 0; i < members.count; i++) mark_equal(flags, values, count, members[i]);
    } else {
        for (size_t row = 0; row < count; row++) flags[row] = members.contain(values[row]);
    }
    return 0;
}

// The argument that no other comes before, leaving out NULLs.
template <class T, bool descending>
int64_t first_of(Call* call) {
    const Values<T> out(*call->out);
    const size_t count = call->count;
    uint8_t* found = static_cast<uint8_t*>(std::memset(own_validity(call), 0, count));
    std::memcpy(out.data, call->arguments[0].data, count * sizeof(T));
    for (size_t index = 0; index < call->argument_count; index++) {
        const Vector argument = call->arguments[index];
        const Values<T> values(argument);
        for (size_t row = 0; row < count; row++) {
            const T held = out[row], value = values[row];
            const bool before = descending ? less(held, value) : less(value, held);
            const bool valid = is_valid(&argument, row);
            out.set(row, valid & (before | !found[row]) ? value : held);
            found[row] |= valid;
        }
    }
    return 0;
}

template <class T>
ScalarLoop find_for(std::string_view name) {
    if (name == "=") return best<equals<T>>();
    if (name == "<>") return differs<T>;
    if (name == "<") return best<fast_binary<T, Less>>();
    if (name == "<=") return best<fast_binary<T, LessOrEqual>>();
    if (name == "is_not_distinct_from") return not_distinct<T>;
    if (name == "in") return best<is_member<T>>();
    if (name == "least") return first_of<T, false>;
    if (name == "greatest") return first_of<T, true>;
    return nullptr;
}

inline ScalarLoop find(std::string_view name, int physical) {
    if (physical == STRING) return find_for<String>(name);
    if (physical == INTERVAL) return find_for<Interval>(name);
    return for_number(physical, [name](auto type) { return find_for<decltype(type)>(name); });
}

}  // namespace olap::comparison
