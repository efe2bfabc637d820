"""Probe a join's table, a batch at a time.

Candidate pairs are gathered until they fill a vector, then checked against the residual condition,
and handed to the join's kind. In a hash join all probe rows step along their chains together, so
that their cache misses overlap. Any other join brings a Search that finds its pairs.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memchr, memcpy, memset
from libcpp.vector cimport vector

from olap._kernels.atomics cimport prefetch
from olap._kernels.join_table cimport JoinTable, find_usable, next_in_chain
from olap._kernels.memory cimport Arena, Block
from olap._kernels.pipeline cimport ENOUGH, MORE, Operator, Source, take_columns
from olap._kernels.program cimport Program
from olap._kernels.rows cimport (
    AnyShape, Keys, OneString, OneWord, Shape, Span, TwoWords, key_matches,
)
from olap._kernels.selection cimport select_rows
from olap._kernels.vector cimport (
    BOOL, STRING, Batch, Heap, Representatives, String, Vector, describe, fill_null,
    find_representatives, gather, keep_string, restrict_validity, take, true_mask,
)

from olap.errors import DataError

cdef enum:
    LOOKAHEAD = 12
    SPANS_PER_MORSEL = 64


@cython.final
cdef class PairColumns:
    """Columns of a pair: some of the probe side's by position, then some fields of the table."""

    def __init__(self, probe, build):
        self.probe, self.build = probe, build

    cdef Vector* read(
        self, JoinTable table, const Batch* batch, Pairs pairs, Heap* heap
    ) except NULL nogil:
        cdef size_t width = self.probe.size(), index
        cdef Vector* columns = take_columns(heap, width + self.build.size() + 1)
        for index in range(width):
            if pairs.probe == NULL or (pairs.rising and pairs.count == batch.count):
                columns[index] = batch.columns[self.probe[index]]
            else:
                gather(
                    &columns[index], &batch.columns[self.probe[index]], pairs.probe, pairs.count,
                    heap,
                )
        for index in range(self.build.size()):
            if pairs.build == NULL:
                fill_null(
                    &columns[width + index], &table.layout.fields[self.build[index]].like,
                    pairs.count, heap,
                )
            else:
                table.load(
                    &columns[width + index], self.build[index], pairs.build, pairs.count, heap
                )
        return columns


@cython.final
cdef class PairTest:
    """A BOOLEAN program over some columns of a pair."""

    def __init__(self, PairColumns columns not None, Program program not None):
        self.columns, self.program = columns, program

    cdef Vector* run(
        self, JoinTable table, const Batch* batch, Pairs pairs, Heap* heap
    ) except NULL nogil:
        return self.program.run(
            self.columns.read(table, batch, pairs, heap), NULL, pairs.count, heap
        )


cdef class Search:
    cdef int index_page(self) except -1 nogil:
        return 0

    cdef int walk(self, Probe probe, const Batch* batch, Heap* heap) except -1 nogil:
        raise NotImplementedError


cdef void step_chains(Shape* shape, const Keys* keys, Pairs* walkers, Pairs* pairs) noexcept nogil:
    """Add the walkers that stand on a match to `pairs`, and move all of them one row on."""
    cdef Pairs old = walkers[0], out = pairs[0]
    cdef size_t kept = 0, index
    cdef uint32_t row
    cdef char* candidate
    for index in range(old.count):
        if index + LOOKAHEAD < old.count:
            prefetch(old.build[index + LOOKAHEAD])
        row, candidate = old.probe[index], old.build[index]
        out.probe[out.count], out.build[out.count] = row, candidate
        out.count += key_matches(shape, keys, row, candidate)
        candidate = next_in_chain(candidate)
        old.probe[kept], old.build[kept] = row, candidate
        kept += candidate != NULL
    walkers.count, pairs.count = kept, out.count


