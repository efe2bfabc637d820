"""A record behaves as a frozen dataclass does."""

import pickle
from dataclasses import FrozenInstanceError, field, replace

import pytest

from olap.records import record


@record
class Placed:
    place: int = field(compare=False, repr=False)


@record
class Word(Placed):
    text: str
    is_quoted: bool = field(default=False, kw_only=True)


@record
class Symbol(Word):
    pass


def test_records_are_equal_by_class_and_compared_fields():
    assert len({Word(1, "a"), Word(2, "a"), Word(1, "a", is_quoted=True), Symbol(1, "a")}) == 3
    assert repr(Word(1, "a")) == "Word(text='a', is_quoted=False)"


def test_a_record_is_copied_and_never_changed():
    word = pickle.loads(pickle.dumps(replace(Word(1, "a"), text="b")))
    assert (word.place, word.text) == (1, "b")
    with pytest.raises(FrozenInstanceError):
        word.text = "c"
