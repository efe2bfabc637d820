"""Evaluate expressions, a vector at a time. NULLs and failures are handled here, not in kernels."""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from olap._kernels.memory cimport Arena, Budget
from olap._kernels.scalar cimport Call, Kernel
from olap._kernels.selection cimport select_rows
from olap._kernels.values cimport read_value, write_values
from olap._kernels.vector cimport (
    STRUCT, allocate, describe, fill_null, gather, intersect, restrict_validity, spread, take,
)

from olap.errors import InternalError


cdef class Step:
    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        raise NotImplementedError


@cython.final
cdef class Program:
    def __init__(self, inputs, steps, outputs):
        cdef Step step
        self.inputs = inputs
        self.outputs = outputs
        self.owned_steps = list(steps)
        for step in self.owned_steps:
            self.steps.push_back(<void*>step)

    def evaluate(self, sql_type, Budget budget not None):
        """The physical value of a program that reads no column."""
        cdef Arena arena = Arena(budget)
        return read_value(self.run(NULL, NULL, 1, &arena.heap), 0, sql_type)

    cdef Vector* run(
        self, const Vector* columns, const uint32_t* rows, size_t count, Heap* heap
    ) except NULL nogil:
        cdef size_t first = self.inputs.size(), size = first + self.steps.size(), index
        cdef Vector* registers = <Vector*>take(heap, (size + self.outputs.size()) * sizeof(Vector))
        for index in range(first):
            if rows == NULL:
                registers[index] = columns[self.inputs[index]]
            else:
                gather(&registers[index], &columns[self.inputs[index]], rows, count, heap)
        for index in range(self.steps.size()):
            (<Step>self.steps[index]).run(&registers[first + index], registers, count, heap)
        for index in range(self.outputs.size()):
            registers[size + index] = registers[self.outputs[index]]
        return registers + size


cdef int repeat_first(Vector* values, size_t count, Heap* heap) except -1 nogil:
    cdef size_t size = count * sizeof(uint32_t)
    return gather(values, values, <uint32_t*>memset(take(heap, size), 0, size), count, heap)


@cython.final
cdef class Constant(Step):
    """One value, repeated once for the largest batch so that no kernel needs a constant case."""

    cdef Arena arena
    cdef Vector repeated
    cdef size_t size

    def __init__(self, value, sql_type, Budget budget not None):
        self.arena = Arena(budget)
        write_values(&self.repeated, [value], sql_type, &self.arena.heap)
        self.repeated.constant = self.repeated.lasting = True
        self.size = 1

    def repeat(self, size_t vector_size):
        """A larger batch, such as the elements that a lambda runs on, has it repeated anew."""
        repeat_first(&self.repeated, vector_size, &self.arena.heap)
        self.size = vector_size

    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        out[0] = self.repeated
        return repeat_first(out, count, heap) if count > self.size else 0


@cython.final
cdef class Once(Step):
    """Runs a step on one row only, because it would give the same for all."""

    cdef Step step

    def __init__(self, Step step not None):
        self.step = step

    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        self.step.run(out, registers, min(count, <size_t>1), heap)
        out.constant = True
        return repeat_first(out, count, heap)


@cython.final
cdef class Apply(Step):
    """Runs a kernel. `function` is its `olap.functions.implementation.Native`."""

    cdef object function
    cdef Kernel kernel
    cdef vector[size_t] arguments
    cdef Arena arena
    cdef Vector result
    cdef bytes parameter_bytes
    cdef const char* parameters
    cdef bint sees_nulls
    cdef bint lenient

    def __init__(self, function, arguments, sql_type, Budget budget not None):
        self.function = function
        self.kernel = function.kernel
        self.arguments = arguments
        self.arena = Arena(budget)
        describe(&self.result, sql_type, &self.arena.heap)
        self.parameter_bytes = function.parameters
        self.parameters = self.parameter_bytes
        self.sees_nulls = function.sees_nulls
        self.lenient = function.lenient

    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        cdef size_t arity = self.arguments.size(), index
        cdef Vector* arguments = <Vector*>take(heap, arity * sizeof(Vector))
        allocate(out, &self.result, count, heap)
        for index in range(arity):
            arguments[index] = registers[self.arguments[index]]
            if not self.sees_nulls:
                intersect(&out.valid, out.valid, arguments[index].valid, count, heap)
        cdef Call call
        call.arguments, call.argument_count = arguments, arity
        call.out, call.count, call.heap = out, count, heap
        call.parameters, call.lenient = self.parameters, self.lenient
        call.spare_valid = <uint8_t*>take(heap, count)
        cdef int64_t failed = self.kernel.loop(&call)
        if failed:
            return self.fail(arguments, failed - 1)
        if out.physical == STRUCT:
            restrict_validity(out, out.valid, count, heap)
        return 0

    cdef int fail(self, const Vector* arguments, size_t row) except -1 with gil:
        values = [
            read_value(&arguments[<size_t>index], row, argument.type)
            for index, argument in enumerate(self.function.arguments)
        ]
        if self.function.failure is None:
            raise InternalError(f"a kernel that cannot fail did so on {values}")
        raise self.function.failure(*values)


@cython.final
cdef class Guarded(Step):
    """Runs a program, whose inputs are registers, on the rows that a mask lets through.

    The other rows are NULL. The mask has no NULLs.
    """

    cdef size_t mask
    cdef Program program
    cdef Arena arena
    cdef Vector result

    def __init__(self, size_t mask, Program program not None, sql_type, Budget budget not None):
        self.mask = mask
        self.program = program
        self.arena = Arena(budget)
        describe(&self.result, sql_type, &self.arena.heap)

    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        cdef uint32_t* rows = <uint32_t*>take(heap, count * sizeof(uint32_t))
        cdef size_t reached = select_rows(<const uint8_t*>registers[self.mask].data, count, 0, rows)
        if reached == 0:
            return fill_null(out, &self.result, count, heap)
        if reached == count:
            out[0] = self.program.run(registers, NULL, count, heap)[0]
            return 0
        return spread(
            out, self.program.run(registers, rows, reached, heap), rows, reached, count, heap
        )
