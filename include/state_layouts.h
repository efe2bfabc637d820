// Where the fields of the states of `fixed_states.h` lie, for the code that `olap.jit` compiles.
//
// It is all read off the states themselves. Each is taken apart by a structured binding, so a state
// that gains or loses a field does not compile until it is described here anew.
#pragma once

#include "fixed_states.h"

namespace olap::accumulators {

struct StateField {
    const char* name;
    size_t offset, size;
};

struct StateLayout {
    const char* update;  // null for a state that has no compiled update
    size_t field_count;
    StateField fields[3];
};

template <class State, class Field>
StateField field_of(const State& state, const char* name, const Field& field) {
    const auto address = [](const auto& of) { return reinterpret_cast<uintptr_t>(&of); };
    return {name, address(field) - address(state), sizeof(Field)};
}

inline StateLayout describe(const Count& state) {
    const auto& [count] = state;
    return {"sum", 1, {field_of(state, "count", count)}};
}

template <class T>
StateLayout describe(const Total<T>& state) {
    const auto& [sum] = state;
    return {"sum", 1, {field_of(state, "sum", sum)}};
}

template <class T>
StateLayout describe(const Sum<T>& state) {
    const auto& [total, count] = state;
    const auto& [sum] = total;
    return {"sum", 2, {field_of(state, "sum", sum), field_of(state, "count", count)}};
}

template <class Rule, class T>
StateLayout describe(const Choice<Rule, T>& state) {
    const auto& [kept, seen] = state;
    const char* update = std::is_same_v<Rule, Least> ? "least" : "greatest";
    return {update, 2, {field_of(state, "kept", kept), field_of(state, "seen", seen)}};
}

inline StateLayout describe(const Variance& state) {
    const auto& [count, mean, squares] = state;
    return {"variance", 3,
            {field_of(state, "count", count), field_of(state, "mean", mean),
             field_of(state, "squares", squares)}};
}

template <class... States>
bool find_layout(StateLayout& out, AddLoop add) {
    return ((add == Loops<States>::add && (out = describe(States{}), true)) || ...);
}

template <class... Ts>
bool find_layout_over(StateLayout& out, AddLoop add) {
    return (find_layout<Total<Ts>, Sum<Ts>, Average<Ts>, Minimum<Ts>, Maximum<Ts>>(out, add) || ...);
}

// Of the state that `add` adds to. Only the module that made the loop knows it by its address.
inline StateLayout layout_of(AddLoop add) {
    StateLayout layout{};
    find_layout<Count, Variance>(layout, add) ||
        find_layout_over<int8_t, int16_t, int32_t, int64_t, __int128, uint8_t, uint16_t, uint32_t,
                         uint64_t, float, double>(layout, add);
    return layout;
}

}  // namespace olap::accumulators
