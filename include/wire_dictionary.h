// Number the distinct strings of an Arrow array, for a LowCardinality.
#pragma once

#include <string_view>

#include "hashing.h"
#include "wire_values.h"

namespace olap::wire {

class Dictionary {
  public:
    // Each key after its length. The first is the empty string, whether or not a row has it.
    std::string keys = std::string(1, '\0');
    uint32_t key_count = 1;

    void code(const int32_t* offsets, size_t count, const char* text, uint32_t* codes) {
        const size_t size = offsets[count];
        for (size_t row = 0; row < count; row++) {
            const uint32_t start = offsets[row], length = offsets[row + 1] - start;
            if (!length) {
                codes[row] = 0;
                continue;
            }
            const Slot wanted = slot_for(text, start, length, size);
            Slot* slot = first_slot(wanted);
            while (slot->length && !is_same(*slot, wanted, text)) slot = next_slot(slot);
            codes[row] = slot->length ? slot->code : add(slot, wanted, text);
        }
    }

  private:
    // A string of up to 16 bytes is told by its words alone. Those of a longer one are its hash.
    struct Slot {
        uint64_t words[2];
        uint32_t length, start, code;
    };
    std::vector<Slot> slots = std::vector<Slot>(1024);

    static Slot slot_for(const char* text, uint32_t start, uint32_t length, size_t size) {
        Slot slot = {{}, length, start, 0};
        if (length > 16) {
            slot.words[0] = std::hash<std::string_view>()({text + start, length});
        } else if (start + size_t(16) <= size) {
            alignas(32) static constexpr uint64_t MASKS[4] = {~0ull, ~0ull, 0, 0};
            const char* mask = reinterpret_cast<const char*>(MASKS) + 16 - length;
            slot.words[0] = load<uint64_t>(text + start) & load<uint64_t>(mask);
            slot.words[1] = load<uint64_t>(text + start + 8) & load<uint64_t>(mask + 8);
        } else {
            uint64_t words[2] = {};
            memcpy(words, text + start, length);
            slot.words[0] = words[0], slot.words[1] = words[1];
        }
        return slot;
    }

    static bool is_same(const Slot& a, const Slot& b, const char* text) {
        if (a.words[0] != b.words[0] || a.words[1] != b.words[1] || a.length != b.length) {
            return false;
        }
        return a.length <= 16 || !memcmp(text + a.start, text + b.start, a.length);
    }

    Slot* first_slot(const Slot& key) {
        const uint64_t hash = fold_product(key.words[0] ^ GOLDEN, key.words[1] ^ SCRAMBLE);
        return &slots[(hash * GOLDEN >> 32) & (slots.size() - 1)];
    }

    Slot* next_slot(Slot* slot) { return slot == &slots.back() ? slots.data() : slot + 1; }

    uint32_t add(Slot* slot, Slot key, const char* text) {
        char length[5];
        keys.append(length, put_length(length, key.length)).append(text + key.start, key.length);
        key.code = key_count++;
        *slot = key;
        if (4 * size_t(key_count) > slots.size()) grow();
        return key.code;
    }

    void grow() {
        std::vector<Slot> old(2 * slots.size());
        old.swap(slots);
        for (const Slot& key : old) {
            if (!key.length) continue;
            Slot* slot = first_slot(key);
            while (slot->length) slot = next_slot(slot);
            *slot = key;
        }
    }
};

}  // namespace olap::wire
