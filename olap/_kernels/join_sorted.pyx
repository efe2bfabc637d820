"""The joins on inequalities, whose table came in sorted: piecewise merge, IEJoin and ASOF.

The table is sorted so that the rows which pass a probe row's first inequality come first among
those with its equality keys. A batch finds where they end by binary searches in step, so that the
cache misses overlap, and each probe row then takes its candidates backwards, the nearest first.

For a second inequality, a tree of minima over blocks of rows leads from one row that passes to
the next. So a probe row costs O(log n) for each match, and nothing for the rows in between.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from olap._kernels.atomics cimport prefetch
from olap._kernels.join_operands cimport Operand, as_operands, operand_size
from olap._kernels.join_probe cimport MATCH, Pairs, Probe, Search, take_pairs
from olap._kernels.join_table cimport JoinTable
from olap._kernels.memory cimport Arena
from olap._kernels.pipeline cimport ENOUGH, MORE
from olap._kernels.rows cimport (
    HEADER, AnyShape, Keys, RowLayout, Span, hash_keys, key_matches, point_to,
)
from olap._kernels.selection cimport select_rows
from olap._kernels.vector cimport (
    STRING, Batch, Heap, String, Vector, compare_strings, intersect, strings_equal, take,
)

cdef enum:
    FAN = 16  # rows to a block, and nodes to their parent
    MOST_LEVELS = 16
    LOOKAHEAD = 8


# An inequality. A row passes if its value comes before the probe row's, in this direction.
cdef struct Axis:
    size_t field
    bint descending
    bint inclusive
    bint is_text
    void* values  # operands, one for each row


# A probe row, and the table's rows that it has yet to look at.
cdef struct Cursor:
    size_t first
    size_t stop
    uint32_t row


cdef inline bint passes(const Operand* value, const Operand* bound, Axis axis) noexcept nogil:
    if Operand is uint64_t:
        return (value[0] < bound[0]) | (axis.inclusive & (value[0] == bound[0]))
    elif axis.descending:
        return compare_strings(bound, value) < <int>axis.inclusive
    else:
        return compare_strings(value, bound) < <int>axis.inclusive


cdef size_t narrow(
    const Operand* bounds, Axis axis, Cursor* cursors, size_t* bases, size_t count
) noexcept nogil:
    """Stop each cursor at its first row that does not pass. Keeps, and counts, those with rows."""
    cdef const Operand* values = <const Operand*>axis.values
    cdef size_t longest = 0, kept = 0, index, base, half
    cdef Cursor* cursor
    # While the search lasts, `stop` is the number of rows from the base that are still in doubt.
    for index in range(count):
        bases[index] = cursors[index].first
        cursors[index].stop -= cursors[index].first
        longest = max(longest, cursors[index].stop)
    while longest > 1:
        for index in range(count):
            cursor, base = &cursors[index], bases[index]
            half = cursor.stop // 2
            base += half & -<size_t>passes(&values[base + half], &bounds[cursor.row], axis)
            cursor.stop -= half
            bases[index] = base
            prefetch(&values[base + cursor.stop // 2])
        longest -= longest // 2
    for index in range(count):
        cursor = &cursors[index]
        cursor.stop = bases[index] + passes(&values[bases[index]], &bounds[cursor.row], axis)
        cursors[kept] = cursor[0]
        kept += cursor.stop > cursor.first
    return kept


cdef class MergeSearch(Search):
    """A piecewise merge join. `inequalities` are (field, descending, inclusive).

    The table's rows came sorted by its keys, and then by the first inequality's field.
    """

    cdef JoinTable table
    cdef vector[Axis] axes
    cdef Arena arena
    cdef char** rows  # in order, without those that a NULL keeps from matching
    cdef size_t count

    def __init__(self, JoinTable table not None, inequalities):
        cdef size_t field
        self.table, self.arena = table, Arena(table.budget)
        for field, descending, inclusive in inequalities:
            is_text = table.layout.fields[field].like.physical == STRING
            self.axes.push_back(Axis(field, descending, inclusive, is_text, NULL))

    def prepare(self):
        """Called once, when the table has all its rows."""
        cdef Arena scratch = Arena(self.table.budget)
        cdef vector[pair[uint64_t, size_t]] order
        cdef size_t index, size
        with nogil:
            self.rows = <char**>take(&self.arena.heap, self.table.count * sizeof(char*))
            for index in range(self.axes.size()):
                size = operand_size(&self.table.layout.fields[self.axes[index].field].like)
                self.axes[index].values = take(&self.arena.heap, self.table.count * size)
            for index in range(self.table.spans.size()):
                order.push_back(pair[uint64_t, size_t](self.table.morsels[index], index))
            sort(order.begin(), order.end())
            for index in range(order.size()):
                scratch.reset()
                self.add(self.table.spans[order[index].second], &scratch.heap)
            self.table.saw_null_key |= self.count < self.table.count
            self.build_index()

    cdef int build_index(self) except -1 nogil:
        return 0

    cdef int add(self, Span span, Heap* heap) except -1 nogil:
        cdef char** rows = point_to(span, self.table.row_size, heap)
        cdef size_t count = span.count, index, size
        cdef uint32_t* kept = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef Vector column
        cdef Axis axis
        for axis in self.axes:
            self.table.layout.load(&column, axis.field, rows, count, heap)
            if column.valid != NULL:
                count = select_rows(column.valid, count, 0, kept)
                for index in range(count):
                    rows[index] = rows[kept[index]]
        for axis in self.axes:
            self.table.layout.load(&column, axis.field, rows, count, heap)
            size = operand_size(&column)
            memcpy(
                <char*>axis.values + self.count * size,
                as_operands(&column, axis.descending, count, heap), count * size,
            )
        memcpy(self.rows + self.count, rows, count * sizeof(char*))
        self.count += count
        return 0

    cdef int open_cursors(
        self, const Keys* keys, Cursor* cursors, size_t count, Heap* heap
    ) except -1 nogil:
        """Give each cursor the rows with its equality keys, which may be none."""
        cdef size_t index
        for index in range(count):
            cursors[index].first, cursors[index].stop = 0, self.count
        return 0

    cdef size_t locate(
        self, Probe probe, const Batch* batch, Cursor* cursors, Heap* heap
    ) except -1 nogil:
        """Write a cursor for each probe row that has candidates, and count them."""
        cdef size_t count = 0, row
        cdef Keys keys
        probe.encode(&keys, batch, heap)
        cdef Vector* operands = probe.key_columns + self.table.layout.key_count
        for row in range(self.axes.size()):
            intersect(&probe.usable, probe.usable, operands[row].valid, batch.count, heap)
            operands[row].data = as_operands(
                &operands[row], self.axes[row].descending, batch.count, heap
            )
        self.open_cursors(&keys, cursors, batch.count, heap)
        for row in range(batch.count):
            cursors[count] = Cursor(cursors[row].first, cursors[row].stop, row)
            count += cursors[row].stop > 0 and (probe.usable == NULL or probe.usable[row] != 0)
        cdef size_t* bases = <size_t*>take(heap, count * sizeof(size_t))
        if self.axes[0].is_text:
            return narrow(<const String*>operands.data, self.axes[0], cursors, bases, count)
        return narrow(<const uint64_t*>operands.data, self.axes[0], cursors, bases, count)

    cdef size_t advance(
        self, Cursor* cursor, const Vector* operands, char** out, size_t room
    ) noexcept nogil:
        """Write up to `room` of the cursor's next candidates, and count them."""
        cdef size_t count = min(room, cursor.stop - cursor.first), index
        cdef char** last = self.rows + cursor.stop - 1
        for index in range(count):
            out[index] = (last - index)[0]
        cursor.stop -= count
        return count

    cdef void foresee(self, const Cursor* cursor) noexcept nogil:
        prefetch(self.rows + cursor.stop - 1)

    cdef int flush(self, Probe probe, const Batch* batch, Pairs pairs) except -1 nogil:
        return probe.flush(batch, pairs)

    cdef bint needs_one_match(self, Probe probe) noexcept nogil:
        return probe.needs_one_match

    cdef int walk(self, Probe probe, const Batch* batch, Heap* heap) except -1 nogil:
        """Where one match is enough, rows take turns, with twice the candidates at each."""
        cdef Cursor* cursors = <Cursor*>take(heap, batch.count * sizeof(Cursor))
        cdef size_t live = self.locate(probe, batch, cursors, heap), kept, index
        cdef size_t share = 1 if self.needs_one_match(probe) else self.count
        cdef Pairs pairs
        take_pairs(&pairs, probe.run.vector_size, heap)
        if self.needs_one_match(probe):
            probe.start_outcomes(batch.count, heap)
        while live:
            if self.take_turns(probe, batch, cursors, live, share, pairs) == ENOUGH:
                return ENOUGH
            kept = 0
            for index in range(live):
                cursors[kept] = cursors[index]
                if cursors[index].stop > cursors[index].first:
                    kept += probe.outcomes[cursors[index].row] != MATCH
            live, share = kept, 2 * share
        return MORE

    cdef int take_turns(
        self, Probe probe, const Batch* batch, Cursor* cursors, size_t live, size_t share,
        Pairs pairs,
    ) except -1 nogil:
        cdef const Vector* operands = probe.key_columns + self.table.layout.key_count
        cdef size_t room = probe.run.vector_size, index, left, found, place
        cdef Cursor* cursor
        pairs.rising = share == 1
        for index in range(live):
            if index + LOOKAHEAD < live:
                self.foresee(&cursors[index + LOOKAHEAD])
            cursor, left = &cursors[index], share
            while left and cursor.stop > cursor.first:
                found = self.advance(
                    cursor, operands, pairs.build + pairs.count, min(left, room - pairs.count)
                )
                for place in range(pairs.count, pairs.count + found):
                    pairs.probe[place] = cursor.row
                pairs.count += found
                left -= found
                if pairs.count == room:
                    if self.flush(probe, batch, pairs) == ENOUGH:
                        return ENOUGH
                    pairs.count = 0
        return self.flush(probe, batch, pairs)


