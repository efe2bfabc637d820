// The header of a Parquet page, in Thrift's compact protocol, from bytes that may hold anything.
#pragma once

#include "vector.h"

namespace olap::parquet {

// Bytes that are read from the front. Past the end they give zeros, and remember that they did.
struct Bytes {
    uint8_t* at;
    uint8_t* end;
    bool has_failed;

    size_t left() const { return end - at; }
    void fail() { at = end, has_failed = true; }
    void skip(uint64_t size) { size <= left() ? void(at += size) : fail(); }
    uint8_t byte() { return at < end ? *at++ : (fail(), 0); }

    uint64_t varint() {
        uint64_t value = 0;
        for (int shift = 0; shift < 64; shift += 7) {
            const uint8_t next = byte();
            value |= uint64_t(next & 0x7f) << shift;
            if (next < 0x80) return value;
        }
        return fail(), 0;
    }

    int64_t zigzag() {
        const uint64_t value = varint();
        return int64_t(value >> 1 ^ -(value & 1));
    }

    uint64_t little_endian(size_t size) {
        uint64_t value = 0;
        for (size_t i = 0; i < size; i++) value |= uint64_t(byte()) << 8 * i;
        return value;
    }

    Bytes split_off(uint64_t size) {
        uint8_t* start = at;
        skip(size);
        return {start, at, has_failed};
    }
};

enum PageType { DATA_PAGE = 0, DICTIONARY_PAGE = 2, DATA_PAGE_V2 = 3 };

enum Encoding {
    PLAIN_VALUES = 0, PLAIN_DICTIONARY = 2, RLE = 3, DELTA_BINARY_PACKED = 5,
    DELTA_LENGTH_BYTE_ARRAY = 6, DELTA_BYTE_ARRAY = 7, RLE_DICTIONARY = 8, BYTE_STREAM_SPLIT = 9,
};

// No number is negative. The sizes include the levels.
struct PageHeader {
    int64_t type = -1, size = -1, stored_size = -1, count = -1, encoding = -1;
    int64_t level_encoding = RLE;
    int64_t definitions_size = 0, repetitions_size = 0;  // of a second-version page
    uint32_t crc = 0;
    bool has_crc = false, is_compressed = true;
};

namespace thrift {

enum Code { YES = 1, NO, BYTE, I16, I32, I64, DOUBLE, BINARY, SEQUENCE, SET, MAP, RECORD, UUID };
constexpr int DEEPEST = 16;

// Call `visit(number, code)`, which must take the value, for each field of a struct.
template <class Visit>
void for_fields(Bytes& in, Visit visit) {
    uint16_t number = 0;
    while (const uint8_t header = in.byte()) {
        number = header >> 4 ? number + (header >> 4) : uint16_t(in.zigzag());
        visit(number, header & 15);
    }
}

inline void skip(Bytes& in, int code, int depth = 0) {
    // Outside a struct, a truth takes a byte.
    const auto skip_element = [&](int each) { skip(in, each <= NO ? BYTE : each, depth + 1); };
    if (depth > DEEPEST) return in.fail();
    switch (code) {
        case YES: case NO: return;
        case BYTE: return in.skip(1);
        case I16: case I32: case I64: return void(in.varint());
        case DOUBLE: return in.skip(8);
        case UUID: return in.skip(16);
        case BINARY: return in.skip(in.varint());
        case RECORD: return for_fields(in, [&](int, int each) { skip(in, each, depth + 1); });
        case SEQUENCE: case SET: {
            const uint8_t header = in.byte();
            uint64_t count = header >> 4 == 15 ? in.varint() : header >> 4;
            while (count-- && !in.has_failed) skip_element(header & 15);
            return;
        }
        case MAP: {
            uint64_t count = in.varint();
            const uint8_t codes = count ? in.byte() : 0;
            while (count-- && !in.has_failed) skip_element(codes >> 4), skip_element(codes & 15);
            return;
        }
        default: return in.fail();
    }
}

inline int64_t natural(Bytes& in, int code) {
    const int64_t value = in.zigzag();
    if (code != I32 || value < 0 || value > INT32_MAX) return in.fail(), 0;
    return value;
}

}  // namespace thrift

// Field numbers are those of parquet.thrift. Returns false if the header is malformed or cut short.
inline bool read_header(PageHeader* out, Bytes* bytes) {
    using namespace thrift;
    Bytes& in = *bytes;
    PageHeader& page = *out = PageHeader{};
    int64_t described = -1;
    const auto read_details = [&](int number, int code) {
        const bool is_second = described == DATA_PAGE_V2;
        if (number == 1) page.count = natural(in, code);
        else if (number == (is_second ? 4 : 2)) page.encoding = natural(in, code);
        else if (number == 3 && described == DATA_PAGE) page.level_encoding = natural(in, code);
        else if (number == 5 && is_second) page.definitions_size = natural(in, code);
        else if (number == 6 && is_second) page.repetitions_size = natural(in, code);
        else if (number == 7 && is_second && code == NO) page.is_compressed = false;
        else skip(in, code);
    };
    for_fields(in, [&](int number, int code) {
        if (number == 1) page.type = natural(in, code);
        else if (number == 2) page.size = natural(in, code);
        else if (number == 3) page.stored_size = natural(in, code);
        else if (number == 4 && code == I32) page.crc = uint32_t(in.zigzag()), page.has_crc = true;
        else if ((number == 5 || number == 7 || number == 8) && code == RECORD && described < 0) {
            described = number == 5 ? DATA_PAGE : number == 7 ? DICTIONARY_PAGE : DATA_PAGE_V2;
            for_fields(in, read_details);
        } else skip(in, code);
    });
    if (in.has_failed || page.type < 0 || page.size < 0 || page.stored_size < 0) return false;
    if (described < 0)  // of a kind that readers pass over
        return page.type != DATA_PAGE && page.type != DICTIONARY_PAGE && page.type != DATA_PAGE_V2;
    return described == page.type && page.count >= 0 && page.encoding >= 0;
}

// Snappy stores `size` bytes that it cannot shorten as one literal. If so, step to its start.
inline bool enter_snappy_literal(Bytes* stored, size_t size) {
    Bytes in = *stored;
    if (in.varint() != size) return false;
    const uint8_t tag = in.byte();
    const uint64_t length = 1 + (tag >> 2 < 60 ? tag >> 2 : in.little_endian((tag >> 2) - 59));
    if (tag & 3 || in.has_failed || length != size || in.left() != size) return false;
    return *stored = in, true;
}

}  // namespace olap::parquet
