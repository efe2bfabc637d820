"""Find the chains of a program: the steps that one compiled function can do together.

A chain runs in the place of its last step. It reaches past a step that cannot be compiled only if
that reads none of its results, and if at most one of the two can fail. So a batch meets its errors
in the same order with chains as without.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from olap._kernels.compiled.chains import Chain, Postponed
from olap._kernels.program import Step
from olap.functions.implementation import OPERATIONS, Native
from olap.jit.shapes import NUMBERS, ChainShape, Inputs, Node
from olap.jit.sites import EXPRESSIONS, Jit
from olap.plan.expressions import Literal
from olap.types import Physical, Type

_CONSTANT, _GUARDED = "constant", "guarded"
_POSTPONED = Postponed()
_LONGEST_CHAIN = 128  # steps
_MOST_MEMBERS = 16  # of an IN; the interpreter searches a longer list
_GREATEST = 2**63 - 1  # that a lane holds

# Nanoseconds a row that a compiled step saves. The first step and each output save none.
_SAVING, _WIDE_SAVING = 0.25, 1.25

# By their first argument's type, the operations for which no vector instruction would serve.
_WIDE_INTEGERS = frozenset({Physical.INT64, Physical.UINT64, Physical.INT128})
_LEFT_OUT = {
    "checked_divide": _WIDE_INTEGERS,
    "checked_remainder": _WIDE_INTEGERS,
    "scale_down": NUMBERS,
    "remainder": NUMBERS,
    "shift_right": frozenset({Physical.INT128}),
    "checked_shift_left": frozenset({Physical.INT128}),
}


class Instruction(NamedTuple):
    """What a step does. It has an `operation` if it can be compiled."""

    reads: Sequence[int]
    type: Type
    can_fail: bool = True
    operation: str = ""
    parameters: bytes = b""
    saving: float = _SAVING
    literal: Literal | None = None
    inner: "Listing | None" = None


class Listing(NamedTuple):
    """A program's first registers are its inputs, and each instruction fills the next."""

    input_count: int
    instructions: Sequence[Instruction]
    outputs: Sequence[int]


def constant(literal: Literal) -> Instruction:
    return Instruction((), literal.type, False, _CONSTANT, saving=0, literal=literal)


def call(native: Native, registers: Sequence[int], type_: Type) -> Instruction:
    can_fail, operation = native.failure is not None, OPERATIONS.get(native.kernel)
    if operation is not None:
        result = type_.physical
        source = native.arguments[0].type.physical if native.arguments else result
        if _can_compile(operation, source, result, native.parameters):
            saving = _WIDE_SAVING if Physical.INT128 in (source, result) else _SAVING
            return Instruction(registers, type_, can_fail, operation, native.parameters, saving)
    return Instruction(registers, type_, can_fail)


def guarded(mask: int, registers: Sequence[int], inner: Listing, type_: Type) -> Instruction:
    """`inner` takes `registers`, and runs for the rows of a mask."""
    reads, steps = [mask, *registers], inner.instructions
    if type_.physical in NUMBERS and all(each.operation for each in steps):
        saving = _SAVING + sum(each.saving for each in steps)
        whole = Instruction(reads, type_, True, _GUARDED, saving=saving, inner=inner)
        if _size(whole) <= _LONGEST_CHAIN:
            return whole
    return Instruction(reads, type_)


def _can_compile(operation: str, source: Physical, result: Physical, parameters: bytes) -> bool:
    if source not in NUMBERS or result not in NUMBERS or source in _LEFT_OUT.get(operation, ()):
        return False
    match operation:
        case "in":
            return int.from_bytes(parameters[:8], "little") <= _MOST_MEMBERS
        case "unscale":
            return result is Physical.FLOAT64
        case "unchanged":
            return source is result
    return True


def _size(instruction: Instruction) -> int:
    return sum(map(_size, instruction.inner.instructions)) if instruction.inner else 1


def with_chains(
    jit: Jit,
    listing: Listing,
    steps: Sequence[Step],
    step_of: Callable[[Literal], Step],
    name_registers: Callable[[Sequence[int]], str],
) -> list[Step]:
    """The listing's steps, with each chain that is wanted in the place of its own."""
    first, changed = listing.input_count, list(steps)
    chains = [each for each in _find_chains(listing) if jit.wants(EXPRESSIONS, _saving(each, 1))]
    passed_on = _read_outside(chains, listing) if chains else set()
    for chain in chains:
        outputs = {register: chain[register].type for register in chain if register in passed_on}
        saving = _saving(chain, len(outputs))
        if not jit.wants(EXPRESSIONS, saving):
            continue
        inputs, literals = _find_inputs(listing, chain)
        shaper = partial(_shape, listing, chain, inputs, literals, list(outputs))
        label = partial(name_registers, list(outputs))
        site = jit.site(len(inputs) + len(literals), saving, shaper, label)
        for register in chain:
            changed[register - first] = _POSTPONED
        own = {register: steps[register - first] for register in chain}
        changed[max(chain) - first] = Chain(site, own, inputs, [*map(step_of, literals)], outputs)
    return changed


def _saving(chain: dict[int, Instruction], output_count: int) -> float:
    return sum([each.saving for each in chain.values()]) - _SAVING * (1 + output_count)


