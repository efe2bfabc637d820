// Rounding and the elementary functions. `rowwise.h` explains the form of an operation.
#pragma once

#include "rowwise.h"

namespace olap::maths {

// A way to round. `away` says whether a quotient that was cut towards zero grows by one.
struct Nearest {
    template <class T> static T whole(T value) { return std::round(value); }
    template <class U> static bool away(bool, U, U rest, U by) { return rest >= by - rest; }
};
struct NearestEven {
    template <class T> static T whole(T value) { return std::nearbyint(value); }
    template <class U> static bool away(bool, U cut, U rest, U divisor) {
        return rest > divisor - rest || (rest == divisor - rest && cut % 2);
    }
};
struct TowardsZero {
    template <class T> static T whole(T value) { return std::trunc(value); }
    template <class U> static bool away(bool, U, U, U) { return false; }
};
struct Down {
    template <class T> static T whole(T value) { return std::floor(value); }
    template <class U> static bool away(bool negative, U, U rest, U) { return negative && rest; }
};
struct Up {
    template <class T> static T whole(T value) { return std::ceil(value); }
    template <class U> static bool away(bool negative, U, U rest, U) { return !negative && rest; }
};

template <class Way>
struct ToWhole {
    template <class T> T operator()(T value, Fault<T>&) const { return Way::whole(value); }
};

// value / divisor, rounded, then times multiplier. The result's magnitude is at most `limit`.
template <class Way>
struct RoundExact {
    __int128 divisor, multiplier, limit;
    template <class T> T operator()(T value, Fault<T>& fault) const {
        using U = std::conditional_t<sizeof(T) == 16, unsigned __int128, uint64_t>;
        const U size = magnitude(value), by = U(divisor), cut = size / by;
        const U rounded = (cut + Way::away(value < 0, cut, size % by, by)) * U(multiplier);
        fault |= rounded > U(limit);
        return T(value < 0 ? -rounded : rounded);
    }
};

template <class Way>
struct ToDigits {
    template <class T> T operator()(T value, int32_t digits, Fault<T>& fault) const {
        if constexpr (is_real<T>) {
            return std::isfinite(value) ? T(of_finite(value, digits)) : value;
        } else {
            if (digits >= 0) return value;
            if (digits < (sizeof(T) == 16 ? -38 : -19)) return 0;
            __int128 unit = 1;
            for (; digits < 0; digits++) unit *= 10;
            return RoundExact<Way>{unit, unit, highest<T>}(value, fault);
        }
    }

    static double of_finite(double value, int32_t digits) {
        const double unit = power_of_ten(magnitude(digits));
        const double scaled = digits < 0 ? value / unit : value * unit;
        if (!(std::fabs(scaled) < 0x1p53)) return value;  // it has no digits so far down
        double whole = Way::whole(scaled);
        if (!std::is_same_v<Way, TowardsZero> && std::fabs(whole - scaled) == 0.5) {
            // Scaling may have rounded to the half, as it does for 2.675, which is 2.67499...
            const double lost = digits < 0 ? std::fma(-scaled, unit, value)
                                           : std::fma(value, unit, -scaled);
            if (lost != 0) whole = lost * scaled < 0 ? std::trunc(scaled) : std::round(scaled);
        }
        return whole == 0 ? whole : digits < 0 ? whole * unit : whole / unit;
    }

