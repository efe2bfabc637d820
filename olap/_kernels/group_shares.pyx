"""Add one worker's rows to its groups, and move them to disk when memory is short.

A group's row is written as it is. What its states point to stays in memory, so they need no other
form. If that is what fills the memory, as the values of lists do, it stops growing: from then on
the worker writes its input rows instead, each with its morsel. They are added when their bucket is
merged. So every aggregate can spill, and still sees the order of the source.
"""

cimport cython
from libc.stdint cimport UINT64_MAX, uint8_t, uint32_t
from libc.string cimport memset

from olap._kernels.accumulators cimport Accumulator, AccumulatorLoops, Setup, States, checked
from olap._kernels.compiled.updates cimport Added, has_fed
from olap._kernels.group_spills cimport bytes_of, free_groups, load_columns, only_append, spread
from olap._kernels.group_table cimport Merger, Slot
from olap._kernels.groups cimport BUCKETS
from olap._kernels.pipeline cimport take_columns
from olap._kernels.rows cimport HEADER, Keys
from olap._kernels.selection cimport gather_values, select_rows
from olap._kernels.vector cimport (
    String, gather, keep_string, load, skip_rows, store, take, true_mask,
)


cdef extern from "few_groups.h" namespace "olap" nogil:
    void order_by_group(
        uint32_t* order, uint32_t* ends, uint8_t* scratch, char** rows, size_t count, char** groups,
        size_t group_count,
    ) noexcept


# In rows of one worker. Before the second, only a table that would be small is compacted.
cdef size_t FIRST_COMPACTION = 1 << 18
cdef size_t FIRST_LARGE_COMPACTION = 1 << 23
cdef size_t SMALL_TABLE = 16 << 20  # bytes
cdef size_t MOST_WAITING = 16 << 20  # bytes of one worker's input rows

# Shares of the memory limit, for all workers together.
cdef double SMALL_SHARE = 1 / 16.0
cdef double CROWDED_SHARE = 0.65
cdef double COPIED_SHARE = 1 / 4.0  # a larger table has no room to be copied, or to index all rows

cdef enum:
    NO_COLUMN = -1
    FEW_GROUPS = 6  # for more, ordering a batch by group takes longer than it saves
    LEAST_STRETCH = 32  # rows of a batch for each of those groups


# A batch's rows, group by group.
cdef struct Stretches:
    size_t count
    char* groups[FEW_GROUPS]
    uint32_t ends[FEW_GROUPS]
    uint32_t* order


@cython.final
cdef class Share:
    """A feed is (aggregate, the range of its inputs, filter or -1).

    `row_format(vector_size)` gives a layout for the input rows, the program that computes its
    payload from their columns, and the one that computes the columns from its fields.
    """

    def __init__(self, GroupTable table not None, feeds, row_format, Updates updates=None):
        self.updates = updates
        self.table, self.row_format, self.first_morsel = table, row_format, UINT64_MAX
        for aggregate, places, condition in feeds:
            self.feeds.push_back(Feed(aggregate, places.start, len(places), condition))
        self.groups, self.states = table.new_groups(), Arena(table.budget)
        self.next_compaction = FIRST_COMPACTION

    cdef int add(
        self, const Vector* columns, size_t count, uint64_t morsel, Heap* heap
    ) except -1 nogil:
        cdef char* only_row
        self.first_morsel = min(self.first_morsel, morsel)
        if self.table.layout.key_count == 0:
            self.groups.list_rows(0, &only_row)
            return feed_all(self, &only_row, columns, count, morsel, self.states, heap)
        if self.spilled_inputs is not None:
            return put_off(self, columns, count, morsel, heap)
        cdef char** rows = self.groups.find_columns(columns, count, heap)
        if has_few_groups(self.groups, count):
            feed_by_group(self, rows, columns, count, morsel, heap)
        else:
            feed_all(self, rows, columns, count, morsel, self.states, heap)
        return make_room(self)

    cdef int spill(self) except -1 nogil:
        if self.spilled_inputs is None:
            return spill_groups(self)
        self.spilled_inputs.take_all(self.inputs, self.run)
        return only_append(self.inputs)

    cdef size_t spilled_bytes(self, size_t bucket) noexcept nogil:
        cdef size_t size = 0
        if self.spilled_groups is not None:
            size += self.spilled_groups.bytes_in(bucket)
        if self.spilled_inputs is not None:
            size += self.spilled_inputs.bytes_in(bucket)
        return size

    cdef int fill(self, Slice slice_, Arena scratch) except -1 nogil:
        cdef size_t count = slice_.pick(self.groups)
        slice_.groups.copy_rows(<char**>slice_.row_list.data, count)
        if self.spilled_groups is not None:
            read_groups(self, slice_)
        if self.spilled_inputs is not None:
            add_put_off(self, slice_, scratch)
        return 0

    cdef int clear(self) except -1 nogil:
        self.states.reset()
        self.groups.may_repeat = False
        if self.spilled_groups is not None:
            with gil:
                self.spilled_groups = self.spilled_inputs = self.inputs = None
                self.states.release()
        return self.groups.clear()


