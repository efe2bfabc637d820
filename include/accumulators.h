// The contract of an aggregate's state, and the loops over states, written once for all of them.
//
// A state starts as all zeros and may be moved by copying its bytes. Its owner provides the memory.
// Merging puts the other state's rows after its own, and may point into the other's memory. Neither
// merging nor finishing changes the state that it reads.
//
// `row_states.h` serves states with several inputs, or whose results are lists. One that takes one
// input, and skips its NULLs, names its types `Value` and `Result`, and has
//
//     int add(const Value&, Room);  int add_all(const Value*, size_t, Room);
//     int merge(const State&, Room);
//     Outcome finish(Result&, const void* parameters) const;
//
// One that can be stored also names the type `Stored`, which may point into the bytes, and has
//
//     int serialize(Writer&) const;
//     static bool deserialize(Stored&, Reader&);
//     int merge(const Stored&, Room);
//
// Each `int` is a Status, or -1 with a Python exception set.
#pragma once

#include <type_traits>

#include "cpu.h"
#include "stored_states.h"
#include "vector.h"

namespace olap {

// The state of the i-th value lies at `rows[i] + offset`.
struct States {
    char* const* rows;
    size_t offset;
    size_t count;
};

// What is fixed for one use of an accumulator.
struct Setup {
    const void* parameters;
    const StateFormat* format;  // where states are read or written
    union {
        uint64_t morsel;  // of the rows being added; states put lower ones first
        // For finishing, unless it is null: once this is set, nobody will look at the results.
        const int64_t* cancelled;
    };
};

// The heap of `add` and `merge` lives as long as the states are used; that of `finish` as long as
// its result is. `values` are one vector for each input.
typedef int (*AddLoop)(const States* states, const Vector* values, Heap* heap, const Setup* setup);
typedef int (*AddToOneLoop)(char* state, const Vector* values, size_t count, Heap* heap,
                            const Setup* setup);
typedef int (*FinishLoop)(const States* states, Vector* out, Heap* heap, const Setup* setup);
typedef int (*StateCheck)(const String* state, const StateFormat* format);

struct AccumulatorLoops {
    size_t state_size;
    AddLoop add;
    AddToOneLoop add_to_one;
    int (*merge)(const States* states, char* const* others, Heap* heap, const Setup* setup);
    FinishLoop finish;
    // Null for a state that cannot be stored. Reading stands in for adding, writing for finishing.
    AddLoop deserialize;
    AddToOneLoop deserialize_to_one;
    FinishLoop serialize;
    StateCheck check;
    bool grows;  // a state takes memory in proportion to its rows
};

namespace accumulators {

// What `finish` made of one state.
enum Outcome { IS_NULL, HAS_VALUE, OVERFLOWED };

// Where a state gets memory, and whether the strings that it is given last without a copy.
struct Room {
    Heap* heap;
    bool lasting;
};

template <class State>
State& state_at(char* row, size_t offset) { return *reinterpret_cast<State*>(row + offset); }

template <class State>
struct StoringLoops {
    using Stored = typename State::Stored;

    static Status read(Stored& out, const String* bytes, const StateFormat* format) {
        Reader reader;
        if (const Status status = open_state(reader, bytes, format)) return status;
        return State::deserialize(out, reader) && !reader.left() ? FINE : MALFORMED;
    }

    static int check(const String* bytes, const StateFormat* format) {
        Stored stored;
        return read(stored, bytes, format);
    }

    static int merge_row(State& state, const Vector* vector, size_t row, Heap* heap,
                         const Setup* setup) {
        if (vector->valid && !vector->valid[row]) return FINE;
        Stored stored;
        const String* bytes = static_cast<const String*>(vector->data) + row;
        const int status = read(stored, bytes, setup->format);
        return status ? status : state.merge(stored, Room{heap, vector->lasting});
    }

    static int deserialize(const States* states, const Vector* vector, Heap* heap,
                           const Setup* setup) {
        const auto [rows, offset, count] = *states;
        int status = FINE;
        for (size_t i = 0; i < count && !status; i++)
            status = merge_row(state_at<State>(rows[i], offset), vector, i, heap, setup);
        return status;
    }

