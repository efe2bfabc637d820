// The states that keep one row or a few: the first, the last, or those that a key ranks best.
#pragma once

#include "hashing.h"
#include "quantile_positions.h"
#include "row_states.h"

namespace olap::accumulators {

// Room for the bytes of one string at a time, so that rising input leaves no trail of copies.
struct TextRoom {
    char* bytes;
    size_t capacity;

    template <class T>
    int keep(T& value, const Vector& source, Heap* heap) {
        if constexpr (sizeof(T) == sizeof(String)) {
            String& text = *reinterpret_cast<String*>(&value);
            if (!needs_copies(source) || text.length <= INLINE_LENGTH) return FINE;
            if (text.length > capacity) {
                capacity = text.length | text.length >> 1;
                if (!(bytes = take_bytes(heap, capacity))) return -1;
            }
            text.pointer = static_cast<char*>(std::memcpy(bytes, text.pointer, text.length));
        }
        return FINE;
    }
};

// The value of one row, if any has come.
struct PickedValue {
    enum Holds : uint8_t { NOTHING, A_VALUE, A_NULL };  // stored
    Cell cell;
    TextRoom room;
    uint64_t morsel : 62;
    uint64_t holds : 2;

    int set(const Vector& input, size_t row, const Scope& scope) {
        morsel = scope.morsel, holds = is_valid(&input, row) ? A_VALUE : A_NULL;
        if (holds == A_NULL) return FINE;
        return cell = cell_at(input, row), room.keep(cell, input, scope.heap);
    }
    void share(const PickedValue& other) {
        cell = other.cell, morsel = other.morsel, holds = other.holds;
    }
    int finish(Results& out) const { return holds == A_VALUE ? out.put(cell) : FINE; }

    template <class Out>
    void write(Out& out) const {
        out.put(uint8_t(holds));
        if (holds == A_VALUE) write_cell(out, out.format, cell);
    }
    static bool read(Holds& holds, StoredValue& value, Reader& in) {
        return in.get(holds) && holds <= A_NULL && (holds != A_VALUE || value.read(in, in.format));
    }
};

enum Place { FIRST_ROW, LAST_ROW, FIRST_VALUE, LAST_VALUE };

template <Place place>
struct PickByPlace {
    static constexpr bool GROWS = false;
    static constexpr bool IS_LAST = place == LAST_ROW || place == LAST_VALUE;
    static constexpr bool SKIPS_NULLS = place >= FIRST_VALUE;
    PickedValue picked;

    bool yields_to(uint64_t morsel) const {
        return !picked.holds || (morsel < picked.morsel) != IS_LAST;
    }
    int add(const Vector* inputs, size_t row, const Scope& scope) {
        if (!yields_to(scope.morsel) || (SKIPS_NULLS && !is_valid(inputs, row))) return FINE;
        return picked.set(inputs[0], row, scope);
    }
    int add_all(const Vector* inputs, size_t count, const Scope& scope) {
        size_t row = IS_LAST ? count - 1 : 0;
        for (size_t left = count; SKIPS_NULLS && left > 1 && !is_valid(inputs, row); left--)
            row += IS_LAST ? -1 : 1;
        return add(inputs, row, scope);
    }
    int merge(const PickByPlace& other, const Scope&) {
        if (other.picked.holds && yields_to(other.picked.morsel)) picked.share(other.picked);
        return FINE;
    }
    int finish(Results& out, const Scope&) const { return picked.finish(out); }

    template <class Out>
    int write(Out& out, const Scope&) const { return picked.write(out), FINE; }
    static int read(PickByPlace* state, Reader& in, const Scope& scope) {
        PickedValue::Holds holds;
        StoredValue value;
        const Vector input = value.as_vector(in.format);
        if (!PickedValue::read(holds, value, in)) return MALFORMED;
        if (SKIPS_NULLS && holds == PickedValue::A_NULL) return MALFORMED;
        return state && holds ? state->add(&input, 0, scope) : FINE;
    }
};

// How rows of a value and a key are ranked.
struct Ranking {
    uint32_t limit;      // how many rows a list of the best has
    uint32_t key_input;  // 0 if the values are their own keys, else 1
    bool greatest;
    bool takes_null_values;
    bool takes_null_keys;  // which rank last
    bool last_of_ties;

