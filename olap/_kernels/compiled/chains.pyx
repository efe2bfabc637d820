"""Run several steps of a program as one compiled function, or one by one where there is none."""

cimport cython
from libcpp.vector cimport vector

from olap._kernels.compiled.sites cimport Code, Site
from olap._kernels.program cimport Step
from olap._kernels.vector cimport Heap, Vector, describe, take


@cython.final
cdef class Postponed(Step):
    """Holds the place of a step that a later `Chain` runs."""

    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        return 0


@cython.final
cdef class Chain(Step):
    """Takes the place of the last of `steps`, which are by the registers that they fill.

    The site's inputs are the registers `inputs`, and then what the steps `constants` give. Its
    outputs are the registers that anything else reads, given with their types, none of them nested.
    """

    cdef Site site
    cdef object owned_steps
    cdef vector[void*] steps
    cdef vector[size_t] filled
    cdef vector[size_t] inputs
    cdef vector[void*] constants
    cdef vector[size_t] outputs
    cdef vector[Vector] results

    def __init__(self, Site site not None, dict steps, inputs, list constants, dict outputs):
        cdef Step step
        cdef Vector result
        self.site, self.inputs = site, inputs
        self.owned_steps = [*steps.values(), *constants]
        for register, step in steps.items():
            self.filled.push_back(register)
            self.steps.push_back(<void*>step)
        for step in constants:
            self.constants.push_back(<void*>step)
        for register, sql_type in outputs.items():
            describe(&result, sql_type, NULL)
            self.outputs.push_back(register)
            self.results.push_back(result)

    cdef int run(
        self, Vector* out, const Vector* registers, size_t count, Heap* heap
    ) except -1 nogil:
        cdef Vector* writable = <Vector*>registers
        cdef size_t index
        if count == 0 or not self.run_compiled(writable, count, heap):
            for index in range(self.steps.size()):
                (<Step>self.steps[index]).run(&writable[self.filled[index]], registers, count, heap)
        return 0

    cdef bint run_compiled(self, Vector* registers, size_t count, Heap* heap) except -1 nogil:
        cdef size_t varying = self.inputs.size(), width = self.outputs.size(), index
        cdef size_t all_inputs = varying + self.constants.size()
        cdef Vector* inputs = <Vector*>take(heap, (all_inputs + width) * sizeof(Vector))
        cdef Vector* outputs = inputs + all_inputs
        for index in range(varying):
            inputs[index] = registers[self.inputs[index]]
        for index in range(self.constants.size()):
            (<Step>self.constants[index]).run(&inputs[varying + index], registers, 1, heap)
        cdef const Code* code = self.site.code_for(inputs, count)
        if code == NULL:
            return False
        for index in range(width):
            outputs[index] = self.results[index]
        if not self.site.compute(code, inputs, varying, outputs, width, count, heap):
            return False
        for index in range(width):
            registers[self.outputs[index]] = outputs[index]
        return True
