"""Scan Arrow tables. Each filter reads its own columns, for the rows that passed those before it,
and the output columns are read only for the rows that pass them all. A range of integers is tested
on the column as it is stored, and a condition on a dictionary once for each of its values."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from olap._kernels.arrow_reader cimport (
    DICTIONARY, FRAMED, PLAIN, ArrowArray, Chunks, Format, Frame, Rows, read_array, read_codes,
    rows_of, unpack_bits,
)
from olap._kernels.memory cimport Arena, Block
from olap._kernels.pipeline cimport ENOUGH, MORE, Source, take_columns
from olap._kernels.program cimport Program
from olap._kernels.selection cimport and_masks, gather_values, select_rows
from olap._kernels.vector cimport Heap, Physical, Vector, fill_null, take, true_mask


cdef extern from "sieves.h" namespace "olap" nogil:
    ctypedef struct IntegerRange:
        int64_t low
        int64_t high
        bint outside

    IntegerRange range_of_codes(IntegerRange range, Frame frame) noexcept
    size_t test_range(
        uint8_t* mask, const void* data, size_t width, IntegerRange range, Rows which
    ) noexcept
    void look_up_verdicts(
        uint8_t* mask, const uint8_t* verdicts, const void* codes, Physical physical, Rows which
    ) noexcept
    size_t select_sparse_rows(
        const uint8_t* mask, size_t count, uint32_t first, uint32_t* rows
    ) noexcept


cdef size_t VECTORS_PER_MORSEL = 64
cdef size_t MORSEL_ROWS = 1 << 17  # at most
cdef size_t VECTORS_PER_REVIEW = 16  # between two looks at the order of the filters
cdef double USELESS_PASS_RATE = 0.85  # past it, a join's filter costs more than it saves
cdef size_t DENSE = 12  # while one row in so many is left, a range is cheaper to test on them all
cdef double SPARSE_PASS_RATE = 0.05


@cython.final
cdef class ScanFilter:
    """A condition over the scanned columns.

    `cost` is its time a row, in any unit. One that `can_fail` keeps its place after all the
    filters before it. One that is `optional` only repeats what a join above will do. `integers` is
    (low, high, outside) if that is all that the condition says of its one column.
    """

    cdef Program program
    cdef double cost
    cdef bint can_fail
    cdef bint optional
    cdef bint is_range
    cdef IntegerRange range

    def __init__(
        self, Program program not None, double cost, *, bint can_fail, bint optional, integers=None
    ):
        self.program = program
        self.cost, self.can_fail, self.optional = cost, can_fail, optional
        if integers is not None:
            self.is_range = True
            self.range.low, self.range.high, self.range.outside = integers


cdef inline bint has_nulls(const ArrowArray* array) noexcept nogil:
    return array.null_count != 0 and array.buffers[0] != NULL


cdef int64_t narrow_to_range(
    uint8_t* mask, const Input* source, IntegerRange range, Rows which, Heap* heap
) except -1 nogil:
    """Clear the mask where a row is NULL or not in the range. Returns how many are left."""
    cdef size_t width = source.format.like.width
    cdef uint8_t* valid
    which.start += source.array.offset
    if has_nulls(source.array):
        valid = <uint8_t*>take(heap, which.count)
        unpack_bits(valid, <const uint8_t*>source.array.buffers[0], which)
        and_masks(mask, mask, valid, which.count)
    if source.format.layout == FRAMED:
        range, width = range_of_codes(range, source.format.frame), source.format.frame.code_width
    return test_range(mask, source.array.buffers[1], width, range, which)


cdef size_t select(
    const uint8_t* mask, Rows which, size_t first, double pass_rate, uint32_t* out
) noexcept nogil:
    """Write those of the rows that the mask keeps. If they are not all, they are in `out`."""
    cdef size_t kept = 0, row
    if which.rows == NULL and pass_rate < SPARSE_PASS_RATE:
        return select_sparse_rows(mask, which.count, first, out)
    if which.rows == NULL:
        return select_rows(mask, which.count, first, out)
    for row in range(which.count):
        out[kept] = out[row]
        kept += mask[row]
    return kept


cdef inline double urgency(const Sieve* sieve) noexcept nogil:
    """The share of rows dropped for each unit of time."""
    return (1 - sieve.passed / sieve.seen) / (<ScanFilter>sieve.filter).cost


cdef struct Morsel:
    size_t batch
    size_t start
    size_t stop


@cython.final
cdef class Morsels:
    """A table in memory, cut into the stretches that workers claim."""

    cdef Chunks chunks
    cdef vector[Morsel] parts

    def __init__(self, Chunks chunks not None, size_t vector_size):
        cdef size_t size = min(vector_size * VECTORS_PER_MORSEL, MORSEL_ROWS), batch, start, length
        self.chunks = chunks
        for batch in range(chunks.batches.size()):
            start, length = 0, chunks.batches[batch].length
            while start < length:
                self.parts.push_back(Morsel(batch, start, min(start + size, length)))
                start += size

    def __len__(self):
        return self.parts.size()


cdef class Scan(Source):
    """Emits the first `width` of the table's `column_count` columns."""

    def __init__(self, size_t width, size_t column_count, filters):
        cdef ScanFilter each
        self.width = width
        self.inputs.resize(column_count)
        self.filters = list(filters)
        for each in self.filters:
            self.sieves.push_back(Sieve(<void*>each, 2, 1, 0, NULL, NULL))

    def attach(self, run, next):
        Source.attach(self, run, next)
        self.survivors = Block(run.budget)
        self.verdict_arena = Arena(run.budget)

    cdef int fetch(self, Input* out, size_t column) except -1 nogil:
        raise NotImplementedError

    cdef Input* input(self, size_t column) except NULL nogil:
        if self.inputs[column].format == NULL:
            self.fetch(&self.inputs[column], column)
        return &self.inputs[column]

    cdef int read_column(self, Vector* out, size_t column, Rows which, Heap* heap) except -1 nogil:
        cdef Input* source = self.input(column)
        return read_array(out, source.format, source.array, which, heap)

    cdef bint reads_dictionary(self, size_t column) except -1 nogil:
        cdef Input* source = self.input(column)
        cdef int64_t rows = min(source.array.length, <int64_t>MORSEL_ROWS)
        return source.format.layout == DICTIONARY and source.array.dictionary.length <= rows // 2

    cdef int forget_verdicts(self) except -1 nogil:
        cdef size_t index
        for index in range(self.sieves.size()):
            self.sieves[index].judged = NULL
        return self.verdict_arena.reset()

    cdef int scan(self, size_t start, size_t stop, int64_t morsel) except -1 nogil:
        cdef size_t size = self.run.vector_size, base = start, held = 0, count, kept, index
        self.survivors.reserve(2 * size * sizeof(uint32_t) + size, 0)  # and then a mask
        cdef uint32_t* survivors = <uint32_t*>self.survivors.data
        self.forget_verdicts()
        for index in range(self.inputs.size()):
            self.inputs[index].format = NULL
        # Survivors of several vectors are gathered into one, so that few batches are small.
        while start < stop:
            count = min(size, stop - start)
            kept = self.sift(base, start - base, count, survivors + held)
            if held and (held + kept > size or kept == count):
                if self.read(rows_of(base, survivors, held), morsel) == ENOUGH:
                    return ENOUGH
                for index in range(kept if kept < count else 0):
                    survivors[index] = survivors[held + index]
                held = 0
            if kept < count:
                held += kept
            elif self.read(rows_of(start, NULL, count), morsel) == ENOUGH:
                return ENOUGH
            if self.run.is_cancelled():
                return ENOUGH
            start += count
        return self.read(rows_of(base, survivors, held), morsel) if held else MORE

    cdef int read(self, Rows which, int64_t morsel) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* columns = take_columns(heap, self.width)
        cdef size_t index
        for index in range(self.width):
            self.read_column(&columns[index], index, which, heap)
            columns[index].lasting = self.lasting
        return self.emit(columns, which.count, morsel)

    cdef int64_t sift(self, size_t base, size_t first, size_t count, uint32_t* out) except -1 nogil:
        """Write the rows, counted from `base`, that pass. If all do, `out` is left as it is."""
        cdef Rows which = rows_of(base + first, NULL, count)
        cdef uint8_t* pending = <uint8_t*>self.survivors.data + 8 * self.run.vector_size
        cdef bint is_pending = False  # ranges have cleared some of that mask, and not of `which`
        cdef const Input* ranged
        cdef const uint8_t* mask
        cdef Sieve* sieve
        cdef size_t index, alive = count, kept
        for index in range(self.sieves.size()):
            sieve = &self.sieves[index]
            if sieve.rest or alive == 0:
                continue
            ranged = ranged_input(self, sieve)
            if is_pending and (ranged == NULL or DENSE * alive < which.count):
                select(pending, which, first, <double>alive / count, out)
                which, is_pending = rows_of(base, out, alive), False
            if ranged != NULL:
                if not is_pending:
                    memset(pending, 1, which.count)
                kept = narrow_to_range(
                    pending, ranged, (<ScanFilter>sieve.filter).range, which, self.fresh_heap()
                )
                is_pending = kept < which.count
            else:
                mask = self.judge(sieve, which, self.fresh_heap())
                kept = select(mask, which, first, sieve.passed / sieve.seen, out)
                if kept < count:
                    which = rows_of(base, out, kept)
            sieve.seen += alive
            sieve.passed += kept
            alive = kept
        if is_pending and alive:
            select(pending, which, first, <double>alive / count, out)
        self.vectors_done += 1
        if self.vectors_done % VECTORS_PER_REVIEW == 2:
            self.review()
        return alive

    cdef const uint8_t* judge(self, Sieve* sieve, Rows which, Heap* heap) except NULL nogil:
        cdef vector[size_t]* read = &(<ScanFilter>sieve.filter).program.inputs
        cdef Vector* columns = take_columns(heap, self.inputs.size())
        cdef size_t index
        if read.size() == 1 and not (<ScanFilter>sieve.filter).can_fail:
            if self.reads_dictionary(read[0][0]):
                return self.judge_by_dictionary(sieve, read[0][0], which, heap)
        for index in range(read.size()):
            self.read_column(&columns[read[0][index]], read[0][index], which, heap)
        return self.evaluate(sieve, columns, which.count, heap)

    cdef const uint8_t* evaluate(
        self, Sieve* sieve, const Vector* columns, size_t count, Heap* heap
    ) except NULL nogil:
        return true_mask(
            (<ScanFilter>sieve.filter).program.run(columns, NULL, count, heap), count, heap
        )

    cdef const uint8_t* judge_by_dictionary(
        self, Sieve* sieve, size_t column, Rows which, Heap* heap
    ) except NULL nogil:
        """Evaluate the filter once for each value of the dictionary, and once for NULL."""
        cdef const Format* format = self.inputs[column].format
        cdef const ArrowArray* dictionary = self.inputs[column].array.dictionary
        cdef size_t size = dictionary.length, start = 0, count
        cdef Vector* columns = take_columns(heap, self.inputs.size())
        if sieve.judged != dictionary:
            sieve.verdicts = <uint8_t*>take(&self.verdict_arena.heap, size + 1)
            while start < size:
                count = min(self.run.vector_size, size - start)
                read_array(
                    &columns[column], format.children, dictionary, rows_of(start, NULL, count), heap
                )
                memcpy(sieve.verdicts + start, self.evaluate(sieve, columns, count, heap), count)
                start += count
            fill_null(&columns[column], &format.like, 1, heap)
            sieve.verdicts[size] = self.evaluate(sieve, columns, 1, heap)[0]
            sieve.judged = dictionary
        cdef uint8_t* mask = <uint8_t*>take(heap, which.count)
        cdef const ArrowArray* array = self.inputs[column].array
        if has_nulls(array):
            gather_values(
                mask, sieve.verdicts, 1, read_codes(format, array, which, size, heap), which.count
            )
        else:
            which.start += array.offset
            look_up_verdicts(mask, sieve.verdicts, array.buffers[1], format.codes, which)
        return mask

    cdef void review(self) noexcept nogil:
        """Move forward the filters that drop most for least, and rest the useless ones."""
        cdef Sieve* sieves = self.sieves.data()
        cdef size_t index, place
        for index in range(self.sieves.size()):
            if sieves[index].rest:
                sieves[index].rest -= 1
            elif (<ScanFilter>sieves[index].filter).optional:
                if sieves[index].passed > USELESS_PASS_RATE * sieves[index].seen:
                    sieves[index].rest = 16
            # Halving lets recent rows count for more, as data is often clustered.
            sieves[index].seen = sieves[index].seen / 2 + 1
            sieves[index].passed = sieves[index].passed / 2 + 0.5
            place = index
            while (
                place > 0
                and not (<ScanFilter>sieves[place].filter).can_fail
                and urgency(&sieves[place]) > urgency(&sieves[place - 1])
            ):
                sieves[place], sieves[place - 1] = sieves[place - 1], sieves[place]
                place -= 1


