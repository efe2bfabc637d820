// The encodings of Parquet's pages. Each loop returns false on bytes that do not follow its own.
//
// Any may read, but makes no use of, up to `PADDING` bytes past its input.
#pragma once

#include <algorithm>
#include <iterator>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "cpu.h"
#include "parquet_header.h"

namespace olap::parquet {

constexpr size_t PADDING = 64;

// The `index`-th of the integers of `bits` bits, at most 64, that are packed from the lowest up.
inline uint64_t packed_at(const uint8_t* packed, size_t index, unsigned bits) {
    const size_t bit = index * bits;
    uint64_t value = load<uint64_t>(packed + bit / 8) >> bit % 8;
    if (bits > 56) value |= uint64_t(packed[bit / 8 + 8]) << 1 << (63 - bit % 8);
    return bits == 64 ? value : value & ((1ull << bits) - 1);
}

#if defined(__x86_64__)
// Eight values a step, each shuffled into a lane of its own. A lane holds any 25 bits.
OLAP_TARGET_AVX2 inline void unpack_eights(uint32_t* out, const uint8_t* packed, size_t steps,
                                           int bits) {
    const int half = bits / 2;  // the byte in which the fifth value starts
    const __m256i starts = _mm256_sub_epi32(
        _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(bits)),
        _mm256_setr_epi32(0, 0, 0, 0, 8 * half, 8 * half, 8 * half, 8 * half));
    const __m256i sources = _mm256_add_epi32(
        _mm256_mullo_epi32(_mm256_srli_epi32(starts, 3), _mm256_set1_epi32(0x01010101)),
        _mm256_set1_epi32(0x03020100));
    const __m256i shifts = _mm256_and_si256(starts, _mm256_set1_epi32(7));
    const __m256i mask = _mm256_set1_epi32((1 << bits) - 1);
    for (; steps; steps--, packed += bits, out += 8) {
        const __m256i halves = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(packed + half),
                                                   reinterpret_cast<const __m128i*>(packed));
        const __m256i lanes = _mm256_srlv_epi32(_mm256_shuffle_epi8(halves, sources), shifts);
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm256_and_si256(lanes, mask));
    }
}
#endif

inline void unpack(uint32_t* out, const uint8_t* packed, size_t first, size_t count, int bits) {
    size_t i = 0;
#if defined(__x86_64__)
    if (use_avx2 && bits <= 25) {
        for (; i < count && (first + i) % 8; i++) out[i] = packed_at(packed, first + i, bits);
        const size_t steps = (count - i) / 8;
        unpack_eights(out + i, packed + (first + i) / 8 * bits, steps, bits);
        i += 8 * steps;
    }
#endif
    for (; i < count; i++) out[i] = packed_at(packed, first + i, bits);
}

// Levels, dictionary codes and truths: runs that either repeat one integer or pack many.
struct Runs {
    Bytes in;
    unsigned bits;          // at most 32
    const uint8_t* packed;  // null in a run that repeats `value`
    uint32_t value;
    size_t done, length;    // of the run in hand
};

inline Runs runs_of(Bytes in, unsigned bits) { return {in, bits, nullptr, 0, 0, 0}; }

// Plain truths are packed like a run, but have no header.
inline Runs bits_of(Bytes in) { return {{in.end, in.end, false}, 1, in.at, 0, 0, 8 * in.left()}; }

inline bool enter_run(Runs* runs) {
    Bytes& in = runs->in;
    const uint64_t header = in.varint();
    if (header > UINT32_MAX) return false;
    runs->done = 0, runs->length = header >> 1;
    if (header & 1) {
        // Some writers leave out the padding of the last run.
        const size_t whole = runs->length * runs->bits, size = std::min(whole, in.left());
        runs->length = size == whole ? 8 * runs->length : 8 * size / runs->bits;
        runs->packed = in.split_off(size).at;
    } else {
        runs->packed = nullptr;
        runs->value = in.little_endian((runs->bits + 7) / 8);
    }
    return !in.has_failed;
}

// With no `out`, the values are skipped.
inline bool runs_loop(Runs* shared, uint32_t* out, size_t count) {
    Runs runs = *shared;
    for (size_t filled = 0; filled < count;) {
        if (runs.done == runs.length && !enter_run(&runs)) return false;
        const size_t step = std::min(count - filled, runs.length - runs.done);
        if (out && runs.packed) unpack(out + filled, runs.packed, runs.done, step, runs.bits);
        else if (out) std::fill_n(out + filled, step, runs.value);
        runs.done += step, filled += step;
    }
    return *shared = runs, true;
}

inline bool skip_runs(Runs* runs, size_t count) { return runs_loop(runs, nullptr, count); }

