// Casts among booleans, integers, decimals and floats. A decimal is an integer and a factor.
#pragma once

#include "rowwise.h"

namespace olap::numeric_casts {

struct ToBoolean {
    template <class From> uint8_t operator()(From value, Fault<From>&) const { return value != 0; }
};

// The same number in another type. A float is rounded to the nearest integer, halves to even.
template <class To>
struct Convert {
    template <class From> To operator()(From value, Fault<From>& fault) const {
        if constexpr (is_real<To>) {
            const To result = To(value);
            if constexpr (is_real<From> && sizeof(To) < sizeof(From)) {
                fault |= std::isinf(result) & !std::isinf(value);
            }
            return result;
        } else if constexpr (is_real<From>) {
            const From whole = std::nearbyint(value), past = From(highest<To> / 2 + 1) * 2;
            const bool fits = (whole >= From(lowest<To>)) & (whole < past);
            fault |= !fits;
            return To(fits ? whole : 0);
        } else {
            const To result = To(value);
            fault |= (From(result) != value) | ((result < 0) != (value < 0));
            return result;
        }
    }
};

// To more digits after the point. The bounds are on the argument.
template <class To>
struct ScaleUp {
    __int128 factor, low, high;
    template <class From> To operator()(From value, Fault<From>& fault) const {
        fault |= (value < From(low)) | (value > From(high));
        return wrapping(To(value)) * wrapping(To(factor));
    }
};

// To fewer digits, with halves away from zero. The bounds are on the result.
template <class To>
struct ScaleDown {
    __int128 factor, low, high;
    template <class From> To operator()(From value, Fault<From>& fault) const {
        const From size = (magnitude(value) + Unsigned<From>(factor) / 2) / Unsigned<From>(factor);
        const From result = value < 0 ? -size : size;
        fault |= (result < low) | (result > high);
        return To(result);
    }
};

// From a float to a decimal, with halves away from zero. The bounds are on the result.
template <class To>
struct ScaleFloat {
    __int128 factor, low, high;
    template <class From> To operator()(From value, Fault<From>& fault) const {
        const double whole = std::round(double(value) * double(factor));
        const bool fits = std::fabs(whole) < double(highest<To>);
        const To result = To(fits ? whole : 0);
        fault |= !fits | (result < low) | (result > high);
        return result;
    }
};

// From a decimal to a float.
template <class To>
struct Unscale {
    __int128 factor;
    template <class From> To operator()(From value, Fault<From>&) const {
        constexpr uint64_t exact = uint64_t{1} << (sizeof(To) == 8 ? 53 : 24);
        if (magnitude(value) <= exact) return To(int64_t(value)) / To(factor);
        return To(value / From(factor)) + To(value % From(factor)) / To(factor);
    }
};

// The loop of `Operation<To>` for `From`, each chosen by one of the `for_` functions.
template <template <class> class Operation, class ForSource, class ForTarget>
ScalarLoop between(ForSource for_source, int source, ForTarget for_target, int target) {
    return for_target(target, [=](auto to) {
        return for_source(source, of_one<Operation<decltype(to)>>);
    });
}

inline ScalarLoop find(std::string_view name, int from, int to) {
    const auto numbers = [](int type, auto pick) { return for_number(type, pick); };
    const auto integers = [](int type, auto pick) { return for_integer(type, pick); };
    const auto decimals = [](int type, auto pick) { return for_decimal(type, pick); };
    const auto reals = [](int type, auto pick) { return for_real(type, pick); };
    if (name == "convert" && to == BOOL) return for_number(from, of_one<ToBoolean>);
    if (name == "convert") return between<Convert>(numbers, from, numbers, to);
    if (name == "scale_up") return between<ScaleUp>(integers, from, decimals, to);
    if (name == "scale_down") return between<ScaleDown>(decimals, from, integers, to);
    if (name == "scale_float") return between<ScaleFloat>(reals, from, decimals, to);
    if (name == "unscale") return between<Unscale>(decimals, from, reals, to);
    return nullptr;
}

}  // namespace olap::numeric_casts
