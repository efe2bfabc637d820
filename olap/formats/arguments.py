"""Check the constants that a table function is given, and unwrap their values."""

from collections.abc import Iterable

from olap.errors import ProgrammingError
from olap.plan.expressions import Literal
from olap.types import BOOLEAN, Kind


def text(name: str, given: Literal) -> str:
    if not isinstance(given.value, str):
        raise _mismatch(name, "a string", given)
    return given.value


def texts(name: str, given: Literal) -> tuple[str, ...]:
    values = given.value if isinstance(given.value, tuple) else (given.value,)
    if not values or not all(isinstance(value, str) for value in values):
        raise _mismatch(name, "a string, or a list of one or more strings", given)
    return values


def integer(name: str, given: Literal) -> int:
    if not given.type.is_integer or given.value is None:
        raise _mismatch(name, "a whole number", given)
    return int(given.value)


def boolean(name: str, given: Literal) -> bool:
    if isinstance(given.value, str) and given.value.lower() in ("true", "false"):
        return given.value.lower() == "true"
    if not (given.type == BOOLEAN or given.type.is_integer) or given.value not in (0, 1):
        raise _mismatch(name, "true or false", given)
    return bool(given.value)


def share(name: str, given: Literal) -> float:
    if not given.type.is_numeric or given.value is None:
        raise _mismatch(name, "a number", given)
    value = float(given.value / 10**given.type.scale)
    if not 0 <= value <= 1:
        raise ProgrammingError(f"{name} must be from 0 to 1")
    return value


def named_types(name: str, given: Literal) -> list[tuple[str, str]]:
    """Each column's name and the text of its type."""
    return named_texts(name, given, "type", "{'id': 'BIGINT'}")


def named_texts(name: str, given: Literal, what: str, example: str) -> list[tuple[str, str]]:
    if given.type.kind is not Kind.STRUCT or given.value is None or not given.type.fields[0].name:
        raise ProgrammingError(f"{name} must name a {what} for each column, as in {example}")
    return [
        (column, text(f'the {what} of "{column}"', Literal(member, type_)))
        for (column, type_), member in zip(given.type.fields, given.value, strict=True)
    ]


def unknown(complaint: str, name: str, known: Iterable[str]) -> ProgrammingError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    from difflib import get_close_matches

    nearest = get_close_matches(name, list(known), n=1)
    hint = f'. Did you mean "{nearest[0]}"?' if nearest else ""
    return ProgrammingError(f'{complaint} "{name}"{hint}')


def _mismatch(name: str, wanted: str, given: Literal) -> ProgrammingError:
    found = "NULL" if given.value is None else f"this {given.type}"
    return ProgrammingError(f"{name} must be {wanted}, not {found}")
