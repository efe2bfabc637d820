// The CRC-32 of a page. By tables alone it takes about as long as decompressing the page does.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "checksums.h"
#include "cpu.h"

namespace olap::parquet {

#if defined(__x86_64__)
// x to that power, modulo the CRC's polynomial, as a factor for bits that run from the lowest up.
constexpr int64_t power_of_x(int exponent) {
    uint32_t rest = 1u << 31;
    while (exponent--) rest = rest >> 1 ^ (rest & 1 ? 0xEDB88320 : 0);
    return int64_t{rest} << 1;
}

// Carry-less products move 64 bytes onto the next 64 and keep the remainder. The tables do the rest.
__attribute__((target("pclmul"))) inline uint32_t folded_crc(const char* at, size_t size) {
    constexpr int64_t LOW = power_of_x(512 + 32), HIGH = power_of_x(512 - 32);
    const __m128i factors = _mm_set_epi64x(HIGH, LOW), initial = _mm_cvtsi32_si128(-1);
    __m128i lanes[4];
    std::memcpy(lanes, at, 64);
    lanes[0] ^= initial;
    for (at += 64, size -= 64; size >= 64; at += 64, size -= 64)
        for (int i = 0; i < 4; i++)
            lanes[i] = _mm_clmulepi64_si128(lanes[i], factors, 0x00)
                ^ _mm_clmulepi64_si128(lanes[i], factors, 0x11)
                ^ _mm_loadu_si128(reinterpret_cast<const __m128i*>(at) + i);
    lanes[0] ^= initial;  // the tables will apply it again
    char rest[128];
    std::memcpy(rest, lanes, 64);
    std::memcpy(rest + 64, at, size);
    return checksums::crc32(rest, 64 + size);
}
#endif

inline uint32_t page_crc(const char* at, size_t size) {
#if defined(__x86_64__)
    if (size >= 64 && use_avx2 && __builtin_cpu_supports("pclmul")) return folded_crc(at, size);
#endif
    return checksums::crc32(at, size);
}

}  // namespace olap::parquet
