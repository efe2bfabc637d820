"""A loop over a batch that takes a vector of rows at a time, and may decline the whole batch.

Its last vector overlaps the one before, so nothing is read or written past the end. An INT128 is
computed in 64 bits, and a batch with a value that needs more is declined.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from olap._kernels.compiled.sites import MOST_LANES
from olap.jit.ir.writer import BYTE, FLAG, FORMS, LONG, WORD, Form, Value, Writer
from olap.types import Physical

LANE_FORMS = FORMS | {Physical.INT128: LONG}
_PAIR = Form(128)


class Operand(NamedTuple):
    value: Value
    valid: Value


class Loop(Writer):
    def __init__(self, physicals: set[Physical]) -> None:
        is_narrow = all(each in FORMS and FORMS[each].bits <= 32 for each in physicals)
        super().__init__(MOST_LANES if is_narrow else MOST_LANES // 2)
        self._phis: list[str] = []
        self._exit: list[str] = []
        self._doubts: list[Value] = []  # of the rows in hand
        self._late_doubts: list[str] = []  # of the whole batch

    @contextmanager
    def before_the_loop(self) -> Iterator[None]:
        lines, self.lines = self.lines, self.entry
        yield
        self.lines = lines

    def decline_if(self, flag: Value) -> None:
        self._doubts.append(flag)

    def decline_if_product_may_overflow(self, left: Value, right: Value) -> None:
        """No vector instruction reports it. So each operand gets one bound for the whole batch."""
        bounds = []
        for operand in (left, right):
            if operand.form.is_signed:
                operand = self.apply("xor", operand, self.apply("ashr", operand, 63))
            wide = self.emit(f"zext i64 {self._set_in_any_row(operand)} to i128", self._exit)
            bounds.append(self.emit(f"add i128 {wide}, {int(operand.form.is_signed)}", self._exit))
        product = self.emit(f"mul i128 {bounds[0]}, {bounds[1]}", self._exit)
        doubt = f"icmp ugt i128 {product}, {left.form.highest}"
        self._late_doubts.append(self.emit(doubt, self._exit))

    def _set_in_any_row(self, value: Value) -> str:
        """Those bits, once the loop is done."""
        before = Value(self.name(), value.form)
        after = self.apply("or", before, value)
        self._phis.append(
            f"{before.text} = phi {self.type(value.form)} "
            f"[zeroinitializer, %entry], [{after.text}, %loop]"
        )
        reduction = f"call {value.form.name} @llvm.vector.reduce.or({self.typed(after)})"
        return self.emit(reduction, self._exit)

    def repeated(self, address: str, form: Form) -> Value:
        """The one value at an address, in every lane."""
        if form == FLAG:
            return self.test("ne", self.repeated(address, BYTE), 0)
        one = self.emit(f"load <1 x {form.name}>, ptr {address}, align 1")
        shuffle = f"<1 x {form.name}> {one}, <1 x {form.name}> poison"
        lanes = f"<{self.lanes} x i32> zeroinitializer"
        return Value(self.emit(f"shufflevector {shuffle}, {lanes}"), form)

    def parameter(self, number: int, form: Form) -> Value:
        with self.before_the_loop():
            return self.repeated(
                self.emit(f"getelementptr i64, ptr %parameters, i64 {number}"), form
            )

    def read(self, number: int, form: Form, *, is_constant: bool) -> Value:
        """What a slot points to."""
        if not is_constant:
            return self.load(self.at_row(self.slot(number), form), form)
        with self.before_the_loop():
            return self.repeated(self.slot(number), form)

    def read_pair(self, number: int, *, is_constant: bool) -> tuple[Value, Value]:
        """The first and the second word of values of 16 bytes."""
        start = self.slot(number)
        if is_constant:
            with self.before_the_loop():
                second = self.emit(f"getelementptr i64, ptr {start}, i64 1")
                return self.repeated(start, WORD), self.repeated(second, WORD)
        words = f"<{2 * self.lanes} x i64>"
        both = self.emit(f"load {words}, ptr {self.at_row(start, _PAIR)}, align 1")
        shuffle = f"shufflevector {words} {both}, {words} poison"
        evens, odds = (
            Value(self.emit(f"{shuffle}, {_positions([*range(first, 2 * self.lanes, 2)])}"), WORD)
            for first in (0, 1)
        )
        return evens, odds

    def validity(self, number: int, nullable: bool, *, is_constant: bool) -> Value:
        return self.read(2 * number + 1, FLAG, is_constant=is_constant) if nullable else self.true

    def input(
        self, number: int, physical: Physical, nullable: bool, *, is_constant: bool
    ) -> Operand:
        valid = self.validity(number, nullable, is_constant=is_constant)
        if physical is not Physical.INT128:
            return Operand(self.read(2 * number, FORMS[physical], is_constant=is_constant), valid)
        low, high = self.read_pair(2 * number, is_constant=is_constant)
        self.decline_if(self.all(valid, self.test("ne", high, self.apply("ashr", low, 63))))
        return Operand(self.convert(low, LONG), valid)

    def output(self, number: int, physical: Physical, result: Operand) -> None:
        """The outputs are numbered on from the inputs."""
        value, valid = result
        address = self.at_row(self.slot(2 * number), FORMS[physical])
        if physical is Physical.INT128:
            halves = f"{self.typed(value)}, {self.typed(self.apply('ashr', value, 63))}"
            order = [lane + half for lane in range(self.lanes) for half in (0, self.lanes)]
            words = self.emit(f"shufflevector {halves}, {_positions(order)}")
            self.lines.append(f"store <{2 * self.lanes} x i64> {words}, ptr {address}, align 1")
        else:
            self.store(value, address)
        if valid == self.true:
            self.entry.append(f"store ptr null, ptr {self.slot_address(2 * number + 1)}")
        else:
            self.store(valid, self.at_row(self.slot(2 * number + 1), FLAG))

    def text(self) -> str:
        declines = self._set_in_any_row(self.any(*self._doubts))
        for doubt in self._late_doubts:
            declines = self.emit(f"or i1 {declines}, {doubt}", self._exit)
        return self.function(
            f"%last = sub i64 %count, {self.lanes}",
            "br label %loop",
            "loop:",
            "%planned = phi i64 [0, %entry], [%next, %loop]",
            *self._phis,
            "%row = call i64 @llvm.umin(i64 %planned, i64 %last)",
            *self.lines,
            f"%next = add i64 %planned, {self.lanes}",
            "%more = icmp ult i64 %next, %count",
            "br i1 %more, label %loop, label %exit",
            "exit:",
            *self._exit,
            f"%done = select i1 {declines}, i64 0, i64 %count",
            "ret i64 %done",
        )


def _positions(lanes: list[int]) -> str:
    return f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