    bool takes(const Vector* inputs, size_t row) const {
        return (takes_null_values || is_valid(inputs, row)) &&
               (takes_null_keys || is_valid(inputs + key_input, row));
    }
};

template <class Key>
struct NullableKey {
    Key key;
    bool is_null;

    static NullableKey at(const Vector& vector, size_t row) {
        return is_valid(&vector, row) ? NullableKey{Key::at(vector, row), false}
                                      : NullableKey{{}, true};
    }
    bool beats(const NullableKey& other, const Ranking& ranking) const {
        if (is_null || other.is_null) return !is_null;
        return ranking.greatest ? other.key < key : key < other.key;
    }
};

template <class Key>
struct PickByKey {
    static constexpr bool GROWS = false;
    NullableKey<Key> best;
    PickedValue picked;
    TextRoom key_room[std::is_same_v<Key, TextKey>];

    bool yields_to(const NullableKey<Key>& key, uint64_t morsel, const Ranking& ranking) const {
        if (!picked.holds) return true;
        if (best.beats(key, ranking)) return false;
        return key.beats(best, ranking) || (morsel < picked.morsel) != ranking.last_of_ties;
    }
    int add(const Vector* inputs, size_t row, const Scope& scope) {
        const Ranking& ranking = scope.options<Ranking>();
        const auto key = NullableKey<Key>::at(inputs[1], row);
        if (!ranking.takes(inputs, row) || !yields_to(key, scope.morsel, ranking)) return FINE;
        best = key;
        if constexpr (std::is_same_v<Key, TextKey>)
            OLAP_TRY(key_room[0].keep(best.key, inputs[1], scope.heap));
        return picked.set(inputs[0], row, scope);
    }
    int merge(const PickByKey& other, const Scope& scope) {
        if (other.picked.holds &&
            yields_to(other.best, other.picked.morsel, scope.options<Ranking>()))
            best = other.best, picked.share(other.picked);
        return FINE;
    }
    int finish(Results& out, const Scope&) const { return picked.finish(out); }

    template <class Out>
    int write(Out& out, const Scope&) const {
        const StateFormat* of_key = out.format->of_next_input();
        picked.write(out);
        if (!picked.holds) return FINE;
        out.put(uint8_t(!best.is_null));
        if (!best.is_null) write_cell(out, of_key, best.key.cell(of_key->physical));
        return FINE;
    }
    static int read(PickByKey* state, Reader& in, const Scope& scope) {
        const StateFormat* of_key = in.format->of_next_input();
        PickedValue::Holds holds;
        StoredValue value, key;
        const Vector inputs[] = {value.as_vector(in.format), key.as_vector(of_key)};
        if (!PickedValue::read(holds, value, in)) return MALFORMED;
        if (holds && !key.read_nullable(in, of_key)) return MALFORMED;
        return state && holds ? state->add(inputs, 0, scope) : FINE;
    }
};

// The best rows so far, in a heap with the worst of them on top. Of ties, the earlier is better.
template <class Key>
struct BestRows {
    static constexpr bool GROWS = true;
    struct Row {
        NullableKey<Key> key;
        Cell value;
        uint64_t morsel;
        uint64_t arrival : 63;
        uint64_t is_valid : 1;
    };
    Row* rows;
    uint32_t count, capacity;
    uint64_t arrivals;

    static auto better(const Ranking& ranking) {
        return [&ranking](const Row& a, const Row& b) {
            if (b.key.beats(a.key, ranking)) return false;
            if (a.key.beats(b.key, ranking)) return true;
            return a.morsel != b.morsel ? a.morsel < b.morsel : a.arrival < b.arrival;
        };
    }
    bool wants(const Row& row, const Ranking& ranking) const {
        return count < ranking.limit || better(ranking)(row, rows[0]);
    }
    __attribute__((noinline)) int insert(const Row& row, const Scope& scope) {
        const Ranking& ranking = scope.options<Ranking>();
        if (count == ranking.limit) std::pop_heap(rows, rows + count--, better(ranking));
        if (count == capacity) {
            capacity = std::min(std::max(2 * capacity, 2u), ranking.limit);
            OLAP_TRY(relocate(rows, count, capacity, scope.heap));
        }
        rows[count++] = row;
        return std::push_heap(rows, rows + count, better(ranking)), FINE;
    }