cdef class Probe(Operator):
    """The walk that all kinds of join share. Used itself, it is an inner join.

    `keys` computes the probe keys, and then what `search` compares. `search` is None for a hash
    join, and `residual` is a PairTest or None.
    """

    def __init__(
        self, JoinTable table not None, Search search, Program keys not None, PairTest residual,
        PairColumns outputs not None,
    ):
        self.table, self.search, self.keys = table, search, keys
        self.residual, self.outputs = residual, outputs
        self.pair_scratch, self.search_scratch = Arena(table.budget), Arena(table.budget)

    cdef int push(self, const Batch* batch) except -1 nogil:
        if self.table.count == 0:
            return ENOUGH
        return self.walk(batch, self.fresh_heap())

    cdef int accept(self, const Batch* batch, Pairs pairs, Heap* heap) except -1 nogil:
        cdef size_t index
        for index in range(pairs.count if self.outcomes != NULL else 0):
            self.outcomes[pairs.probe[index]] = MATCH
        if self.table.row_size > self.table.layout.size:
            mark_matched(pairs, self.table.layout.size)
        return self.emit(
            self.outputs.read(self.table, batch, pairs, heap), pairs.count, batch.morsel
        )

    cdef void prune(self, Pairs* walkers) noexcept nogil:
        """Drop the walkers whose further matches would change nothing."""

    cdef int encode(self, Keys* keys, const Batch* batch, Heap* heap) except -1 nogil:
        cdef Vector* columns = self.keys.run(batch.columns, NULL, batch.count, heap)
        self.key_columns = columns
        find_usable(&self.usable, self.table.layout, columns, batch.count, heap)
        return self.table.layout.encode_keys(keys, columns, batch.count, heap)

    cdef int walk(self, const Batch* batch, Heap* heap) except -1 nogil:
        if self.search is None:
            return self.walk_chains(batch, heap)
        return self.search.walk(self, batch, heap)

    cdef int walk_chains(self, const Batch* batch, Heap* heap) except -1 nogil:
        cdef size_t room = self.run.vector_size
        cdef Pairs walkers, pairs
        cdef Keys keys
        take_pairs(&walkers, batch.count, heap)
        walkers.rising = True
        self.encode(&keys, batch, heap)
        if self.match_codes(&walkers, &keys, batch.count, heap):
            return self.flush(batch, walkers)
        walkers.count = self.table.look_up(
            &keys, self.usable, batch.count, walkers.probe, walkers.build, heap
        )
        if self.table.is_unique:
            return self.flush(batch, walkers)
        if self.table.dense_keys is not None:
            keys.word_count = 0  # nothing is left to compare
        take_pairs(&pairs, room, heap)
        while walkers.count:
            pairs.rising = pairs.count == 0
            if keys.word_count == 1 and keys.string_count == 0:
                step_chains(<OneWord*>NULL, &keys, &walkers, &pairs)
            elif keys.word_count == 2 and keys.string_count == 0:
                step_chains(<TwoWords*>NULL, &keys, &walkers, &pairs)
            elif keys.word_count == 0 and keys.string_count == 1:
                step_chains(<OneString*>NULL, &keys, &walkers, &pairs)
            else:
                step_chains(<AnyShape*>NULL, &keys, &walkers, &pairs)
            if pairs.count + walkers.count > room or walkers.count == 0:
                if self.flush(batch, pairs) == ENOUGH:
                    return ENOUGH
                pairs.count = 0
                self.prune(&walkers)
        return MORE

    cdef bint match_codes(
        self, Pairs* pairs, const Keys* keys, size_t count, Heap* heap
    ) except -1 nogil:
        """Pair up strings with codes by one look for each code, if no key has two partners."""
        cdef Representatives few
        cdef size_t index, row, kept = 0
        cdef char* candidate
        cdef uint32_t found
        cdef Keys one = keys[0]
        if self.has_met_duplicates or not find_representatives(
            &few, self.key_columns, self.table.layout.key_count, count, heap
        ):
            return False
        cdef char** partners = <char**>take(heap, few.count * sizeof(char*))
        one.strings = <const String**>take(heap, keys.string_count * sizeof(String*))
        for index in range(few.count):
            partners[index] = candidate = NULL
            for row in range(keys.string_count):
                one.strings[row] = keys.strings[row] + few.rows[index]
            if self.usable != NULL and not self.usable[few.rows[index]]:
                continue
            if not self.table.look_up(&one, NULL, 1, &found, &candidate, heap):
                continue
            while candidate != NULL:
                if key_matches(<AnyShape*>NULL, &one, 0, candidate):
                    if partners[index] != NULL:
                        self.has_met_duplicates = True
                        return False
                    partners[index] = candidate
                candidate = next_in_chain(candidate)
        for row in range(count):
            pairs.probe[kept], pairs.build[kept] = row, partners[few.of_row[row]]
            kept += pairs.build[kept] != NULL
        pairs.count = kept
        return True

    cdef int flush(self, const Batch* batch, Pairs pairs) except -1 nogil:
        self.sift(batch, &pairs)
        if self.run.is_cancelled():
            return ENOUGH
        return self.accept(batch, pairs, &self.pair_scratch.heap) if pairs.count else MORE

    cdef int sift(self, const Batch* batch, Pairs* pairs) except -1 nogil:
        cdef Heap* heap = &self.pair_scratch.heap
        cdef Pairs old = pairs[0]
        cdef size_t index
        self.pair_scratch.reset()
        if old.count == 0 or self.residual is None:
            return 0
        cdef const Vector* verdicts = self.residual.run(self.table, batch, old, heap)
        cdef uint32_t* kept = <uint32_t*>take(heap, old.count * sizeof(uint32_t))
        pairs.count = select_rows(true_mask(verdicts, old.count, heap), old.count, 0, kept)
        for index in range(pairs.count if pairs.count < old.count else 0):
            old.probe[index], old.build[index] = old.probe[kept[index]], old.build[kept[index]]
        return 0

    cdef int start_outcomes(self, size_t count, Heap* heap) except -1 nogil:
        self.outcomes = <uint8_t*>memset(take(heap, count), NO_MATCH, count)
        return 0

    cdef int emit_rows_with(self, Outcome outcome, const Batch* batch, Heap* heap) except -1 nogil:
        """Emit the probe rows of one outcome, with NULL for the table's columns."""
        cdef uint8_t* outcomes = self.outcomes
        cdef size_t count = batch.count, index
        cdef Pairs rows = Pairs(<uint32_t*>take(heap, count * sizeof(uint32_t)), NULL, 0, True)
        for index in range(count):
            outcomes[index] = outcomes[index] == <uint8_t>outcome
        rows.count = select_rows(outcomes, count, 0, rows.probe)
        return self.emit(self.outputs.read(self.table, batch, rows, heap), rows.count, batch.morsel)


