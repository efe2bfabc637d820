"""The instructions of a function, over single values or over vectors of them."""

import struct
from itertools import count
from typing import NamedTuple

from olap.types import Physical

FUNCTION_NAME = "run"


class Form(NamedTuple):
    """The type of a value, or of each lane of a vector."""

    bits: int
    is_signed: bool = False
    is_real: bool = False

    @property
    def name(self) -> str:
        return {32: "float", 64: "double"}[self.bits] if self.is_real else f"i{self.bits}"

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.is_signed else 0

    @property
    def highest(self) -> int:
        return (1 << self.bits - self.is_signed) - 1


FLAG, BYTE, WORD, LONG, DOUBLE = Form(1), Form(8), Form(64), Form(64, True), Form(64, True, True)
FORMS = {
    Physical.BOOL: FLAG,
    Physical.INT8: Form(8, True),
    Physical.INT16: Form(16, True),
    Physical.INT32: Form(32, True),
    Physical.INT64: LONG,
    Physical.INT128: Form(128, True),
    Physical.UINT8: BYTE,
    Physical.UINT16: Form(16),
    Physical.UINT32: Form(32),
    Physical.UINT64: WORD,
    Physical.FLOAT32: Form(32, True, True),
    Physical.FLOAT64: DOUBLE,
}


class Value(NamedTuple):
    text: str
    form: Form


class Writer:
    """Appends to `lines`. With `lanes`, every value is a vector of so many."""

    def __init__(self, lanes: int = 0) -> None:
        self.lanes = lanes
        self.entry: list[str] = []  # what runs once, before the loop
        self.lines: list[str] = []
        self._numbers = count()
        self.true, self.false = self.number(1, FLAG), self.number(0, FLAG)

    def function(self, *blocks: str) -> str:
        heading = (
            f"define i64 @{FUNCTION_NAME}(ptr %slots, i64 %count, ptr %parameters) nounwind {{"
        )
        return "\n".join([heading, "entry:", *self.entry, *blocks, "}"])

    def name(self) -> str:
        return f"%v{next(self._numbers)}"

    def emit(self, instruction: str, lines: list[str] | None = None) -> str:
        name = self.name()
        (self.lines if lines is None else lines).append(f"{name} = {instruction}")
        return name

    def type(self, form: Form) -> str:
        return f"<{self.lanes} x {form.name}>" if self.lanes else form.name

    def typed(self, value: Value) -> str:
        return f"{self.type(value.form)} {value.text}"

    def slot(self, number: int) -> str:
        return self.emit(f"load ptr, ptr {self.slot_address(number)}", self.entry)

    def slot_address(self, number: int) -> str:
        return self.emit(f"getelementptr ptr, ptr %slots, i64 {number}", self.entry)

    def number(self, number: float, form: Form) -> Value:
        text = "0x" + struct.pack(">d", number).hex() if form.is_real else str(number)
        return Value(f"splat ({form.name} {text})" if self.lanes else text, form)

    def apply(self, instruction: str, left: Value, right: Value | float) -> Value:
        right = right if isinstance(right, Value) else self.number(right, left.form)
        return Value(self.emit(f"{instruction} {self.typed(left)}, {right.text}"), left.form)

    def test(self, predicate: str, left: Value, right: Value | float) -> Value:
        """An integer's `lt`, `le`, `gt` and `ge` go by its sign. Any other is LLVM's own."""
        if predicate in ("lt", "le", "gt", "ge"):
            predicate = ("s" if left.form.is_signed else "u") + predicate
        instruction = "fcmp" if left.form.is_real else "icmp"
        return Value(self.apply(f"{instruction} {predicate}", left, right).text, FLAG)

    def select(self, flag: Value, chosen: Value, other: Value | float) -> Value:
        other = other if isinstance(other, Value) else self.number(other, chosen.form)
        if flag == self.true or chosen == other:
            return chosen
        operands = ", ".join(map(self.typed, (flag, chosen, other)))
        return Value(self.emit(f"select {operands}"), chosen.form)

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        form = arguments[0].form
        operands = ", ".join(map(self.typed, arguments))
        return Value(self.emit(f"call {self.type(form)} @llvm.{name}({operands})"), form)

    def convert(self, value: Value, form: Form) -> Value:
        """A float must be within the range of an integer that it becomes."""
        source = value.form
        if source.name == form.name:
            return Value(value.text, form)
        if source.is_real and form.is_real:
            instruction = "fpext" if source.bits < form.bits else "fptrunc"
        elif source.is_real:
            instruction = "fptosi" if form.is_signed else "fptoui"
        elif form.is_real:
            instruction = "sitofp" if source.is_signed else "uitofp"
        elif source.bits < form.bits:
            instruction = "sext" if source.is_signed else "zext"
        else:
            instruction = "trunc"
        return Value(self.emit(f"{instruction} {self.typed(value)} to {self.type(form)}"), form)

    def all(self, *flags: Value) -> Value:
        return self._connect("and", flags, self.true, self.false)

    def any(self, *flags: Value) -> Value:
        return self._connect("or", flags, self.false, self.true)

    def _connect(
        self, instruction: str, flags: tuple[Value, ...], neutral: Value, deciding: Value
    ) -> Value:
        if deciding in flags:
            return deciding
        result, *others = [each for each in dict.fromkeys(flags) if each != neutral] or [neutral]
        for other in others:
            result = self.apply(instruction, result, other)
        return result

    def opposite(self, flag: Value) -> Value:
        known = {self.true: self.false, self.false: self.true}
        return known.get(flag) or self.apply("xor", flag, self.true)

    def equal(self, left: Value, right: Value) -> Value:
        """Here and in `less`, NaN is one value and the greatest."""
        if not left.form.is_real:
            return self.test("eq", left, right)
        both_nan = self.all(self.test("uno", left, left), self.test("uno", right, right))
        return self.any(self.test("oeq", left, right), both_nan)

    def less(self, left: Value, right: Value) -> Value:
        if not left.form.is_real:
            return self.test("lt", left, right)
        return self.all(self.test("ult", left, right), self.test("ord", left, left))

    def load(self, address: str, form: Form) -> Value:
        """A flag lies in memory as a byte."""
        if form == FLAG:
            return self.test("ne", self.load(address, BYTE), 0)
        return Value(self.emit(f"load {self.type(form)}, ptr {address}, align 1"), form)

    def store(self, value: Value, address: str) -> None:
        value = self.convert(value, BYTE) if value.form == FLAG else value
        self.lines.append(f"store {self.typed(value)}, ptr {address}, align 1")

    def at_row(self, start: str, form: Form) -> str:
        return self.emit(f"getelementptr i{max(form.bits, 8)}, ptr {start}, i64 %row")
