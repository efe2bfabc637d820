"""Aggregate into one table of groups for each worker, then merge the tables bucket by bucket.

A bucket is a morsel of the next pipeline, so it is merged, finished and pushed on while it is in
the cache. Without keys there is one group, and each vector is added to it in a single loop.
"""

from operator import attrgetter

cimport cython
from libc.stdint cimport UINT64_MAX, int64_t, uint64_t
from libcpp.vector cimport vector

from olap._kernels.group_shares cimport Share
from olap._kernels.group_spills cimport Slice
from olap._kernels.group_table cimport GroupTable, Merger
from olap._kernels.groups cimport BUCKETS, Groups
from olap._kernels.memory cimport Arena
from olap._kernels.pipeline cimport ENOUGH, MORE, Operator, Source, take_columns
from olap._kernels.program cimport Program
from olap._kernels.vector cimport Batch, Heap, Vector

# Shares of the memory limit. Finishing groups takes up to twice as much again as they do.
cdef double MERGED_SHARE = 1 / 12.0  # for the slices of all workers
cdef double LARGE_SHARE = 1 / 8.0

cdef enum:
    PIPELINE_SHIFT = 44  # a pipeline has fewer morsels than these bits count


@cython.final
cdef class Buckets:
    """The shares of the workers that are done with a table."""

    cdef GroupTable table
    cdef list shares
    cdef vector[void*] share_pointers
    cdef vector[void*] groups
    cdef size_t count
    cdef bint is_spilled
    cdef bint lasting  # what the groups point to is kept for the operators above
    cdef readonly size_t workers  # that can merge at once

    def __init__(self, GroupTable table not None):
        self.table, self.shares = table, []

    def close(self):
        """Called when no worker adds any more."""
        if self.table.layout.key_count == 0 and not self.shares:
            self.shares.append(Share(self.table, (), None))
        self.shares.sort(key=attrgetter("first_morsel"))
        for share in self.shares:
            self.share_pointers.push_back(<void*>share)
        with nogil:
            self.line_up()

    def release(self):
        """Called when all groups are emitted. Leaves only what the operators above point to."""
        cdef Share share
        for share in self.shares:
            share.groups.pages.release()
        if not self.lasting:
            self.shares = None
        self.table.file = None

    cdef int line_up(self) except -1 nogil:
        """Give all shares the same buckets."""
        cdef size_t pointed_to = 0, index
        cdef bint two_level = False
        self.groups.clear()
        self.is_spilled = False
        for share in self.share_pointers:
            self.groups.push_back(<void*>(<Share>share).groups)
            self.is_spilled |= (<Share>share).spilled_groups is not None
            two_level |= (<Share>share).groups.bucket_mask != 0
            pointed_to += (<Share>share).states.size + (<Share>share).groups.strings.size
        # Large groups are finished a few at a time, and their memory goes as soon as that is done.
        self.lasting = not self.is_spilled and (
            self.table.layout.key_count == 0 or pointed_to < LARGE_SHARE * self.table.budget.limit
        )
        self.count = BUCKETS if two_level or not self.lasting else 1
        for index in range(self.groups.size() if self.count > 1 else 0):
            (<Groups>self.groups[index]).go_two_level()
        self.workers = self.affordable_workers() if self.is_spilled else self.count
        return 0

    cdef size_t affordable_workers(self) noexcept nogil:
        cdef size_t largest = 1, bucket, size
        for bucket in range(<size_t>BUCKETS):
            size = 0
            for share in self.share_pointers:
                size += (<Share>share).spilled_bytes(bucket)
            largest = max(largest, size)
        size = <size_t>(MERGED_SHARE * self.table.budget.limit) // largest
        return max(min(size, self.table.threads), <size_t>1)


@cython.final
cdef class Aggregate(Operator):
    """A sink. `inputs` computes the keys and then what the Share's `feeds` refer to by position.

    Aggregates that no feed names get their input from another sink of the same table. A lower
    `pipeline` has the earlier rows.
    """

    cdef Buckets buckets
    cdef Share share
    cdef Program inputs
    cdef uint64_t pipeline
    cdef uint64_t morsel  # as the states are told it; both are numbered across pipelines
    cdef uint64_t last_morsel

    def __init__(
        self, Buckets buckets not None, Program inputs not None, feeds, row_format, pipeline=0,
        updates=None,
    ):
        self.buckets, self.inputs = buckets, inputs
        self.share = Share(buckets.table, feeds, row_format, updates)
        self.pipeline, self.last_morsel = pipeline, UINT64_MAX

    def attach(self, run, next):
        Operator.attach(self, run, next)
        self.share.run = run

    def finish(self):
        if self.last_morsel == UINT64_MAX:
            return
        if self.share.table.file.size:
            with nogil:
                self.share.spill()
        self.share.groups.index.release()
        self.buckets.shares.append(self.share)

    cdef int push(self, const Batch* batch) except -1 nogil:
        cdef Heap* heap = self.fresh_heap()
        cdef Vector* columns = self.inputs.run(batch.columns, NULL, batch.count, heap)
        self.note_morsel((self.pipeline << PIPELINE_SHIFT) + batch.morsel)
        self.share.add(columns, batch.count, self.morsel, heap)
        return MORE

    cdef void note_morsel(self, uint64_t morsel) noexcept nogil:
        """Morsels that follow each other on one worker count as one, the first of them."""
        if self.last_morsel == UINT64_MAX or morsel - self.last_morsel > 1:
            self.morsel = morsel
        self.last_morsel = morsel


