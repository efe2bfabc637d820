// The arithmetic and bit operators on numbers. `rowwise.h` explains the form of an operation.
#pragma once

#include "rowwise.h"

namespace olap::arithmetic {

// These wrap round. They serve floats, and decimals whose types rule an overflow out.
struct Add {
    template <class T> T operator()(T a, T b, Fault<T>&) const { return wrapping(a) + wrapping(b); }
};
struct Subtract {
    template <class T> T operator()(T a, T b, Fault<T>&) const { return wrapping(a) - wrapping(b); }
};
struct Multiply {
    template <class T> T operator()(T a, T b, Fault<T>&) const { return wrapping(a) * wrapping(b); }
};
struct Negate {
    template <class T> T operator()(T a, Fault<T>&) const { return -wrapping(a); }
};
struct Absolute {
    template <class T> T operator()(T a, Fault<T>&) const {
        if constexpr (is_real<T>) return std::fabs(a);
        else return magnitude(a);
    }
};
struct Divide {
    template <class T> T operator()(T a, T b, Fault<T>&) const { return a / b; }
};
struct Remainder {
    template <class T> T operator()(T a, T b, Fault<T>&) const { return std::fmod(a, b); }
};

struct And {
    template <class T> T operator()(T a, T b, Fault<T>&) const { return a & b; }
};
struct Or {
    template <class T> T operator()(T a, T b, Fault<T>&) const { return a | b; }
};
struct Xor {
    template <class T> T operator()(T a, T b, Fault<T>&) const { return a ^ b; }
};
struct Invert {
    template <class T> T operator()(T a, Fault<T>&) const { return ~a; }
};
struct ShiftRight {
    template <class T> T operator()(T a, T by, Fault<T>&) const {
        return Unsigned<T>(by) < bits<T> ? a >> by : 0;
    }
};
struct ShiftLeft {
    template <class T> T operator()(T a, T by, Fault<T>& fault) const {
        const bool within = Unsigned<T>(by) < bits<T>;
        fault |= a < 0 || by < 0 || a > (within ? highest<T> >> by : 0);
        return within ? wrapping(a) << by : 0;
    }
};

template <class T>
Fault<T> top_bit(T value) {
    return Unsigned<T>(value) >> (bits<T> - 1);
}

// Each finds the carry in the top bits, since SSE2 cannot compare 64-bit lanes.
struct CheckedAdd {
    template <class T> T operator()(T a, T b, Fault<T>& fault) const {
        const T sum = Add{}(a, b, fault);
        fault |= top_bit<T>(has_sign<T> ? (a ^ sum) & (b ^ sum) : (a & b) | ((a | b) & ~sum));
        return sum;
    }
};
struct CheckedSubtract {
    template <class T> T operator()(T a, T b, Fault<T>& fault) const {
        const T rest = Subtract{}(a, b, fault);
        fault |= top_bit<T>(has_sign<T> ? (a ^ b) & (a ^ rest) : (~a & b) | ((~a | b) & rest));
        return rest;
    }
};
struct CheckedNegate {
    template <class T> T operator()(T a, Fault<T>& fault) const {
        return CheckedSubtract{}(T{0}, a, fault);
    }
};
struct CheckedAbsolute {
    template <class T> T operator()(T a, Fault<T>& fault) const {
        const T result = magnitude(a);
        fault |= has_sign<T> ? top_bit(result) : 0;
        return result;
    }
};
struct CheckedMultiply {
    template <class T> T operator()(T a, T b, Fault<T>& fault) const {
        if constexpr (sizeof(T) <= 4) {
            using Wide = std::conditional_t<sizeof(T) == 4, int64_t, int32_t>;
            using Exact = std::conditional_t<has_sign<T>, Wide, Unsigned<Wide>>;
            const Exact product = Exact(a) * Exact(b);
            fault |= product != T(product);
            return product;
        } else {
            T product;
            fault |= __builtin_mul_overflow(a, b, &product);
            return product;
        }
    }
};

// A decimal operation, whose result must also have few enough digits.
template <class Checked>
struct Bounded {
    __int128 limit;
    template <class T> T operator()(T a, T b, Fault<T>& fault) const {
        const T result = Checked{}(a, b, fault);
        fault |= magnitude(result) > Unsigned<T>(limit);
        return result;
    }
};

// No vector instruction reports the overflow of a 64-bit product. So multiply blindly, while
// gathering a bound on each operand, and use the exact loop only if the bounds leave a doubt.
template <class T, class Exact>
int64_t multiply_64(Call* call) {
    uint64_t limit = highest<T>;
    if constexpr (!std::is_empty_v<Exact>) limit = operation_of<Exact>(call).limit;
    const auto bound = [](uint64_t value) { return has_sign<T> ? value ^ (value << 1) : value; };
    const bool doubtful = with_operands<T>(call, [=](auto left, auto right) {
        const Values<uint64_t> out(*call->out);
        uint64_t left_bound = 0, right_bound = 0;
        for (size_t row = 0, count = call->count; row < count; row++) {
            const uint64_t a = left[row], b = right[row];
            out.set(row, a * b);
            left_bound |= bound(a);
            right_bound |= bound(b);
        }
        return uint128(left_bound) * right_bound > limit;
    });
    return doubtful ? binary<T, Exact>(call) : 0;
}

template <class T, class Exact>
ScalarLoop multiplication() {
    if constexpr (sizeof(T) == 8) return best<multiply_64<T, Exact>>();
    else return best<binary<T, Exact>>();
}

struct CheckedDivide {
    template <class T> T operator()(T a, T b, Fault<T>& fault) const {
        bool undefined = b == 0;
        if constexpr (!is_real<T> && has_sign<T>) undefined |= a == lowest<T> && b == -1;
        fault |= undefined;
        return a / (undefined ? T{1} : b);
    }
    template <class T> static T from_quotient(T, T, T quotient) { return quotient; }
};
struct CheckedRemainder {
    template <class T> T operator()(T a, T b, Fault<T>& fault) const {
        fault |= b == 0;
        return b == 0 || (has_sign<T> && b == T(-1)) ? 0 : a % b;
    }
    template <class T> static T from_quotient(T a, T b, T quotient) { return a - quotient * b; }
};

// Division by a constant of 2 or more as a multiplication, after Granlund and Montgomery.
template <class Division>
struct ByConstant {
    uint64_t divisor, multiplier;
    int shift;