inline bool runs_below_loop(Runs* runs, uint32_t* out, size_t count, uint32_t limit) {
    if (!runs_loop(runs, out, count)) return false;
    uint32_t greatest = 0;
    for (size_t i = 0; i < count; i++) greatest = std::max(greatest, out[i]);
    return !count || greatest < limit;
}

// Every value must be below `limit`.
inline bool read_runs(Runs* runs, uint32_t* out, size_t count, uint32_t limit) {
    return best<runs_below_loop>()(runs, out, count, limit);
}

inline int64_t flags_loop(Runs* runs, uint8_t* out, size_t count) {
    uint32_t wide[1024];
    int64_t total = 0;
    for (size_t done = 0, step; done < count; done += step) {
        step = std::min(count - done, std::size(wide));
        if (!runs_below_loop(runs, wide, step, 2)) return -1;
        uint32_t ones = 0;
        for (size_t i = 0; i < step; i++) ones += wide[i];
        for (size_t i = 0; out && i < step; i++) out[done + i] = wide[i];
        total += ones;
    }
    return total;
}

// A byte for each of `count` bits, unless there is no `out`. Returns how many are set, or -1.
inline int64_t read_flags(Runs* runs, uint8_t* out, size_t count) {
    if (count && runs->done == runs->length && !enter_run(runs)) return -1;
    if (runs->packed || runs->value > 1 || runs->length - runs->done < count)
        return best<flags_loop>()(runs, out, count);
    if (out) std::memset(out, runs->value, count);
    runs->done += count;
    return runs->value * count;
}

// How many values a DELTA_BINARY_PACKED stream claims to hold.
inline uint64_t delta_count(Bytes in) { return in.varint(), in.varint(), in.varint(); }

// All `count` values of such a stream, which wrap around.
template <class T>
bool read_deltas(Bytes* bytes, T* out, size_t count) {
    Bytes in = *bytes;
    const uint64_t block = in.varint(), groups = in.varint();
    if (in.varint() != count || !groups || !block || block > UINT32_MAX) return false;
    if (block % groups || block / groups % 8) return false;
    const size_t group_size = block / groups;
    uint64_t value = in.zigzag();
    if (count) out[0] = T(value);
    for (size_t done = 1; done < count;) {
        const uint64_t least = in.zigzag();
        Bytes widths = in.split_off(groups);
        if (in.has_failed) return false;
        while (widths.left() && done < count) {
            const unsigned bits = widths.byte();
            const size_t step = std::min(group_size, count - done);
            if (bits > 64 || (step * bits + 7) / 8 > in.left()) return false;
            const uint8_t* packed = in.split_off(std::min(group_size / 8 * bits, in.left())).at;
            for (size_t i = 0; i < step; i++)
                out[done + i] = T(value += least + packed_at(packed, i, bits));
            done += step;
        }
    }
    return *bytes = in, !in.has_failed;
}

// The bytes of all strings that share `prefixes` with the ones before them, if there are any
// prefixes, and go on with `suffixes`, which must come to at most `stored`. Otherwise -1.
inline int64_t joined_size(const uint32_t* prefixes, const uint32_t* suffixes, size_t count,
                           size_t stored) {
    uint64_t total = 0, own = 0, length = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t shared = prefixes ? prefixes[i] : 0;
        own += suffixes[i];
        if (shared > length || own > stored) return -1;
        length = shared + suffixes[i];
        total += length;
    }
    return total;
}

// Write those strings plainly: each after its length, unless all must be `width` long.
inline bool join_strings(uint8_t* out, const uint32_t* prefixes, const uint32_t* suffixes,
                         size_t count, const uint8_t* stored, size_t width) {
    const uint8_t* previous = out;
    for (size_t i = 0; i < count; i++) {
        const uint32_t shared = prefixes ? prefixes[i] : 0, length = shared + suffixes[i];
        if (!width) store(out, length), out += 4;
        else if (length != width) return false;
        if (shared) std::memcpy(out, previous, shared);
        std::memcpy(out + shared, stored, suffixes[i]);
        previous = out, out += length, stored += suffixes[i];
    }
    return true;
}

inline void interleave_loop(uint8_t* __restrict out, const uint8_t* __restrict streams,
                            size_t count, size_t width) {
    const auto loop = [=](auto known) {
        for (size_t i = 0; i < count; i++)
            for (size_t byte = 0; byte < known; byte++)
                out[i * known + byte] = streams[byte * count + i];
    };
    if (width == 4) loop(std::integral_constant<size_t, 4>{});
    else if (width == 8) loop(std::integral_constant<size_t, 8>{});
    else loop(width);
}

// Undo BYTE_STREAM_SPLIT.
inline void interleave(uint8_t* out, const uint8_t* streams, size_t count, size_t width) {
    best<interleave_loop>()(out, streams, count, width);
}

}  // namespace olap::parquet