cdef inline void mark_matched(Pairs pairs, size_t offset) noexcept nogil:
    cdef size_t index
    for index in range(pairs.count):
        # Reading first spares the other workers' caches.
        if not pairs.build[index][offset]:
            pairs.build[index][offset] = True


@cython.final
cdef class OuterProbe(Probe):
    """Also emits the probe rows that match nothing: a left or a full join."""

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        self.start_outcomes(batch.count, heap)
        if self.walk(batch, heap) == ENOUGH:
            return ENOUGH
        return self.emit_rows_with(NO_MATCH, batch, heap)


cdef int refuse_second_row() except -1 with gil:
    raise DataError(
        "a subquery used as a value returned more than one row. Aggregate it, or add LIMIT 1."
    )


@cython.final
cdef class SingleProbe(Probe):
    """Emits each probe row once and in order, with its one match or with NULLs."""

    cdef char** partners

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef size_t count = batch.count, size = self.table.row_size, index
        cdef char* blank = <char*>memset(take(heap, size), 0, size)
        self.partners = <char**>take(heap, count * sizeof(char*))
        for index in range(count):
            self.partners[index] = blank
        self.start_outcomes(count, heap)
        self.walk(batch, heap)
        cdef Vector* columns = self.outputs.read(
            self.table, batch, Pairs(NULL, self.partners, count, True), heap
        )
        if memchr(self.outcomes, NO_MATCH, count) != NULL:
            for index in range(self.outputs.build.size()):
                restrict_validity(
                    &columns[self.outputs.probe.size() + index], self.outcomes, count, heap
                )
        return self.emit(columns, count, batch.morsel)

    cdef int accept(self, const Batch* batch, Pairs pairs, Heap* heap) except -1 nogil:
        cdef size_t index
        for index in range(pairs.count):
            if self.outcomes[pairs.probe[index]] == MATCH:
                refuse_second_row()
            self.outcomes[pairs.probe[index]] = MATCH
            self.partners[pairs.probe[index]] = self.keep(pairs.build[index])
        return MORE

    cdef inline char* keep(self, char* row) except NULL nogil:
        """A page may be turned before the batch is done."""
        cdef size_t size = self.table.row_size, field
        if self.table.page is None:
            return row
        row = <char*>memcpy(take(&self.scratch.heap, size), row, size)
        for field in self.outputs.build:
            if self.table.layout.fields[field].like.physical == STRING:
                keep_string(
                    <String*>(row + self.table.layout.fields[field].offset), &self.scratch.heap
                )
        return row


