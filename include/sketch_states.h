// The states of bounded size that estimate: a HyperLogLog, a t-digest and a random sample.
#pragma once

#include <utility>

#include "hashing.h"
#include "quantile_states.h"

namespace olap::accumulators {

// Counts distinct values. Up to MOST_HASHES hashes are kept, which is as good as exact; more go to
// registers, whose standard error is 1.04 over the root of their number.
template <int INDEX_BITS, uint32_t MOST_HASHES>
struct DistinctSketch {
    static constexpr bool GROWS = true;
    static constexpr int MOST_RANK = 64 - INDEX_BITS + 1;
    static constexpr uint32_t REGISTERS = 1 << INDEX_BITS;
    static_assert(MOST_HASHES < REGISTERS, "a stored count tells which it is");
    union {
        uint64_t* slots;  // a hash table, in which 0 is free
        uint8_t* registers;
    };
    uint32_t count, capacity;
    bool is_dense;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        return is_valid(inputs, row) ? insert(hash_at(inputs[0], row), scope.heap) : FINE;
    }
    // Rows are hashed a few at a time, so that their cache misses overlap.
    template <class StateOf>
    static int add_batches(const Vector& input, size_t count, Heap* heap, StateOf state_of) {
        constexpr size_t BATCH = 32;
        uint64_t hashes[BATCH];
        for (size_t start = 0; start < count; start += BATCH) {
            const size_t size = std::min(BATCH, count - start);
            hash_all(hashes, input, start, size);
            for (size_t i = 0; i < size; i++) state_of(start + i).prefetch(hashes[i]);
            for (size_t i = 0; i < size; i++)
                if (is_valid(&input, start + i))
                    OLAP_TRY(state_of(start + i).insert(hashes[i], heap));
        }
        return FINE;
    }
    int add_all(const Vector* inputs, size_t rows, const Scope& scope) {
        return add_batches(*inputs, rows, scope.heap, [&](size_t) -> auto& { return *this; });
    }
    static AccumulatorLoops loops() {
        AccumulatorLoops loops = RowLoops<DistinctSketch>::all();
        loops.add = [](const States* states, const Vector* input, Heap* heap, const Setup*) {
            return add_batches(*input, states->count, heap, [=](size_t i) -> auto& {
                return state_at<DistinctSketch>(states->rows[i], states->offset);
            });
        };
        return loops;
    }
    int merge(const DistinctSketch& other, const Scope& scope) {
        if (other.is_dense) return raise_to(other.registers, scope.heap);
        OLAP_TRY(reserve(other.count, scope.heap));
        for (size_t i = 0; i < other.capacity; i++)
            if (other.slots[i]) OLAP_TRY(insert(other.slots[i], scope.heap));
        return FINE;
    }
    int finish(Results& out, const Scope&) const {
        return out.put_number<int64_t>(is_dense ? std::min(std::round(estimate()), 0x1p62) : count);
    }

    template <class Out>
    int write(Out& out, const Scope&) const {
        out.put(is_dense ? REGISTERS : uint32_t{count});
        if (is_dense) return out.put_bytes(registers, REGISTERS), FINE;
        for (size_t i = 0; i < capacity; i++)
            if (slots[i]) out.put(slots[i]);
        return FINE;
    }
    static int read(DistinctSketch* state, Reader& in, const Scope& scope) {
        uint32_t size;
        if (!in.get(size) || (size > MOST_HASHES && size != REGISTERS)) return MALFORMED;
        if (size == REGISTERS) {
            if (in.left() < size || *std::max_element(in.at, in.at + size) > MOST_RANK)
                return MALFORMED;
            in.at += size;
            return state ? state->raise_to(in.at - size, scope.heap) : FINE;
        }
        if (state) OLAP_TRY(state->reserve(size, scope.heap));
        for (uint64_t hash; size--;) {
            if (!in.get(hash) || !hash) return MALFORMED;
            if (state) OLAP_TRY(state->insert(hash, scope.heap));
        }
        return FINE;
    }

private:
    // Stored states hold these hashes, so they can never change, as those of `hashing.h` may.
    static uint64_t mix(uint64_t word) {
        word += 0x9e3779b97f4a7c15;
        word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
        word = (word ^ word >> 27) * 0x94d049bb133111eb;
        return word ^ word >> 31;
    }
    static uint64_t hash_at(const Vector& input, size_t row) {
        if (input.width <= 8) return mix(NarrowKey::at(input, row).rank) | 1;
        const Cell cell = cell_at(input, row);
        const String text = load<String>(&cell);
        if (input.physical != STRING || text.length <= INLINE_LENGTH)
            return mix(mix(cell.low) ^ cell.high) | 1;
        uint64_t hash = mix(text.length);
        for (size_t at = 0; at + 8 < text.length; at += 8)
            hash = mix(hash ^ load<uint64_t>(text.pointer + at));
        return mix(hash ^ load<uint64_t>(text.pointer + text.length - 8)) | 1;
    }

