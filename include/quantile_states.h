// The state of the exact quantiles, which is all of its values.
#pragma once

#include "quantile_positions.h"
#include "records.h"

namespace olap::accumulators {

// `std::nth_element`, but numbers are partitioned without a branch, which is mispredicted half of
// the time. Lopsided rounds, as equal values cause, leave the rest to the library.
template <class Key>
void select_nth(Key* begin, Key* nth, Key* end) {
    if constexpr (std::is_same_v<Key, NarrowKey>)
        for (int lopsided = 0; end - begin > 16 && lopsided < 3;) {
            const size_t size = end - begin;
            const Key a = begin[size / 4], b = begin[size / 2], c = end[-ptrdiff_t(size / 4)];
            const Key pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
            Key* split = begin;
            for (Key* at = begin; at < end; at++) {
                const Key key = *at;
                *at = *split, *split = key;
                split += key < pivot;
            }
            (nth < split ? end : begin) = split;
            lopsided += size_t(end - begin) > size - size / 16;
        }
    std::nth_element(begin, nth, end);
}

struct QuantileOptions {
    enum Method : uint8_t {
        DISCRETE, OF_REALS, OF_DECIMALS, OF_TICKS, FLOORED, FLOORED_WITH_LOW_MEDIAN, EXCLUSIVE,
    };
    Method method;
    bool deviation;  // the quantile of the distances from the quantile
    uint32_t count;
    double quantiles[];

    static Between position(Method method, double share, size_t count) {
        const auto exactly = [](size_t position) { return Between{position, position, 0}; };
        switch (method) {
            case DISCRETE: return exactly(discrete_position(share, count));
            case FLOORED: return exactly(floored_position(share, count));
            case FLOORED_WITH_LOW_MEDIAN:
                return exactly(share == 0.5 ? (count - 1) / 2 : floored_position(share, count));
            case EXCLUSIVE: return exclusive_position(share, count);
            default: return continuous_position(share, count);
        }
    }
};

template <class Key>
struct Quantiles {
    static constexpr bool GROWS = true;
    using Options = QuantileOptions;
    Records records;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        if (!is_valid(inputs, row)) return FINE;
        Key key = Key::at(inputs[0], row);
        OLAP_TRY(keep(key, inputs[0], scope.heap));
        char* record = records.append(sizeof(Key), 0, scope.heap);
        return record ? (store(record, key), FINE) : -1;
    }
    int merge(const Quantiles& other, const Scope& scope) {
        return records.merge(other.records, scope.heap);
    }

    int finish(Results& out, const Scope& scope) const {
        const Options& options = scope.options<Options>();
        const Physical physical = out.values().physical;
        const size_t count = records.bytes() / sizeof(Key);
        if (!count) return FINE;
        Key* keys = out.scratch<Key>(count);
        if (!keys) return -1;
        char* filled = reinterpret_cast<char*>(keys);
        records.visit(
            [&](const char* begin, const char* end) { filled = std::copy(begin, end, filled); });
        if (options.deviation) return put_deviation(out, keys, count, options.method);
        if (!out.is_list())
            return out.put(
                quantile(keys, count, options.quantiles[0], options.method).cell(physical));
        OLAP_TRY(out.begin_list(options.count));
        for (size_t i = 0; i < options.count; i++)
            out.append(quantile(keys, count, options.quantiles[i], options.method).cell(physical));
        return FINE;
    }

    template <class Out>
    int write(Out& out, const Scope&) const {
        out.put(uint32_t(records.bytes() / sizeof(Key)));
        records.visit([&](const char* at, const char* end) {
            for (; at < end; at += sizeof(Key))
                write_cell(out, out.format, load<Key>(at).cell(out.format->physical));
        });
        return FINE;
    }
    static int read(Quantiles* state, Reader& in, const Scope& scope) {
        return read_rows(state, in, scope, &StoredValue::read);
    }

private:
    static NarrowKey between(NarrowKey low, NarrowKey high, double share, Options::Method method) {
        if (method == Options::OF_REALS || method == Options::EXCLUSIVE)
            return NarrowKey::of_real(interpolate(low.real(), high.real(), share));
        const auto mix = method == Options::OF_TICKS ? interpolate_ticks : interpolate<int64_t>;
        return NarrowKey::of_integer(mix(low.integer(), high.integer(), share));
    }
    static WideKey between(WideKey low, WideKey high, double share, Options::Method) {
        return {interpolate<__int128>(low.value, high.value, share)};
    }
    static TextKey between(TextKey low, TextKey, double, Options::Method) { return low; }

    __attribute__((noinline)) static Key quantile(Key* keys, size_t count, double share,
                                                  Options::Method method) {
        const auto [low, high, fraction] = Options::position(method, share, count);
        select_nth(keys, keys + low, keys + count);
        if (low == high) return keys[low];
        const Key neighbour = low < high ? *std::min_element(keys + high, keys + count)
                                         : *std::max_element(keys, keys + low);
        return between(keys[low], neighbour, fraction, method);
    }

    static int put_deviation(Results& out, Key* keys, size_t count, Options::Method method) {
        const Physical physical = out.values().physical;
        const Key middle = quantile(keys, count, 0.5, method);
        for (size_t i = 0; i < count; i++) keys[i] = distance(keys[i], middle, physical);
        const Key deviation = quantile(keys, count, 0.5, method);
        if constexpr (std::is_same_v<Key, NarrowKey>)
            if (physical == INTERVAL) return out.put(WideKey{deviation.integer()}.cell(INTERVAL));
        return out.put(deviation.cell(physical));
    }

    // A distance too great for its type is held at the limit. It cannot be the middle one.
    static NarrowKey distance(NarrowKey a, NarrowKey b, Physical result) {
        if (result == FLOAT64) return NarrowKey::of_real(std::fabs(a.real() - b.real()));
        if (result == FLOAT32)
            return NarrowKey::of_real(std::fabs(float(a.real()) - float(b.real())));
        const uint64_t gap = a < b ? b.rank - a.rank : a.rank - b.rank;
        return NarrowKey::of_integer(std::min<uint64_t>(gap, INT64_MAX));
    }
    static WideKey distance(WideKey a, WideKey b, Physical) {
        const uint128 most = ~uint128(0) >> 1;
        const uint128 gap = a < b ? uint128(b.value) - a.value : uint128(a.value) - b.value;
        return {int128(gap < most ? gap : most)};
    }
    static TextKey distance(TextKey a, TextKey, Physical) { return a; }
};

inline AccumulatorLoops quantile_loops(Physical input) { return over_keys<Quantiles>(input); }

}  // namespace olap::accumulators
