// Layers around any other accumulator, whose inputs are lists of that one's inputs: one feeds it
// all their elements, and one keeps a state of it for each key.
#pragma once

#include "indexed_entries.h"

namespace olap::accumulators {

// The parameters of a layer.
struct Layer {
    static constexpr size_t MOST_INPUTS = 6;
    AccumulatorLoops inner;
    uint64_t input_count;  // of the layer itself
    alignas(8) char inner_parameters[];

    static const Layer& of(const Setup* setup) {
        return *static_cast<const Layer*>(setup->parameters);
    }
    Setup inside(Setup setup) const { return setup.parameters = inner_parameters, setup; }
};

// The elements of one row's lists, as vectors.
struct Elements {
    Vector inputs[Layer::MOST_INPUTS];
    size_t count = 0;
    bool are_there = false;  // no list is NULL

    int read(const Vector* lists, size_t input_count, size_t row) {
        for (size_t i = 0; i < input_count; i++)
            if (!is_valid(lists + i, row)) return FINE;
        for (size_t i = 0; i < input_count; i++) {
            const auto [offset, length] = static_cast<const ListEntry*>(lists[i].data)[row];
            if (i && length != count) return UNEQUAL_LENGTHS;
            inputs[i] = *lists[i].children, count = length;
            inputs[i].constant = false;
            if (inputs[i].physical == STRING) inputs[i].code_count = 0;
            advance(inputs[i], offset);
        }
        return are_there = true, FINE;
    }
    void skip(size_t rows, size_t input_count) {
        for (size_t i = 0; i < input_count; i++) advance(inputs[i], rows);
        count -= rows;
    }

private:
    static void advance(Vector& vector, size_t rows) {
        vector.data = static_cast<char*>(vector.data) + rows * vector.width;
        if (vector.valid) vector.valid += rows;
    }
};

// Its states are those of the inner accumulator.
struct OverElements {
    static int add_row(char* state, const Vector* lists, size_t row, Heap* heap,
                       const Setup* setup) {
        const Layer& layer = Layer::of(setup);
        const Setup inside = layer.inside(*setup);
        Elements elements;
        OLAP_TRY(elements.read(lists, layer.input_count, row));
        if (!elements.count) return FINE;
        return layer.inner.add_to_one(state, elements.inputs, elements.count, heap, &inside);
    }
    static int add(const States* states, const Vector* lists, Heap* heap, const Setup* setup) {
        for (size_t i = 0; i < states->count; i++)
            OLAP_TRY(add_row(states->rows[i] + states->offset, lists, i, heap, setup));
        return FINE;
    }
    static int add_to_one(char* state, const Vector* lists, size_t count, Heap* heap,
                          const Setup* setup) {
        for (size_t i = 0; i < count; i++) OLAP_TRY(add_row(state, lists, i, heap, setup));
        return FINE;
    }

    // Passes a call on to the same loop of the inner accumulator.
    template <auto loop, class... Arguments>
    static int forward(Arguments... arguments, Heap* heap, const Setup* setup) {
        const Setup inside = Layer::of(setup).inside(*setup);
        return (Layer::of(setup).inner.*loop)(arguments..., heap, &inside);
    }

    static AccumulatorLoops around(AccumulatorLoops loops) {
        using All = AccumulatorLoops;
        loops.add = add, loops.add_to_one = add_to_one;
        loops.merge = forward<&All::merge, const States*, char* const*>;
        loops.finish = forward<&All::finish, const States*, Vector*>;
        if (!loops.serialize) return loops;
        loops.deserialize = forward<&All::deserialize, const States*, const Vector*>;
        loops.deserialize_to_one = forward<&All::deserialize_to_one, char*, const Vector*, size_t>;
        loops.serialize = forward<&All::serialize, const States*, Vector*>;
        return loops;
    }
};

// Its first input is a list of keys, and its result a map that is sorted by them. Its format is
// that of the key, then the inner accumulator's StateCheck, and then that one's format.
template <class Key>
struct StatesByKey {
    static constexpr bool GROWS = true;
    struct Entry {
        Key key;
        char* state;
    };
    IndexedEntries<Entry> table;
    bool has_rows;

    int add(const Vector* lists, size_t row, const Scope& scope) {
        constexpr size_t BATCH = 64;
        const Layer& layer = scope.options<Layer>();
        const Setup inside{layer.inner_parameters, nullptr, scope.morsel};
        Elements elements;
        OLAP_TRY(elements.read(lists, layer.input_count, row));
        has_rows |= elements.are_there;
        for (const Vector& keys = elements.inputs[0]; elements.count;) {
            char* found[BATCH];
            size_t size = 0;
            for (; size < std::min(BATCH, elements.count) && is_valid(&keys, size); size++)
                OLAP_TRY(state_of(found[size], Key::at(keys, size), keys, scope));
            const States states{found, 0, size};
            OLAP_TRY(layer.inner.add(&states, elements.inputs + 1, scope.heap, &inside));
            elements.skip(std::max(size, size_t{1}), layer.input_count);  // or past a NULL key
        }
        return FINE;
    }