    explicit ByConstant(uint64_t by) : divisor(by), shift(63 - __builtin_clzll(by - 1)) {
        multiplier = (((uint128(2) << shift) - by) << 64) / by + 1;
    }
    template <class T> T operator()(T a, Fault<T>&) const {
        const uint64_t size = magnitude(a), high = uint128(size) * multiplier >> 64;
        const uint64_t quotient = (high + ((size - high) >> 1)) >> shift;
        return Division::from_quotient(a, T(divisor), T(a < 0 ? -quotient : quotient));
    }
};

template <class T, class Division>
int64_t divide(Call* call) {
    if constexpr (!is_real<T> && sizeof(T) <= 8) {
        const Vector* arguments = call->arguments;
        const T divisor = arguments[1].constant && call->count ? Values<T>(arguments[1])[0] : 0;
        if (divisor >= 2) {
            return run_rows<T>(call, ByConstant<Division>(divisor), Values<T>(arguments[0]));
        }
    }
    return binary<T, Division>(call);
}

template <class Operation>
constexpr auto fast_of_two = [](auto type) -> ScalarLoop {
    if constexpr (sizeof(type) == 16) return binary<decltype(type), Operation>;
    else return best<fast_binary<decltype(type), Operation>>();
};
template <class Exact>
constexpr auto multiplying = [](auto type) { return multiplication<decltype(type), Exact>(); };
template <class Division>
constexpr auto dividing = [](auto type) -> ScalarLoop { return divide<decltype(type), Division>; };

template <class Pick>
ScalarLoop for_real_or_decimal(int physical, Pick pick) {
    const ScalarLoop loop = for_real(physical, pick);
    return loop ? loop : for_decimal(physical, pick);
}

inline ScalarLoop find(std::string_view name, int type) {
    if (name == "add") return for_real_or_decimal(type, fast_of_two<Add>);
    if (name == "subtract") return for_real_or_decimal(type, fast_of_two<Subtract>);
    if (name == "multiply") return for_real_or_decimal(type, fast_of_two<Multiply>);
    if (name == "negate") return for_real_or_decimal(type, of_one<Negate>);
    if (name == "abs") return for_real_or_decimal(type, of_one<Absolute>);
    if (name == "divide") return for_real(type, of_two<Divide>);
    if (name == "remainder") return for_real(type, of_two<Remainder>);

    if (name == "checked_add") return for_integer(type, fast_of_two<CheckedAdd>);
    if (name == "checked_subtract") return for_integer(type, fast_of_two<CheckedSubtract>);
    if (name == "checked_multiply") return for_integer(type, multiplying<CheckedMultiply>);
    if (name == "checked_negate") return for_integer(type, of_one<CheckedNegate>);
    if (name == "checked_abs") return for_integer(type, of_one<CheckedAbsolute>);
    if (name == "checked_divide") return for_number(type, dividing<CheckedDivide>);
    if (name == "checked_remainder") return for_integer(type, dividing<CheckedRemainder>);

    if (name == "bounded_add") return for_decimal(type, of_two<Bounded<CheckedAdd>>);
    if (name == "bounded_subtract") return for_decimal(type, of_two<Bounded<CheckedSubtract>>);
    if (name == "bounded_multiply") return for_decimal(type, multiplying<Bounded<CheckedMultiply>>);

    if (name == "and") return for_integer(type, of_two<And>);
    if (name == "or") return for_integer(type, of_two<Or>);
    if (name == "xor") return for_integer(type, of_two<Xor>);
    if (name == "invert") return for_integer(type, of_one<Invert>);
    if (name == "shift_right") return for_integer(type, of_two<ShiftRight>);
    if (name == "checked_shift_left") return for_integer(type, of_two<ShiftLeft>);
    return nullptr;
}

}  // namespace olap::arithmetic
