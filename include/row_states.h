// The loops over states that look at whole rows: several inputs, NULLs, or results that are lists.
//
// So that they do not multiply by type, such a state carries a value of any flat type as a Cell,
// and compares values as one of three kinds of key. It has
//
//     static constexpr bool GROWS;
//     int add(const Vector* inputs, size_t row, const Scope&);
//     int merge(const State&, const Scope&);
//     int finish(Results&, const Scope&) const;
//
// It may have `add_all(inputs, count, scope)`, if that beats adding row by row.
// One that can be stored also has these, of which `read` only checks if it is given no state:
//
//     template <class Out> int write(Out&, const Scope&) const;
//     static int read(State*, Reader&, const Scope&);
#pragma once

#include <algorithm>
#include <cmath>

#include "accumulators.h"
#include "atomics.h"
#include "scalar.h"

// Pass on a status that is not FINE.
#define OLAP_TRY(call) \
    if (const int failure = (call)) return failure

namespace olap::accumulators {

struct Scope {
    Heap* heap;
    const void* parameters;
    union {  // as in a Setup
        uint64_t morsel;
        const int64_t* cancelled;
    };

    template <class Options>
    const Options& options() const { return *static_cast<const Options*>(parameters); }
};

template <class T>
T* take_array(Heap* heap, size_t count) {
    char* taken = take_bytes(heap, count * sizeof(T) + 7);
    return reinterpret_cast<T*>(taken ? (reinterpret_cast<uintptr_t>(taken) + 7) & ~7ull : 0);
}

// Move `count` items to a place with room for `capacity`. The old place stays in the heap.
template <class T>
int relocate(T*& items, size_t count, size_t capacity, Heap* heap) {
    T* moved = take_array<T>(heap, capacity);
    if (!moved) return -1;
    return std::copy(items, items + count, moved), items = moved, FINE;
}

// Returns false, and leaves any of the items in any place, if the query is cancelled meanwhile.
template <class T, class Earlier>
bool sort_unless(const int64_t* cancelled, T* begin, T* end, Earlier earlier) {
    struct Cancelled {};
    static const int64_t never = 0;
    const int64_t* flag = cancelled ? cancelled : &never;
    try {
        if (!std::is_sorted(begin, end, earlier))
            std::sort(begin, end, [=](const T& a, const T& b) {
                if (__builtin_expect(load_shared(flag), 0)) throw Cancelled{};
                return earlier(a, b);
            });
    } catch (Cancelled) {
        return false;
    }
    return true;
}

// A flat value, padded with zeros.
struct Cell {
    uint64_t low, high;
};

inline Cell load_cell(const void* from, size_t width) {
    if (width == 8) return {load<uint64_t>(from), 0};
    if (width == 16) return load<Cell>(from);
    if (width == 4) return {load<uint32_t>(from), 0};
    return {width == 2 ? load<uint16_t>(from) : uint16_t{load<uint8_t>(from)}, 0};
}

inline void store_cell(void* to, size_t width, Cell cell) {
    if (width == 8) store(to, cell.low);
    else if (width == 16) store(to, cell);
    else if (width == 4) store(to, uint32_t(cell.low));
    else if (width == 2) store(to, uint16_t(cell.low));
    else store(to, uint8_t(cell.low));
}

inline Cell cell_at(const Vector& vector, size_t row) {
    return load_cell(static_cast<const char*>(vector.data) + row * vector.width, vector.width);
}

inline void set_cell(const Vector& vector, size_t row, Cell cell) {
    store_cell(static_cast<char*>(vector.data) + row * vector.width, vector.width, cell);
}

inline bool needs_copies(const Vector& source) {
    return source.physical == STRING && !source.lasting;
}

// Make a Cell or a key from `source` outlast that vector.
template <class T>
int keep(T& value, const Vector& source, Heap* heap) {
    if constexpr (sizeof(T) == sizeof(String))
        if (needs_copies(source)) return keep_string(reinterpret_cast<String*>(&value), heap);
    return FINE;
}

// The three kinds of key. Each orders as the values do, has one zero and one NaN, and gives its
// value back.
constexpr uint64_t SIGN_BIT = uint64_t{1} << 63;
constexpr int64_t DAY_MICROS = 86'400'000'000;

struct NarrowKey {
    uint64_t rank;

