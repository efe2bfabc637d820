// The checksum of ClickHouse's compressed frames: the 128-bit hash of CityHash 1.0.2.
#pragma once

#include "checksums.h"

namespace olap::checksums::city {

inline Pair seeded_below_128(const char* at, size_t size, uint64_t a, uint64_t b) {
    const auto scrambled = [](uint64_t word) { return folded(word * K1, 47) * K1; };
    uint64_t c, d;
    if (size <= 16) {
        a = scrambled(a);
        c = b * K1 + up_to_16(at, size);
        d = folded(a + (size >= 8 ? word_at(at) : c), 47);
    } else {
        c = of_two(word_at(at + size - 8) + K1, a);
        d = of_two(b + size, c + word_at(at + size - 16));
        a += d;
        for (size_t done = 0; done + 16 < size; done += 16) {
            b ^= a = (a ^ scrambled(word_at(at + done))) * K1;
            d ^= c = (c ^ scrambled(word_at(at + done + 8))) * K1;
        }
    }
    a = of_two(a, c), b = of_two(d, b);
    return {a ^ b, of_two(b, a)};
}

inline Pair seeded(const char* at, size_t size, uint64_t x, uint64_t y) {
    if (size < 128) return seeded_below_128(at, size, x, y);
    const uint64_t first = turn_right(y ^ K1, 49) * K1 + word_at(at), z = size * K1;
    const Pair v = {first, turn_right(first, 42) * K1 + word_at(at + 8)};
    const Pair w = {turn_right(y + z, 35) * K1 + x, turn_right(x + word_at(at + 88), 53) * K1};
    Mixer m = {x, y, z, v, w};
    for (; size >= 128; size -= 128, at += 128) m.add_64(at), m.add_64(at + 64);
    m.y += turn_right(m.w.first, 37) * K0 + m.z;
    m.x += turn_right(m.v.first + m.z, 49) * K0;
    // The rest is taken from its end, and its last piece reaches back into what has been added.
    for (const char* piece = at + size; piece > at;) {
        piece -= 32;
        m.y = turn_right(m.y - m.x, 42) * K0 + m.v.second;
        m.w.first += word_at(piece + 16);
        m.x = turn_right(m.x, 49) * K0 + m.w.first;
        m.w.first += m.v.first;
        m.v = of_32(piece, m.v.first, m.v.second);
    }
    x = of_two(m.x, m.v.first), y = of_two(m.y, m.w.first);
    return {of_two(x + m.v.second, m.w.second) + y, of_two(x + m.w.second, y + m.v.second)};
}

inline Pair of_frame(const char* at, size_t size) {
    if (size >= 16) return seeded(at + 16, size - 16, word_at(at) ^ K3, word_at(at + 8));
    if (size >= 8) return seeded(at, 0, word_at(at) ^ size * K0, word_at(at + size - 8) ^ K1);
    return seeded(at, size, K0, K1);
}

}  // namespace olap::checksums::city
