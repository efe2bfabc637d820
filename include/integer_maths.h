// Functions of whole numbers. `rowwise.h` explains the form of an operation.
#pragma once

#include "rowwise.h"

namespace olap::integer_maths {

template <class U>
U common_divisor(U a, U b) {
    while (b) {
        const U rest = a % b;
        a = b, b = rest;
    }
    return a;
}

struct CommonDivisor {
    template <class T> T operator()(T a, T b, Fault<T>& fault) const {
        const T result = common_divisor(magnitude(a), magnitude(b));
        fault |= result < 0;
        return result;
    }
};

struct CommonMultiple {
    template <class T> T operator()(T a, T b, Fault<T>& fault) const {
        if (a == 0 || b == 0) return 0;
        const auto left = magnitude(a), right = magnitude(b);
        T result;
        fault |= __builtin_mul_overflow(left / common_divisor(left, right), right, &result);
        return result;
    }
};

struct Factorial {
    __int128 operator()(int32_t n, uint32_t& fault) const {
        __int128 product = 1;
        bool fits = n >= 0;
        for (; fits && n > 1; n--) fits = !__builtin_mul_overflow(product, n, &product);
        fault |= !fits;
        return product;
    }
};

// Each step at least doubles the result, so an overflow ends the loop within 128 of them.
struct Binomial {
    __int128 operator()(int32_t n, int32_t k, uint32_t& fault) const {
        bool fits = n >= 0 && k >= 0;
        __int128 ways = k <= n;
        for (int64_t taken = 1; fits && taken <= k && taken <= int64_t{n} - k; taken++) {
            const __int128 shared = common_divisor<__int128>(ways, taken);
            fits = !__builtin_mul_overflow(ways / shared, (n - taken + 1) / (taken / shared), &ways);
        }
        fault |= !fits;
        return ways;
    }
};

struct BitCount {
    template <class T> auto operator()(T value, Fault<T>&) const {
        const Unsigned<T> word = value;
        if constexpr (sizeof(T) == 16) {
            return int16_t(__builtin_popcountll(word) + __builtin_popcountll(word >> 64));
        } else {
            return int8_t(__builtin_popcountll(word));
        }
    }
};

// a / b * 10^shift with halves to even, by long division so that no step passes 128 bits.
struct ExactQuotient {
    __int128 shift, limit;
    __int128 operator()(__int128 a, __int128 b, uint64_t& fault) const {
        using U = unsigned __int128;
        fault |= b == 0;
        U divisor = b ? magnitude(b) : 1;
        for (int64_t digit = shift; digit < 0; digit++) {
            if (__builtin_mul_overflow(divisor, 10, &divisor)) return 0;
        }
        U whole = magnitude(a) / divisor, rest = magnitude(a) % divisor;
        for (int64_t digit = 0; digit < shift; digit++) {
            if (whole > U(limit) / 10) return fault |= 1;
            whole = whole * 10 + next_digit(rest, divisor);
        }
        whole += rest > divisor - rest || (rest == divisor - rest && whole % 2);
        fault |= whole > U(limit);
        return (a < 0) != (b < 0) ? -whole : whole;
    }

    static int next_digit(unsigned __int128& rest, unsigned __int128 divisor) {
        const unsigned __int128 once = rest;
        int digit = 0;
        for (int times = 1; times < 10; times++) {
            rest += once;
            if (rest >= divisor) rest -= divisor, digit++;
        }
        return digit;
    }
};

template <class Operation>
constexpr auto plainly_of_two = [](auto type) -> ScalarLoop {
    return binary<decltype(type), Operation>;
};

inline ScalarLoop find(std::string_view name, int type) {
    if (name == "gcd") return for_decimal(type, plainly_of_two<CommonDivisor>);
    if (name == "lcm") return for_decimal(type, plainly_of_two<CommonMultiple>);
    if (name == "bit_count") return for_signed(type, of_one<BitCount>);
    if (name == "factorial" && type == INT32) return unary<int32_t, Factorial>;
    if (name == "binom" && type == INT32) return binary<int32_t, Binomial>;
    if (name == "decimal_division" && type == INT128) return binary<__int128, ExactQuotient>;
    return nullptr;
}

}  // namespace olap::integer_maths