    static NarrowKey of_real(double value) {
        value = value == value ? value + 0.0 : NAN;
        const uint64_t bits = load<uint64_t>(&value);
        return {bits ^ (uint64_t(int64_t(bits) >> 63) | SIGN_BIT)};
    }
    static NarrowKey of_integer(int64_t value) { return {uint64_t(value) ^ SIGN_BIT}; }
    double real() const {
        const uint64_t bits = rank & SIGN_BIT ? rank ^ SIGN_BIT : ~rank;
        return load<double>(&bits);
    }
    int64_t integer() const { return rank ^ SIGN_BIT; }

    static NarrowKey at(const Vector& vector, size_t row) {
        const void* data = vector.data;
        switch (vector.physical) {
            case FLOAT64: return of_real(static_cast<const double*>(data)[row]);
            case FLOAT32: return of_real(static_cast<const float*>(data)[row]);
            case INT64: return of_integer(static_cast<const int64_t*>(data)[row]);
            case INT32: return of_integer(static_cast<const int32_t*>(data)[row]);
            case INT16: return of_integer(static_cast<const int16_t*>(data)[row]);
            case INT8: return of_integer(static_cast<const int8_t*>(data)[row]);
            default: return {cell_at(vector, row).low};
        }
    }
    Cell cell(Physical physical) const {
        const double wide = real();
        const float narrow = wide;
        if (physical == FLOAT64) return load_cell(&wide, 8);
        if (physical == FLOAT32) return load_cell(&narrow, 4);
        return {INT8 <= physical && physical <= INT64 ? uint64_t(integer()) : rank, 0};
    }
    bool operator<(const NarrowKey& other) const { return rank < other.rank; }
    bool operator==(const NarrowKey& other) const { return rank == other.rank; }
};

// Of a 128-bit integer; or of an interval, which comes back as days and microseconds.
struct WideKey {
    int128 value;

    static WideKey at(const Vector& vector, size_t row) {
        if (vector.physical == INT128) return {static_cast<const int128*>(vector.data)[row]};
        return of_interval(static_cast<const Interval*>(vector.data)[row]);
    }
    static WideKey of_interval(Interval interval) {
        const auto [months, days, micros] = interval;
        return {int128(int64_t{months} * 30 + days) * DAY_MICROS + micros};
    }
    Cell cell(Physical physical) const {
        if (physical != INTERVAL) return load<Cell>(&value);
        const auto fitted = [](int64_t n) { return std::clamp<int64_t>(n, INT32_MIN, INT32_MAX); };
        const int64_t all_days = value / DAY_MICROS;
        const int32_t months = all_days == fitted(all_days) ? 0 : fitted(all_days / 30);
        const int32_t days = fitted(all_days - int64_t{months} * 30);
        const int64_t micros = value - int128(int64_t{months} * 30 + days) * DAY_MICROS;
        const Interval interval{months, days, micros};
        return load<Cell>(&interval);
    }
    bool operator<(const WideKey& other) const { return value < other.value; }
    bool operator==(const WideKey& other) const { return value == other.value; }
};

struct TextKey {
    String text;

    static TextKey at(const Vector& vector, size_t row) {
        return {static_cast<const String*>(vector.data)[row]};
    }
    Cell cell(Physical) const { return load<Cell>(&text); }
    bool operator<(const TextKey& other) const { return compare_strings(&text, &other.text) < 0; }
    bool operator==(const TextKey& other) const { return strings_equal(&text, &other.text); }
};

// Fills the vector of results, a row for each state. A row is NULL until it is given a value.
class Results {
public:
    size_t row = 0;

    Results(Vector* out, size_t count, Heap* heap) : out(out), heap(heap) {
        std::memset(out->data, 0, count * out->width), std::memset(out->valid, 0, count);
    }

    bool is_list() const { return out->physical == LIST; }
    bool is_map() const { return out->children->physical == STRUCT; }  // if it is a list
    // The vector that values go to: the result, its elements, or a map's keys.
    const Vector& values() const { return is_list() ? columns()[0] : *out; }

    int put(Cell cell) { return set_cell(*out, row, cell), out->valid[row] = 1, FINE; }
    template <class T>
    int put_number(T number) { return put(load_cell(&number, sizeof(T))); }
    // For a string that lies in the heap of `finish`.
    int put_text(String text) { return out->lasting = false, put(load<Cell>(&text)); }

