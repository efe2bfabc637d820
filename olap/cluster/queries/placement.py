"""Where the rows of a plan lie, and the exchanges that bring them elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from olap.cluster.queries.fragments import Fragment, Inbox, Movement, Route, Spread
from olap.functions import is_volatile
from olap.plan.expressions import Call, Column, Expression, Literal, substitute
from olap.plan.nodes import Plan, Scan
from olap.types import UBIGINT, Physical, Type

_BYTES = {Physical.STRING: 24, Physical.INT128: 16, Physical.INTERVAL: 16}
_NESTED_BYTES = 64
# For each slot. A key with so many values divides rows evenly without the help of the others.
_ENOUGH_VALUES = 1000


class Scheme(NamedTuple):
    """A function from some keys to a slot. Equal schemes put equal keys in the same slot."""

    width: int
    types: tuple[Type, ...]
    slot: Expression  # over `parameters(types)`
    is_total: bool = True  # it cannot fail, whatever the keys are

    @staticmethod
    def by_hash(width: int, keys: Iterable[Expression]) -> Scheme:
        types = tuple([key.type for key in keys])
        hashed = Call("hash", parameters(types), UBIGINT)
        return Scheme(width, types, Call("%", (hashed, Literal(width, UBIGINT)), UBIGINT))

    def slot_of(self, keys: Sequence[Expression]) -> Expression:
        return substitute(self.slot, dict(zip(parameters(self.types), keys, strict=True)))


def parameters(types: Iterable[Type]) -> tuple[Column, ...]:
    """No plan has columns with these ids."""
    return tuple([Column("key", type_, -number) for number, type_ in enumerate(types, 1)])


class Keying(NamedTuple):
    """Each row is in the slot that the scheme gives for its keys."""

    scheme: Scheme
    keys: tuple[frozenset[Expression], ...]  # each in all the spellings that are known to be equal


class Placed(NamedTuple):
    """A plan that is not yet cut off as a fragment."""

    plan: Plan
    spread: Spread | None = None  # None: in one place
    keyings: tuple[Keying, ...] = ()
    rows: float = 1
    needed: Collection[Column] | None = None  # by what is above. None: all columns

    @property
    def columns(self) -> tuple[Column, ...]:
        needed = self.needed
        return tuple([each for each in self.plan.columns if needed is None or each in needed])

    @property
    def size(self) -> float:
        """A guess, in bytes."""
        return self.rows * row_bytes(self.columns)

    def under(self, plan: Plan) -> Placed:
        """For a node above that leaves each row in its slot."""
        return Placed(plan, self.spread, self.keyings, self.rows)

    def keeps_together(self, keys: Iterable[Expression]) -> bool:
        """Whether rows that agree in these are in one slot."""
        if self.spread is None or len(self.spread.slots) == 1:
            return True
        given = set(keys)
        return any(all(given & key for key in keying.keys) for keying in self.keyings)


def row_bytes(columns: Iterable[Column]) -> int:
    types = [column.type for column in columns]
    return 1 + sum(_NESTED_BYTES if t.is_nested else _BYTES.get(t.physical, 8) for t in types)


def renamed(keyings: Iterable[Keying], outputs: Mapping[Column, Expression]) -> tuple[Keying, ...]:
    """Those that can be spelled in the outputs."""

    def spellings(key: frozenset[Expression]) -> frozenset[Expression]:
        return frozenset([column for column, source in outputs.items() if source in key])

    changed = [Keying(scheme, tuple(map(spellings, keys))) for scheme, keys in keyings]
    return tuple([keying for keying in changed if all(keying.keys)])


def hash_keys(
    keys: Iterable[Expression], distinct: Callable[[Expression], float], width: int
) -> list[Expression]:
    """Which of the keys to shuffle by. One is hashed sooner, and suits more of what follows."""
    usable = [key for key in keys if not is_volatile(key)]
    if len(usable) > 1:
        best = max(usable, key=lambda key: distinct(key) * (100 if key.type.is_integer else 1))
        if distinct(best) >= _ENOUGH_VALUES * width:
            return [best]
    return usable


def gathered(placed: Placed) -> Placed:
    if placed.spread is None:
        return placed
    return Placed(received(placed, Movement.GATHER), rows=placed.rows)


def shuffled(placed: Placed, scheme: Scheme, keys: Sequence[Expression]) -> Placed:
    scan = received(placed, Movement.SHUFFLE, scheme, keys)
    keying = Keying(scheme, tuple([frozenset([key]) for key in keys]))
    return Placed(scan, Spread.over(scheme.width), (keying,), placed.rows)


def received(
    placed: Placed,
    movement: Movement,
    scheme: Scheme | None = None,
    keys: Sequence[Expression] = (),
) -> Scan:
    """Cuts the plan off, and reads its rows under the same columns."""
    source, own = fragment_of(placed)
    keys = tuple([substitute(key, own) for key in keys])
    route = Route(tuple([own[each] for each in placed.columns]), scheme and scheme.slot_of(keys))
    return Inbox(source, movement, route, keys).read_as(placed.columns)


def fragment_of(placed: Placed) -> tuple[Fragment, dict[Column, Column]]:
    """A fragment with these rows in these slots, and its column for each of the plan's."""
    plan = placed.plan
    if isinstance(plan, Scan) and isinstance(inbox := plan.table, Inbox):
        stays = Movement.GATHER if inbox.source.spread is None else Movement.KEEP
        if inbox.movement is stays:
            return inbox.source, {c: inbox.route.columns[at] for c, at in plan.positions.items()}
    return Fragment(plan, placed.spread, placed.rows), {each: each for each in plan.columns}


def kept(placed: Placed) -> Placed:
    """The same rows in the same places, from a fragment that others can read too."""
    movement = Movement.GATHER if placed.spread is None else Movement.KEEP
    return placed.under(received(placed, movement))
