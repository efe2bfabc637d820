// MD5 (RFC 1321), SHA-1 and SHA-2 (FIPS 180-4). Each pads a message into blocks of 16 words.
#pragma once

#include <array>
#include <cmath>

#include "vector.h"

namespace olap::digests {

inline uint32_t rotate_left(uint32_t word, int bits) { return word << bits | word >> (32 - bits); }
inline uint32_t rotate_right(uint32_t word, int bits) { return rotate_left(word, 32 - bits); }
inline uint32_t fraction_bits(double value) { return (value - std::floor(value)) * 0x1p32; }

// The standards define their constants as the first bits of these fractions.
struct Constants {
    uint32_t sines[64], cube_roots[64], square_roots[8];

    Constants() {
        for (uint32_t i = 0, prime = 2; i < 64; prime++) {
            uint32_t divisor = 2;
            while (prime % divisor) divisor++;
            if (divisor < prime) continue;
            sines[i] = fraction_bits(std::fabs(std::sin(i + 1.0)));
            cube_roots[i] = fraction_bits(std::cbrt(prime));
            if (i < 8) square_roots[i] = fraction_bits(std::sqrt(prime));
            i++;
        }
    }
};
inline const Constants CONSTANTS;

struct Md5 {
    static constexpr bool is_big_endian = false;
    std::array<uint32_t, 4> state{0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476};