    // Make the row a list or a map. Exactly `length` calls of `append` must follow.
    int begin_list(size_t length) {
        OLAP_TRY(reserve(out->element_count + length));
        return put_number(ListEntry{out->element_count, uint32_t(length)});
    }
    // Make room for so many elements in all rows together.
    int reserve(size_t total) {
        if (total > UINT32_MAX) return TOO_LARGE;
        return total > capacity ? grow(std::max(total, 2 * capacity)) : FINE;
    }
    void append(Cell cell, bool is_valid = true) {
        set_cell(columns()[0], out->element_count, cell);
        columns()[0].valid[out->element_count++] = is_valid;
    }
    // For a result that may be one value or a list of them.
    void put_or_append(Cell cell) { is_list() ? append(cell) : void(put(cell)); }
    void append_entry(Cell key, uint64_t count) {
        set_cell(columns()[1], out->element_count, {count, 0});
        columns()[1].valid[out->element_count] = 1;
        append(key);
    }

    // Room that the next call takes back.
    template <class T>
    T* scratch(size_t count) {
        if (!spare || count * sizeof(T) > spare_size) {
            spare_size = std::max(count * sizeof(T), 2 * spare_size);
            spare = take(heap, spare_size);
        }
        return static_cast<T*>(spare);
    }

private:
    Vector* out;
    Heap* heap;
    size_t capacity = 0, spare_size = 0;
    void* spare = nullptr;

    Vector* columns() const { return is_map() ? out->children->children : out->children; }

    __attribute__((noinline)) int grow(size_t wanted) {
        for (Vector* column = columns(); column <= columns() + is_map(); column++) {
            char* data = static_cast<char*>(take(heap, wanted * (column->width + 1)));
            if (!data) return -1;
            auto* valid = reinterpret_cast<uint8_t*>(data + wanted * column->width);
            std::copy_n(static_cast<char*>(column->data),
                        out->element_count * size_t{column->width}, data);
            std::copy_n(column->valid, out->element_count, valid);
            column->data = data, column->valid = valid;
        }
        return capacity = wanted, FINE;
    }
};

// Stands in for a Writer, to learn how much it will write.
struct Sizer {
    const StateFormat* format;
    size_t size = 0;

    void put_bytes(const void*, size_t count) { size += count; }
    template <class T>
    void put(const T& value) { size += Writer::size_of(value); }
};

template <class Out>
void write_cell(Out& out, const StateFormat* input, Cell cell) {
    if (input->physical == STRING) out.put(load<String>(&cell));
    else out.put_bytes(&cell, input->width);
}

// A stored value, read into a vector of one row so that a state can add it as it would any other.
struct StoredValue {
    Cell cell{};
    uint8_t valid = 0;

    Vector as_vector(const StateFormat* input) {
        Vector vector{&cell, &valid};
        return vector.physical = input->physical, vector.width = input->width, vector;
    }

    bool read(Reader& in, const StateFormat* input) {
        Reader own{input, in.at, in.end};
        valid = 1;
        const bool is_there = input->physical == STRING ? read_text(own) : read_fixed(own);
        return in.at = own.at, is_there;
    }
    // The same after a byte that says whether there is a value.
    bool read_nullable(Reader& in, const StateFormat* input) {
        return cell = {}, in.get(valid) && valid <= 1 && (!valid || read(in, input));
    }

private:
    bool read_text(Reader& in) { return in.get_value(*reinterpret_cast<String*>(&cell)); }
    bool read_fixed(Reader& in) {
        const Shape& shape = in.format->shape;
        const size_t width = in.format->width, unused = 128 - 8 * width;
        if (in.left() < width) return false;
        cell = load_cell(in.at, width), in.at += width;
        const int128 number = load<int128>(&cell), extended = int128(uint128(number) << unused);
        return shape.form == Shape::OPAQUE ||
               shape.holds(shape.form == Shape::SIGNED ? extended >> unused : number);
    }
};

template <class State, class = void>
constexpr bool can_be_read = false;
template <class State>
constexpr bool can_be_read<State, std::void_t<decltype(&State::read)>> = true;

template <class State, class = void>
constexpr bool adds_whole_vectors = false;
template <class State>
constexpr bool adds_whole_vectors<State, std::void_t<decltype(&State::add_all)>> = true;

template <class State>
struct RowLoops {
    static constexpr auto at = state_at<State>;
    static Scope scope_of(Heap* heap, const Setup* setup) {
        return {heap, setup->parameters, setup->morsel};
    }

    static int add(const States* states, const Vector* inputs, Heap* heap, const Setup* setup) {
        const auto [rows, offset, count] = *states;
        const Scope scope = scope_of(heap, setup);
        for (size_t i = 0; i < count; i++) OLAP_TRY(at(rows[i], offset).add(inputs, i, scope));
        return FINE;
    }

