"""Keep what was made from the SQL texts that were used last."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from olap.storage.transactions.locks import fork_safe_mutex

_V = TypeVar("_V")

_MOST_ENTRIES = 256
_MOST_CHARACTERS = 2**18  # a syntax tree or a plan takes some tens of bytes for each
_LONGEST_TEXT = _MOST_CHARACTERS // 4


class Recent(Generic[_V]):
    """Bounded by the number of its values and by the length of their texts. For any thread."""

    def __init__(self) -> None:
        self._mutex = fork_safe_mutex()
        self._entries: OrderedDict[Hashable, tuple[_V, int]] = OrderedDict()
        self._characters = 0

    def get(self, key: Hashable) -> _V | None:
        with self._mutex:
            if (entry := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, value: _V, characters: int) -> None:
        if characters > _LONGEST_TEXT:
            return
        with self._mutex:
            if replaced := self._entries.pop(key, None):
                self._characters -= replaced[1]
            self._entries[key] = value, characters
            self._characters += characters
            while len(self._entries) > _MOST_ENTRIES or self._characters > _MOST_CHARACTERS:
                self._characters -= self._entries.popitem(last=False)[1][1]