    static void hash_all(uint64_t* out, const Vector& input, size_t start, size_t count) {
        if (input.physical != INT64 && input.physical != UINT64) {
            for (size_t i = 0; i < count; i++) out[i] = hash_at(input, start + i);
            return;
        }
        const uint64_t* words = static_cast<const uint64_t*>(input.data) + start;
        const uint64_t to_rank = input.physical == INT64 ? SIGN_BIT : 0;
        for (size_t i = 0; i < count; i++) out[i] = mix(words[i] ^ to_rank) | 1;
    }

    void prefetch(uint64_t hash) const {
        if (capacity && !is_dense) __builtin_prefetch(slots + (hash >> 32 & (capacity - 1)));
    }

    uint64_t& slot_of(uint64_t hash) const {
        size_t place = hash >> 32 & (capacity - 1);
        while (slots[place] && slots[place] != hash) place = (place + 1) & (capacity - 1);
        return slots[place];
    }

    int insert(uint64_t hash, Heap* heap) {
        if (is_dense) {
            uint8_t& rank = registers[hash >> (64 - INDEX_BITS)];
            return rank = std::max<uint8_t>(
                       rank, __builtin_clzll(hash << INDEX_BITS | 1 << (INDEX_BITS - 1)) + 1),
                   FINE;
        }
        return capacity && slot_of(hash) ? FINE : insert_new(hash, heap);
    }

    __attribute__((noinline)) int insert_new(uint64_t hash, Heap* heap) {
        if (2 * count < capacity) return slot_of(hash) = hash, count++, FINE;
        OLAP_TRY(count == MOST_HASHES ? move_to_registers(heap)
                                      : move_to(std::max(2 * capacity, 4u), false, heap));
        return insert(hash, heap);
    }

    // Hashes come in the order of their slots, and would pile up in a table that still grows.
    int reserve(size_t wanted, Heap* heap) {
        if (is_dense || 2 * wanted <= capacity) return FINE;
        size_t words = 4;
        while (words < 2 * wanted) words *= 2;
        return move_to(words, false, heap);
    }

    int move_to_registers(Heap* heap) { return move_to(REGISTERS / sizeof(uint64_t), true, heap); }
    int move_to(size_t words, bool dense, Heap* heap) {
        const DistinctSketch old = *this;
        if (!(slots = take_array<uint64_t>(heap, words))) return -1;
        std::fill_n(slots, words, 0), count = 0, capacity = words, is_dense = dense;
        return merge(old, {heap});
    }

    int raise_to(const uint8_t* ranks, Heap* heap) {
        if (!is_dense) OLAP_TRY(move_to_registers(heap));
        uint8_t* __restrict own = registers;
        for (size_t i = 0; i < REGISTERS; i++) own[i] = std::max(own[i], ranks[i]);
        return FINE;
    }

    // Ertl's estimator, which needs no tables of corrections for small counts.
    double estimate() const {
        double with_rank[MOST_RANK + 1] = {}, sum = 0;
        for (size_t i = 0; i < REGISTERS; i++) with_rank[registers[i]]++;
        for (int rank = MOST_RANK; rank >= 1; rank--) sum = (sum + with_rank[rank]) / 2;
        double power = with_rank[0] / REGISTERS, series = power;
        for (double weight = 1, before = -1; series != before; weight *= 2)
            before = series, power *= power, series += power * weight;
        return REGISTERS / (2 * std::log(2)) * REGISTERS / (sum + REGISTERS * series);
    }
};

// How the states that hold doubles give quantiles of their input's type.
struct EstimateOptions {
    int128 low, high;  // of an integer result, past which a double may have been rounded
    uint32_t count;
    bool is_weighted;  // a second input, a BIGINT, says how often each value counts
    bool takes_steps;  // nothing lies between two values that came once, and fractions are cut off
    double quantiles[];

    Cell as_cell(double value, Physical physical) const {
        if (physical >= FLOAT32) return NarrowKey::of_real(value).cell(physical);
        if (!(value > double(low))) return load<Cell>(&low);
        if (value >= double(high)) return load<Cell>(&high);
        return WideKey{int128(takes_steps ? value : std::nearbyint(value))}.cell(INT128);
    }
};

inline double as_real(const Vector& input, size_t row) {
    if (input.physical == INT128) return WideKey::at(input, row).value;
    const NarrowKey key = NarrowKey::at(input, row);
    if (input.physical >= FLOAT32) return key.real();
    return INT8 <= input.physical && input.physical <= INT64 ? key.integer() : double(key.rank);
}