cdef const Input* ranged_input(Scan scan, const Sieve* sieve) except <Input*>1 nogil:
    """The column of a filter that is a range, if it lies so that the range can be tested on it."""
    if not (<ScanFilter>sieve.filter).is_range:
        return NULL
    cdef const Input* source = scan.input((<ScanFilter>sieve.filter).program.inputs[0])
    return source if source.format.layout == PLAIN or source.format.layout == FRAMED else NULL


cdef class ArrowScan(Scan):
    cdef Morsels morsels
    cdef size_t batch

    cdef int fetch(self, Input* out, size_t column) except -1 nogil:
        out.format = &self.morsels.chunks.formats[column]
        out.array = self.morsels.chunks.batches[self.batch].children[column]
        return 0

    cdef int scan_part(self, size_t part, int64_t morsel) except -1 nogil:
        self.batch = self.morsels.parts[part].batch
        return self.scan(self.morsels.parts[part].start, self.morsels.parts[part].stop, morsel)


@cython.final
cdef class MemoryScan(ArrowScan):
    """Scans a table that stays in memory for as long as the query runs."""

    def __init__(self, Morsels morsels not None, width, column_count, filters):
        Scan.__init__(self, width, column_count, filters)
        self.morsels = morsels
        self.morsel_count = len(morsels)
        self.lasting = True

    cdef int produce(self, int64_t morsel) except -1 nogil:
        return self.scan_part(morsel, morsel)
