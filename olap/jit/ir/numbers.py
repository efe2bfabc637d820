"""Arithmetic, comparisons and casts over vectors of numbers, with their checks."""

import math
from dataclasses import dataclass

from olap.jit.ir.lanes import LANE_FORMS, Loop
from olap.jit.ir.writer import DOUBLE, FLAG, LONG, Form, Value
from olap.types import Physical

_ON_REALS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_WRAPPING = {"add": "add", "subtract": "sub", "multiply": "mul"}
_FRACTION_BITS = {32: 23, 64: 52}


@dataclass
class Numbers:
    """Computes one result of the type `physical`, which is looked at only where it `matters`."""

    loop: Loop
    physical: Physical
    matters: Value
    parameters: range

    @property
    def _form(self) -> Form:
        return LANE_FORMS[self.physical]

    def compute(self, operation: str, value: Value, *others: Value) -> Value:
        loop = self.loop
        match operation.split("_", 1), others:
            case ["unchanged"], ():
                return value
            case ["not"], ():
                return loop.opposite(value)
            case ["="], (other,):
                return loop.equal(value, other)
            case ["<>"], (other,):
                return loop.opposite(loop.equal(value, other))
            case ["<"], (other,):
                return loop.less(value, other)
            case ["<="], (other,):
                return loop.opposite(loop.less(other, value))
            case ["in"], ():
                members = [loop.parameter(number, value.form) for number in self.parameters]
                return loop.any(*(loop.equal(value, member) for member in members))
            case ["and" | "or" | "xor"], (other,):
                return loop.apply(operation, value, other)
            case ["invert"], ():
                return loop.apply("xor", value, -1)
            case ["shift", "right"], (other,):
                return self._shifted("ashr" if value.form.is_signed else "lshr", value, other)
            case ["convert"], ():
                return self._converted(value, self._form)
            case ["scale", "up"], ():
                return loop.apply("mul", self._within(self._converted(value, LONG)), self._given(0))
            case ["scale", "float"], ():
                return self._scaled(value)
            case ["unscale"], ():
                self._fail_if(loop.test("ugt", loop.apply("add", value, 2**53), 2**54))
                return loop.apply("fdiv", loop.convert(value, DOUBLE), self._given(0, DOUBLE))
            case ["checked", name], _:
                return self._checked(name, value, *others)
            case ["bounded", name], _:
                result, limit = self._checked(name, value, *others), self._given(0)
                moved = loop.apply("add", result, limit)
                self._fail_if(loop.test("ugt", moved, loop.apply("add", limit, limit)))
                return result
        # What cannot overflow an INT128 can still overflow its lane.
        if self.physical is Physical.INT128:
            return self._checked(operation, value, *others)
        return self._plain(operation, value, *others)

    def _given(self, number: int, form: Form = LONG) -> Value:
        return self.loop.parameter(self.parameters[number], form)

    def _fail_if(self, *flags: Value) -> None:
        self.loop.decline_if(self.loop.all(self.matters, self.loop.any(*flags)))

    def _plain(self, operation: str, value: Value, *others: Value) -> Value:
        loop, is_real = self.loop, value.form.is_real
        match operation:
            case "negate" if is_real:
                return Value(loop.emit(f"fneg {loop.typed(value)}"), value.form)
            case "negate":
                return loop.apply("sub", loop.number(0, value.form), value)
            case "abs" if is_real:
                return loop.intrinsic("fabs", value)
            case "abs":
                return loop.select(loop.test("lt", value, 0), self._plain("negate", value), value)
        return loop.apply((_ON_REALS if is_real else _WRAPPING)[operation], value, *others)

    def _checked(self, operation: str, left: Value, *others: Value) -> Value:
        loop, form = self.loop, left.form
        match operation, others:
            case "negate", ():
                return self._checked("subtract", loop.number(0, form), left)
            case "abs", ():
                result = self._plain(operation, left)
                self._fail_if(loop.test("lt", result, 0))
            case "add", (right,):
                result = self._plain(operation, left, right)
                self._check_sum(left, right, result)
            case "subtract", (right,):
                result = self._plain(operation, left, right)
                self._check_sum(right, result, left)
            case "multiply", (right,) if form.bits < 64:
                wide = Form(2 * form.bits, form.is_signed)
                product = loop.apply("mul", loop.convert(left, wide), loop.convert(right, wide))
                result = self._converted(product, form)
            case "multiply", (right,):
                operands = [loop.select(self.matters, each, 0) for each in (left, right)]
                loop.decline_if_product_may_overflow(*operands)
                result = self._plain(operation, left, right)
            case "divide", (right,):
                result = self._quotient(left, right)
            case "remainder", (right,):
                result = loop.apply(
                    "sub", left, loop.apply("mul", self._quotient(left, right), right)
                )
            case "shift_left", (right,):
                most = self._shifted("lshr", loop.number(form.highest, form), right)
                self._fail_if(loop.test("lt", right, 0), loop.test("ugt", left, most))
                result = self._shifted("shl", left, right)
            case _:
                raise LookupError(f"no code is known for the operation {operation}")
        return result

    def _check_sum(self, left: Value, right: Value, total: Value) -> None:
        loop = self.loop
        if total.form.is_signed:
            signs = [loop.apply("xor", each, total) for each in (left, right)]
            self._fail_if(loop.test("lt", loop.apply("and", *signs), 0))
        else:
            self._fail_if(loop.test("lt", total, left))

    def _shifted(self, instruction: str, value: Value, by: Value) -> Value:
        is_within = self.loop.test("ult", by, value.form.bits)
        return self.loop.select(is_within, self.loop.apply(instruction, value, by), 0)

    def _quotient(self, left: Value, right: Value) -> Value:
        loop, form = self.loop, left.form
        if form.is_real:
            self._fail_if(loop.test("oeq", right, 0))
            return loop.apply("fdiv", left, right)
        undefined = loop.test("eq", right, 0)
        if form.is_signed:
            overflows = loop.all(loop.test("eq", left, form.lowest), loop.test("eq", right, -1))
            undefined = loop.any(undefined, overflows)
        self._fail_if(undefined)
        # Rounding cannot carry the quotient of two 32-bit integers across a whole number.
        divisor = loop.select(undefined, loop.number(1, form), right)
        exact = loop.apply("fdiv", loop.convert(left, DOUBLE), loop.convert(divisor, DOUBLE))
        return loop.convert(exact, form)

    def _converted(self, value: Value, form: Form) -> Value:
        loop, source = self.loop, value.form
        if form == FLAG:
            return loop.test("une" if source.is_real else "ne", value, 0)
        if source.is_real and not form.is_real:
            return self._truncated(self._nearest_whole(value), form)
        result = loop.convert(value, form)
        if not form.is_real:
            if source.lowest < form.lowest:
                self._fail_if(loop.test("lt", value, form.lowest))
            if source.highest > form.highest:
                self._fail_if(loop.test("gt", value, form.highest))
        elif source.is_real and form.bits < source.bits:
            self._fail_if(loop.test("oeq", loop.intrinsic("fabs", result), math.inf))
        return result

    def _nearest_whole(self, value: Value) -> Value:
        """Halves go to even. SSE2 has no instruction for it, but a large addend does the same."""
        loop, large = self.loop, 2.0 ** _FRACTION_BITS[value.form.bits]
        size = loop.intrinsic("fabs", value)
        whole = loop.apply("fsub", loop.apply("fadd", size, large), large)
        signed = loop.intrinsic("copysign", whole, value)
        return loop.select(loop.test("olt", size, large), signed, value)

    def _truncated(self, value: Value, form: Form) -> Value:
        loop = self.loop
        fits = loop.all(
            loop.test("oge", value, float(form.lowest)),
            loop.test("olt", value, float(form.highest + 1)),
        )
        self._fail_if(loop.opposite(fits))
        return loop.convert(loop.select(fits, value, 0), form)

    def _scaled(self, value: Value) -> Value:
        """Halves go away from zero."""
        loop = self.loop
        scaled = loop.apply("fmul", loop.convert(value, DOUBLE), self._given(0, DOUBLE))
        nearly_half = loop.intrinsic(
            "copysign", loop.number(math.nextafter(0.5, 0), DOUBLE), scaled
        )
        return self._within(self._truncated(loop.apply("fadd", scaled, nearly_half), LONG))

    def _within(self, value: Value) -> Value:
        """The bounds follow the factor."""
        loop = self.loop
        self._fail_if(
            loop.test("lt", value, self._given(1)), loop.test("gt", value, self._given(2))
        )
        return value
