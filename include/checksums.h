// Published hashes of bytes that are not cryptographic. Users store them, so none may change.
#pragma once

#include <initializer_list>
#include <utility>

#include "vector.h"

namespace olap::checksums {

template <class T>
T turn_left(T word, int bits) { return word << bits | word >> (8 * sizeof(T) - bits); }
inline uint64_t turn_right(uint64_t word, int bits) { return turn_left(word, 64 - bits); }
inline uint64_t word_at(const char* at) { return load<uint64_t>(at); }
inline uint64_t folded(uint64_t word, int bits) { return word ^ word >> bits; }

// Eight bytes a step: `after[n][b]` is the remainder of the byte b followed by n zeros.
struct CrcTables {
    uint32_t after[8][256];

    CrcTables() {
        for (uint32_t byte = 0; byte < 256; byte++) {
            uint32_t rest = byte;
            for (auto& table : after) {
                for (int bit = 0; bit < 8; bit++) rest = rest >> 1 ^ (rest & 1 ? 0xEDB88320 : 0);
                table[byte] = rest;
            }
        }
    }
};
inline const CrcTables CRC;

inline uint64_t crc32(const char* at, size_t size) {
    uint32_t rest = ~0u;
    for (; size >= 8; size -= 8, at += 8) {
        const uint64_t word = word_at(at) ^ rest;
        rest = 0;
        for (int i = 0; i < 8; i++) rest ^= CRC.after[7 - i][uint8_t(word >> 8 * i)];
    }
    for (; size; size--) rest = CRC.after[0][uint8_t(rest ^ *at++)] ^ rest >> 8;
    return ~rest;
}

inline uint64_t xx32(const char* at, size_t size) {
    constexpr uint32_t P1 = 2654435761, P2 = 2246822519, P3 = 3266489917, P4 = 668265263;
    constexpr uint32_t P5 = 374761393;
    const char* end = at + size;
    uint32_t hash = P5;
    if (size >= 16) {
        uint32_t lanes[4] = {P1 + P2, P2, 0, 0 - P1};
        while (end - at >= 16)
            for (uint32_t& lane : lanes)
                lane = turn_left(lane + load<uint32_t>(at) * P2, 13) * P1, at += 4;
        hash = turn_left(lanes[0], 1) + turn_left(lanes[1], 7) + turn_left(lanes[2], 12) +
               turn_left(lanes[3], 18);
    }
    hash += size;
    for (; end - at >= 4; at += 4) hash = turn_left(hash + load<uint32_t>(at) * P3, 17) * P4;
    for (; at < end; at++) hash = turn_left(hash + uint8_t(*at) * P5, 11) * P1;
    hash = folded(hash, 15) * P2;
    hash = folded(hash, 13) * P3;
    return folded(hash, 16);
}

inline uint64_t xx64(const char* at, size_t size) {
    constexpr uint64_t P1 = 0x9E3779B185EBCA87, P2 = 0xC2B2AE3D27D4EB4F, P3 = 0x165667B19E3779F9;
    constexpr uint64_t P4 = 0x85EBCA77C2B2AE63, P5 = 0x27D4EB2F165667C5;
    const auto round = [](uint64_t lane, uint64_t word) {
        return turn_left(lane + word * P2, 31) * P1;
    };
    const char* end = at + size;
    uint64_t hash = P5;
    if (size >= 32) {
        uint64_t lanes[4] = {P1 + P2, P2, 0, 0 - P1};
        while (end - at >= 32)
            for (uint64_t& lane : lanes) lane = round(lane, word_at(at)), at += 8;
        hash = turn_left(lanes[0], 1) + turn_left(lanes[1], 7) + turn_left(lanes[2], 12) +
               turn_left(lanes[3], 18);
        for (uint64_t lane : lanes) hash = (hash ^ round(0, lane)) * P1 + P4;
    }
    hash += size;
    for (; end - at >= 8; at += 8) hash = turn_left(hash ^ round(0, word_at(at)), 27) * P1 + P4;
    if (end - at >= 4) hash = turn_left(hash ^ load<uint32_t>(at) * P1, 23) * P2 + P3, at += 4;
    for (; at < end; at++) hash = turn_left(hash ^ uint8_t(*at) * P5, 11) * P1;
    return folded(folded(folded(hash, 33) * P2, 29) * P3, 32);
}

// SipHash-2-4, with a key of zeros.
inline uint64_t sip64(const char* at, size_t size) {
    uint64_t a = 0x736F6D6570736575, b = 0x646F72616E646F6D;
    uint64_t c = 0x6C7967656E657261, d = 0x7465646279746573;
    const auto mix = [&](int rounds) {
        while (rounds--) {
            a += b, b = turn_left(b, 13) ^ a, a = turn_left(a, 32);
            c += d, d = turn_left(d, 16) ^ c;
            a += d, d = turn_left(d, 21) ^ a;
            c += b, b = turn_left(b, 17) ^ c, c = turn_left(c, 32);
        }
    };
    const auto absorb = [&](uint64_t word) { d ^= word, mix(2), a ^= word; };
    uint64_t last = uint64_t(size) << 56;
    for (; size >= 8; size -= 8, at += 8) absorb(word_at(at));
    for (size_t i = 0; i < size; i++) last |= uint64_t(uint8_t(at[i])) << 8 * i;
    absorb(last);
    c ^= 0xFF, mix(4);
    return a ^ b ^ c ^ d;
}

// CityHash 1.0.2, the release that ClickHouse keeps. Later ones give other values.
namespace city {

constexpr uint64_t K0 = 0xC3A5C85C97CB3127, K1 = 0xB492B66FBE98F273, K2 = 0x9AE16A3B2F90404F;
constexpr uint64_t K3 = 0xC949D7C7509E6557;
using Pair = std::pair<uint64_t, uint64_t>;

inline uint64_t of_two(uint64_t low, uint64_t high) {
    constexpr uint64_t FACTOR = 0x9DDFEA08EB382D69;
    return folded((high ^ folded((low ^ high) * FACTOR, 47)) * FACTOR, 47) * FACTOR;
}

inline uint64_t up_to_16(const char* at, size_t size) {
    if (size > 8) {
        const uint64_t last = word_at(at + size - 8);
        return of_two(word_at(at), turn_right(last + size, size)) ^ last;
    }
    if (size >= 4) return of_two(size + 8ull * load<uint32_t>(at), load<uint32_t>(at + size - 4));
    if (!size) return K2;
    const uint64_t front = uint8_t(at[0]) + 256 * uint8_t(at[size / 2]);
    return folded(front * K2 ^ (size + 4 * uint8_t(at[size - 1])) * K3, 47) * K2;
}

inline uint64_t up_to_32(const char* at, size_t size) {
    const uint64_t a = word_at(at) * K1, b = word_at(at + 8);
    const uint64_t c = word_at(at + size - 8) * K2, d = word_at(at + size - 16) * K0;
    return of_two(turn_right(a - b, 43) + turn_right(c, 30) + d,
                  a + turn_right(b ^ K3, 20) - c + size);
}

inline uint64_t up_to_64(const char* at, size_t size) {
    const auto half = [](const char* words, uint64_t seed) -> Pair {
        const uint64_t one = seed + word_at(words), two = one + word_at(words + 8);
        const uint64_t three = two + word_at(words + 16), last = word_at(words + 24);
        return {three + last, turn_right(one + last, 52) + turn_right(one, 37) +
                                  turn_right(two, 7) + turn_right(three, 31)};
    };
    const Pair front = half(at, (size + word_at(at + size - 16)) * K0);
    const Pair back = half(at + size - 32, word_at(at + 16));
    const uint64_t both = (front.first + back.second) * K2 + (back.first + front.second) * K0;
    return folded(folded(both, 47) * K0 + front.second, 47) * K2;
}

inline Pair of_32(const char* at, uint64_t a, uint64_t b) {
    const uint64_t start = a + word_at(at), sum = start + word_at(at + 8) + word_at(at + 16);
    const uint64_t last = word_at(at + 24);
    return {sum + last, turn_right(b + start + last, 21) + turn_right(sum, 44) + start};
}

struct Mixer {
    uint64_t x, y, z;
    Pair v, w;