    std::array<uint32_t, 4> mixed(const uint32_t* words) const {
        constexpr int SHIFTS[4][4] = {
            {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
        constexpr int STRIDES[4] = {1, 5, 3, 7}, STARTS[4] = {0, 1, 5, 0};
        auto [a, b, c, d] = state;
#pragma GCC unroll 64
        for (int i = 0; i < 64; i++) {
            const int round = i / 16;
            const uint32_t choices[4] = {
                d ^ (b & (c ^ d)), c ^ (d & (b ^ c)), b ^ c ^ d, c ^ (b | ~d)};
            const uint32_t word = words[(STRIDES[round] * i + STARTS[round]) % 16];
            const uint32_t sum = a + CONSTANTS.sines[i] + word + choices[round];
            a = d, d = c, c = b, b += rotate_left(sum, SHIFTS[round][i % 4]);
        }
        return {a, b, c, d};
    }
};

struct Sha1 {
    static constexpr bool is_big_endian = true;
    std::array<uint32_t, 5> state{0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0};

    std::array<uint32_t, 5> mixed(uint32_t* w) const {
        constexpr uint32_t ADDENDS[4] = {0x5A827999, 0x6ED9EBA1, 0x8F1BBCDC, 0xCA62C1D6};
        auto [a, b, c, d, e] = state;
#pragma GCC unroll 80
        for (int i = 0; i < 80; i++) {
            uint32_t& word = w[i % 16];
            if (i >= 16)
                word = rotate_left(w[(i - 3) % 16] ^ w[(i - 8) % 16] ^ w[(i - 14) % 16] ^ word, 1);
            const uint32_t parity = b ^ c ^ d;
            const uint32_t choices[4] = {
                d ^ (b & (c ^ d)), parity, (b & c) | (d & (b | c)), parity};
            const uint32_t sum = rotate_left(a, 5) + choices[i / 20] + e + ADDENDS[i / 20] + word;
            e = d, d = c, c = rotate_left(b, 30), b = a, a = sum;
        }
        return {a, b, c, d, e};
    }
};

struct Sha256 {
    static constexpr bool is_big_endian = true;
    std::array<uint32_t, 8> state = load<std::array<uint32_t, 8>>(CONSTANTS.square_roots);

    std::array<uint32_t, 8> mixed(uint32_t* w) const {
        constexpr auto turn = rotate_right;
        auto [a, b, c, d, e, f, g, h] = state;
#pragma GCC unroll 16
        for (int i = 0; i < 64; i++) {
            uint32_t& word = w[i % 16];
            if (i >= 16) {
                const uint32_t early = w[(i - 15) % 16], late = w[(i - 2) % 16];
                word += (turn(early, 7) ^ turn(early, 18) ^ early >> 3) + w[(i - 7) % 16] +
                        (turn(late, 17) ^ turn(late, 19) ^ late >> 10);
            }
            const uint32_t first = h + (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) +
                                   (g ^ (e & (f ^ g))) + CONSTANTS.cube_roots[i] + word;
            const uint32_t second =
                (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & b) | (c & (a | b)));
            h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
        }
        return {a, b, c, d, e, f, g, h};
    }
};

// Its digest is the first 28 bytes.
struct Sha224 : Sha256 {
    Sha224() {
        state = {0xC1059ED8, 0x367CD507, 0x3070DD17, 0xF70E5939,
                 0xFFC00B31, 0x68581511, 0x64F98FA7, 0xBEFA4FA4};
    }
};

// Writes the digest, of at most 32 bytes, and returns its size.
template <class Algorithm>
size_t digest(uint8_t* out, const char* data, size_t size) {
    constexpr bool swaps = Algorithm::is_big_endian;
    Algorithm algorithm;
    const size_t whole = size / 64 * 64, padded = (size + 8) / 64 * 64 + 64;
    char tail[128] = {};
    std::memcpy(tail, data + whole, size - whole);
    tail[size - whole] = char(0x80);
    store<uint64_t>(tail + padded - whole - 8, swaps ? __builtin_bswap64(8 * size) : 8 * size);
    for (size_t at = 0; at < padded; at += 64) {
        uint32_t words[16];
        std::memcpy(words, at < whole ? data + at : tail + at - whole, 64);
        for (uint32_t& word : words) word = swaps ? __builtin_bswap32(word) : word;
        const auto mixed = algorithm.mixed(words);
        for (size_t i = 0; i < mixed.size(); i++) algorithm.state[i] += mixed[i];
    }
    for (uint32_t& word : algorithm.state) word = swaps ? __builtin_bswap32(word) : word;
    store(out, algorithm.state);
    return sizeof algorithm.state;
}

// SHA-512 and SHA-384, which differ in the first state. `constants` has its 8 words, and then the
// 80 of the rounds. Writes 64 bytes.
inline void sha512(uint8_t* out, const char* data, size_t size, const uint64_t* constants) {
    const auto turn = [](uint64_t word, int bits) { return word >> bits | word << (64 - bits); };
    auto state = load<std::array<uint64_t, 8>>(constants);
    const size_t whole = size / 128 * 128, padded = (size + 16) / 128 * 128 + 128;
    char tail[256] = {};
    std::memcpy(tail, data + whole, size - whole);
    tail[size - whole] = char(0x80);
    store<uint64_t>(tail + padded - whole - 8, __builtin_bswap64(8 * size));
    for (size_t at = 0; at < padded; at += 128) {
        uint64_t w[16];
        std::memcpy(w, at < whole ? data + at : tail + at - whole, 128);
        auto [a, b, c, d, e, f, g, h] = state;
        for (int i = 0; i < 80; i++) {
            uint64_t& word = w[i % 16];
            const uint64_t early = w[(i + 1) % 16], late = w[(i + 14) % 16];
            word = i < 16 ? __builtin_bswap64(word)
                          : word + (turn(early, 1) ^ turn(early, 8) ^ early >> 7) +
                                w[(i + 9) % 16] + (turn(late, 19) ^ turn(late, 61) ^ late >> 6);
            const uint64_t first = h + (turn(e, 14) ^ turn(e, 18) ^ turn(e, 41)) +
                                   (g ^ (e & (f ^ g))) + constants[8 + i] + word;
            const uint64_t second =
                (turn(a, 28) ^ turn(a, 34) ^ turn(a, 39)) + ((a & b) | (c & (a | b)));
            h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
        }
        const uint64_t mixed[8] = {a, b, c, d, e, f, g, h};
        for (int i = 0; i < 8; i++) state[i] += mixed[i];
    }
    for (uint64_t& word : state) word = __builtin_bswap64(word);
    store(out, state);
}

}  // namespace olap::digests
