"""The types that ClickHouse's names of flat types stand for."""

from olap import types
from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.functions.surroundings import speaks_clickhouse
from olap.functions.time_zones import zone_name
from olap.sql.syntax import TypeName
from olap.sql.type_spelling import DECIMAL_DIGITS, FLAT_NAMES, canonical_name
from olap.types import Kind, Type

_PLAIN = {name: Type(kind) for kind, name in FLAT_NAMES.items() if kind is not Kind.BLOB} | {
    "Date32": types.DATE
}
# In the default dialect every other name has DuckDB's meaning, or none.
_IN_BOTH_DIALECTS = frozenset(
    ["float32", "float64", "date32", "datetime64", "fixedstring", *DECIMAL_DIGITS]
)
_UNSUPPORTED = frozenset(
    "int256 uint256 decimal256 bfloat16 ipv4 ipv6 dynamic object point ring polygon time64".split()  # noqa: SIM905
)
_LONGEST_FIXED_STRING = 2**24 - 1


def is_clickhouse_type(name: str) -> bool:
    return name.lower() in _IN_BOTH_DIALECTS


def clickhouse_type(node: TypeName) -> Type | None:
    """None if the name means what it does in DuckDB, or nothing."""
    name = node.name.lower()
    if name in ("enum8", "enum16") or (name == "enum" and (node.modifiers or speaks_clickhouse())):
        return _enum(node)
    if name == "enum" or not (speaks_clickhouse() or name in _IN_BOTH_DIALECTS or node.labels):
        return None
    if name in _UNSUPPORTED and speaks_clickhouse():
        raise NotSupportedError(f"the type {node.name} is not supported")
    match canonical_name(name) or name, node.modifiers, node.labels:
        case "DateTime", (), () | (_,):
            return _date_time(0, *node.labels)
        case "DateTime" | "DateTime64", () | (_,), () | (_,):
            return _date_time(node.modifiers[0] if node.modifiers else 3, *node.labels)
        case "FixedString", (length,), () if 1 <= length <= _LONGEST_FIXED_STRING:
            return types.fixed_string(length)
        case "decimal", (), ():
            return types.decimal(10, 0)
        case "decimal", (digits, *_), () if digits > types.MAX_DECIMAL_DIGITS:
            raise NotSupportedError("a Decimal of more than 38 digits is not supported")
        case sized, (scale,), () if scale <= DECIMAL_DIGITS.get(sized, -1):
            return types.decimal(DECIMAL_DIGITS[sized], scale)
        case plain, modifiers, () if plain in _PLAIN and (not modifiers or plain == "String"):
            return _PLAIN[plain]
    if name in _IN_BOTH_DIALECTS or node.labels:
        raise ProgrammingError(f"the type {node.name} cannot have these parameters")
    return None


def _date_time(digits: int, zone: str = "") -> Type:
    if digits > 9:
        raise ProgrammingError("a DateTime64 has at most 9 digits after the point")
    try:
        return types.date_time(digits, zone and zone_name(zone))
    except DataError as error:
        raise ProgrammingError(str(error)) from None


def _enum(node: TypeName) -> Type:
    if not node.labels:
        raise ProgrammingError(f"{node.name} needs labels, as in Enum('a' = 1, 'b' = 2)")
    numbers = node.modifiers or tuple(range(1, len(node.labels) + 1))
    if len(set(numbers)) < len(numbers) or len(set(node.labels)) < len(node.labels):
        raise ProgrammingError("the labels of an Enum, and their numbers, must all differ")
    widths = {"enum8": (1,), "enum16": (2,)}.get(node.name.lower(), (1, 2))
    for width in widths:
        if all(-(256**width) <= 2 * number < 256**width for number in numbers):
            return types.numbered_enum(dict(zip(numbers, node.labels, strict=True)), width)
    raise ProgrammingError(f"a number is out of range for {node.name}")