cdef int feed_all(
    Share share, char** rows, const Vector* columns, size_t count, uint64_t morsel, Arena lasting,
    Heap* heap,
) except -1 nogil:
    cdef size_t index, done
    cdef Added added = Added(0, 0, NULL)
    if share.updates is not None:
        share.updates.add(&added, rows, columns, count, heap)
    for index in range(share.feeds.size()):
        done = added.count if has_fed(&added, index) else 0
        if done < count:
            feed_one(
                share.table, share.feeds[index], rows + done, added.rest if done else columns,
                count - done, morsel, &lasting.heap, heap,
            )
    return 0


cdef int feed_one(
    GroupTable table, Feed feed, char** rows, const Vector* columns, size_t count, uint64_t morsel,
    Heap* lasting, Heap* heap,
) except -1 nogil:
    cdef Slot* slot = &table.slots[feed.aggregate]
    cdef bint grouped = table.layout.key_count > 0
    cdef States states = States(rows, slot.offset, count)
    cdef uint32_t* passed
    cdef char** passed_rows
    cdef Vector* passed_values
    cdef size_t index
    cdef Vector no_input
    cdef const Vector* values = columns + feed.first_input
    if feed.filter != NO_COLUMN:
        passed = <uint32_t*>take(heap, count * sizeof(uint32_t))
        states.count = select_rows(true_mask(&columns[feed.filter], count, heap), count, 0, passed)
        passed_values = take_columns(heap, feed.input_count)
        for index in range(feed.input_count):
            gather(&passed_values[index], &values[index], passed, states.count, heap)
        values = passed_values
        if grouped:
            passed_rows = <char**>take(heap, states.count * sizeof(char*))
            gather_values(passed_rows, rows, sizeof(char*), passed, states.count)
            states.rows = passed_rows
    if states.count == 0:
        return 0
    if feed.input_count == 0:
        values = <Vector*>memset(&no_input, 0, sizeof(Vector))
    cdef const AccumulatorLoops* loops = &(<Accumulator>slot.accumulator).loops
    cdef Setup setup = (<Accumulator>slot.accumulator).setup
    setup.morsel = morsel
    if grouped:
        return checked(loops.add(&states, values, lasting, &setup))
    return checked(loops.add_to_one(rows[0] + slot.offset, values, states.count, lasting, &setup))