# Level 0 has the rows' values. A node of the next is the least of FAN nodes; no node has fewer.
cdef struct Minima:
    void* levels[MOST_LEVELS]
    void* so_far  # for each block, the least value up to its end


cdef int grow_minima(
    Operand* values, Axis axis, size_t count, Minima* tree, Heap* heap
) except -1 nogil:
    cdef size_t blocks = count // FAN, level = 0, node, child
    cdef Operand* below = values
    cdef Operand* nodes
    tree.levels[0] = values
    while count >= FAN:
        count //= FAN
        level += 1
        tree.levels[level] = nodes = <Operand*>take(heap, count * sizeof(Operand))
        for node in range(count):
            nodes[node] = below[node * FAN]
            for child in range(node * FAN + 1, (node + 1) * FAN):
                if passes(&below[child], &nodes[node], axis):
                    nodes[node] = below[child]
        below = nodes
    tree.so_far = nodes = <Operand*>take(heap, blocks * sizeof(Operand))
    for node in range(blocks):
        nodes[node] = (<Operand*>tree.levels[1])[node]
        if node and passes(&nodes[node - 1], &nodes[node], axis):
            nodes[node] = nodes[node - 1]
    return 0


cdef inline size_t skip_blocks(
    const Operand* bound, Axis axis, const Minima* tree, size_t stop
) noexcept nogil:
    """How many of the first `stop` blocks it takes to reach the last with a row that passes."""
    cdef size_t level = 1
    if not passes(<const Operand*>tree.so_far + stop - 1, bound, axis):
        return 0
    while not passes(<const Operand*>tree.levels[level] + stop - 1, bound, axis):
        stop -= 1
        while stop % FAN == 0:
            stop, level = stop // FAN, level + 1
    while level > 1:
        stop, level = stop * FAN, level - 1
        while not passes(<const Operand*>tree.levels[level] + stop - 1, bound, axis):
            stop -= 1
    return stop


