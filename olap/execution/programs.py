"""Compile expressions to flat programs over vector registers.

Equal subexpressions share a register. A branch of AND, OR, CASE or COALESCE that could fail or is
costly runs only on the rows that reach it; any other runs on all rows, which is faster.
"""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from olap._kernels import control, lambdas
from olap._kernels.collect import LibraryCall
from olap._kernels.memory import Budget
from olap._kernels.program import Apply, Constant, Guarded, Once, Program, Step
from olap._kernels.scalar import Kernel
from olap.formats.arrow_types import arrow_type
from olap.functions import implement, is_volatile
from olap.functions.implementation import Batched, Implementation, Native, operation
from olap.jit import Jit, chains
from olap.jit.chains import Instruction, Listing
from olap.plan.expressions import (
    And,
    Call,
    Case,
    Cast,
    Coalesce,
    Column,
    Expression,
    Lambda,
    Literal,
    Or,
    operands,
)
from olap.plan.printing import format_expression
from olap.types import BLOB, BOOLEAN, VARCHAR, Type

_AND = operation("conjunction", control.conjunction())
_OR = operation("disjunction", control.disjunction())
_CHOOSE, _CHOOSE_NESTED = operation("choose", control.choose()), control.choose_nested()
_TRUTH_TEST = operation("truth_test", control.truth_test())
_HAS_VALUE = operation("has_value", control.has_value())
# What a truth test gives for true, false and NULL.
_IS_TRUE, _IS_NOT_TRUE, _IS_NOT_FALSE = b"\1\0\0", b"\0\1\1", b"\1\0\1"

# By a call's name, and the number of its arguments that are not captured values.
_LOOPS: dict[tuple[str, int], type[lambdas.Looping]] = {
    ("list_transform", 1): lambdas.Transform,
    ("list_filter", 1): lambdas.Filter,
    ("list_reduce", 1): lambdas.Reduce,
    ("list_reduce", 2): lambdas.Fold,
    ("list_accumulate", 2): lambdas.Accumulate,
    ("try", 0): lambdas.Attempt,
}

# In units of one comparison of numbers.
_COSTLY_STEP, _LIBRARY_STEP = 15, 200
_USUAL_LENGTH = 10  # of a list

# Bytes. A literal is Python objects, which are far larger than the vector that they come from.
_FOLDING_LIMIT, _SMALL_FOLDING_LIMIT = 1 << 30, 4 << 20

# A batch for a library may hold more than 2 GiB of text.
_LIBRARY_TYPES = {VARCHAR: pa.large_string(), BLOB: pa.large_binary()}


class Compiled(NamedTuple):
    program: Program
    cost: float
    calls_library: bool


class Compiler:
    """Compiles the programs of one query. With a `jit`, their steps may become native code."""

    def __init__(self, budget: Budget, jit: Jit | None = None) -> None:
        self.budget, self.jit = budget, jit
        self._constants: dict[Literal, Constant] = {}
        self._guards: dict[Expression, bool] = {}
        self._implementations: dict[Call | Cast, Implementation] = {}

    def compile(self, expressions: Sequence[Expression], columns: Sequence[Column]) -> Compiled:
        """A program that computes `expressions` from a batch of `columns`."""
        positions: dict[Expression, int] = {column: i for i, column in enumerate(columns)}
        block = _Block(self, expressions, positions)
        return Compiled(block.program, block.cost, block.calls_library)

    def repeat_constants(self, vector_size: int) -> None:
        """Make all programs ready for batches of up to `vector_size` rows."""
        for constant in self._constants.values():
            constant.repeat(vector_size)

    def constant(self, literal: Literal) -> Constant:
        if literal not in self._constants:
            self._constants[literal] = Constant(literal.value, literal.type, self.budget)
        return self._constants[literal]

    def implementation(self, expression: Call | Cast) -> Implementation:
        found = self._implementations.get(expression)
        if found is None:
            found = self._implementations[expression] = implement(expression)
        return found

    def nullifying(self, expression: Expression) -> set[Expression]:
        """The calls on flat values within the expression whose NULL makes the whole of it NULL."""
        found: set[Expression] = set()
        pending = [expression]
        while pending:
            part = pending.pop()
            if not isinstance(part, Call | Cast) or part in found:
                continue
            if any(each.type.is_nested for each in (part, *operands(part))):
                continue
            if isinstance(part, Call) and part.function is not None:
                continue
            found.add(part)
            match self.implementation(part):
                case Native(sees_nulls=False, arguments=arguments):
                    pending += arguments
                case Call() | Cast() as rewritten:
                    pending.append(rewritten)
        return found

    def needs_guard(self, expression: Expression) -> bool:
        """Whether the expression must not, or should not, run on rows that do not need it."""
        if expression not in self._guards:
            self._guards[expression] = self._finds_guard(expression)
        return self._guards[expression]

    def _finds_guard(self, expression: Expression) -> bool:
        parts: Sequence[Expression] = operands(expression)
        if isinstance(expression, Call) and expression.function is not None:
            return True
        if isinstance(expression, Call | Cast):
            match self.implementation(expression):
                case Batched():
                    return True
                case Native() as native:
                    if native.costly or (native.failure is not None and not native.lenient):
                        return True
                    parts = native.arguments
                case rewritten:
                    parts = [rewritten]
        return any(self.needs_guard(part) for part in parts)


