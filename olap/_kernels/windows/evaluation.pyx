"""Run the functions of a window over its table, a morsel at a time."""

from libc.string cimport memset

from olap._kernels.atomics cimport fetch_add
from olap._kernels.ordering cimport encode_sort_keys
from olap._kernels.pipeline cimport ENOUGH, MORE, take_columns
from olap._kernels.rows cimport HEADER
from olap._kernels.scalar cimport is_valid
from olap._kernels.sort_entries cimport Entry, key_of, key_word, sort_entries
from olap._kernels.vector cimport UINT32, String, strings_equal, take
from olap._kernels.windows.table cimport rows_from, stretch_at
from olap._kernels.windows.wavelet cimport build_wavelet


cdef enum:
    CHUNK = 256


cdef class Evaluator:
    """`call` is an `olap.execution.window_calls.Inputs`."""

    def __init__(self, WindowTable table not None, call):
        self.table, self.arguments = table, call.arguments
        self.condition, self.skips_nulls = call.condition, call.skips_nulls
        self.framer = None if call.frame is None else Framer(table, *call.frame)
        for column, descending, nulls_first in call.order:
            self.order.push_back(OrderKey(column, Direction(descending, nulls_first, True)))

    cdef int open(self, Extent morsel) except -1 nogil:
        self.arena.reset()
        self.find_span(morsel)
        self.find_slots()
        return self.prepare()

    cdef int prepare(self) except -1 nogil:
        return 0

    cdef int evaluate(self, Vector* out, size_t first, size_t count, Heap* heap) except -1 nogil:
        raise NotImplementedError

    cdef int carry(self, Extent rows) except -1 nogil:
        return 0

    cdef void forget(self) noexcept nogil:
        pass

    cdef int find_span(self, Extent morsel) except -1 nogil:
        cdef Frame frames[CHUNK]
        cdef size_t first = morsel.begin, count, index
        self.span = Extent(
            stretch_at(self.table.partitions, morsel.begin).begin,
            stretch_at(self.table.partitions, morsel.end - 1).end,
        )
        if self.framer is None or (self.span.begin == morsel.begin and self.span.end == morsel.end):
            return 0
        self.span = morsel
        while first < morsel.end:
            count = min(<size_t>CHUNK, morsel.end - first)
            self.framer.find(frames, first, count)
            for index in range(count):
                self.span.begin = min(self.span.begin, frames[index].pieces[0].begin)
                self.span.end = max(
                    self.span.end, frames[index].pieces[0].end, frames[index].pieces[2].end
                )
            first += count
        return 0

    cdef int find_slots(self) except -1 nogil:
        cdef size_t size = self.span.end - self.span.begin, found = 0, row
        cdef const Vector* values = argument(self, 0) if self.skips_nulls else <const Vector*>NULL
        cdef const Vector* flags = NULL
        self.slot_count = size
        self.slots_before = NULL
        if self.condition >= 0:
            flags = &self.table.columns[self.condition]
        elif values == NULL or values.valid == NULL:
            return 0
        self.slots_before = <uint32_t*>take(&self.arena.heap, (size + 1) * sizeof(uint32_t))
        self.slot_rows = <uint32_t*>take(&self.arena.heap, size * sizeof(uint32_t))
        for row in range(self.span.begin, self.span.end):
            self.slots_before[row - self.span.begin] = found
            self.slot_rows[found] = row
            found += (values == NULL or is_valid(values, row)) and (
                flags == NULL or (is_valid(flags, row) and (<const char*>flags.data)[row] != 0)
            )
        self.slots_before[size] = self.slot_count = found
        return 0

    cdef int rank_span(self, Ranking* out, const vector[OrderKey]& keys) except -1 nogil:
        cdef Heap* heap = &self.arena.heap
        cdef size_t size = self.span.end - self.span.begin, rank, start = 0, index
        cdef String* encoded = encode_keys(self, keys)
        cdef Entry* entries = <Entry*>take(heap, size * sizeof(Entry))
        cdef Entry* spare = <Entry*>take(heap, size * sizeof(Entry))
        # The sort looks for a key after a row's header, and reads no header.
        for index in range(size):
            entries[index] = Entry(key_word(&encoded[index], 0), <char*>&encoded[index] - HEADER)
        sort_entries(entries, spare, size, &self.run.cancellation.raised, 0)
        out.ties = <Extent*>spare
        out.rows = <uint32_t*>(out.ties + size)
        out.ranks = out.rows + size
        for rank in range(size):
            index = key_of(entries[rank].row) - encoded
            out.rows[rank], out.ranks[index] = self.span.begin + index, rank
            if (
                rank + 1 == size
                or entries[rank].prefix != entries[rank + 1].prefix
                or not strings_equal(&encoded[index], key_of(entries[rank + 1].row))
            ):
                for index in range(start, rank + 1):
                    out.ties[index] = Extent(start, rank + 1)
                start = rank + 1
        return 0

    cdef int index_ranks(self) except -1 nogil:
        cdef Heap* heap = &self.arena.heap
        cdef uint32_t* ranks = <uint32_t*>take(heap, self.slot_count * sizeof(uint32_t))
        cdef size_t slot
        self.rank_span(&self.ranking, self.order)
        for slot in range(self.slot_count):
            ranks[slot] = rank_of(self, row_at(self, slot))
        return build_wavelet(
            &self.wavelet, ranks, self.slot_count, self.span.end - self.span.begin, heap, self.run
        )

    cdef Frame* frames(self, size_t first, size_t count, Heap* heap) except NULL nogil:
        cdef Frame* frames = <Frame*>take(heap, count * sizeof(Frame))
        cdef size_t index, piece
        cdef Extent* extent
        self.framer.find(frames, first, count)
        for piece in range(self.framer.piece_count):
            for index in range(count):
                extent = &frames[index].pieces[piece]
                extent[0] = Extent(slot_at(self, extent.begin), slot_at(self, extent.end))
        return frames


