// The states of the aggregates that make bitmaps, and the loops over them.
//
// They keep the contract of `accumulators.h`, so they lie in a heap, count against the memory
// limit, and need no GIL. Each has
//
//     int add(const Bitmap&, const StateFormat*, Heap*);  // an unchecked one
//     int merge(const State&, const StateFormat*, Heap*);
//     int count(const StateFormat*, uint64_t&) const;  int write(const Output&) const;
//     void prefetch() const;
#pragma once

#include "accumulators.h"
#include "bitmap_algebra.h"
#include "bitmap_union.h"

namespace olap::bitmaps {

// The values that are in an odd number of the bitmaps.
struct Parity {
    Chunks<XOR> chunks;

    int add(const Bitmap& bitmap, const StateFormat*, Heap* heap) {
        return bitmap.check() ? chunks.add(bitmap, heap) : MALFORMED;
    }
    int merge(const Parity& other, const StateFormat*, Heap* heap) {
        return chunks.add(other.chunks, heap);
    }
    int count(const StateFormat*, uint64_t& out) const { return out = chunks.count(), FINE; }
    int write(const Output& out) const { return chunks.write(out); }
    void prefetch() const {}
};

// It only shrinks, so it stays in its stored form and is overwritten. No bytes means no rows.
struct Intersection {
    String stored;

    int add(const Bitmap& bitmap, const StateFormat* format, Heap* heap) {
        if (!stored.length)
            return bitmap.check() ? Output{format, heap, &stored}.write_bitmap(bitmap) : MALFORMED;
        Bitmap own;
        if (const int status = own.open(&stored, format)) return status;
        char* bytes = const_cast<char*>(string_bytes(&stored));
        return combine(AND, own, bitmap, {format, heap, &stored, bytes, stored.length});
    }

    int merge(const Intersection& other, const StateFormat* format, Heap* heap) {
        Bitmap bitmap;
        if (!other.stored.length) return FINE;
        const int status = bitmap.open(&other.stored, format);
        return status ? status : add(bitmap, format, heap);
    }

    int count(const StateFormat* format, uint64_t& out) const {
        Bitmap own{};
        const int status = stored.length ? own.open(&stored, format) : FINE;
        return out = own.count, status;
    }

    int write(const Output& out) const {
        if (!stored.length) return out.write_values(nullptr, 0);
        return *out.state = stored, keep_string(out.state, out.heap);
    }

    void prefetch() const {}
};

inline const StateFormat* format_of_states(const Setup* setup) { return setup->format; }

// An accumulator that folds bitmaps stores no state, and has their format for its parameters.
inline const StateFormat* format_of_inputs(const Setup* setup) {
    return static_cast<const StateFormat*>(setup->parameters);
}

template <class State, auto format_of = format_of_inputs>
struct BitmapLoops {
    static constexpr auto at = accumulators::state_at<State>;
    static constexpr size_t AHEAD = 16;

    // Fetch a state that is some rows ahead, and what a nearer one points to.
    OLAP_PREFETCHES static void look_ahead(char* const* rows, size_t offset, size_t row,
                                           size_t count) {
        if (row + 2 * AHEAD < count) __builtin_prefetch(rows[row + 2 * AHEAD] + offset);
        if (row + AHEAD < count) at(rows[row + AHEAD], offset).prefetch();
    }

    // `state_of` gives the state for a row.
    template <class Value, class StateOf>
    static int add_each(StateOf state_of, const Vector* vector, size_t count, Heap* heap) {
        const Value* values = static_cast<const Value*>(vector->data);
        const uint8_t* valid = vector->valid;
        for (size_t i = 0; i < count; i++) {
            if (i + 2 * AHEAD < count) __builtin_prefetch(state_of(i + 2 * AHEAD));
            if (i + AHEAD < count) state_of(i + AHEAD)->prefetch(values[i + AHEAD]);
            if ((!valid || valid[i]) && state_of(i)->add(values[i], heap)) return -1;
        }
        return FINE;
    }

    template <class Value>
    static int add_values(const States* states, const Vector* vector, Heap* heap, const Setup*) {
        const auto state_of = [rows = states->rows, offset = states->offset](size_t row) {
            return &at(rows[row], offset);
        };
        return add_each<Value>(state_of, vector, states->count, heap);
    }

