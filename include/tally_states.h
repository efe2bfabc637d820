// The states that count how often each value comes, or each bin of values.
#pragma once

#include "indexed_entries.h"
#include "quantile_positions.h"

namespace olap::accumulators {

// A month equals thirty days, but whichever came first is given back.
struct IntervalKey {
    Interval interval;

    static IntervalKey at(const Vector& vector, size_t row) {
        return {static_cast<const Interval*>(vector.data)[row]};
    }
    Cell cell(Physical) const { return load<Cell>(&interval); }
    WideKey length() const { return WideKey::of_interval(interval); }
    bool operator<(const IntervalKey& other) const { return length() < other.length(); }
    bool operator==(const IntervalKey& other) const { return length() == other.length(); }
};

inline uint64_t hash_of(const IntervalKey& key) { return hash_of(key.length()); }

struct TallyOptions {
    enum Summary : uint8_t {
        COMMONEST, ENTROPY, HISTOGRAM, COMMONEST_FEW, FIRST_FEW, QUANTILES, TIMING_QUANTILES,
    };
    Summary summary;
    bool is_weighted;      // a second input, a BIGINT, says how often each value counts
    uint32_t few;          // how many values or quantiles the result has
    uint32_t most_values;  // a power of two at which the rarer half is forgotten; 0 for never
    double quantiles[];
};

template <class Key>
struct Counted {
    Key key;
    int64_t count;
    uint64_t morsel;  // the first that had it
};

template <class Key>
struct Tally : IndexedEntries<Counted<Key>> {
    static constexpr bool GROWS = true;
    using Entry = Counted<Key>;
    using Table = IndexedEntries<Entry>;
    using Table::capacity, Table::entries, Table::size;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        int64_t weight = 1;
        if (scope.options<TallyOptions>().is_weighted)
            weight = is_valid(inputs + 1, row) ? cell_at(inputs[1], row).low : 0;
        if (!is_valid(inputs, row) || weight < 1) return FINE;
        return count_in({Key::at(inputs[0], row), weight, scope.morsel}, inputs[0], scope);
    }
    int merge(const Tally& other, const Scope& scope) {
        for (size_t i = 0; i < other.size; i++) OLAP_TRY(count_in(other.entries[i], {}, scope));
        return FINE;
    }

    int finish(Results& out, const Scope& scope) const {
        const TallyOptions& options = scope.options<TallyOptions>();
        const TallyOptions::Summary summary = options.summary;
        const Physical physical = out.values().physical;
        if (summary == TallyOptions::ENTROPY) return out.put_number(entropy());
        if (!size) return FINE;
        if (summary == TallyOptions::COMMONEST)
            return out.put(std::min_element(entries, entries + size, commoner)->key.cell(physical));
        const Entry** sorted = Table::sorted(out, scope.cancelled, [=](auto* a, auto* b) {
            if (summary == TallyOptions::COMMONEST_FEW)
                return commoner(*a, *b) || (!commoner(*b, *a) && a < b);
            if (summary != TallyOptions::FIRST_FEW) return a->key < b->key;
            return a->morsel != b->morsel ? a->morsel < b->morsel : a < b;
        });
        if (!sorted) return -1;
        if (summary >= TallyOptions::QUANTILES) return put_quantiles(out, sorted, options);
        const size_t length = std::min(size, options.few);
        OLAP_TRY(out.begin_list(length));
        for (size_t i = 0; i < length; i++)
            if (out.is_map()) out.append_entry(sorted[i]->key.cell(physical), sorted[i]->count);
            else out.append(sorted[i]->key.cell(physical));
        return FINE;
    }

    template <class Out>
    int write(Out& out, const Scope&) const {
        out.put(size);
        for (const Entry* entry = entries; entry < entries + size; entry++)
            write_cell(out, out.format, entry->key.cell(out.format->physical)),
                out.put(entry->count);
        return FINE;
    }
    static int read(Tally* state, Reader& in, const Scope& scope) {
        uint32_t size;
        int64_t count;
        StoredValue value;
        const Vector input = value.as_vector(in.format);
        if (!in.get(size)) return MALFORMED;
        while (size--) {
            if (!value.read(in, in.format) || !in.get(count) || count < 1) return MALFORMED;
            if (state)
                OLAP_TRY(state->count_in({Key::at(input, 0), count, scope.morsel}, input, scope));
        }
        return FINE;
    }

private:
    static bool commoner(const Entry& a, const Entry& b) {
        return a.count != b.count ? a.count > b.count : a.morsel < b.morsel;
    }

    double entropy() const {
        double total = 0, bits = 0;
        for (size_t i = 0; i < size; i++) total += entries[i].count;
        for (size_t i = 0; i < size; i++)
            bits += entries[i].count / total * std::log2(total / entries[i].count);
        return bits;
    }