    static int add_to_one(char* row, const Vector* inputs, size_t count, Heap* heap,
                          const Setup* setup) {
        const Scope scope = scope_of(heap, setup);
        if constexpr (adds_whole_vectors<State>) return at(row, 0).add_all(inputs, count, scope);
        State state = at(row, 0);  // a copy, which can stay in registers
        int status = FINE;
        for (size_t i = 0; i < count && !status; i++) status = state.add(inputs, i, scope);
        return at(row, 0) = state, status;
    }

    static int merge(const States* states, char* const* others, Heap* heap, const Setup* setup) {
        const auto [rows, offset, count] = *states;
        const Scope scope = scope_of(heap, setup);
        for (size_t i = 0; i < count; i++)
            OLAP_TRY(at(rows[i], offset).merge(at(others[i], offset), scope));
        return FINE;
    }

    static int finish(const States* states, Vector* out, Heap* heap, const Setup* setup) {
        const auto [rows, offset, count] = *states;
        const Scope scope = scope_of(heap, setup);
        for (Results results(out, count, heap); results.row < count; results.row++)
            OLAP_TRY(at(rows[results.row], offset).finish(results, scope));
        return FINE;
    }

    __attribute__((noinline)) static int read(State* state, const String* bytes,
                                              const StateFormat* format, const Scope& scope) {
        Reader reader;
        OLAP_TRY(open_state(reader, bytes, format));
        OLAP_TRY(State::read(state, reader, scope));
        return reader.left() ? MALFORMED : FINE;
    }

    static int check(const String* bytes, const StateFormat* format) {
        return read(nullptr, bytes, format, {});
    }

    static int merge_row(State& state, const Vector* stored, size_t row, Heap* heap,
                         const Setup* setup) {
        if (!is_valid(stored, row)) return FINE;
        const String* bytes = static_cast<const String*>(stored->data) + row;
        return read(&state, bytes, setup->format, scope_of(heap, setup));
    }

    static int deserialize(const States* states, const Vector* stored, Heap* heap,
                           const Setup* setup) {
        for (size_t i = 0; i < states->count; i++)
            OLAP_TRY(merge_row(at(states->rows[i], states->offset), stored, i, heap, setup));
        return FINE;
    }

    static int deserialize_to_one(char* row, const Vector* stored, size_t count, Heap* heap,
                                  const Setup* setup) {
        for (size_t i = 0; i < count; i++) OLAP_TRY(merge_row(at(row, 0), stored, i, heap, setup));
        return FINE;
    }

    static int serialize(const States* states, Vector* out, Heap* heap, const Setup* setup) {
        const Scope scope = scope_of(heap, setup);
        out->valid = nullptr, out->lasting = false;
        for (size_t i = 0; i < states->count; i++) {
            const State& state = at(states->rows[i], states->offset);
            Sizer sizer{setup->format};
            Writer writer{setup->format, heap};
            OLAP_TRY(state.write(sizer, scope));
            OLAP_TRY(writer.begin(sizer.size));
            OLAP_TRY(state.write(writer, scope));
            static_cast<String*>(out->data)[i] =
                make_string(writer.start, writer.at - writer.start);
        }
        return FINE;
    }

    static AccumulatorLoops all() {
        static_assert(alignof(State) <= 8);
        AccumulatorLoops loops{(sizeof(State) + 7) & ~size_t{7}, add, add_to_one, merge, finish};
        loops.grows = State::GROWS;
        if constexpr (can_be_read<State>) {
            loops.deserialize = deserialize, loops.deserialize_to_one = deserialize_to_one;
            loops.serialize = serialize, loops.check = check;
        }
        return loops;
    }
};

template <template <class> class State>
AccumulatorLoops over_keys(Physical key) {
    if (key == STRING) return RowLoops<State<TextKey>>::all();
    if (key == INT128 || key == INTERVAL) return RowLoops<State<WideKey>>::all();
    return key < STRING ? RowLoops<State<NarrowKey>>::all() : AccumulatorLoops{};
}

// Read a `u32` count and that many values, and add each to the state as its one input.
template <class State, class ReadValue>
int read_rows(State* state, Reader& in, const Scope& scope, ReadValue read_value) {
    uint32_t count;
    StoredValue value;
    const Vector input = value.as_vector(in.format);
    if (!in.get(count)) return MALFORMED;
    while (count--) {
        if (!(value.*read_value)(in, in.format)) return MALFORMED;
        if (state) OLAP_TRY(state->add(&input, 0, scope));
    }
    return FINE;
}

}  // namespace olap::accumulators
