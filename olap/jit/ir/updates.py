"""Add each row to all of its group's states, as the `add` of each in `include/fixed_states.h` does.

The rows go in their order, so sums of floats come out the same to the last bit. Nothing is stored
for a row before it is known that none of its sums overflows.
"""

from olap.jit.ir.writer import DOUBLE, FLAG, FORMS, Form, Value, Writer
from olap.jit.shapes import State, UpdateShape


def write_updates(shape: UpdateShape) -> str:
    row = _Row(shape)
    # The sums that can overflow come first, so that only their results must wait for the check.
    states = sorted(shape.states, key=row.can_overflow, reverse=True)
    checked = sum(map(row.can_overflow, states))
    waiting = [change for state in states[:checked] for change in row.changes(state)]
    row.lines += [f"br i1 {row.any(*row.overflows).text}, label %stop, label %add", "add:"]
    for value, address in waiting:
        row.store(value, address)
    for state in states[checked:]:
        for value, address in row.changes(state):
            row.store(value, address)
    return row.function(
        "br label %loop",
        "loop:",
        "%row = phi i64 [0, %entry], [%next, %add]",
        *row.lines,
        "%next = add i64 %row, 1",
        "%more = icmp ult i64 %next, %count",
        "br i1 %more, label %loop, label %exit",
        "stop:",
        "ret i64 %row",
        "exit:",
        "ret i64 %count",
    )


class _Row(Writer):
    def __init__(self, shape: UpdateShape) -> None:
        super().__init__()
        self._inputs = shape.inputs
        self._read: dict[int, Value] = {}  # by slot
        self.overflows: list[Value] = []
        groups = self.slot(2 * len(shape.inputs))
        self._group = self.emit(
            f"load ptr, ptr {self.emit(f'getelementptr ptr, ptr {groups}, i64 %row')}"
        )

    def can_overflow(self, state: State) -> bool:
        has_sum = state.value is not None and any(name == "sum" for name, _, _ in state.fields)
        return has_sum and FORMS[self._inputs[state.value or 0][0]].bits == 128

    def changes(self, state: State) -> list[tuple[Value, str]]:
        """The new value of each field, and its address."""
        counts = self._valid(state.value)
        if state.filter is not None:
            counts = self.all(counts, self._valid(state.filter), self._value(state.filter))
        places = {
            name: self.emit(f"getelementptr i8, ptr {self._group}, i64 {offset}")
            for name, offset, _ in state.fields
        }
        match state.update:
            case "sum":
                new = {
                    name: self._grown(state, name, places[name], 8 * size, counts)
                    for name, _, size in state.fields
                }
            case "variance":
                new = self._variance(self._value(state.value), places, counts)
            case _:
                new = self._choice(state.update, self._value(state.value), places, counts)
        assert all(max(new[name].form.bits, 8) == 8 * size for name, _, size in state.fields)
        return [(new[name], place) for name, place in places.items()]

    def _from_slot(self, slot: int, form: Form) -> Value:
        if slot not in self._read:
            self._read[slot] = self.load(self.at_row(self.slot(slot), form), form)
        return self._read[slot]

    def _value(self, number: int | None) -> Value:
        assert number is not None
        return self._from_slot(2 * number, FORMS[self._inputs[number][0]])

    def _valid(self, number: int | None) -> Value:
        if number is None or not self._inputs[number][1]:
            return self.true
        return self._from_slot(2 * number + 1, FLAG)

    def _grown(self, state: State, field: str, place: str, bits: int, counts: Value) -> Value:
        value = self._value(state.value) if field == "sum" else counts
        form = Form(bits, True, value.form.is_real)
        old = self.load(place, form)
        # Masks, since a `select` may become a branch. A sum that starts as 0.0 is never -0.0, so
        # adding that changes nothing.
        amount = self.convert(self._masked(value, counts) if field == "sum" else value, form)
        new = self.apply("fadd" if form.is_real else "add", old, amount)
        if field == "sum" and self.can_overflow(state):
            signs = [self.apply("xor", each, new) for each in (old, amount)]
            self.overflows.append(self.test("lt", self.apply("and", *signs), 0))
        return new

    def _masked(self, value: Value, counts: Value) -> Value:
        if counts == self.true:
            return value
        bits = Form(value.form.bits, True)
        mask = self.convert(Value(counts.text, Form(1, True)), bits)
        return self._as(self.apply("and", self._as(value, bits), mask), value.form)

    def _as(self, value: Value, form: Form) -> Value:
        return Value(self.emit(f"bitcast {self.typed(value)} to {form.name}"), form)

    def _choice(
        self, update: str, value: Value, places: dict[str, str], counts: Value
    ) -> dict[str, Value]:
        kept, seen = self.load(places["kept"], value.form), self.load(places["seen"], FLAG)
        is_better = self.less(*{"least": (value, kept), "greatest": (kept, value)}[update])
        wins = self.all(counts, self.any(self.opposite(seen), is_better))
        return {"kept": self.select(wins, value, kept), "seen": self.any(seen, counts)}

    def _variance(self, value: Value, places: dict[str, str], counts: Value) -> dict[str, Value]:
        old = {name: self.load(place, DOUBLE) for name, place in places.items()}
        count, deviation = (
            self.apply("fadd", old["count"], 1),
            self.apply("fsub", value, old["mean"]),
        )
        mean = self.apply("fadd", old["mean"], self.apply("fdiv", deviation, count))
        square = self.apply("fmul", deviation, self.apply("fsub", value, mean))
        new = {"count": count, "mean": mean, "squares": self.apply("fadd", old["squares"], square)}
        return {name: self.select(counts, new[name], old[name]) for name in new}