    int add(const Vector* inputs, size_t at, const Scope& scope) {
        const Ranking& ranking = scope.options<Ranking>();
        const Vector& keys = inputs[ranking.key_input];
        Row row{NullableKey<Key>::at(keys, at),
                {},
                scope.morsel,
                arrivals++,
                is_valid(inputs, at)};
        if (!ranking.takes(inputs, at) || !wants(row, ranking)) return FINE;
        if (row.is_valid) row.value = cell_at(inputs[0], at);
        OLAP_TRY(keep(row.value, inputs[0], scope.heap));
        OLAP_TRY(keep(row.key.key, keys, scope.heap));
        return insert(row, scope);
    }
    int merge(const BestRows& other, const Scope& scope) {
        for (size_t i = 0; i < other.count; i++) {
            Row row = other.rows[i];
            row.arrival += arrivals;
            if (wants(row, scope.options<Ranking>())) OLAP_TRY(insert(row, scope));
        }
        return arrivals += other.arrivals, FINE;
    }
    int finish(Results& out, const Scope& scope) const {
        if (!count) return FINE;
        Row* sorted = out.scratch<Row>(count);
        if (!sorted) return -1;
        std::sort_heap(sorted, std::copy_n(rows, count, sorted), better(scope.options<Ranking>()));
        OLAP_TRY(out.begin_list(count));
        for (size_t i = 0; i < count; i++) out.append(sorted[i].value, sorted[i].is_valid);
        return FINE;
    }

    // Only for values that are their own keys.
    template <class Out>
    int write(Out& out, const Scope&) const {
        out.put(count);
        for (size_t i = 0; i < count; i++) write_cell(out, out.format, rows[i].value);
        return FINE;
    }
    static int read(BestRows* state, Reader& in, const Scope& scope) {
        return read_rows(state, in, scope, &StoredValue::read);
    }
};

// A uniform sample of numbers, for its quantiles: the rows that drew the best lots.
template <class Key>
struct Sample {
    static constexpr bool GROWS = true;
    using Drawn = BestRows<NarrowKey>;
    struct Options {
        Ranking ranking;
        uint64_t count;
        double quantiles[];
    };
    Drawn drawn;

    int add(const Vector* inputs, size_t at, const Scope& scope) {
        if (!is_valid(inputs, at)) return FINE;
        const Cell value = cell_at(inputs[0], at);
        const uint64_t place = hash_word(scope.morsel << 32 ^ drawn.arrivals) + at;
        const NarrowKey lot{hash_word(hash_word(place) + value.low)};
        const Drawn::Row row{{lot, false}, value, scope.morsel, drawn.arrivals++, true};
        return drawn.wants(row, scope.options<Ranking>()) ? drawn.insert(row, scope) : FINE;
    }
    int merge(const Sample& other, const Scope& scope) { return drawn.merge(other.drawn, scope); }
    int finish(Results& out, const Scope& scope) const {
        if (!drawn.count) return FINE;
        const Options& options = scope.options<Options>();
        Vector one = out.values();
        Key* keys = out.scratch<Key>(drawn.count);
        if (!keys) return -1;
        for (size_t i = 0; i < drawn.count; i++)
            one.data = &drawn.rows[i].value, keys[i] = Key::at(one, 0);
        if (out.is_list()) OLAP_TRY(out.begin_list(options.count));
        for (size_t i = 0; i < options.count; i++) {
            Key* chosen = keys + continuous_position(options.quantiles[i], drawn.count).low;
            std::nth_element(keys, chosen, keys + drawn.count);
            out.put_or_append(chosen->cell(one.physical));
        }
        return FINE;
    }
};

inline AccumulatorLoops first_row_loops() { return RowLoops<PickByPlace<FIRST_ROW>>::all(); }
inline AccumulatorLoops last_row_loops() { return RowLoops<PickByPlace<LAST_ROW>>::all(); }
inline AccumulatorLoops first_value_loops() { return RowLoops<PickByPlace<FIRST_VALUE>>::all(); }
inline AccumulatorLoops last_value_loops() { return RowLoops<PickByPlace<LAST_VALUE>>::all(); }
inline AccumulatorLoops best_row_loops(Physical key) { return over_keys<PickByKey>(key); }
inline AccumulatorLoops best_rows_loops(Physical key) { return over_keys<BestRows>(key); }
inline AccumulatorLoops sample_loops(Physical input) {
    return input == INT128 ? RowLoops<Sample<WideKey>>::all() : RowLoops<Sample<NarrowKey>>::all();
}

}  // namespace olap::accumulators
