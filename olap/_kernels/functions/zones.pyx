"""Find a time zone by its name, and its offset at a moment.

The list of names is filled once, and a zone's rules at its first use, both with the GIL. After
that they are only read, so a column of many zones needs no lock and no Python.
"""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t
from libcpp.atomic cimport atomic
from libcpp.vector cimport vector

from olap._kernels.functions.gregorian cimport DAYS_PER_ERA, SECONDS_PER_DAY
from olap._kernels.functions.scanning cimport at_end, take_byte, take_digits, take_word
from olap._kernels.functions.spans cimport Span, size_of, span_of
from olap._kernels.scalar cimport Call, is_valid
from olap._kernels.vector cimport String

from bisect import bisect_left

from olap._kernels.functions import zone_rules
from olap.errors import DataError

cdef enum:
    SLOTS = 4096  # several times the number of names
    STEP = 1 << 22  # seconds: 48 days, in which there is seldom more than one change

cdef struct Slot:
    const char* name  # in lower case
    size_t position  # in `zone_rules.names`

ctypedef Rules* RulesPointer
ctypedef atomic[RulesPointer] Published

cdef Slot[SLOTS] slots
cdef Published loaded[SLOTS]
cdef atomic[int] has_names
cdef list kept = []  # the objects that the pointers lead into


cdef class Table:
    cdef Rules rules
    cdef vector[int64_t] instants, walls, offsets, shortcuts

    def __init__(self, changes, offsets, cycle_start):
        self.instants, self.offsets = changes, offsets
        self.walls = [change + offset for change, offset in zip(changes, offsets[1:])]
        self.rules.count, self.rules.cycle_start = len(changes), cycle_start
        self.rules.instants, self.rules.walls = self.instants.data(), self.walls.data()
        self.rules.offsets = self.offsets.data()
        # A day early, since no wall time is further than that from its instant.
        steps = range(changes[0], changes[len(changes) - 1] + 1, STEP) if changes else ()
        self.shortcuts = [bisect_left(changes, step - SECONDS_PER_DAY) for step in steps]
        self.rules.shortcuts, self.rules.shortcut_count = self.shortcuts.data(), len(steps)


cdef Span span_of_bytes(bytes text) noexcept:
    cdef Span span
    span.at = text
    span.end = span.at + len(text)
    return span


cdef size_t slot_for(Span name) noexcept nogil:
    """Where the name is, or else where it would go."""
    cdef size_t index, slot = 0
    cdef Span rest
    for index in range(size_of(name)):
        slot = 31 * slot + (name.at[index] | 0x20)
    while True:
        slot, rest = (slot + 1) % SLOTS, name
        if slots[slot].name == NULL or (take_word(&rest, slots[slot].name) and at_end(&rest)):
            return slot


cdef int fill_slots() except -1 with gil:
    cdef list names = [each.lower().encode() for each in zone_rules.names()]
    cdef Py_ssize_t position
    cdef size_t slot
    if not has_names.load():  # no Python runs from here on, so no other thread does
        kept.append(names)
        for position in range(len(names)):
            slot = slot_for(span_of_bytes(names[position]))
            slots[slot].name, slots[slot].position = <bytes>names[position], position
        has_names.store(1)
    return 0


cdef int load_rules(size_t slot) except -1 with gil:
    cdef Table table = Table(*zone_rules.rules(zone_rules.names()[slots[slot].position]))
    kept.append(table)
    loaded[slot].store(&table.rules)
    return 0


cdef bint read_fixed_offset(Span name, int64_t* offset) noexcept nogil:
    """Such as UTC+5, GMT-0800 or UTC+05:30, where plus is east."""
    if not (take_word(&name, "utc") or take_word(&name, "gmt")):
        return False
    cdef int64_t sign = take_byte(&name, c"+") or -take_byte(&name, c"-")
    cdef int64_t hours = take_digits(&name, 2), minutes = 0
    if take_byte(&name, c":") or not at_end(&name):
        minutes = take_digits(&name, 2) if size_of(name) == 2 else -1
    offset[0] = sign * (3600 * hours + 60 * minutes)
    return sign and at_end(&name) and 0 <= hours < 16 and 0 <= minutes < 60


cdef int find_zone(Zone* zone, Span name) except -1 nogil:
    cdef int64_t offset = 0
    cdef Span rest = name
    if (take_word(&rest, "utc") and at_end(&rest)) or read_fixed_offset(name, &offset):
        zone[0] = fixed_zone(offset)
        return True
    if not has_names.load():
        fill_slots()
    cdef size_t slot = slot_for(name)
    if slots[slot].name == NULL:
        return False
    if loaded[slot].load() == NULL:
        load_rules(slot)
    cdef const Rules* rules = loaded[slot].load()
    zone[0] = fixed_zone(rules.offsets[0])
    if rules.count:
        zone.rules = rules
        zone.of_instants.stop = zone.of_walls.stop = INT64_MIN
    return True


cdef int require_zone(Zone* zone, Span name) except -1 nogil:
    if not find_zone(zone, name):
        with gil:
            written = name.at[:min(name.end - name.at, 80)].decode(errors="replace")
            raise DataError(f"there is no time zone '{written}'. Name one like 'Europe/Paris'")
    return 0


cdef int read_zone_in_row(Zone* zone, const Call* call, size_t row) except -1 nogil:
    cdef const String* names = <const String*>call.arguments[call.argument_count - 1].data
    if is_valid(call.out, row):
        require_zone(zone, span_of(&names[row]))
        zone.name = &names[row]
    return 0


cdef Stretch stretch_around(
    const Rules* rules, const int64_t* changes, int64_t second
) noexcept nogil:
    cdef int64_t skipped = 0, cycle = DAYS_PER_ERA * SECONDS_PER_DAY
    if second > rules.cycle_start:
        skipped = (second - rules.cycle_start) // cycle * cycle
        second -= skipped
    cdef int64_t step = (max(second, rules.instants[0]) - rules.instants[0]) // STEP
    cdef size_t passed = rules.shortcuts[min(step, rules.shortcut_count - 1)]
    passed += changes[passed] <= second  # the usual case, with no branch to mispredict
    while passed < rules.count and changes[passed] <= second:
        passed += 1
    cdef Stretch found
    found.start = changes[passed - 1] + skipped if passed else INT64_MIN
    found.stop = changes[passed] + skipped if passed < rules.count else INT64_MAX
    found.offset = rules.offsets[passed]
    return found


def fixed_offset(str name):
    """The zone's offset if it never changes, and else None. An unknown name is a DataError."""
    cdef Zone zone
    cdef bytes encoded = name.encode(errors="replace")
    require_zone(&zone, span_of_bytes(encoded))
    return None if zone.rules != NULL else zone.of_instants.offset


def offset_in(str name, int64_t second):
    cdef Zone zone
    cdef bytes encoded = name.encode(errors="replace")
    require_zone(&zone, span_of_bytes(encoded))
    return offset_at(&zone, second)
