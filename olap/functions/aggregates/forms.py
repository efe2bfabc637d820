"""The forms of an aggregate that read or write its state, written here once for all.

`fState(x)` gives the unfinished state of `f`, `fMerge(state)` merges states and finishes them, and
`fMergeState(state)` merges them into another.
"""

from functools import lru_cache
from typing import NamedTuple

from olap.errors import InternalError
from olap.functions.aggregate_declarations.declaring import AggregateFunction, Variant
from olap.functions.aggregate_declarations.layers import find_function
from olap.functions.state_formats import state_format
from olap.plan.expressions import AggregateCall

_SUFFIXES = ("", "State", "Merge", "MergeState")


class Form(NamedTuple):
    """An aggregate with one of its suffixes."""

    function: AggregateFunction
    suffix: str

    @property
    def name(self) -> str:
        return self.function.name + self.suffix

    @property
    def reads_states(self) -> bool:
        return self.suffix.startswith("Merge")

    @property
    def writes_states(self) -> bool:
        return self.suffix.endswith("State")


def find_form(name: str) -> Form | None:
    name = name.lower()
    for suffix in _SUFFIXES:
        function = find_function(name.removesuffix(suffix.lower()))
        if function is not None:
            return Form(function, suffix)
    return None


@lru_cache(maxsize=1024)
def form_named(name: str) -> Form:
    form = find_form(name)
    if form is None:
        raise InternalError(f"{name} is not an aggregate")
    return form


def variant_of(call: AggregateCall) -> Variant:
    form = form_named(call.name)
    if form.suffix:
        state = call.arguments[0].type if form.reads_states else call.type
        variant = form.function.variant_of_state(len(state_format(state).values))
    else:
        variant = form.function.variant(len(call.arguments))
    if variant is None:
        raise InternalError(f"a call of {call.name} was made without binding it")
    return variant
