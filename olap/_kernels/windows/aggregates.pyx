"""Any accumulator over frames: by adding their rows, by a running state, or by a segment tree.

Rows and states are always combined from left to right, since some aggregates mind their order.
With DISTINCT, a slot counts if no equal one lies between the start of the frame and it.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcmp, memset
from libcpp.vector cimport vector

from olap._kernels.accumulators cimport Accumulator, States
from olap._kernels.memory cimport Arena
from olap._kernels.ordering cimport Direction, unpack_values
from olap._kernels.pipeline cimport take_columns
from olap._kernels.vector cimport (
    LIST, STRING, Heap, String, Vector, allocate, describe, gather, keep_string, take,
)
from olap._kernels.windows.evaluation cimport (
    Evaluator, OrderKey, Ranking, argument, doubt_strings, slot_at,
)
from olap._kernels.windows.frames cimport Frame
from olap._kernels.windows.states cimport merge_state, new_state
from olap._kernels.windows.table cimport Extent, rows_from


cdef enum:
    LEAF = 16  # slots
    MOST_ADDED = 1 << 16  # between two looks at the cancel flag
    MOST_STATE_BYTES = 1 << 23  # that wait to be finished, or else a share of the limit
    SHARES = 64


cdef inline bint same_frame(const Frame* a, const Frame* b) noexcept nogil:
    return memcmp(a, b, sizeof(Frame)) == 0


cdef class Direct(Evaluator):
    """Adds the rows of each frame to a new state. The `distinct` columns tell rows apart."""

    cdef Accumulator accumulator
    cdef vector[OrderKey] distinct
    cdef Arena types
    cdef Vector like
    cdef Vector* input_likes  # where one is a list, the table has it packed
    cdef Vector* inputs  # by slot
    cdef Vector* sliced
    cdef uint32_t* equal_before  # by slot: one more than the last equal slot before it, or 0
    cdef Arena states
    cdef size_t most_state_bytes
    # A frame that all of a batch shared, as those of a whole partition do, and its value.
    cdef Arena remembered
    cdef bint remembers
    cdef Frame last_frame
    cdef Vector last_value

    def __init__(
        self, table, call, Accumulator accumulator not None, result, distinct, input_types
    ):
        Evaluator.__init__(self, table, call)
        budget = self.table.arena.budget
        self.types, self.states, self.remembered = Arena(budget), Arena(budget), Arena(budget)
        self.accumulator = accumulator
        self.most_state_bytes = min(budget.limit // SHARES, MOST_STATE_BYTES)
        describe(&self.like, result, &self.types.heap)
        self.input_likes = take_columns(&self.types.heap, len(input_types) + 1)
        for index, input_type in enumerate(input_types):
            describe(self.input_likes + <size_t>index, input_type, &self.types.heap)
        for column in distinct:
            self.distinct.push_back(OrderKey(column, Direction(False, False, True)))

    cdef int prepare(self) except -1 nogil:
        cdef Heap* heap = &self.arena.heap
        cdef size_t width = self.arguments.size(), index
        cdef Vector packed
        self.remembers = False
        self.equal_before = NULL
        self.inputs, self.sliced = take_columns(heap, width), take_columns(heap, width + 1)
        memset(self.sliced, 0, sizeof(Vector))
        for index in range(width):
            if self.slots_before == NULL:
                self.inputs[index] = rows_from(argument(self, index), self.span.begin)
            else:
                gather(
                    self.inputs + index, argument(self, index), self.slot_rows, self.slot_count,
                    heap,
                )
            if self.input_likes[index].physical == LIST:
                packed = self.inputs[index]
                unpack_values(
                    self.inputs + index, self.input_likes + index, &packed, self.slot_count, heap
                )
        return 0 if self.distinct.empty() else self.link_equals()

    cdef int link_equals(self) except -1 nogil:
        cdef Ranking ranking
        cdef uint32_t rank, row, slot, last = 0
        self.rank_span(&ranking, self.distinct)
        self.equal_before = <uint32_t*>take(&self.arena.heap, self.slot_count * sizeof(uint32_t))
        for rank in range(self.span.end - self.span.begin):
            if ranking.ties[rank].begin == rank:
                last = 0
            row = ranking.rows[rank]
            slot = slot_at(self, row)
            if slot_at(self, row + 1) > slot:
                self.equal_before[slot], last = last, slot + 1
        return 0

    cdef int evaluate(self, Vector* out, size_t first, size_t count, Heap* heap) except -1 nogil:
        cdef Frame* frames = self.frames(first, count, heap)
        cdef uint32_t* places = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef size_t different = 0, index
        for index in range(count):
            if index == 0 or not same_frame(&frames[index], &frames[different - 1]):
                frames[different] = frames[index]
                different += 1
            places[index] = different - 1
        if different > 1:
            self.remembers = False
            self.compute(out, frames, different, heap)
            return 0 if different == count else gather(out, out, places, count, heap)
        if not (self.remembers and same_frame(frames, &self.last_frame)):
            self.remembered.reset()
            self.compute(&self.last_value, frames, 1, &self.remembered.heap)
            self.remembers, self.last_frame = True, frames[0]
        return gather(out, &self.last_value, places, count, heap)

    cdef int compute(
        self, Vector* out, const Frame* frames, size_t count, Heap* heap
    ) except -1 nogil:
        cdef char** states = <char**>take(heap, count * sizeof(char*))
        cdef size_t finished = 0, index
        cdef States all = States(states, 0, count)
        cdef bint is_nested = self.like.physical >= LIST
        allocate(out, &self.like, count, heap)
        out.valid = <uint8_t*>memset(take(heap, count), 1, count)
        self.states.reset()
        for index in range(count):
            states[index] = new_state(self.accumulator, &self.states.heap)
            self.add_frame(states[index], &frames[index], &self.states.heap)
            if not is_nested and (index + 1 == count or self.states.size > self.most_state_bytes):
                self.finish_early(out, states, finished, index + 1, heap)
                finished = index + 1
        return self.accumulator.finish(&all, out, heap) if is_nested else 0

    cdef int finish_early(
        self, Vector* out, char** states, size_t first, size_t end, Heap* heap
    ) except -1 nogil:
        """States may be much larger than their results, so they are not all held at once."""
        cdef States some = States(states + first, 0, end - first)
        cdef Vector part = rows_from(out, first)
        cdef size_t index
        self.accumulator.finish(&some, &part, heap)
        if part.valid == NULL:
            memset(out.valid + first, 1, end - first)
        if self.states.size <= self.most_state_bytes:
            return 0
        for index in range(first, end if out.physical == STRING else first):
            if out.valid[index]:
                keep_string(<String*>out.data + index, heap)
        self.states.release()
        return 0

    cdef int add_frame(self, char* state, const Frame* frame, Heap* heap) except -1 nogil:
        cdef size_t piece
        for piece in range(self.framer.piece_count):
            self.add(state, frame.pieces[piece], frame.pieces[0].begin, heap)
        return 0

    cdef inline int add(
        self, char* state, Extent slots, uint32_t frame_start, Heap* heap
    ) except -1 nogil:
        cdef uint32_t slot
        if self.equal_before != NULL:
            for slot in range(slots.begin, slots.end):
                if self.equal_before[slot] > frame_start:
                    self.add_all(state, Extent(slots.begin, slot), heap)
                    slots.begin = slot + 1
        return self.add_all(state, slots, heap)

    cdef inline int add_all(self, char* state, Extent slots, Heap* heap) except -1 nogil:
        cdef size_t count, index
        while slots.begin < slots.end:
            count = min(slots.end - slots.begin, <uint32_t>MOST_ADDED)
            if count > 2 * LEAF and self.run.is_cancelled():
                break
            for index in range(self.arguments.size()):
                self.sliced[index] = rows_from(&self.inputs[index], slots.begin)
            self.accumulator.add_to_one(state, self.sliced, count, heap)
            slots.begin += count
        return 0


@cython.final
cdef class Running(Direct):
    """For frames of one piece, each of which is mostly the one before and some more rows."""

    cdef char* state
    cdef Extent added
    cdef char* carried  # a state, or NULL
    cdef Arena carrying

    def __init__(self, table, *arguments, **named):
        Direct.__init__(self, table, *arguments, **named)
        self.carrying = Arena(self.table.arena.budget)

    cdef int carry(self, Extent rows) except -1 nogil:
        cdef Extent slots = Extent(slot_at(self, rows.begin), slot_at(self, rows.end))
        cdef size_t index
        for index in range(self.arguments.size()):
            doubt_strings(&self.inputs[index])
        if self.carried == NULL:
            self.carried = new_state(self.accumulator, &self.carrying.heap)
        return self.add_all(self.carried, slots, &self.carrying.heap)

    cdef void forget(self) noexcept nogil:
        self.carried = NULL
        self.carrying.release()

    cdef int prepare(self) except -1 nogil:
        self.state = NULL
        return Direct.prepare(self)

    cdef int add_frame(self, char* state, const Frame* frame, Heap* heap) except -1 nogil:
        cdef Extent slots = frame.pieces[0]
        if self.state == NULL or slots.begin != self.added.begin or slots.end < self.added.end:
            self.state = new_state(self.accumulator, &self.arena.heap)
            self.added = Extent(slots.begin, slots.begin)
            if self.carried != NULL:
                merge_state(self.accumulator, self.state, self.carried, &self.arena.heap)
        self.add(self.state, Extent(self.added.end, slots.end), slots.begin, &self.arena.heap)
        self.added = slots
        return merge_state(self.accumulator, state, self.state, heap)


@cython.final
cdef class SegmentTree(Direct):
    """A binary tree of states over leaves of a few slots. A node is computed when it is first read.

    Node 1 is the root, and node n has the children 2n and 2n + 1. With DISTINCT, moving the frame's
    start past a slot changes whether the next equal one counts, so the nodes above that go stale.
    """

    cdef size_t leaf_count
    cdef char* nodes
    cdef uint8_t* is_fresh  # if a node is, so are its children
    cdef uint32_t* equal_after  # by slot, or 0
    cdef uint32_t frame_start

    cdef int prepare(self) except -1 nogil:
        cdef Heap* heap = &self.arena.heap
        cdef size_t size = self.slot_count * sizeof(uint32_t), slot
        Direct.prepare(self)
        self.leaf_count, self.frame_start = self.slot_count // LEAF, 0
        self.nodes = <char*>take(heap, 2 * self.leaf_count * self.accumulator.loops.state_size)
        self.is_fresh = <uint8_t*>memset(take(heap, 2 * self.leaf_count), 0, 2 * self.leaf_count)
        if self.equal_before != NULL:
            self.equal_after = <uint32_t*>memset(take(heap, size), 0, size)
            for slot in range(self.slot_count):
                if self.equal_before[slot]:
                    self.equal_after[self.equal_before[slot] - 1] = slot
        return 0

    cdef int add_frame(self, char* state, const Frame* frame, Heap* heap) except -1 nogil:
        cdef size_t piece
        if self.equal_before != NULL and frame.pieces[0].begin < frame.pieces[0].end:
            self.move_start(frame.pieces[0].begin)
        for piece in range(self.framer.piece_count):
            self.add_piece(state, frame.pieces[piece], heap)
        return 0

    cdef void move_start(self, uint32_t start) noexcept nogil:
        cdef size_t slot, node
        for slot in range(min(start, self.frame_start), max(start, self.frame_start)):
            node = self.leaf_count + self.equal_after[slot] // LEAF if self.equal_after[slot] else 0
            while 0 < node < 2 * self.leaf_count and self.is_fresh[node]:
                self.is_fresh[node] = False
                node //= 2
        self.frame_start = start

    cdef inline int add_piece(self, char* state, Extent slots, Heap* heap) except -1 nogil:
        cdef size_t low = (<size_t>slots.begin + LEAF - 1) // LEAF, high = slots.end // LEAF
        if high < low + 2:
            return self.add(state, slots, self.frame_start, heap)
        cdef Extent rest = Extent(high * LEAF, slots.end)
        cdef char* sources[64]
        cdef char* targets[64]
        cdef size_t on_right[32]
        cdef size_t count = 0, right_count = 0, index
        self.add(state, Extent(slots.begin, low * LEAF), self.frame_start, heap)
        low, high = low + self.leaf_count, high + self.leaf_count
        while low < high:
            if low & 1:
                sources[count] = self.node(low)
                count += 1
            on_right[right_count] = high - 1
            right_count += high & 1
            low, high = (low + 1) // 2, high // 2
        for index in range(right_count):
            sources[count + index] = self.node(on_right[right_count - 1 - index])
        cdef States states = States(&targets[0], 0, count + right_count)
        for index in range(states.count):
            targets[index] = state
        self.accumulator.merge(&states, sources, heap)
        return self.add(state, rest, self.frame_start, heap)

    cdef inline char* node(self, size_t number) except NULL nogil:
        if not self.is_fresh[number]:
            self.refresh(number)
        return self.nodes + number * self.accumulator.loops.state_size

    cdef int refresh(self, size_t number) except -1 nogil:
        cdef Heap* heap = &self.arena.heap
        cdef size_t size = self.accumulator.loops.state_size, first
        cdef char* state = <char*>memset(self.nodes + number * size, 0, size)
        if number >= self.leaf_count:
            first = (number - self.leaf_count) * LEAF
            self.add(state, Extent(first, first + LEAF), self.frame_start, heap)
        else:
            merge_state(self.accumulator, state, self.node(2 * number), heap)
            merge_state(self.accumulator, state, self.node(2 * number + 1), heap)
        self.is_fresh[number] = True
        return 0