cdef String* encode_keys(Evaluator self, const vector[OrderKey]& keys) except NULL nogil:
    cdef Heap* heap = &self.arena.heap
    cdef size_t size = self.span.end - self.span.begin, width = 1 + keys.size(), index
    cdef Vector* columns = take_columns(heap, width)
    cdef Direction* directions = <Direction*>take(heap, width * sizeof(Direction))
    cdef String* encoded = <String*>take(heap, size * sizeof(String))
    cdef uint32_t* partitions = self.table.partitions.of_row + self.span.begin
    memset(columns, 0, sizeof(Vector))
    columns.physical, columns.width, columns.data = UINT32, sizeof(uint32_t), partitions
    directions[0] = Direction(False, False, False)
    for index in range(1, width):
        columns[index] = rows_from(&self.table.columns[keys[index - 1].column], self.span.begin)
        directions[index] = keys[index - 1].direction
        directions[index].nullable = columns[index].valid != NULL
    index = partitions[0] == partitions[size - 1]  # the rows of one partition need no number
    encode_sort_keys(encoded, columns + index, directions + index, width - index, size, heap)
    return encoded


cdef void doubt_strings(Vector* column) noexcept nogil:
    cdef size_t index
    column.lasting = False
    for index in range(column.child_count):
        doubt_strings(&column.children[index])


cdef class WindowScan(Source):
    """Emits the table's columns `passed`, and then a column for each evaluator."""

    def __init__(self, WindowTable table not None, cuts, passed, evaluators):
        cdef Evaluator evaluator
        self.table, self.cuts, self.passed, self.owned = table, cuts, passed, list(evaluators)
        self.morsel_count = len(cuts) - 1
        for evaluator in self.owned:
            self.evaluators.push_back(<void*>evaluator)

    def attach(self, Run run not None, next):
        cdef Evaluator evaluator
        Source.attach(self, run, next)
        for evaluator in self.owned:
            evaluator.run, evaluator.arena = run, Arena(run.budget)

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef int status = self.emit_rows(Extent(self.cuts[morsel], self.cuts[morsel + 1]), morsel)
        if fetch_add(&self.table.morsels_read, 1) + 1 == self.morsel_count:
            self.table.arena.release()
            with gil:
                self.table.numberings.clear()
        return status

    cdef int emit_rows(self, Extent rows, int64_t morsel) except -1 nogil:
        cdef size_t first = rows.begin, end = rows.end, width = self.passed.size(), count, index
        cdef Heap* heap
        cdef Vector* columns
        for index in range(self.evaluators.size()):
            (<Evaluator>self.evaluators[index]).open(rows)
        while first < end and not self.run.is_cancelled():
            count = min(self.run.vector_size, end - first)
            heap = self.fresh_heap()
            columns = take_columns(heap, width + self.evaluators.size())
            for index in range(width):
                columns[index] = rows_from(&self.table.columns[self.passed[index]], first)
            for index in range(self.evaluators.size()):
                (<Evaluator>self.evaluators[index]).evaluate(
                    &columns[width + index], first, count, heap
                )
            for index in range(0 if self.table.is_lasting else width + self.evaluators.size()):
                doubt_strings(&columns[index])
            if self.emit(columns, count, morsel) == ENOUGH:
                return ENOUGH
            first += count
        return MORE