    void add_64(const char* at) {
        x = turn_right(x + y + v.first + word_at(at + 16), 37) * K1 ^ w.second;
        y = turn_right(y + v.second + word_at(at + 48), 42) * K1 ^ v.first;
        z = turn_right(z ^ w.first, 33);
        v = of_32(at, v.second * K1, x + w.first);
        w = of_32(at + 32, z + w.second, y);
        std::swap(z, x);
    }
};

inline uint64_t of_long(const char* at, size_t size) {
    const char* end = at + size;
    const uint64_t y = word_at(end - 16) ^ K1;
    const Pair v = of_32(end - 64, size, y), w = of_32(end - 32, size * K1, K0);
    const uint64_t z = (word_at(end - 56) ^ K0) + folded(v.second, 47) * K1;
    Mixer m = {turn_right(z + word_at(at), 39) * K1, turn_right(y, 33) * K1, z, v, w};
    for (; end - at > 64; at += 64) m.add_64(at);
    return of_two(of_two(m.v.first, m.w.first) + folded(m.y, 47) * K1 + m.z,
                  of_two(m.v.second, m.w.second) + m.x);
}

}  // namespace city

inline uint64_t city64(const char* at, size_t size) {
    if (size <= 32) return size <= 16 ? city::up_to_16(at, size) : city::up_to_32(at, size);
    return size <= 64 ? city::up_to_64(at, size) : city::of_long(at, size);
}

// MurmurHash3's last step, and Thomas Wang's 64-to-32-bit hash, each with ClickHouse's salt.
inline uint64_t of_integer64(uint64_t key) {
    key = folded(key ^ 0x4CF2D2BAAE6DA887, 33) * 0xFF51AFD7ED558CCD;
    return folded(folded(key, 33) * 0xC4CEB9FE1A85EC53, 33);
}

inline uint64_t of_integer32(uint64_t key) {
    key ^= 0x75D9543DE018BF45;
    key = ~key + (key << 18);
    key = (key ^ turn_right(key, 31)) * 21;
    key = (key ^ turn_right(key, 11)) * 65;
    return uint32_t(key ^ turn_right(key, 22));
}

}  // namespace olap::checksums