def _read_outside(chains: list[dict[int, Instruction]], listing: Listing) -> set[int]:
    """The registers that anything reads but the steps of their own chain."""
    owners = {register: number for number, chain in enumerate(chains) for register in chain}
    read = set(listing.outputs)
    for register, instruction in enumerate(listing.instructions, listing.input_count):
        read.update(
            [each for each in instruction.reads if owners.get(each) != owners.get(register)]
        )
    return read


def _find_chains(listing: Listing) -> Iterator[dict[int, Instruction]]:
    chain: dict[int, Instruction] = {}
    can_fail, size = False, 0
    for register, instruction in enumerate(listing.instructions, listing.input_count):
        if instruction.operation == _CONSTANT:
            continue
        if instruction.operation:
            chain[register] = instruction
            can_fail, size = can_fail or instruction.can_fail, size + _size(instruction)
            ends = size >= _LONGEST_CHAIN
        else:
            is_read = not chain.keys().isdisjoint(instruction.reads)
            ends = is_read or (can_fail and instruction.can_fail)
        if ends:
            yield chain
            chain, can_fail, size = {}, False, 0
    if chain:
        yield chain


def _find_inputs(
    listing: Listing, chain: dict[int, Instruction]
) -> tuple[list[int], list[Literal]]:
    """The registers from outside the chain that vary, and all of its constants."""
    registers, literals = [], []
    for instruction in chain.values():
        for register in instruction.reads:
            if (literal := _literal_in(listing, register)) is not None:
                literals.append(literal)
            elif register not in chain:
                registers.append(register)
        literals += _inner_literals(instruction)
    return list(dict.fromkeys(registers)), list(dict.fromkeys(literals))


def _literal_in(listing: Listing, register: int) -> Literal | None:
    place = register - listing.input_count
    return listing.instructions[place].literal if place >= 0 else None


def _inner_literals(instruction: Instruction) -> Iterator[Literal]:
    for each in instruction.inner.instructions if instruction.inner else ():
        yield from _inner_literals(each) if each.literal is None else [each.literal]


def _shape(
    listing: Listing,
    chain: dict[int, Instruction],
    registers: list[int],
    literals: list[Literal],
    outputs: list[int],
    inputs: Inputs,
) -> tuple[ChainShape, bytes]:
    constants = {literal: number for number, literal in enumerate(literals, len(registers))}
    physicals = [physical for physical, _ in inputs]  # of all values
    nodes: list[Node] = []
    parameters: list[bytes] = []

    def add(instruction: Instruction, arguments: list[int], masks: tuple[int, ...]) -> int:
        if instruction.literal is not None:
            return constants[instruction.literal]
        if (inner := instruction.inner) is not None:
            mask, *values = arguments
            for each in inner.instructions:
                values.append(add(each, [values[read] for read in each.reads], (*masks, mask)))
            return values[inner.outputs[0]]
        operation, own = _lowered(instruction, physicals[arguments[0]])
        parameters.extend(own)
        physicals.append(instruction.type.physical)
        nodes.append(Node(operation, tuple(arguments), physicals[-1], len(own), masks))
        return len(physicals) - 1

    numbers = {register: number for number, register in enumerate(registers)}
    for register, instruction in chain.items():
        for read in instruction.reads:
            if (literal := _literal_in(listing, read)) is not None:
                numbers[read] = constants[literal]
        numbers[register] = add(instruction, [numbers[read] for read in instruction.reads], ())
    results = tuple([numbers[register] for register in outputs])
    return ChainShape(inputs, len(registers), tuple(nodes), results), b"".join(parameters)


def _lowered(instruction: Instruction, source: Physical) -> tuple[str, list[bytes]]:
    """The operation, and its kernel's parameters in eight bytes each.

    Bounds are drawn in to what a lane holds, so the code declines the values beyond them.
    """
    operation, raw = instruction.operation, instruction.parameters
    match operation:
        case "truth_test":
            return f"truth_test {raw[0]} {raw[1]} {raw[2]}", []
        case "in" if source is Physical.INT128:
            members = [each for each in _int128s(raw[8:]) if ~_GREATEST <= each <= _GREATEST]
            return operation, [struct.pack("<q", member) for member in members]
        case "in":
            size = (len(raw) - 8) // int.from_bytes(raw[:8], "little")
            return operation, [
                raw[at : at + size].ljust(8, b"\0") for at in range(8, len(raw), size)
            ]
        case "scale_up":
            factor, low, high = _int128s(raw)
            most = _GREATEST // factor
            return operation, _lanes(factor, max(low, -most), min(high, most))
        case "scale_float" | "unscale":
            factor, *bounds = _int128s(raw)
            return operation, [struct.pack("<d", factor), *_lanes(*bounds)]
    return operation, _lanes(*_int128s(raw))


def _int128s(raw: bytes) -> list[int]:
    return [
        int.from_bytes(raw[at : at + 16], "little", signed=True) for at in range(0, len(raw), 16)
    ]


def _lanes(*numbers: int) -> list[bytes]:
    return [struct.pack("<q", max(-_GREATEST, min(number, _GREATEST))) for number in numbers]