cdef inline size_t advance_by_minima(
    const Operand* bound, Axis axis, const Minima* tree, char** rows, Cursor* cursor, char** out,
    size_t room,
) noexcept nogil:
    cdef const Operand* values = <const Operand*>axis.values
    cdef size_t stop = cursor.stop, count = 0
    while stop and count < room:
        if stop % FAN == 0:
            stop = FAN * skip_blocks(bound, axis, tree, stop // FAN)
            if stop == 0:
                break
        stop -= 1
        out[count] = rows[stop]
        count += passes(&values[stop], bound, axis)
    cursor.stop = stop
    return count


@cython.final
cdef class IESearch(MergeSearch):
    """A join on two inequalities, and no equality."""

    cdef Minima tree

    cdef int build_index(self) except -1 nogil:
        cdef Axis axis = self.axes[1]
        if axis.is_text:
            return grow_minima(<String*>axis.values, axis, self.count, &self.tree, &self.arena.heap)
        return grow_minima(<uint64_t*>axis.values, axis, self.count, &self.tree, &self.arena.heap)

    cdef void foresee(self, const Cursor* cursor) noexcept nogil:
        cdef size_t size = sizeof(String) if self.axes[1].is_text else sizeof(uint64_t)
        prefetch(self.rows + cursor.stop - 1)
        prefetch(<char*>self.axes[1].values + (cursor.stop - 1) * size)
        prefetch(<char*>self.tree.so_far + cursor.stop // FAN * size)

    cdef size_t advance(
        self, Cursor* cursor, const Vector* operands, char** out, size_t room
    ) noexcept nogil:
        cdef Axis axis = self.axes[1]
        if axis.is_text:
            return advance_by_minima(
                <const String*>operands[1].data + cursor.row, axis, &self.tree, self.rows, cursor,
                out, room,
            )
        return advance_by_minima(
            <const uint64_t*>operands[1].data + cursor.row, axis, &self.tree, self.rows, cursor,
            out, room,
        )


# The rows with one value of the equality keys. With `stop` at 0, a free slot.
cdef struct Group:
    uint64_t hash_
    size_t first
    size_t stop


cdef inline bint same_keys(RowLayout layout, const char* a, const char* b) noexcept nogil:
    """The header of a row that was never linked is its hash."""
    cdef size_t size = HEADER + 8 * layout.word_count, index
    if memcmp(a, b, size):
        return False
    for index in range(layout.string_count):
        if not strings_equal(<const String*>(a + size) + index, <const String*>(b + size) + index):
            return False
    return True


@cython.final
cdef class AsofSearch(MergeSearch):
    """Pairs a probe row with only the nearest row that passes. The table may have equality keys."""

    cdef Group* groups  # a hash table, if there are keys
    cdef size_t mask

    cdef int build_index(self) except -1 nogil:
        cdef size_t count = 0, first = 0, row, place
        cdef uint64_t hash_
        if self.table.layout.key_count == 0:
            return 0
        for row in range(self.count):
            count += self.ends_group(row)
        self.mask = 1
        while self.mask < count + count // 2:
            self.mask = 2 * self.mask + 1
        self.groups = <Group*>take(&self.arena.heap, (self.mask + 1) * sizeof(Group))
        for place in range(self.mask + 1):
            self.groups[place] = Group(0, 0, 0)
        for row in range(self.count):
            if self.ends_group(row):
                hash_ = (<uint64_t*>self.rows[row])[0]
                place = hash_ & self.mask
                while self.groups[place].stop:
                    place = (place + 1) & self.mask
                self.groups[place] = Group(hash_, first, row + 1)
                first = row + 1
        return 0

    cdef inline bint ends_group(self, size_t row) noexcept nogil:
        return row + 1 == self.count or not same_keys(
            self.table.layout, self.rows[row], self.rows[row + 1]
        )

    cdef int open_cursors(
        self, const Keys* keys, Cursor* cursors, size_t count, Heap* heap
    ) except -1 nogil:
        if self.groups == NULL:
            return MergeSearch.open_cursors(self, keys, cursors, count, heap)
        cdef const uint64_t* hashes = hash_keys(keys, count, heap)
        cdef const Group* group
        cdef size_t row, place
        for row in range(count):
            if row + LOOKAHEAD < count:
                prefetch(&self.groups[hashes[row + LOOKAHEAD] & self.mask])
            place = hashes[row] & self.mask
            while True:
                group = &self.groups[place]
                if group.stop == 0 or (
                    group.hash_ == hashes[row]
                    and key_matches(<AnyShape*>NULL, keys, row, self.rows[group.first])
                ):
                    break
                place = (place + 1) & self.mask
            cursors[row].first, cursors[row].stop = group.first, group.stop
        return 0

    cdef bint needs_one_match(self, Probe probe) noexcept nogil:
        return True

    cdef int flush(self, Probe probe, const Batch* batch, Pairs pairs) except -1 nogil:
        cdef uint8_t* outcomes = probe.outcomes
        cdef size_t kept = 0, index
        cdef uint32_t row
        probe.sift(batch, &pairs)
        for index in range(pairs.count):
            row = pairs.probe[index]
            pairs.probe[kept], pairs.build[kept] = row, pairs.build[index]
            kept += outcomes[row] != MATCH
            outcomes[row] = MATCH
        pairs.count = kept
        if probe.run.is_cancelled():
            return ENOUGH
        return probe.accept(batch, pairs, &probe.pair_scratch.heap) if kept else MORE
