"""Which casts can round or cut a value, at any depth. Casting back shows whether one did."""

from collections.abc import Iterator

from olap.types import MAX_DECIMAL_DIGITS, SECOND_DIGITS, TIMESTAMP, Field, Kind, Type, decimal

_SPARE_DIGITS = 12
_TICK_DIGITS = {**SECOND_DIGITS, Kind.TIME: 6, Kind.TIME_NS: 9}


def can_round(source: Type, target: Type) -> bool:
    """Whether a fraction may become an integer, or a time of day a date."""
    return any(
        (to.is_integer or to.kind is Kind.DATE) and _is_coarser(to, own)
        for own, to in _leaves(source, target)
    )


def can_lose_digits(source: Type, target: Type) -> bool:
    """Also of a decimal or of a second. A float is not expected to be exact."""
    return any(_is_coarser(to, own) for own, to in _leaves(source, target))


def finer(type_: Type) -> Type:
    """One in which text keeps what a cast to `type_` would round away, if it fits at all."""
    if type_.is_numeric and not type_.is_float:
        return decimal(MAX_DECIMAL_DIGITS, min(type_.scale + _SPARE_DIGITS, MAX_DECIMAL_DIGITS))
    if type_.kind is Kind.DATE:
        return TIMESTAMP
    if not type_.is_nested:
        return type_
    return type_._replace(fields=tuple([Field(name, finer(each)) for name, each in type_.fields]))


def _is_coarser(target: Type, source: Type) -> bool:
    if target.is_numeric and source.is_numeric:
        return not target.is_float and (source.is_float or source.scale > target.scale)
    if target.kind is Kind.DATE:
        return source.kind in SECOND_DIGITS
    is_alike = (source.kind in SECOND_DIGITS) == (target.kind in SECOND_DIGITS)
    return is_alike and _TICK_DIGITS.get(target.kind, 9) < _TICK_DIGITS.get(source.kind, 0)


def _leaves(source: Type, target: Type) -> Iterator[tuple[Type, Type]]:
    if not (source.fields and target.fields):
        yield source, target
        return
    named = {name.lower(): type_ for name, type_ in source.fields if name}
    for (name, type_), (_, in_place) in zip(target.fields, source.fields, strict=False):
        yield from _leaves(named.get(name.lower(), in_place), type_)
