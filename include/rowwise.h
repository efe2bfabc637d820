// Turn an operation on single values into a scalar kernel, for the type that is asked for.
//
// An operation is a struct whose fields are the kernel's parameters. It is called with a row's
// values and a `fault`, into which it ORs something other than zero if there is no result. It must
// be safe on any bits, because it runs on NULL rows too. No row leaves the loop early, so the loop
// vectorises; only after a fault are the rows looked at one by one.
#pragma once

#include <cmath>
#include <string_view>
#include <type_traits>

#include "cpu.h"
#include "scalar.h"

namespace olap {

// The standard traits know nothing of 128 bits.
template <class T> struct UnsignedOf : std::make_unsigned<T> {};
template <> struct UnsignedOf<__int128> { using type = unsigned __int128; };
template <class T> using Unsigned = typename UnsignedOf<T>::type;
template <class T> constexpr bool is_real = std::is_floating_point_v<T>;
template <class T> constexpr bool has_sign = T(-1) < T(0);
template <class T> constexpr int bits = 8 * sizeof(T);
template <class T> constexpr T highest = T(Unsigned<T>(-1) >> has_sign<T>);
template <class T> constexpr T lowest = T(~highest<T>);

// The type in which arithmetic on T wraps round, where it might otherwise be undefined.
template <class T>
auto wrapping(T value) {
    if constexpr (is_real<T>) return value;
    else if constexpr (sizeof(T) < 4) return uint32_t(value);
    else return Unsigned<T>(value);
}

template <class T>
Unsigned<T> magnitude(T value) {
    return value < 0 ? -wrapping(value) : wrapping(value);
}

// As wide as the values, so that both fill a register with the same number of rows.
template <class T>
using Fault = std::conditional_t<
    sizeof(T) == 1, uint8_t,
    std::conditional_t<sizeof(T) == 2, uint16_t,
                       std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

// A vector's values, which may lie at any alignment.
template <class T>
struct Values {
    char* data;
    explicit Values(const Vector& vector) : data(static_cast<char*>(vector.data)) {}
    T operator[](size_t row) const { return load<T>(data + row * sizeof(T)); }
    void set(size_t row, T value) const { store<T>(data + row * sizeof(T), value); }
};

// The values of a constant vector, held in a register.
template <class T>
struct Repeated {
    T value;
    explicit Repeated(const Vector& vector) : value(load<T>(vector.data)) {}
    T operator[](size_t) const { return value; }
};

template <class Operation>
Operation operation_of(const Call* call) {
    if constexpr (std::is_empty_v<Operation>) return {};
    else return load<Operation>(call->parameters);
}

template <class T, class Operation, class... Inputs>
int64_t run_rows(Call* call, const Operation operation, const Inputs... inputs) {
    Fault<T> faults = 0;
    const Values<decltype(operation(inputs[0]..., faults))> out(*call->out);
    const size_t count = call->count;
    for (size_t row = 0; row < count; row++) out.set(row, operation(inputs[row]..., faults));
    for (size_t row = 0; faults && row < count; row++) {
        Fault<T> fault = 0;
        operation(inputs[row]..., fault);
        if (const int64_t status = fault ? reject(call, row) : 0) return status;
    }
    return 0;
}

template <class T, class Operation>
int64_t unary(Call* call) {
    return run_rows<T>(call, operation_of<Operation>(call), Values<T>(call->arguments[0]));
}

template <class T, class Operation, class Right = T>
int64_t binary(Call* call) {
    const Vector* arguments = call->arguments;
    const auto operation = operation_of<Operation>(call);
    return run_rows<T>(call, operation, Values<T>(arguments[0]), Values<Right>(arguments[1]));
}

// Call `run` with the two arguments, of which a constant one is read only once.
template <class T, class Run>
int64_t with_operands(const Call* call, Run run) {
    const Vector &left = call->arguments[0], &right = call->arguments[1];
    if (right.constant && call->count) return run(Values<T>(left), Repeated<T>(right));
    if (left.constant && call->count) return run(Repeated<T>(left), Values<T>(right));
    return run(Values<T>(left), Values<T>(right));
}

// `binary` at three times the size, for operations so cheap that a load matters.
template <class T, class Operation>
int64_t fast_binary(Call* call) {
    return with_operands<T>(call, [call](auto left, auto right) {
        return run_rows<T>(call, operation_of<Operation>(call), left, right);
    });
}

// The usual `pick`s for what follows.
template <class Operation>
constexpr auto of_one = [](auto type) -> ScalarLoop {
    return best<unary<decltype(type), Operation>>();
};
template <class Operation>
constexpr auto of_two = [](auto type) -> ScalarLoop {
    return best<binary<decltype(type), Operation>>();
};

// Each of these calls `pick` with a value of the C++ type, or gives null for another type.
template <class Pick>
ScalarLoop for_decimal(int physical, Pick pick) {
    if (physical == INT64) return pick(int64_t{});
    return physical == INT128 ? pick(__int128{}) : nullptr;
}

template <class Pick>
ScalarLoop for_signed(int physical, Pick pick) {
    switch (physical) {
        case INT8: return pick(int8_t{});
        case INT16: return pick(int16_t{});
        case INT32: return pick(int32_t{});
        default: return for_decimal(physical, pick);
    }
}

template <class Pick>
ScalarLoop for_integer(int physical, Pick pick) {
    switch (physical) {
        case BOOL:
        case UINT8: return pick(uint8_t{});
        case UINT16: return pick(uint16_t{});
        case UINT32: return pick(uint32_t{});
        case UINT64: return pick(uint64_t{});
        default: return for_signed(physical, pick);
    }
}

template <class Pick>
ScalarLoop for_real(int physical, Pick pick) {
    if (physical == FLOAT32) return pick(float{});
    return physical == FLOAT64 ? pick(double{}) : nullptr;
}

template <class Pick>
ScalarLoop for_number(int physical, Pick pick) {
    const ScalarLoop loop = for_real(physical, pick);
    return loop ? loop : for_integer(physical, pick);
}

}  // namespace olap