    int put_quantiles(Results& out, const Entry** sorted, const TallyOptions& options) const {
        // Up to this many timings, ClickHouse picks among them as `quantileExact` does.
        constexpr size_t FEW_TIMINGS = 5670;
        int64_t total = 0;
        for (size_t i = 0; i < size; i++)
            if (__builtin_add_overflow(total, entries[i].count, &total)) return SUM_OVERFLOW;
        const bool are_few = options.summary == TallyOptions::TIMING_QUANTILES &&
                             size_t(total) <= FEW_TIMINGS;
        if (out.is_list()) OLAP_TRY(out.begin_list(options.few));
        for (size_t i = 0; i < options.few; i++) {
            const double share = options.quantiles[i];
            const size_t needed =
                are_few ? floored_position(share, total) + 1 : size_t(std::ceil(share * total));
            size_t at = 0;
            for (size_t seen = 0; at + 1 < size && (seen += sorted[at]->count) < needed;) at++;
            out.put_or_append(sorted[at]->key.cell(out.values().physical));
        }
        return FINE;
    }

    int count_in(const Entry& arrival, const Vector& source, const Scope& scope) {
        Entry* entry = Table::find(arrival.key);
        if (!entry) return insert(arrival, source, scope);
        entry->morsel = std::min(entry->morsel, arrival.morsel);
        return __builtin_add_overflow(entry->count, arrival.count, &entry->count) ? SUM_OVERFLOW
                                                                                  : FINE;
    }

    __attribute__((noinline)) int insert(Entry arrival, const Vector& source, const Scope& scope) {
        const TallyOptions& options = scope.options<TallyOptions>();
        if (options.summary == TallyOptions::FIRST_FEW && size == options.few) return FINE;
        OLAP_TRY(keep(arrival.key, source, scope.heap));
        if (size && size == options.most_values) forget_rarer_half();
        return Table::append(arrival, scope.heap);
    }

    // Misra and Gries: all lose the middle count, so that a late value can catch up.
    void forget_rarer_half() {
        size /= 2;
        std::nth_element(entries, entries + size, entries + capacity, commoner);
        const int64_t lost = entries[size].count;
        const auto is_gone = [=](const Entry& entry) { return entry.count <= lost; };
        size = std::remove_if(entries, entries + size, is_gone) - entries;
        for (size_t i = 0; i < size; i++) entries[i].count -= lost;
        Table::reindex();
    }
};

// Its inputs are a value, a list of bins, and the key under which the values of no bin are shown,
// if their type has one. The first row of a group gives the bins. The parameter says whether a bin
// holds only its own value, or all from the bin before it.
template <class Key>
struct Bins {
    static constexpr bool GROWS = true;
    Key* bounds;       // ascending, and then the key of the others
    uint64_t* counts;  // for each of those
    uint32_t size;
    bool shows_others;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        if (!is_valid(inputs, row)) return FINE;
        if (!counts) OLAP_TRY(take_bins(inputs[1], inputs[2], row, scope.heap));
        const Key key = Key::at(inputs[0], row);
        const size_t bin = std::lower_bound(bounds, bounds + size, key) - bounds;
        const bool misses = scope.options<bool>() && bin < size && !(bounds[bin] == key);
        return counts[misses ? size : bin]++, FINE;
    }
    int merge(const Bins& other, const Scope& scope) {
        if (!other.counts) return FINE;
        if (!counts) return *this = other, relocate(counts, size + 1, size + 1, scope.heap);
        if (!std::equal(bounds, bounds + size, other.bounds, other.bounds + other.size))
            return DIFFERENT_BINS;
        for (size_t i = 0; i <= size; i++) counts[i] += other.counts[i];
        return FINE;
    }
    int finish(Results& out, const Scope&) const {
        if (!counts) return FINE;
        const size_t length = size + (shows_others && counts[size]);
        if (length > size && std::binary_search(bounds, bounds + size, bounds[size]))
            return BIN_OF_OTHERS;
        OLAP_TRY(out.begin_list(length));
        for (size_t i = 0; i < length; i++)
            out.append_entry(bounds[i].cell(out.values().physical), counts[i]);
        return FINE;
    }

private:
    __attribute__((noinline)) int take_bins(const Vector& lists, const Vector& others, size_t row,
                                            Heap* heap) {
        if (!is_valid(&lists, row)) return NULL_BIN;
        const auto [offset, length] = static_cast<const ListEntry*>(lists.data)[row];
        if (!(bounds = take_array<Key>(heap, size_t{length} + 1))) return -1;
        for (size_t i = 0; i < length; i++) {
            if (!is_valid(lists.children, offset + i)) return NULL_BIN;
            bounds[i] = Key::at(*lists.children, offset + i);
            OLAP_TRY(keep(bounds[i], *lists.children, heap));
        }
        std::sort(bounds, bounds + length);
        size = std::unique(bounds, bounds + length) - bounds;
        shows_others = is_valid(&others, row);
        bounds[size] = shows_others ? Key::at(others, row) : Key{};
        OLAP_TRY(keep(bounds[size], others, heap));
        if (!(counts = take_array<uint64_t>(heap, size + 1))) return -1;
        return std::fill_n(counts, size + 1, 0), FINE;
    }
};

template <template <class> class State>
AccumulatorLoops over_counted(Physical input) {
    return input == INTERVAL ? RowLoops<State<IntervalKey>>::all() : over_keys<State>(input);
}

inline AccumulatorLoops tally_loops(Physical input) { return over_counted<Tally>(input); }
inline AccumulatorLoops bin_loops(Physical input) { return over_counted<Bins>(input); }

}  // namespace olap::accumulators