cdef class ExistenceProbe(Probe):
    """The base of the joins that ask only whether a probe row has a match."""

    cdef PairTest test  # three-valued; None for TRUE

    def __cinit__(self):
        self.needs_one_match = True

    cdef int judge(self, const Batch* batch, Heap* heap) except -1 nogil:
        cdef Keys keys
        cdef uint32_t* rows
        cdef size_t index
        self.start_outcomes(batch.count, heap)
        cdef bint looks_at_rows = self.residual is not None or self.test is not None
        if looks_at_rows or self.search is not None or self.table.dense_keys is None:
            return self.walk(batch, heap)
        self.encode(&keys, batch, heap)
        rows = <uint32_t*>take(heap, batch.count * sizeof(uint32_t))
        for index in range(
            <size_t>self.table.look_up_dense(&keys, self.usable, batch.count, rows, heap)
        ):
            self.outcomes[rows[index]] = MATCH
        return MORE

    cdef int accept(self, const Batch* batch, Pairs pairs, Heap* heap) except -1 nogil:
        cdef uint8_t* outcomes = self.outcomes
        cdef const Vector* verdicts
        cdef size_t index
        if self.test is None:
            for index in range(pairs.count):
                outcomes[pairs.probe[index]] = MATCH
            return MORE
        verdicts = self.test.run(self.table, batch, pairs, heap)
        for index in range(pairs.count):
            if verdicts.valid == NULL or verdicts.valid[index]:
                if (<const uint8_t*>verdicts.data)[index]:
                    outcomes[pairs.probe[index]] = MATCH
            elif outcomes[pairs.probe[index]] == NO_MATCH:
                outcomes[pairs.probe[index]] = UNKNOWN
        return MORE

    cdef void prune(self, Pairs* walkers) noexcept nogil:
        cdef size_t kept = 0, index
        for index in range(walkers.count):
            walkers.probe[kept], walkers.build[kept] = walkers.probe[index], walkers.build[index]
            kept += self.outcomes[walkers.probe[index]] != MATCH
        walkers.count = kept


@cython.final
cdef class SemiProbe(ExistenceProbe):
    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        if self.table.count == 0:
            return ENOUGH
        self.judge(batch, heap)
        return self.emit_rows_with(MATCH, batch, heap)


@cython.final
cdef class AntiProbe(ExistenceProbe):
    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        self.judge(batch, heap)
        return self.emit_rows_with(NO_MATCH, batch, heap)


cdef class MarkProbe(ExistenceProbe):
    """Adds a last column: the OR of `test` over each row's matches."""

    def __init__(self, table, search, keys, residual, outputs, PairTest test=None):
        Probe.__init__(self, table, search, keys, residual, outputs)
        self.test = test

    cdef void add_unknowns(self, size_t count) noexcept nogil:
        pass

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef size_t count = batch.count, index
        self.judge(batch, heap)
        self.add_unknowns(count)
        cdef Pairs rows = Pairs(NULL, NULL, count, True)
        cdef Vector* columns = self.outputs.read(self.table, batch, rows, heap)
        cdef Vector* mark = <Vector*>memset(&columns[self.outputs.probe.size()], 0, sizeof(Vector))
        cdef uint8_t* outcomes = self.outcomes
        mark.physical, mark.width, mark.data = BOOL, 1, outcomes
        if memchr(outcomes, UNKNOWN, count) != NULL:
            mark.valid = <uint8_t*>take(heap, count)
            for index in range(count):
                mark.valid[index] = outcomes[index] != UNKNOWN
                outcomes[index] = outcomes[index] == MATCH
        return self.emit(columns, count, batch.morsel)


