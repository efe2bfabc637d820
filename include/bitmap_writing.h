// Write a stored bitmap. Equal sets get equal bytes, however they were made.
#pragma once

#include "bitmap_host.h"
#include "value_set.h"

namespace olap::bitmaps {

// Each method writes one whole state to `heap`, and points `state` at it.
struct Output {
    const StateFormat* format;
    Heap* heap;
    String* state;
    char* spare = nullptr;  // used in place of the heap if the state fits
    size_t spare_size = 0;

    // `values` are in any order, may repeat, and are overwritten.
    int write_unsorted(uint64_t* values, size_t count) const {
        if (!std::is_sorted(values, values + count))
            values = accumulators::NumberKeys<uint64_t>::sort(values, count, heap);
        return values ? write_values(values, std::unique(values, values + count) - values) : -1;
    }

    // `values` ascend.
    int write_values(const uint64_t* values, size_t count) const {
        if (count <= MOST_LISTED) return write_list(values, count);
        size_t keys = 1, made = 0;
        for (size_t i = 1; i < count; i++) keys += values[i] >> 16 != values[i - 1] >> 16;
        Scratch<Container> container_room(heap);
        Scratch<uint16_t> low_room(heap);
        Container* containers = container_room.room_for(keys);
        uint16_t* lows = containers ? low_room.room_for(count) : nullptr;
        if (!lows) return -1;
        for (size_t i = 0; i < count; i++) {
            if (!i || values[i] >> 16 != values[i - 1] >> 16)
                containers[made++] = {values[i] >> 16, lows + i, 0, 0, Container::ARRAY};
            lows[i] = values[i], containers[made - 1].count++;
        }
        return write_containers(containers, keys);
    }

    // Their keys ascend and none is empty, but each may be of any kind.
    int write_containers(const Container* containers, size_t count) const {
        const bool is_wide = format->width == 8;
        size_t total = 0, parts = 0, size = 0;
        for (size_t i = 0; i < count; i++) {
            parts += !i || containers[i].key >> 16 != containers[i - 1].key >> 16;
            total += containers[i].count, size += 8 + plain_size(containers[i]);
        }
        if (total <= MOST_LISTED) return write_few(containers, count);
        Writer out{format, heap};
        if (const int status = begin(out, 1 + 8 + size + (is_wide ? 8 + 16 * parts : 8)))
            return status;
        out.put(ROARING), out.put(uint64_t{total});
        const char* portable = out.at;
        char* places = out.at + 8 + size + 12 * parts;
        if (is_wide) out.put(uint64_t{parts});
        for (size_t first = 0, next = 0; first < count; first = next) {
            const uint32_t upper = containers[first].key >> 16;
            while (next < count && containers[next].key >> 16 == upper) next++;
            if (is_wide) store(places, uint32_t(out.at - portable)), places += 4, out.put(upper);
            put_part(out, containers + first, next - first);
        }
        return finish(out, is_wide ? places : out.at);
    }

    // It has been checked.
    int write_bitmap(const Bitmap& bitmap) const {
        if (bitmap.tag == LISTED) {
            Scratch<uint64_t> room(heap);
            uint64_t *values = room.room_for(bitmap.count), *next = values;
            if (!values) return -1;
            bitmap.each_value([&](uint64_t value) { *next++ = value; });
            return write_values(values, bitmap.count);
        }
        Scratch<Container> room(heap);
        Container *containers = room.room_for(bitmap.container_count()), *next = containers;
        if (!containers) return -1;
        bitmap.each_container([&](const Container& each) { return *next++ = each, true; });
        return write_containers(containers, next - containers);
    }

    // What pyroaring serialized.
    int write_portable(const char* bytes, size_t size, uint64_t count) const {
        if (!count) return write_list(nullptr, 0);
        const auto* start = reinterpret_cast<const uint8_t*>(bytes);
        const Bitmap bitmap = Bitmap::portable(start, size, count, format->width);
        return bitmap.check() ? write_bitmap(bitmap) : MALFORMED;
    }

private:
    static size_t plain_size(const Container& container) {
        return std::min(2 * size_t{container.count}, BITSET_BYTES);
    }

    int begin(Writer& out, size_t size) const {
        if (StateFormat::HEADER_SIZE + size > spare_size) return out.begin(size);
        out.start = out.at = spare;
        return out.put_bytes(format->header, StateFormat::HEADER_SIZE), FINE;
    }

    int finish(const Writer& out, const char* end) const {
        return *state = make_string(out.start, end - out.start), FINE;
    }

    int write_list(const uint64_t* values, size_t count) const {
        Writer out{format, heap};
        if (const int status = begin(out, 1 + count * format->width)) return status;
        out.put(LISTED);
        for (size_t i = 0; i < count; i++) switch (format->width) {
            case 1: out.put(uint8_t(values[i])); break;
            case 2: out.put(uint16_t(values[i])); break;
            case 4: out.put(uint32_t(values[i])); break;
            default: out.put(values[i]);
        }
        return finish(out, out.at);
    }

    int write_few(const Container* containers, size_t count) const {
        uint64_t values[MOST_LISTED], *next = values;
        for (const Container* each = containers; each < containers + count; each++)
            each->each_low([&](uint32_t low) { *next++ = each->key << 16 | low; });
        return write_list(values, next - values);
    }

    static void put_part(Writer& out, const Container* containers, size_t count) {
        out.put(PLAIN_COOKIE), out.put(uint32_t(count));
        for (size_t i = 0; i < count; i++)
            out.put(uint16_t(containers[i].key)), out.put(uint16_t(containers[i].count - 1));
        for (size_t i = 0, offset = 8 + 8 * count; i < count; i++)
            out.put(uint32_t(offset)), offset += plain_size(containers[i]);
        for (size_t i = 0; i < count; i++) put_container(out, containers[i]);
    }

    static void put_container(Writer& out, const Container& container) {
        const auto kind = container.count > LONGEST_ARRAY ? Container::BITSET : Container::ARRAY;
        if (container.kind == kind) return out.put_bytes(container.data, container.size());
        if (kind == Container::ARRAY)
            return container.each_low([&](uint32_t low) { out.put(uint16_t(low)); });
        uint64_t words[WORDS] = {};
        container.each_low([&](uint32_t low) { words[low >> 6] |= uint64_t{1} << (low & 63); });
        out.put_bytes(words, BITSET_BYTES);
    }
};

}  // namespace olap::bitmaps