cdef inline bint has_few_groups(Groups groups, size_t count) noexcept nogil:
    """So few lie side by side, in the first page."""
    return (
        groups.count <= min(<size_t>FEW_GROUPS, count // LEAST_STRETCH)
        and groups.bucket_mask == 0
        and FEW_GROUPS * groups.row_size < 1 << 16
    )


cdef int feed_by_group(
    Share share, char** rows, const Vector* columns, size_t count, uint64_t morsel, Heap* heap
) except -1 nogil:
    """Row by row, each update would wait for the one before it to the same state."""
    cdef Stretches stretches
    stretches.count = share.groups.list_rows(0, stretches.groups)
    stretches.order = <uint32_t*>take(heap, count * sizeof(uint32_t))
    order_by_group(
        stretches.order, stretches.ends, <uint8_t*>take(heap, 3 * count), rows, count,
        stretches.groups, stretches.count,
    )
    for feed in share.feeds:
        if feed.filter == NO_COLUMN:
            feed_stretches(share, feed, &stretches, columns, count, morsel, heap)
        else:
            feed_one(share.table, feed, rows, columns, count, morsel, &share.states.heap, heap)
    return 0


cdef int feed_stretches(
    Share share, Feed feed, const Stretches* stretches, const Vector* columns, size_t count,
    uint64_t morsel, Heap* heap,
) except -1 nogil:
    cdef Slot* slot = &share.table.slots[feed.aggregate]
    cdef Vector* values = take_columns(heap, feed.input_count + 1)
    cdef Setup setup = (<Accumulator>slot.accumulator).setup
    cdef size_t start = 0, size, group, index
    setup.morsel = morsel
    memset(values, 0, sizeof(Vector))  # for an aggregate without inputs
    for index in range(feed.input_count):
        gather(&values[index], &columns[feed.first_input + index], stretches.order, count, heap)
    for group in range(stretches.count):
        size, start = stretches.ends[group] - start, stretches.ends[group]
        if size == 0:
            continue
        checked(
            (<Accumulator>slot.accumulator).loops.add_to_one(
                stretches.groups[group] + slot.offset, values, size, &share.states.heap, &setup
            )
        )
        for index in range(feed.input_count):
            skip_rows(&values[index], size, heap)
    return 0


cdef int make_room(Share share) except -1 nogil:
    """The other workers are taken to hold as much as this one."""
    cdef size_t threads = share.table.threads
    cdef size_t held = threads * bytes_of(share.groups)
    cdef bint is_crowded = share.table.budget.used > CROWDED_SHARE * share.table.budget.limit
    # The states' memory is held to the end, and many aggregations may be doing the same.
    if share.table.file.is_due(threads * share.states.size * (16 if is_crowded else 1)):
        return begin_putting_off(share)
    if share.table.file.is_due(held):
        return spill_groups(share)
    cdef bint is_large = held > COPIED_SHARE * share.table.budget.limit
    if share.groups.unbounded and not is_large:
        return 0
    share.groups.unbounded = False
    if held > SMALL_SHARE * share.table.budget.limit:
        spread(share.groups)
    return compact(share) if share.groups.count >= share.next_compaction and not is_large else 0


cdef int compact(Share share) except -1 with gil:
    """Keep memory in proportion to the groups, not to the input.

    If most rows repeat a key, fold them and index them all from now on. The first bucket is a fair
    sample of the keys.
    """
    cdef Groups old = share.groups, new = share.table.new_groups()
    cdef Merger merger = Merger(share.table, share.states)
    cdef void* part = <void*>old
    cdef size_t bucket, count
    share.next_compaction *= 2
    cdef size_t distinct = merger.distinct_hashes(old), sampled = old.bucket_count(0)
    cdef bint is_small = BUCKETS * distinct * old.row_size < SMALL_TABLE and 2 * distinct < sampled
    if not (is_small or old.count >= FIRST_LARGE_COMPACTION and 3 * distinct < sampled):
        return 0
    new.strings, new.unbounded = old.strings, True
    with nogil:
        new.go_two_level()
        for bucket in range(<size_t>BUCKETS):
            count = merger.merge(&part, 1, bucket)
            new.copy_rows(<char**>merger.row_list.data, count)
        new.index_all(0)
    share.groups = new
    return 0


cdef int spill_groups(Share share) except -1 with gil:
    cdef Groups groups = share.groups
    cdef Merger merger = Merger(share.table, share.states)
    cdef void* part = <void*>groups
    cdef size_t bucket, count
    if share.spilled_groups is None:
        share.spilled_groups = SpilledBuckets(share.table.file, groups.layout, groups.row_size)
    groups.unbounded = False
    with nogil:
        if share.states.size:  # folding them might take more memory
            return share.spilled_groups.take_all(groups, share.run)
        groups.index.release()
        groups.go_two_level()
        for bucket in range(<size_t>BUCKETS):
            if share.run.is_cancelled():
                break
            count = merger.merge(&part, 1, bucket)
            share.spilled_groups.write(bucket, <char**>merger.row_list.data, count)
        return free_groups(groups)


cdef int read_groups(Share share, Slice slice_) except -1 nogil:
    cdef size_t first_string = HEADER + 8 * share.table.layout.word_count, count, index, part
    cdef char** rows
    for chunk in share.spilled_groups.chunks[slice_.bucket]:
        if slice_.overflows() or share.run.is_cancelled():
            break
        count = slice_.read(share.spilled_groups, chunk)
        rows = <char**>slice_.row_list.data
        for part in range(share.table.layout.string_count):
            for index in range(count):
                keep_string(
                    <String*>(rows[index] + first_string) + part, &slice_.groups.strings.heap
                )
        slice_.groups.copy_rows(rows, count)
    return 0


cdef int begin_putting_off(Share share) except -1 with gil:
    spill_groups(share)
    layout, share.packer, share.unpacker = share.row_format(share.run.vector_size)
    share.inputs = Groups(layout, sizeof(uint64_t), share.table.budget)
    share.spilled_inputs = SpilledBuckets(share.table.file, layout, share.inputs.row_size)
    return only_append(share.inputs)


cdef int put_off(
    Share share, const Vector* columns, size_t count, uint64_t morsel, Heap* heap
) except -1 nogil:
    cdef Keys keys
    cdef size_t index
    cdef size_t room = <size_t>(SMALL_SHARE * share.table.budget.limit) // share.table.threads
    share.inputs.layout.check_nulls(columns, count)
    share.inputs.layout.encode_keys(&keys, columns, count, heap)
    cdef char** rows = share.inputs.find(&keys, count, heap)
    share.inputs.layout.store_payload(
        rows, share.packer.run(columns, NULL, count, heap), count, &share.inputs.strings.heap
    )
    for index in range(count):
        store[uint64_t](rows[index] + share.inputs.layout.size, morsel)
    return share.spill() if bytes_of(share.inputs) > min(room, MOST_WAITING) else 0


cdef int add_put_off(Share share, Slice slice_, Arena scratch) except -1 nogil:
    """They go to groups of their own, since a state must be given its morsels in order."""
    cdef size_t offset = share.inputs.layout.size, width = share.inputs.layout.fields.size()
    cdef size_t left, count
    cdef uint64_t morsel
    cdef char** rows
    cdef Vector* columns
    cdef Heap* heap = &scratch.heap
    slice_.groups.empty_index(0)
    for chunk in share.spilled_inputs.chunks[slice_.bucket]:
        if slice_.overflows() or share.run.is_cancelled():
            break
        left = slice_.read(share.spilled_inputs, chunk)
        rows = <char**>slice_.row_list.data
        while left:
            morsel, count = load[uint64_t](rows[0] + offset), 1
            while (
                count < min(left, share.run.vector_size)
                and load[uint64_t](rows[count] + offset) == morsel
            ):
                count += 1
            scratch.reset()
            columns = load_columns(share.inputs.layout, width, rows, count, heap)
            columns = share.unpacker.run(columns, NULL, count, heap)
            feed_all(
                share, slice_.groups.find_columns(columns, count, heap), columns, count, morsel,
                slice_.states, heap,
            )
            rows += count
            left -= count
    return 0