    int merge(const StatesByKey& other, const Scope& scope) {
        const Layer& layer = scope.options<Layer>();
        const Setup inside{layer.inner_parameters, nullptr, scope.morsel};
        has_rows |= other.has_rows;
        for (size_t i = 0; i < other.table.size; i++) {
            char* own;
            const States one{&own, 0, 1};
            OLAP_TRY(state_of(own, other.table.entries[i].key, {}, scope));
            OLAP_TRY(layer.inner.merge(&one, &other.table.entries[i].state, scope.heap, &inside));
        }
        return FINE;
    }

    int finish(Results&, const Scope&) const { return FINE; }  // `finish_all` does it

    static int finish_all(const States* states, Vector* out, Heap* heap, const Setup* setup) {
        const auto at = [=](size_t i) -> const StatesByKey& {
            return state_at<StatesByKey>(states->rows[i], states->offset);
        };
        size_t total = 0, listed = 0;
        for (size_t i = 0; i < states->count; i++) total += at(i).table.size;
        char** inner = take_array<char*>(heap, total);
        if (!inner) return -1;
        Results results(out, states->count, heap);
        OLAP_TRY(results.reserve(total));
        for (; results.row < states->count; results.row++) {
            const auto& [table, has_rows] = at(results.row);
            if (!has_rows) continue;
            const Entry** order = table.sorted(results, setup->cancelled,
                                               [](auto* a, auto* b) { return a->key < b->key; });
            if (!order) return -1;
            OLAP_TRY(results.begin_list(table.size));
            for (size_t i = 0; i < table.size; i++) {
                results.append(order[i]->key.cell(results.values().physical));
                inner[listed++] = order[i]->state;
            }
        }
        const States finished{inner, 0, total};
        const Setup inside = Layer::of(setup).inside(*setup);
        if (!total) return FINE;
        return Layer::of(setup).inner.finish(&finished, out->children->children + 1, heap, &inside);
    }

    template <class Out>
    int write(Out& out, const Scope& scope) const {
        const Layer& layer = scope.options<Layer>();
        const Setup inside{layer.inner_parameters, inner_format(out.format)};
        out.put(uint8_t(has_rows)), out.put(table.size);
        for (const Entry* entry = table.entries; entry < table.entries + table.size; entry++) {
            String bytes;
            Vector written{&bytes};
            const States one{&entry->state, 0, 1};
            OLAP_TRY(layer.inner.serialize(&one, &written, scope.heap, &inside));
            write_cell(out, out.format, entry->key.cell(out.format->physical)), out.put(bytes);
        }
        return FINE;
    }

    static int read(StatesByKey* state, Reader& in, const Scope& scope) {
        uint8_t has_rows;
        uint32_t size;
        if (!in.get(has_rows) || !in.get(size) || has_rows > 1 || (size && !has_rows))
            return MALFORMED;
        if (state) state->has_rows |= has_rows;
        StoredValue key;
        for (String bytes; size--;) {
            if (!key.read(in, in.format) || !in.get(bytes)) return MALFORMED;
            const StateCheck check = load<StateCheck>(in.format->of_next_input());
            OLAP_TRY(state ? state->merge_stored(key, bytes, in.format, scope)
                           : check(&bytes, inner_format(in.format)));
        }
        return FINE;
    }

private:
    static const StateFormat* inner_format(const StateFormat* of_key) {
        const char* check = reinterpret_cast<const char*>(of_key->of_next_input());
        return reinterpret_cast<const StateFormat*>(check + sizeof(StateCheck));
    }

    int merge_stored(StoredValue& key, String bytes, const StateFormat* format,
                     const Scope& scope) {
        const Layer& layer = scope.options<Layer>();
        const Setup inside{layer.inner_parameters, inner_format(format), scope.morsel};
        const Vector keys = key.as_vector(format), stored{&bytes};
        char* own;
        OLAP_TRY(state_of(own, Key::at(keys, 0), keys, scope));
        return layer.inner.deserialize_to_one(own, &stored, 1, scope.heap, &inside);
    }

    int state_of(char*& out, Key key, const Vector& source, const Scope& scope) {
        if (const Entry* entry = table.find(key)) return out = entry->state, FINE;
        const size_t size = scope.options<Layer>().inner.state_size;
        if (!(out = take_array<char>(scope.heap, size))) return -1;
        std::memset(out, 0, size);
        OLAP_TRY(keep(key, source, scope.heap));
        return table.append({key, out}, scope.heap);
    }
};

inline AccumulatorLoops loops_over_elements(AccumulatorLoops inner) {
    return OverElements::around(inner);
}

inline AccumulatorLoops loops_by_key(AccumulatorLoops inner, Physical key) {
    AccumulatorLoops loops = over_keys<StatesByKey>(key);
    loops.finish = key == STRING                      ? StatesByKey<TextKey>::finish_all
                   : key == INT128 || key == INTERVAL ? StatesByKey<WideKey>::finish_all
                                                      : StatesByKey<NarrowKey>::finish_all;
    if (!inner.serialize) loops.serialize = nullptr;
    return loops;
}

}  // namespace olap::accumulators