    static double power_of_ten(uint32_t exponent) {
        static constexpr double common[] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
        return exponent < 10 ? common[exponent] : std::pow(10.0, exponent);
    }
};

struct Sign {
    template <class T> int8_t operator()(T a, Fault<T>&) const { return (a > 0) - (a < 0); }
};

inline double cotangent(double angle) { return 1 / std::tan(angle); }

// `std::lgamma` writes a global, which workers would race for.
inline double log_gamma(double value) {
    int sign;
    return lgamma_r(value, &sign);
}

inline double next_even(double value) {
    return std::copysign(2 * std::ceil(std::ceil(std::fabs(value)) / 2), value);
}

struct NextAfter {
    template <class T> T operator()(T a, T b, Fault<T>&) const { return std::nextafter(a, b); }
};

// The remainder that has the sign of the divisor.
struct FlooredRemainder {
    template <class T> T operator()(T a, T b, Fault<T>&) const {
        const T rest = std::fmod(a, b);
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
};

template <double (*function)(double)>
struct Elementary {
    double operator()(double value, uint64_t&) const { return function(value); }
};
template <double (*function)(double, double)>
struct ElementaryOfTwo {
    double operator()(double a, double b, uint64_t&) const { return function(a, b); }
};
template <bool (*test)(double)>
struct Test {
    uint8_t operator()(double value, uint64_t&) const { return test(value); }
};

template <class Way>
ScalarLoop find_rounding(std::string_view form, int type) {
    if (form == "_decimal") return for_decimal(type, of_one<RoundExact<Way>>);
    if (form != "_to_digits") return for_real(type, of_one<ToWhole<Way>>);
    return for_number(type, [](auto value) -> ScalarLoop {
        return binary<decltype(value), ToDigits<Way>, int32_t>;
    });
}

inline ScalarLoop find(std::string_view name, int type) {
    if (name.substr(0, 10) == "round_even") return find_rounding<NearestEven>(name.substr(10), type);
    const std::string_view way = name.substr(0, name.find('_')), form = name.substr(way.size());
    if (way == "round") return find_rounding<Nearest>(form, type);
    if (way == "trunc") return find_rounding<TowardsZero>(form, type);
    if (way == "floor") return find_rounding<Down>(form, type);
    if (way == "ceil") return find_rounding<Up>(form, type);
    if (name == "sign") return for_number(type, of_one<Sign>);
    if (name == "nextafter") return for_real(type, of_two<NextAfter>);
    if (name == "fmod") return for_real(type, of_two<FlooredRemainder>);
    if (type != FLOAT64) return nullptr;
    if (name == "sqrt") return best<unary<double, Elementary<std::sqrt>>>();
    if (name == "cbrt") return unary<double, Elementary<std::cbrt>>;
    if (name == "exp") return unary<double, Elementary<std::exp>>;
    if (name == "ln") return unary<double, Elementary<std::log>>;
    if (name == "log2") return unary<double, Elementary<std::log2>>;
    if (name == "log10") return unary<double, Elementary<std::log10>>;
    if (name == "sin") return unary<double, Elementary<std::sin>>;
    if (name == "cos") return unary<double, Elementary<std::cos>>;
    if (name == "tan") return unary<double, Elementary<std::tan>>;
    if (name == "asin") return unary<double, Elementary<std::asin>>;
    if (name == "acos") return unary<double, Elementary<std::acos>>;
    if (name == "atan") return unary<double, Elementary<std::atan>>;
    if (name == "cot") return unary<double, Elementary<cotangent>>;
    if (name == "sinh") return unary<double, Elementary<std::sinh>>;
    if (name == "cosh") return unary<double, Elementary<std::cosh>>;
    if (name == "tanh") return unary<double, Elementary<std::tanh>>;
    if (name == "asinh") return unary<double, Elementary<std::asinh>>;
    if (name == "acosh") return unary<double, Elementary<std::acosh>>;
    if (name == "atanh") return unary<double, Elementary<std::atanh>>;
    if (name == "gamma") return unary<double, Elementary<std::tgamma>>;
    if (name == "lgamma") return unary<double, Elementary<log_gamma>>;
    if (name == "erf") return unary<double, Elementary<std::erf>>;
    if (name == "erfc") return unary<double, Elementary<std::erfc>>;
    if (name == "expm1") return unary<double, Elementary<std::expm1>>;
    if (name == "log1p") return unary<double, Elementary<std::log1p>>;
    if (name == "hypot") return binary<double, ElementaryOfTwo<std::hypot>>;
    if (name == "even") return unary<double, Elementary<next_even>>;
    if (name == "pow") return binary<double, ElementaryOfTwo<std::pow>>;
    if (name == "atan2") return binary<double, ElementaryOfTwo<std::atan2>>;
    if (name == "signbit") return unary<double, Test<std::signbit>>;
    if (name == "isnan") return unary<double, Test<std::isnan>>;
    if (name == "isinf") return unary<double, Test<std::isinf>>;
    if (name == "isfinite") return unary<double, Test<std::isfinite>>;
    return nullptr;
}

}  // namespace olap::maths
