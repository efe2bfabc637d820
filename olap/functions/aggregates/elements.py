"""Turn a Reduction of values into one of the lists or the maps that hold such values."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from olap.errors import ProgrammingError
from olap.functions.aggregate_declarations.declaring import Layer
from olap.functions.aggregates.reductions import Reduction, unchanged
from olap.functions.coercion import cast_to
from olap.functions.higher_order import fields_of, keep, transform
from olap.functions.nullability import column_for_element
from olap.functions.resolution import call
from olap.plan.expressions import Column, Expression, substitute
from olap.types import Kind, list_of

Inner: TypeAlias = Callable[[Sequence[Expression]], Reduction]


class Elements:
    """Lists of one length, and a column that stands for an element of each."""

    def __init__(self, lists: Sequence[Expression], columns: Sequence[Column] = ()) -> None:
        if not lists or any(each.type.kind not in (Kind.LIST, Kind.ARRAY) for each in lists):
            given = ", ".join(str(each.type) for each in lists)
            raise ProgrammingError(f"this aggregate takes arrays, and not ({given})")
        self.lists = [cast_to(each, list_of(each.type.element)) for each in lists]
        self.columns = columns or [column_for_element("element", each) for each in lists]

    def listed(self, value: Expression) -> Expression:
        """The list of what an expression over the columns gives for each position."""
        if isinstance(value, Column) and value in self.columns:
            return self.lists[self.columns.index(value)]
        return transform(self._rows(), lambda row, _: self._at(row, value))

    def where(self, condition: Expression) -> "Elements":
        rows = keep(self._rows(), lambda row, _: self._at(row, condition))
        if len(self.lists) == 1:
            return Elements([rows], self.columns)
        return Elements([field_list(rows, each) for each in range(len(self.lists))], self.columns)

    def _rows(self) -> Expression:
        return self.lists[0] if len(self.lists) == 1 else call("arrayZip", *self.lists)

    def _at(self, row: Expression, value: Expression) -> Expression:
        elements = [row] if len(self.lists) == 1 else fields_of(row)
        return substitute(value, dict(zip(self.columns, elements, strict=True)))


def field_list(structs: Expression, position: int) -> Expression:
    return transform(structs, lambda struct, _: fields_of(struct)[position])


def over_elements(inner: Inner, lists: Sequence[Expression]) -> Reduction:
    elements = Elements(lists)
    each = inner(elements.columns)
    values = list(map(elements.listed, each.values))
    return each._replace(function=each.function + Layer.ELEMENTS.value, values=values)


def by_key(inner: Inner, keys: Expression, lists: Sequence[Expression]) -> Reduction:
    """Its result is a map, sorted by the keys."""
    elements = Elements(lists)
    each = inner(elements.columns)

    def finish_entry(entry: Expression, _: Column) -> Expression:
        key, value = fields_of(entry)
        return call("row", key, each.result(value))

    def finish(results: Expression) -> Expression:
        return call("map_from_entries", transform(call("map_entries", results), finish_entry))

    return Reduction(
        each.function + Layer.BY_KEY.value,
        [*Elements([keys]).lists, *map(elements.listed, each.values)],
        each.constants,
        unchanged if each.finish is unchanged and each.empty is None else finish,
    )


def for_each_position(inner: Inner, lists: Sequence[Expression]) -> Reduction:
    positions = transform(Elements(lists).lists[0], lambda _, position: position)
    keyed = by_key(inner, positions, lists)
    return keyed.then(lambda results: call("map_values", results))._replace(empty=())


def for_each_key(inner: Inner, maps: Sequence[Expression]) -> Reduction:
    if [each.type.kind for each in maps] != [Kind.MAP]:
        given = ", ".join(str(each.type) for each in maps)
        raise ProgrammingError(f"this aggregate takes one map, and not ({given})")
    return by_key(inner, call("map_keys", *maps), [call("map_values", *maps)])._replace(empty=())
