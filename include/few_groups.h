// Put a batch's rows in the order of their groups, where there are only a few of those.
#pragma once

#include "selection.h"

namespace olap {

inline void order_loop(uint32_t* __restrict order, uint32_t* ends, uint8_t* __restrict scratch,
                       char* const* rows, size_t count, char* const* groups, size_t group_count) {
    uint16_t* __restrict places = reinterpret_cast<uint16_t*>(scratch);
    uint8_t* __restrict mask = scratch + 2 * count;
    for (size_t i = 0; i < count; i++) places[i] = uint16_t(reinterpret_cast<uintptr_t>(rows[i]));
    size_t done = 0;
    for (size_t group = 0; group < group_count; group++) {
        const uint16_t place = uint16_t(reinterpret_cast<uintptr_t>(groups[group]));
        for (size_t i = 0; i < count; i++) mask[i] = places[i] == place;
        done += select_loop(mask, count, 0, order + done);
        ends[group] = uint32_t(done);
    }
}

// Write the numbers of the rows that point to each of `groups`, and where each group's end.
// The groups lie within 64 KiB, so that 16 bits of an address tell them apart.
// `order` needs room for `count` + 8, and `scratch` for 3 * `count` bytes.
inline void order_by_group(uint32_t* order, uint32_t* ends, uint8_t* scratch, char* const* rows,
                           size_t count, char* const* groups, size_t group_count) {
    best<order_loop>()(order, ends, scratch, rows, count, groups, group_count);
}

}  // namespace olap