@cython.final
cdef class InProbe(MarkProbe):
    """The mark of `key IN (table)` or `key < ANY (table)`.

    Without a match, a NULL on either side makes it unknown.
    """

    cdef void add_unknowns(self, size_t count) noexcept nogil:
        cdef size_t index
        for index in range(count):
            if self.outcomes[index] == NO_MATCH and (
                self.table.saw_null_key
                or (self.table.saw_key and self.usable != NULL and not self.usable[index])
            ):
                self.outcomes[index] = UNKNOWN


@cython.final
cdef class FlagProbe(Probe):
    """Emits nothing, and only flags the table's rows that match: a right semi or anti join."""

    def __cinit__(self):
        self.only_flags = True

    cdef int accept(self, const Batch* batch, Pairs pairs, Heap* heap) except -1 nogil:
        mark_matched(pairs, self.table.layout.size)
        return MORE

    cdef void prune(self, Pairs* walkers) noexcept nogil:
        # With keys alone, whoever flagged a row of a dense chain goes on to flag the rest.
        cdef size_t kept = 0, index
        if self.residual is not None or self.table.dense_keys is None:
            return
        for index in range(walkers.count):
            walkers.probe[kept], walkers.build[kept] = walkers.probe[index], walkers.build[index]
            kept += not walkers.build[index][self.table.layout.size]
        walkers.count = kept


@cython.final
cdef class TableRowScan(Source):
    """After the probe, emits the table's rows whose flag is `matched`.

    Each has a NULL for each of `null_types`, and then its `fields`.
    """

    cdef JoinTable table
    cdef vector[Span] spans
    cdef vector[size_t] fields
    cdef Arena arena
    cdef Block row_list
    cdef vector[Vector] nulls
    cdef bint matched

    def __init__(self, JoinTable table not None, null_types, fields, *, bint matched):
        cdef Vector like
        self.table, self.fields, self.matched = table, fields, matched
        self.arena, self.row_list = Arena(table.budget), Block(table.budget)
        for sql_type in null_types:
            describe(&like, sql_type, &self.arena.heap)
            self.nulls.push_back(like)
        self.spans = table.spans
        for span in table.keyless_spans:
            self.spans.push_back(span)
        self.morsel_count = (self.spans.size() + SPANS_PER_MORSEL - 1) // SPANS_PER_MORSEL

    cdef int produce(self, int64_t morsel) except -1 nogil:
        cdef size_t first = morsel * SPANS_PER_MORSEL, flag = self.table.layout.size
        cdef size_t room = self.run.vector_size, count = 0, span, index
        self.row_list.reserve(room * sizeof(char*), 0)
        cdef char** rows = <char**>self.row_list.data
        cdef char* row
        for span in range(first, min(first + SPANS_PER_MORSEL, self.spans.size())):
            for index in range(self.spans[span].count):
                row = self.spans[span].first + index * self.table.row_size
                rows[count] = row
                count += row[flag] == self.matched
                if count == room:
                    if self.emit_rows(rows, count, morsel) == ENOUGH:
                        return ENOUGH
                    count = 0
        return self.emit_rows(rows, count, morsel)

    cdef int emit_rows(self, char** rows, size_t count, int64_t morsel) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef size_t width = self.nulls.size(), index
        cdef Vector* columns = take_columns(heap, width + self.fields.size())
        for index in range(width):
            fill_null(&columns[index], &self.nulls[index], count, heap)
        for index in range(self.fields.size()):
            self.table.load(&columns[width + index], self.fields[index], rows, count, heap)
        return self.emit(columns, count, morsel)