// Estimates quantiles from clusters of neighbouring values, which are smallest at both ends.
// Infinities and NaN are left out.
struct Digest {
    static constexpr bool GROWS = true;
    static constexpr uint32_t MOST_CLUSTERS = 4096;
    // No cluster has more than one part in so many of the values. Compressing leaves about three
    // times as many clusters.
    static constexpr double FINENESS = 600;
    using Options = EstimateOptions;
    struct Cluster {
        double mean, weight;
        bool operator<(const Cluster& other) const { return mean < other.mean; }
    };
    Cluster* clusters;
    uint32_t size, capacity;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        double weight = 1;
        if (scope.options<Options>().is_weighted)
            weight = is_valid(inputs + 1, row) ? as_real(inputs[1], row) : 0;
        if (!is_valid(inputs, row) || weight < 1) return FINE;
        const double value = as_real(inputs[0], row);
        return std::isfinite(value) ? insert({value, weight}, scope.heap) : FINE;
    }
    int merge(const Digest& other, const Scope& scope) {
        for (size_t i = 0; i < other.size; i++) OLAP_TRY(insert(other.clusters[i], scope.heap));
        return FINE;
    }
    int finish(Results& out, const Scope& scope) const {
        const Options& options = scope.options<Options>();
        if (!size) return FINE;
        Cluster* sorted = out.scratch<Cluster>(size);
        if (!sorted) return -1;
        const double total = sort(std::copy_n(clusters, size, sorted) - size, size);
        if (out.is_list()) OLAP_TRY(out.begin_list(options.count));
        for (size_t i = 0; i < options.count; i++) {
            const double value = value_at(sorted, options.quantiles[i] * total, options);
            out.put_or_append(options.as_cell(value, out.values().physical));
        }
        return FINE;
    }

    template <class Out>
    int write(Out& out, const Scope&) const {
        out.put(size);
        for (size_t i = 0; i < size; i++) out.put(clusters[i]);
        return FINE;
    }
    static int read(Digest* state, Reader& in, const Scope& scope) {
        const Shape& shape = in.format->shape;
        uint32_t size;
        if (!in.get(size)) return MALFORMED;
        for (Cluster cluster; size--;) {
            if (!in.get(cluster) || !std::isfinite(cluster.mean)) return MALFORMED;
            const bool fits =
                double(shape.low) <= cluster.mean && cluster.mean <= double(shape.high);
            if (!(fits || shape.form == Shape::OPAQUE)) return MALFORMED;
            if (!(1 <= cluster.weight && cluster.weight < 0x1p63)) return MALFORMED;
            if (state) OLAP_TRY(state->insert(cluster, scope.heap));
        }
        return FINE;
    }

private:
    static double towards(double from, double to, double share) {
        return std::clamp(from * (1 - share) + to * share, from, to);
    }

    static double sort(Cluster* clusters, size_t size) {
        double total = 0;
        for (size_t i = 0; i < size; i++) total += clusters[i].weight;
        return std::sort(clusters, clusters + size), total;
    }

    // A cluster's mean stands at the middle of its ranks.
    double value_at(const Cluster* sorted, double rank, const Options& options) const {
        const auto flat = [&](const Cluster& cluster) {
            return options.takes_steps && cluster.weight == 1 ? 0.5 : 0.0;
        };
        double centre = sorted[0].weight / 2;
        if (rank <= centre) return sorted[0].mean;
        for (size_t i = 1; i < size; i++) {
            const double step = (sorted[i - 1].weight + sorted[i].weight) / 2;
            const double left = centre + flat(sorted[i - 1]);
            const double right = centre + step - flat(sorted[i]);
            if (rank <= left) return sorted[i - 1].mean;
            if (rank <= right)
                return towards(sorted[i - 1].mean, sorted[i].mean, (rank - left) / (right - left));
            centre += step;
        }
        return sorted[size - 1].mean;
    }

    int insert(Cluster cluster, Heap* heap) {
        if (size == MOST_CLUSTERS) compress();
        if (size == capacity)
            OLAP_TRY(relocate(clusters, size, capacity = std::max(2 * size, 2u), heap));
        return clusters[size++] = cluster, FINE;
    }

    // The least and the greatest value stay alone.
    __attribute__((noinline)) void compress() {
        const double total = sort(clusters, size);
        double before = clusters[0].weight;
        size_t open = 1;
        for (size_t i = 2; i < size; i++) {
            Cluster& cluster = clusters[open];
            const double both = cluster.weight + clusters[i].weight;
            const double middle = (before + both / 2) / total, most = 2 * total / FINENESS;
            const bool is_small = both * both <= most * most * middle * (1 - middle);
            if (i + 1 < size && (is_small || open >= MOST_CLUSTERS / 2))
                cluster = {towards(cluster.mean, clusters[i].mean, clusters[i].weight / both),
                           both};
            else
                before += cluster.weight, clusters[++open] = clusters[i];
        }
        size = open + 1;
    }
};