def fold(expression: Expression) -> Literal:
    """The value of an expression that reads no column."""
    return _fold_within(expression, _FOLDING_LIMIT)


def fold_small(expression: Expression) -> Literal:
    """`fold`, for a caller that can do without: a large value is an OperationalError."""
    return _fold_within(expression, _SMALL_FOLDING_LIMIT)


def _fold_within(expression: Expression, limit: int) -> Literal:
    if isinstance(expression, Literal):
        return expression
    program = Compiler(Budget(_FOLDING_LIMIT)).compile([expression], []).program
    return Literal(program.evaluate(expression.type, Budget(limit)), expression.type)


class _Block:
    """The steps that run on one set of rows. `outer` numbers the values that it may take in.

    The `lenient` calls give NULL where they would fail, if their kernels can.
    """

    def __init__(
        self,
        compiler: Compiler,
        outputs: Sequence[Expression],
        outer: dict[Expression, int],
        lenient: Container[Expression] = (),
    ) -> None:
        self._compiler = compiler
        self._lenient = lenient
        self._constants: set[int] = set()  # registers that hold one value for all rows
        inputs = _find_inputs(outputs, outer)
        self._registers = {expression: register for register, expression in enumerate(inputs)}
        self._first_step = len(inputs)
        self._steps: list[Step] = []
        self._instructions: list[Instruction] = []  # one for each step
        self.cost = 0.0
        self.calls_library = False
        results = [self._compute(output) for output in outputs]
        self.inputs = [outer[each] for each in inputs]
        self.listing = Listing(len(inputs), self._instructions, results)
        steps = self._steps
        if steps and compiler.jit is not None:
            names = partial(_name_registers, self._registers)
            steps = chains.with_chains(compiler.jit, self.listing, steps, compiler.constant, names)
        self.program = Program(self.inputs, steps, results)

    def _compute(self, expression: Expression) -> int:
        register = self._registers.get(expression)
        if register is None or (register >= self._first_step and is_volatile(expression)):
            register = self._registers[expression] = self._emit(expression)
        return register

    def _emit(self, expression: Expression) -> int:
        match expression:
            case Literal():
                return self._add_constant(
                    self._compiler.constant(expression), chains.constant(expression)
                )
            case Call(function=Lambda() as function):
                return self._loop(expression, function)
            case Call() | Cast():
                return self._call(expression)
            case And(parts):
                return self._connect(_AND, _IS_NOT_FALSE, parts)
            case Or(parts):
                return self._connect(_OR, _IS_NOT_TRUE, parts)
            case Case():
                return self._case(expression)
            case Coalesce():
                return self._coalesce(expression)
        raise LookupError(f"the plan reads {expression}, which its input does not have")

    def _add(self, step: Step, instruction: Instruction, cost: float) -> int:
        self._steps.append(step)
        self._instructions.append(instruction)
        self.cost += cost
        return self._first_step + len(self._steps) - 1

    def _add_constant(self, step: Step, instruction: Instruction) -> int:
        register = self._add(step, instruction, cost=0)
        self._constants.add(register)
        return register

    def _add_call(
        self, call: Call | Cast, step: Step, instruction: Instruction, cost: float
    ) -> int:
        """A constant that was not folded, being large or failing, is computed once a batch."""
        arguments = instruction.reads
        if arguments and self._constants.issuperset(arguments) and not is_volatile(call):
            return self._add_constant(Once(step), Instruction(arguments, call.type))
        return self._add(step, instruction, cost)

    def _loop(self, call: Call, function: Lambda) -> int:
        registers = [self._compute(argument) for argument in call.arguments]
        loop = _LOOPS[call.name, len(call.arguments) - len(function.captured)]
        columns: dict[Expression, int] = {
            column: i for i, column in enumerate([*function.parameters, *function.captured])
        }
        lenient = self._compiler.nullifying(function.body) if loop is lambdas.Attempt else ()
        body = _Block(self._compiler, [function.body], columns, lenient)
        self.calls_library |= body.calls_library
        step = loop(registers, body.program, call.type, self._compiler.budget)
        cost = _COSTLY_STEP + _USUAL_LENGTH * body.cost
        return self._add_call(call, step, Instruction(registers, call.type), cost)

    def _call(self, expression: Call | Cast) -> int:
        budget = self._compiler.budget
        match self._compiler.implementation(expression):
            case Native() as native:
                registers = [self._compute(argument) for argument in native.arguments]
                if native.failure is not None and expression in self._lenient:
                    native = replace(native, lenient=True)
                step = Apply(native, registers, expression.type, budget)
                cost = _COSTLY_STEP if native.costly else 1
                instruction = chains.call(native, registers, expression.type)
                return self._add_call(expression, step, instruction, cost)
            case Batched(function, arguments):
                typed = [
                    (self._compute(each), _LIBRARY_TYPES.get(each.type) or arrow_type(each.type))
                    for each in arguments
                ]
                self.calls_library = True
                call = LibraryCall(function, typed, expression.type, budget)
                instruction = Instruction([each for each, _ in typed], expression.type)
                return self._add_call(expression, call, instruction, _LIBRARY_STEP)
            case rewritten:
                return self._compute(rewritten)

    def _control(
        self,
        kernel: Kernel,
        registers: list[int],
        type_: Type = BOOLEAN,
        parameters: bytes = b"",
        reads: Expression | None = None,
    ) -> int:
        """It `reads` a value that is neither a BOOLEAN nor of its own type, if any."""
        native = Native(kernel, () if reads is None else (reads,), parameters, sees_nulls=True)
        step = Apply(native, registers, type_, self._compiler.budget)
        return self._add(step, chains.call(native, registers, type_), cost=0.2)

    def _choose(self, registers: list[int], type_: Type) -> int:
        return self._control(_CHOOSE_NESTED if type_.is_nested else _CHOOSE, registers, type_)

    def _test(self, register: int, outcomes: bytes) -> int:
        return self._control(_TRUTH_TEST, [register], parameters=outcomes)

    def _narrow(self, reach: "_Reach", *, by: Iterable[int] = ()) -> int | None:
        """The mask of the rows that are still open, and for which each of `by` is set."""
        masks = [self._test(register, outcomes) for register, outcomes in reach.pending]
        masks += [] if reach.mask is None else [reach.mask]
        if masks:
            reach.mask = masks[0] if len(masks) == 1 else self._control(_AND, masks)
            reach.pending.clear()
        masks = [*by] if reach.mask is None else [*by, reach.mask]
        if len(masks) > 1:
            return self._control(_AND, masks)
        return masks[0] if masks else None

    def _branch(self, expression: Expression, reach: "_Reach", *, by: Iterable[int] = ()) -> int:
        """Compute an expression that matters only for the open rows. The others get any value."""
        if expression in self._registers or not self._compiler.needs_guard(expression):
            return self._compute(expression)
        mask = self._narrow(reach, by=by)
        if mask is None:
            return self._compute(expression)
        inner = _Block(self._compiler, [expression], self._registers)
        self.calls_library |= inner.calls_library
        step = Guarded(mask, inner.program, expression.type, self._compiler.budget)
        instruction = chains.guarded(mask, inner.inputs, inner.listing, expression.type)
        return self._add(step, instruction, inner.cost + 1)

    def _connect(self, kernel: Kernel, stays_open: bytes, parts: Sequence[Expression]) -> int:
        reach, registers = _Reach(), []
        for part in parts:
            registers.append(self._branch(part, reach))
            reach.pending.append((registers[-1], stays_open))
        return self._control(kernel, registers)

    def _case(self, case: Case) -> int:
        reach, arguments = _Reach(), []
        for when, then in case.branches:
            hit = self._test(self._branch(when, reach), _IS_TRUE)
            arguments += [hit, self._branch(then, reach, by=[hit])]
            reach.pending.append((hit, _IS_NOT_TRUE))
        return self._choose([*arguments, self._branch(case.otherwise, reach)], case.type)

    def _coalesce(self, coalesce: Coalesce) -> int:
        reach, arguments = _Reach(), []
        for operand in coalesce.operands[:-1]:
            value = self._branch(operand, reach)
            found = self._control(_HAS_VALUE, [value], reads=operand)
            arguments += [found, value]
            reach.pending.append((found, _IS_NOT_TRUE))
        last = self._branch(coalesce.operands[-1], reach)
        return self._choose([*arguments, last], coalesce.type)


class _Reach:
    """Which rows no earlier branch has settled. The mask is made only when a branch needs it."""

    def __init__(self) -> None:
        self.mask: int | None = None
        self.pending: list[tuple[int, bytes]] = []  # registers, and truth tests to apply to them


def _name_registers(registers: dict[Expression, int], named: Sequence[int]) -> str:
    """A register that no expression has is a mask of the rows that reach a branch."""
    expressions = {register: expression for expression, register in registers.items()}
    return ", ".join(
        format_expression(expressions[each]) if each in expressions else "the rows of a branch"
        for each in named
    )


def _find_inputs(outputs: Sequence[Expression], outer: dict[Expression, int]) -> list[Expression]:
    found: dict[Expression, None] = {}
    pending = list(outputs)
    while pending:
        current = pending.pop()
        if isinstance(current, Literal):
            continue
        if current in outer and (isinstance(current, Column) or not is_volatile(current)):
            found[current] = None
        else:
            pending += operands(current)
    return list(found)