    template <class Value>
    static int add_values_to_one(char* row, const Vector* vector, size_t count, Heap* heap,
                                 const Setup*) {
        return add_each<Value>([row](size_t) { return &at(row, 0); }, vector, count, heap);
    }

    static int add_bitmap(State& state, const Vector* vector, size_t row, Heap* heap,
                          const Setup* setup) {
        if (vector->valid && !vector->valid[row]) return FINE;
        Bitmap bitmap;
        const int status = bitmap.open(static_cast<String*>(vector->data) + row, format_of(setup));
        return status ? status : state.add(bitmap, format_of(setup), heap);
    }

    static int add_bitmaps(const States* states, const Vector* vector, Heap* heap,
                           const Setup* setup) {
        const auto [rows, offset, count] = *states;
        int status = FINE;
        for (size_t i = 0; i < count && !status; i++) {
            look_ahead(rows, offset, i, count);
            status = add_bitmap(at(rows[i], offset), vector, i, heap, setup);
        }
        return status;
    }

    static int add_bitmaps_to_one(char* row, const Vector* vector, size_t count, Heap* heap,
                                  const Setup* setup) {
        int status = FINE;
        for (size_t i = 0; i < count && !status; i++)
            status = add_bitmap(at(row, 0), vector, i, heap, setup);
        return status;
    }

    static int merge(const States* states, char* const* others, Heap* heap, const Setup* setup) {
        const auto [rows, offset, count] = *states;
        int status = FINE;
        for (size_t i = 0; i < count && !status; i++) {
            look_ahead(rows, offset, i, count), look_ahead(others, offset, i, count);
            status = at(rows[i], offset).merge(at(others[i], offset), format_of(setup), heap);
        }
        return status;
    }

    static int count(const States* states, Vector* out, Heap*, const Setup* setup) {
        uint64_t* counts = static_cast<uint64_t*>(out->data);
        int status = FINE;
        for (size_t i = 0; i < states->count && !status; i++) {
            look_ahead(states->rows, states->offset, i, states->count);
            status = at(states->rows[i], states->offset).count(format_of(setup), counts[i]);
        }
        return out->valid = nullptr, status;
    }

    static int write(const States* states, Vector* out, Heap* heap, const Setup* setup) {
        String* results = static_cast<String*>(out->data);
        int status = FINE;
        const auto [rows, offset, count] = *states;
        for (size_t i = 0; i < count && !status; i++)
            status = at(rows[i], offset).write({format_of(setup), heap, results + i});
        return out->valid = nullptr, out->lasting = false, status;
    }

    static AccumulatorLoops over_bitmaps() {
        AccumulatorLoops loops{};
        loops.state_size = sizeof(State), loops.grows = true;
        loops.add = add_bitmaps, loops.add_to_one = add_bitmaps_to_one;
        loops.merge = merge, loops.finish = count, loops.serialize = write;
        return loops;
    }

    template <class Value>
    static AccumulatorLoops over_values() {
        AccumulatorLoops loops = over_bitmaps();
        loops.deserialize = loops.add, loops.deserialize_to_one = loops.add_to_one;
        loops.add = add_values<Value>, loops.add_to_one = add_values_to_one<Value>;
        loops.check = [](const String* state, const StateFormat* format) -> int {
            return Bitmap().open_checked(state, format);
        };
        return loops;
    }
};

inline AccumulatorLoops value_loops(size_t width) {
    using Narrow = BitmapLoops<Union<uint32_t>, format_of_states>;
    switch (width) {
        case 1: return Narrow::over_values<uint8_t>();
        case 2: return Narrow::over_values<uint16_t>();
        case 4: return Narrow::over_values<uint32_t>();
        default: return BitmapLoops<Union<uint64_t>, format_of_states>::over_values<uint64_t>();
    }
}

// They take bitmaps. `finish` counts, and `serialize` gives the bitmap.
inline AccumulatorLoops folding_loops(Operation operation, size_t width) {
    if (operation == AND) return BitmapLoops<Intersection>::over_bitmaps();
    if (operation == XOR) return BitmapLoops<Parity>::over_bitmaps();
    return width == 8 ? BitmapLoops<Union<uint64_t>>::over_bitmaps()
                      : BitmapLoops<Union<uint32_t>>::over_bitmaps();
}

}  // namespace olap::bitmaps