@cython.final
cdef class GroupScan(Source):
    """Emits the `wanted` of a table's columns: its keys, and then its aggregates."""

    cdef GroupTable table
    cdef Buckets buckets
    cdef Merger merger
    cdef Slice slice_
    cdef vector[size_t] wanted

    def __init__(self, Buckets buckets not None, wanted):
        self.table, self.buckets, self.wanted = buckets.table, buckets, wanted
        self.morsel_count = buckets.count
        self.merger = Merger(self.table, Arena(self.table.budget))

    cdef int produce(self, int64_t morsel) except -1 nogil:
        return self.emit_bucket(morsel, morsel)

    cdef int emit_bucket(self, size_t bucket, uint64_t morsel) except -1 nogil:
        cdef vector[void*]* parts = &self.buckets.groups
        if not self.buckets.is_spilled:
            return self.emit_merged(parts.data(), parts.size(), bucket, morsel)
        if self.slice_ is None:
            self.make_slice()
        cdef void* part = <void*>self.slice_.groups
        self.slice_.open(bucket)
        while self.slice_.advance():
            for share in self.buckets.share_pointers:
                (<Share>share).fill(self.slice_, self.scratch)
            if self.run.is_cancelled():
                return ENOUGH
            if self.slice_.overflows():
                self.slice_.halve()
                continue
            self.slice_.groups.may_repeat = True
            if self.emit_merged(&part, 1, 0, morsel) == ENOUGH:
                return ENOUGH
            self.merger.arena.release()
            self.scratch.release()
        return MORE

    cdef int make_slice(self) except -1 with gil:
        cdef double allowance = MERGED_SHARE * self.table.budget.limit / self.buckets.workers
        self.slice_ = Slice(
            self.table.layout, self.table.state_size, self.table.budget, <size_t>allowance
        )
        return 0

    cdef int emit_merged(
        self, void** parts, size_t part_count, size_t bucket, uint64_t morsel
    ) except -1 nogil:
        self.merger.arena.reset()
        cdef size_t total = self.merger.merge(parts, part_count, bucket)
        cdef char** rows = <char**>self.merger.row_list.data
        cdef size_t start = 0, count, index
        cdef Heap* heap
        cdef Vector* columns
        while start < total:
            count = min(self.run.vector_size, total - start)
            heap = self.fresh_heap()
            columns = take_columns(heap, self.wanted.size())
            for index in range(self.wanted.size()):
                self.table.read(
                    &columns[index], self.wanted[index], rows + start, count, heap,
                    &self.run.cancellation.raised,
                )
                columns[index].lasting = columns[index].lasting and self.buckets.lasting
            if self.emit(columns, count, morsel) == ENOUGH:
                return ENOUGH
            start += count
        return MORE


@cython.final
cdef class MorselAggregate(Operator):
    """Aggregates input in which no group spans two morsels, and emits each morsel's at its end."""

    cdef Aggregate sink
    cdef Buckets buckets
    cdef GroupScan scan

    def __init__(self, GroupTable table not None, inputs, feeds, row_format, wanted, updates=None):
        self.buckets = Buckets(table)
        self.sink = Aggregate(self.buckets, inputs, feeds, row_format, updates=updates)
        self.sink.share.groups.unbounded = True
        self.buckets.share_pointers.push_back(<void*>self.sink.share)
        self.scan = GroupScan(self.buckets, wanted)

    def attach(self, run, next):
        Operator.attach(self, run, next)
        self.sink.attach(run, None)
        self.scan.attach(run, next)

    cdef int push(self, const Batch* batch) except -1 nogil:
        return self.sink.push(batch)

    cdef int end_morsel(self, uint64_t morsel) except -1 nogil:
        cdef size_t bucket = 0
        cdef int status = MORE
        if self.sink.share.spilled_groups is not None:
            self.sink.share.spill()
        self.buckets.line_up()
        self.buckets.lasting, self.buckets.workers = False, self.buckets.table.threads
        while status == MORE and bucket < self.buckets.count:
            status = self.scan.emit_bucket(bucket, morsel)
            bucket += 1
        self.sink.share.clear()
        self.sink.share.groups.unbounded = True
        return max(status, self.next.end_morsel(morsel))