// All numbers up to SIZE, and past that a uniform sample of them, for interpolated quantiles.
struct Reservoir {
    static constexpr bool GROWS = true;
    static constexpr uint32_t SIZE = 8192;
    NarrowKey* values;
    uint32_t capacity;
    uint64_t seen;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        if (!is_valid(inputs, row)) return FINE;
        if (seen < SIZE) return append(NarrowKey::of_real(as_real(inputs[0], row)), scope.heap);
        if (const size_t place = next_place(scope.morsel); place < SIZE)
            values[place] = NarrowKey::of_real(as_real(inputs[0], row));
        return FINE;
    }
    int merge(const Reservoir& other, const Scope& scope) {
        return absorb(other.seen, scope, [&](size_t i) { return other.values[i]; });
    }
    int finish(Results& out, const Scope& scope) const {
        const EstimateOptions& options = scope.options<EstimateOptions>();
        const size_t count = size();
        if (!count) return FINE;
        NarrowKey* keys = out.scratch<NarrowKey>(count);
        if (!keys) return -1;
        std::copy_n(values, count, keys);
        if (out.is_list()) OLAP_TRY(out.begin_list(options.count));
        for (size_t i = 0; i < options.count; i++) {
            const auto [low, high, fraction] = continuous_position(options.quantiles[i], count);
            select_nth(keys, keys + low, keys + count);
            const double above = std::min_element(keys + high, keys + count)->real();
            const double value = interpolate(keys[low].real(), above, fraction);
            out.put_or_append(options.as_cell(value, out.values().physical));
        }
        return FINE;
    }

    template <class Out>
    int write(Out& out, const Scope&) const {
        out.put(seen);
        for (size_t i = 0; i < size(); i++) out.put(values[i].real());
        return FINE;
    }
    static int read(Reservoir* state, Reader& in, const Scope& scope) {
        uint64_t seen;
        if (!in.get(seen) || seen >> 63) return MALFORMED;
        if (in.left() != std::min<uint64_t>(seen, SIZE) * sizeof(double)) return MALFORMED;
        const uint8_t* stored = std::exchange(in.at, in.end);
        if (!state) return FINE;
        return state->absorb(seen, scope, [&](size_t i) {
            return NarrowKey::of_real(load<double>(stored + i * sizeof(double)));
        });
    }

private:
    size_t size() const { return std::min<uint64_t>(seen, SIZE); }

    // A number below `bound`, which depends on nothing but the seed.
    static uint64_t draw(uint64_t seed, uint64_t bound) {
        return uint128(hash_word(hash_word(seed))) * bound >> 64;
    }
    // Counts a value that has no room. It replaces the one at this place, if there is one.
    size_t next_place(uint64_t salt) { return seen++, draw(seen ^ salt << 32, seen); }

    int append(NarrowKey value, Heap* heap) {
        if (seen == capacity)
            OLAP_TRY(relocate(values, seen, capacity = std::max(2 * capacity, 2u), heap));
        return values[seen++] = value, FINE;
    }

    // Take in another sample, which stands for `count` values.
    template <class ValueAt>
    int absorb(uint64_t count, const Scope& scope, ValueAt value_at) {
        if ((seen + count) >> 63) return SUM_OVERFLOW;
        if (count > SIZE && seen >= SIZE) {
            seen += count;
            for (size_t i = 0; i < SIZE; i++)
                if (draw(hash_word(seen) + i, seen) < count) values[i] = value_at(i);
            return FINE;
        }
        if (count <= SIZE) return add_each(count, scope, value_at);
        const Reservoir whole = *this;
        OLAP_TRY(relocate(values, 0, capacity = SIZE, scope.heap));
        for (size_t i = 0; i < SIZE; i++) values[i] = value_at(i);
        return seen = count, add_each(whole.seen, scope, [&](size_t i) { return whole.values[i]; });
    }
    template <class ValueAt>
    int add_each(size_t count, const Scope& scope, ValueAt value_at) {
        for (size_t i = 0; i < count; i++) {
            if (seen < SIZE) {
                OLAP_TRY(append(value_at(i), scope.heap));
            } else if (const size_t place = next_place(0); place < SIZE) {
                values[place] = value_at(i);
            }
        }
        return FINE;
    }
};

inline AccumulatorLoops small_sketch_loops() { return DistinctSketch<12, 256>::loops(); }
inline AccumulatorLoops large_sketch_loops() { return DistinctSketch<17, 65536>::loops(); }
inline AccumulatorLoops reservoir_loops() { return RowLoops<Reservoir>::all(); }
inline AccumulatorLoops digest_loops() { return RowLoops<Digest>::all(); }

}  // namespace olap::accumulators
