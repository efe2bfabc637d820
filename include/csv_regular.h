// Split regular CSV text 64 bytes at a time, by masks of its quotes, delimiters and line breaks.
//
// Text is regular while each quote opens a cell, closes it, or is doubled inside it. A byte is then
// in quotes just if an odd number of them come before it. Both functions stop at the start of a
// record, before the first irregular quote or the last few bytes; `csv_records.pyx` does the rest.
#pragma once

#include <cstdint>
#include <vector>

#include "csv_search.h"

namespace olap::csv {

struct Cell {
    uint32_t start, size;
    bool is_quoted, has_escapes;  // the latter may be set needlessly
};

struct Record {
    int32_t start, end, width, filled, misquoted, first_cell;
};

constexpr int CHUNK = 64;

// A bit for each byte of a chunk that is `wanted`.
inline uint64_t places_of(const char* chunk, char wanted) {
    uint64_t places = 0;
#ifdef __SSE2__
    for (int at = 0; at < CHUNK; at += 16) {
        const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(chunk + at));
        places |= uint64_t(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted)))) << at;
    }
#else
    for (int at = 0; at < CHUNK; at++) places |= uint64_t(chunk[at] == wanted) << at;
#endif
    return places;
}

// Takes the chunks of a text in turn.
class Chunks {
    const char delimiter, quote;
    // Of the byte before the chunk.
    uint64_t was_inside = 0, was_separator = 1, was_closing = 0;

  public:
    uint64_t breaks, separators;  // outside quotes. A separator is a break or a delimiter
    bool has_doubled_quotes;

    Chunks(char delimiter, char quote) : delimiter(delimiter), quote(quote) {}

    // False if the chunk is irregular.
    bool take(const char* chunk) {
        const uint64_t quotes = places_of(chunk, quote);
        uint64_t inside = quotes;  // with the quote that opens, without the one that closes
        for (int shift = 1; shift < CHUNK; shift *= 2) inside ^= inside << shift;
        inside ^= -was_inside;
        breaks = (places_of(chunk, '\n') | places_of(chunk, '\r')) & ~inside;
        separators = breaks | (places_of(chunk, delimiter) & ~inside);
        const uint64_t opening = quotes & inside, closing = quotes & ~inside;
        const uint64_t cell_starts = separators << 1 | was_separator;
        const uint64_t after_closing = closing << 1 | was_closing;
        was_inside = inside >> 63, was_separator = separators >> 63, was_closing = closing >> 63;
        has_doubled_quotes = opening & after_closing;
        return !(opening & ~(cell_starts | after_closing)) &&
               !(after_closing & ~(separators | opening));
    }
};

inline const char* past_regular_records(const char* text, const char* end, char delimiter,
                                        char quote) {
    const char* cut = text;
    Chunks chunks(delimiter, quote);
    for (const char* at = text; end - at >= CHUNK && chunks.take(at); at += CHUNK)
        cut = chunks.breaks ? at + CHUNK - __builtin_clzll(chunks.breaks) : cut;
    return cut;
}

// Fills the empty `records` and `cells`. A record keeps a cell for each of `sizes`, to which its
// bytes are added. Returns where the next record starts.
inline const char* split_regular_records(const char* text, const char* end, char delimiter,
                                         char quote, size_t most_rows, std::vector<Record>& records,
                                         std::vector<Cell>& cells, std::vector<size_t>& sizes) {
    const int32_t most_cells = sizes.size();
    Chunks chunks(delimiter, quote);
    int32_t record_start = 0, width = 0, filled = 0, first_cell = 0;
    uint32_t start = 0, escapes_end = 0;
    for (uint32_t at = 0; end - text - at > CHUNK && chunks.take(text + at); at += CHUNK) {
        if (chunks.has_doubled_quotes) escapes_end = at + CHUNK;
        for (uint64_t left = chunks.separators; left; left &= left - 1) {
            const uint32_t stop = at + __builtin_ctzll(left);
            if (stop < start) continue;  // the LF of a CRLF
            const uint32_t is_quoted = text[start] == quote, size = stop - start - 2 * is_quoted;
            if (width < most_cells) {
                // In its place: copying a cell right after its fields were stored stalls the CPU.
                Cell& cell = cells.emplace_back();
                cell.start = start + is_quoted, cell.size = size;
                cell.is_quoted = is_quoted, cell.has_escapes = is_quoted & (start < escapes_end);
                sizes[width] += size;
            }
            width++;
            filled = stop > start ? width : filled;
            if (text[stop] == delimiter) {
                start = stop + 1;
                continue;
            }
            while (width == 1 && start < stop && text[start] == ' ') start++;
            if (width == 1 && start == stop) filled = 0;
            if (records.size() == most_rows) goto done;
            records.emplace_back() = {record_start, int32_t(stop), width, filled, -1, first_cell};
            record_start = start = stop + 1 + (text[stop] == '\r' && text[stop + 1] == '\n');
            width = filled = 0, first_cell = cells.size();
        }
    }
done:
    cells.resize(first_cell);
    return text + record_start;
}

}  // namespace olap::csv
