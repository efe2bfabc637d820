"""The operations of a chain. Each mirrors the kernel of its name, in `include/arithmetic.h`,
`comparison.h`, `numeric_casts.h` or `_kernels/control.pyx`.

Where the kernel might fail on a row that matters, the batch is declined. That may also happen
where it would not, which costs time and changes no result.
"""

from collections.abc import Sequence

from olap.jit.ir.lanes import LANE_FORMS, Loop, Operand
from olap.jit.ir.numbers import Numbers
from olap.jit.ir.writer import Value
from olap.jit.shapes import ChainShape, Node


def write_chain(shape: ChainShape) -> str:
    physicals = [physical for physical, _ in shape.inputs] + [each.physical for each in shape.nodes]
    loop = Loop(set(physicals))
    values = [
        loop.input(number, physical, nullable, is_constant=number >= shape.varying)
        for number, (physical, nullable) in enumerate(shape.inputs)
    ]
    first_parameter = 0
    for node in shape.nodes:
        arguments = [values[number] for number in node.arguments]
        result = _seeing_nulls(loop, node, arguments)
        if result is None:
            valid = loop.all(*(each.valid for each in arguments))
            matters = loop.all(valid, *(values[mask].value for mask in node.masks))
            parameters = range(first_parameter, first_parameter + node.parameter_count)
            numbers = Numbers(loop, node.physical, matters, parameters)
            value = numbers.compute(node.operation, *(each.value for each in arguments))
            result = Operand(value, valid)
        assert result.value.form == LANE_FORMS[node.physical]
        values.append(result)
        first_parameter += node.parameter_count
    for number, output in enumerate(shape.outputs, len(shape.inputs)):
        loop.output(number, physicals[output], values[output])
    return loop.text()


def _seeing_nulls(loop: Loop, node: Node, arguments: Sequence[Operand]) -> Operand | None:
    """None for an operation that gives NULL just where an argument is NULL."""
    value, valid = arguments[0]
    match node.operation.split():
        case ["is_null"]:
            return Operand(loop.opposite(valid), loop.true)
        case ["has_value"]:
            return Operand(valid, loop.true)
        case ["truth_test", if_true, if_false, if_null]:
            outcomes = [loop.all(valid, value)] if if_true == "1" else []
            outcomes += [loop.all(valid, loop.opposite(value))] if if_false == "1" else []
            outcomes += [loop.opposite(valid)] if if_null == "1" else []
            return Operand(loop.any(*outcomes), loop.true)
        case ["conjunction"]:
            opposites = [Operand(loop.opposite(each.value), each.valid) for each in arguments]
            value, valid = _disjunction(loop, opposites)
            return Operand(loop.opposite(value), valid)
        case ["disjunction"]:
            return _disjunction(loop, arguments)
        case ["choose"]:
            result = arguments[-1]
            for place in reversed(range(0, len(arguments) - 1, 2)):
                result = _either(loop, arguments[place].value, arguments[place + 1], result)
            return result
        case ["is_not_distinct_from"]:
            other = arguments[1]
            same = loop.all(valid, other.valid, loop.equal(value, other.value))
            return Operand(loop.any(same, loop.opposite(loop.any(valid, other.valid))), loop.true)
        case ["least" | "greatest" as which]:
            for other in arguments[1:]:
                pair = (other.value, value) if which == "least" else (value, other.value)
                wins = loop.all(other.valid, loop.any(loop.less(*pair), loop.opposite(valid)))
                value, valid = loop.select(wins, other.value, value), loop.any(valid, other.valid)
            return Operand(value, valid)
    return None


def _disjunction(loop: Loop, arguments: Sequence[Operand]) -> Operand:
    decided = loop.any(*(loop.all(*each) for each in arguments))
    return Operand(decided, loop.any(decided, loop.all(*(each.valid for each in arguments))))


def _either(loop: Loop, flag: Value, chosen: Operand, other: Operand) -> Operand:
    return Operand(*(loop.select(flag, *pair) for pair in zip(chosen, other, strict=True)))
