"""Marks commit with their transaction, or not at all."""

import pytest

from olap._kernels.memory import Budget
from olap.storage.transactions.store import Store
from olap.storage.transactions.transaction import Conflict


def set_marks(store, **marks):
    transaction = store.begin()
    for key, text in marks.items():
        transaction.set_mark(key, text)
    transaction.commit()


def test_another_store_sees_marks_come_change_and_go(tmp_path):
    writer, reader = (Store.open(tmp_path, False, Budget(1 << 26)) for _ in range(2))
    set_marks(writer, a="1", b="", c="3")
    assert reader.begin().marks == {"a": "1", "b": "", "c": "3"}
    set_marks(writer, a="2", c=None)
    assert reader.begin().marks == {"a": "2", "b": ""}


def test_the_second_change_of_a_mark_conflicts():
    store = Store.in_memory(Budget(1 << 26))
    late, other = store.begin(), store.begin()
    late.set_mark("a", "late")
    other.set_mark("b", "other")
    set_marks(store, a="first")
    other.commit()
    with pytest.raises(Conflict):
        late.commit()
    assert store.begin().marks == {"a": "first", "b": "other"}
