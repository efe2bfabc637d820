// Whether a string has any of several needles, in one pass over its bytes.
//
// The needles are dealt into eight buckets, and three bytes of each are its fingerprint. A table
// for each of the three gives the buckets that allow a byte there, so their AND names the few
// needles worth comparing. AVX2 first looks up the halves of 32 bytes at once, in tables of 16.
#pragma once

#include "search.h"

namespace olap::search {

constexpr size_t FINGERPRINT = 3, BUCKETS = 8, BLOCK = 32;

// A needle, and the pattern that a string with it must also fit, unless that is empty.
struct Sought {
    uint64_t offset, length, fingerprint_at, pattern_offset, pattern_length;
};

// The kernel's parameters. Then come the needles by bucket, those that are empty, and the bytes.
struct Needles {
    uint8_t by_byte[FINGERPRINT][256];
    uint8_t by_half[FINGERPRINT][2][16];
    uint64_t bucket_starts[BUCKETS + 1];
    uint64_t count;

    const Sought* sought() const { return reinterpret_cast<const Sought*>(this + 1); }
    const char* bytes() const { return reinterpret_cast<const char*>(sought() + count); }

    uint32_t buckets_at(const char* at) const {
        return by_byte[0][uint8_t(at[0])] & by_byte[1][uint8_t(at[1])] & by_byte[2][uint8_t(at[2])];
    }
};

typedef int (*Fits)(const String* string, const char* pattern, size_t length);

// Sieves: a bit for each of BLOCK places at which a fingerprint may begin.
struct ByteSieve {
    static uint32_t places(const Needles& needles, const char* at) {
        uint32_t found = 0;
        for (size_t i = 0; i < BLOCK; i++) found |= uint32_t(needles.buckets_at(at + i) != 0) << i;
        return found;
    }
};

#if defined(__x86_64__)
struct Avx2Sieve {
    OLAP_TARGET_AVX2 static __m256i look_up(const uint8_t* table, __m256i halves) {
        const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
        return _mm256_shuffle_epi8(
            _mm256_broadcastsi128_si256(entries), _mm256_and_si256(halves, _mm256_set1_epi8(15)));
    }
    OLAP_TARGET_AVX2 static uint32_t places(const Needles& needles, const char* at) {
        __m256i buckets = _mm256_set1_epi8(-1);
        for (size_t i = 0; i < FINGERPRINT; i++) {
            const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at + i));
            buckets &= look_up(needles.by_half[i][0], bytes) &
                       look_up(needles.by_half[i][1], _mm256_srli_epi16(bytes, 4));
        }
        return ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(buckets, _mm256_setzero_si256()));
    }
};
#else
using Avx2Sieve = ByteSieve;
#endif

class MultiSearch {
    const Needles& needles;
    const String* strings;
    const Fits fits;
    size_t* tried;  // for each needle, 1 + the last row that did not fit its pattern

    bool has_needle(uint32_t buckets, size_t row, const char* text, size_t place) {
        for (; buckets; buckets &= buckets - 1) {
            const uint64_t* starts = needles.bucket_starts + __builtin_ctz(buckets);
            for (size_t index = starts[0]; index < starts[1]; index++) {
                const Sought& each = needles.sought()[index];
                const size_t start = place - each.fingerprint_at;
                if (start > place || start + each.length > strings[row].length ||
                    std::memcmp(text + start, needles.bytes() + each.offset, each.length) ||
                    tried[index] == row + 1)
                    continue;
                if (fits_pattern(each, row)) return true;
                tried[index] = row + 1;
            }
        }
        return false;
    }

  public:
    MultiSearch(const Call* call, Fits fits, size_t* tried)
        : needles(*static_cast<const Needles*>(call->parameters)),
          strings(static_cast<const String*>(call->arguments[0].data)), fits(fits), tried(tried) {}

    bool fits_pattern(const Sought& each, size_t row) const {
        return !each.pattern_length ||
               fits(&strings[row], needles.bytes() + each.pattern_offset, each.pattern_length);
    }

    // The strings from `row` on lie end to end in [text, end).
    template <class Sieve>
    void search_run(uint8_t* out, size_t row, const char* text, const char* end) {
        char padded[BLOCK + FINGERPRINT - 1] = {};
        for (const char* at = text; at < end;) {
            const size_t left = end - at;
            const char* block = at;
            if (left < sizeof padded) block = static_cast<char*>(std::memcpy(padded, at, left));
            uint32_t places = Sieve::places(needles, block);
            if (left < BLOCK) places &= (1u << left) - 1;
            for (; __builtin_expect(places, 0); places &= places - 1) {
                const size_t lane = __builtin_ctz(places);
                while (text + strings[row].length <= at + lane) text += strings[row++].length;
                const uint32_t buckets = needles.buckets_at(block + lane);
                out[row] = out[row] || has_needle(buckets, row, text, at + lane - text);
            }
            at += left < BLOCK ? left : BLOCK;
            if (out[row] && text + strings[row].length > at) at = text + strings[row].length;
        }
    }
};

template <class Sieve>
int64_t has_any(Call* call, Fits fits) {
    const Needles& needles = *static_cast<const Needles*>(call->parameters);
    const String* strings = static_cast<const String*>(call->arguments[0].data);
    const size_t count = call->count, searched = needles.bucket_starts[BUCKETS];
    uint8_t* out = static_cast<uint8_t*>(std::memset(call->out->data, 0, count));
    void* tried = take(call->heap, searched * sizeof(size_t));
    if (!tried) return -1;
    MultiSearch search(
        call, fits, static_cast<size_t*>(std::memset(tried, 0, searched * sizeof(size_t))));
    for (size_t row = 0, next; searched && row < count; row = next) {
        const char *text = string_bytes(&strings[row]), *end = text + strings[row].length;
        for (next = row + 1; next < count; end += strings[next++].length)
            if (strings[next].length && string_bytes(&strings[next]) != end) break;
        search.search_run<Sieve>(out, row, text, end);
    }
    for (size_t index = searched; index < needles.count; index++)
        for (size_t row = 0; row < count; row++)
            out[row] = out[row] || search.fits_pattern(needles.sought()[index], row);
    return 0;
}

inline int64_t best_has_any(Call* call, Fits fits) {
    return use_avx2 ? Builds<has_any<Avx2Sieve>>::avx2(call, fits)
                    : Builds<has_any<ByteSieve>>::baseline(call, fits);
}

}  // namespace olap::search