    static int deserialize_to_one(char* row, const Vector* vector, size_t count, Heap* heap,
                                  const Setup* setup) {
        int status = FINE;
        for (size_t i = 0; i < count && !status; i++)
            status = merge_row(state_at<State>(row, 0), vector, i, heap, setup);
        return status;
    }

    static int serialize(const States* states, Vector* out, Heap* heap, const Setup* setup) {
        const auto [rows, offset, count] = *states;
        String* results = static_cast<String*>(out->data);
        out->valid = nullptr, out->lasting = false;
        for (size_t i = 0; i < count; i++) {
            Writer writer{setup->format, heap};
            const State& state = state_at<State>(rows[i], offset);
            if (const int status = state.serialize(writer)) return status;
            results[i] = make_string(writer.start, writer.at - writer.start);
        }
        return FINE;
    }
};

template <class State, class = void>
constexpr bool is_storable = false;
template <class State>
constexpr bool is_storable<State, std::void_t<typename State::Stored>> = true;

template <class State>
struct Loops {
    using Value = typename State::Value;
    using Result = typename State::Result;
    static constexpr auto at = state_at<State>;

    static int add(const States* states, const Vector* vector, Heap* heap, const Setup*) {
        const auto [rows, offset, count] = *states;
        const Value* values = static_cast<const Value*>(vector->data);
        const uint8_t* valid = vector->valid;
        const Room room{heap, vector->lasting};
        int status = FINE;
        if (valid) {
            for (size_t i = 0; i < count && !status; i++)
                if (valid[i]) status = at(rows[i], offset).add(values[i], room);
        } else {
#pragma GCC unroll 4
            for (size_t i = 0; i < count && !status; i++)
                status = at(rows[i], offset).add(values[i], room);
        }
        return status;
    }

    static int add_to_one(char* row, const Vector* vector, size_t count, Heap* heap, const Setup*) {
        const Value* values = static_cast<const Value*>(vector->data);
        const uint8_t* valid = vector->valid;
        const Room room{heap, vector->lasting};
        State state = at(row, 0);
        int status = FINE;
        if (!valid) status = state.add_all(values, count, room);
        else
            for (size_t i = 0; i < count && !status; i++)
                if (valid[i]) status = state.add(values[i], room);
        at(row, 0) = state;
        return status;
    }

    // What the other states point to lasts as long as these do.
    static int merge(const States* states, char* const* others, Heap* heap, const Setup*) {
        const auto [rows, offset, count] = *states;
        int status = FINE;
        for (size_t i = 0; i < count && !status; i++)
            status = at(rows[i], offset).merge(at(others[i], offset), Room{heap, true});
        return status;
    }

    static int finish(const States* states, Vector* out, Heap*, const Setup* setup) {
        const auto [rows, offset, count] = *states;
        const void* parameters = setup->parameters;
        Result* results = static_cast<Result*>(out->data);
        uint8_t* valid = out->valid;
        int all = HAS_VALUE, any = 0;
        for (size_t i = 0; i < count; i++) {
            const Outcome outcome = at(rows[i], offset).finish(results[i], parameters);
            valid[i] = outcome, all &= outcome, any |= outcome;
        }
        if (all) out->valid = nullptr;
        return any >= OVERFLOWED ? SUM_OVERFLOW : FINE;
    }

    static AccumulatorLoops all() {
        const size_t size = (sizeof(State) + 7) & ~size_t{7};
        AccumulatorLoops loops{size, add, best<add_to_one>(), merge, finish};
        if constexpr (is_storable<State>) {
            loops.deserialize = StoringLoops<State>::deserialize;
            loops.deserialize_to_one = StoringLoops<State>::deserialize_to_one;
            loops.serialize = StoringLoops<State>::serialize;
            loops.check = StoringLoops<State>::check;
        }
        return loops;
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

}  // namespace accumulators
}  // namespace olap
