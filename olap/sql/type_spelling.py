"""What the name of a type says in ClickHouse's terms, beyond the type that it stands for."""

from collections.abc import Iterable

from olap import types
from olap.sql.syntax import TypeName
from olap.types import Kind, Type

# Each of these holds values of the type that is its last member.
WRAPPERS = ("Nullable", "LowCardinality", "SimpleAggregateFunction")
DECIMAL_DIGITS = {"decimal32": 9, "decimal64": 18, "decimal128": 38}

FLAT_NAMES = {
    Kind.NULL: "Nothing",
    Kind.BOOLEAN: "Bool",
    Kind.TINYINT: "Int8",
    Kind.SMALLINT: "Int16",
    Kind.INTEGER: "Int32",
    Kind.BIGINT: "Int64",
    Kind.HUGEINT: "Int128",
    Kind.UTINYINT: "UInt8",
    Kind.USMALLINT: "UInt16",
    Kind.UINTEGER: "UInt32",
    Kind.UBIGINT: "UInt64",
    Kind.FLOAT: "Float32",
    Kind.DOUBLE: "Float64",
    Kind.VARCHAR: "String",
    Kind.BLOB: "String",
    Kind.DATE: "Date",
    Kind.UUID: "UUID",
}
_CANONICAL = {
    spelling.lower(): name
    for name, others in {
        **dict.fromkeys([*FLAT_NAMES.values(), "Date32", "DateTime64", "FixedString"], ""),
        "Bool": "boolean",
        "Int8": "tinyint int1 byte",
        "Int16": "smallint",
        "Int32": "integer int mediumint",
        "Int64": "bigint signed",
        "Int128": "hugeint",
        "UInt8": "utinyint",
        "UInt16": "usmallint",
        "UInt32": "uinteger",
        "UInt64": "ubigint unsigned",
        "Float32": "float real single",
        "Float64": "double",
        "String": "varchar text char blob bytea binary varbinary nvarchar longtext",
        "DateTime": "timestamp datetime32",
    }.items()
    for spelling in (name, *others.split())
}
_CONTAINERS = {"LIST": "Array", "STRUCT": "Tuple", "TUPLE": "Tuple", "MAP": "Map"}


def canonical_name(name: str) -> str | None:
    """ClickHouse's own name for a flat type, such as Int64 for BIGINT."""
    return _CANONICAL.get(name.lower())


def says_nullable(node: TypeName) -> bool:
    """Whether the values themselves may be NULL. That the elements of an Array may is not that."""
    if node.name not in WRAPPERS or not node.members:
        return False
    return node.name == "Nullable" or says_nullable(node.members[-1][1])


def simple_aggregate_of(node: TypeName) -> str | None:
    """The function of a SimpleAggregateFunction, as it was written."""
    is_simple = node.name == "SimpleAggregateFunction" and node.members
    return node.members[0][1].name if is_simple else None


def clickhouse_spelling(node: TypeName) -> str:
    """The type as ClickHouse would show it, such as `Decimal(18, 2)` for `decimal64(2)`."""
    name = node.name.lower()
    if name.startswith("enum") and node.labels:
        numbers = node.modifiers or range(1, len(node.labels) + 1)
        return _enum(name, node.labels, numbers)
    if name in DECIMAL_DIGITS:
        return _applied("Decimal", map(str, (DECIMAL_DIGITS[name], *node.modifiers)))
    if name == "decimal":
        return _applied("Decimal", map(str, (*node.modifiers, *(10, 0)[len(node.modifiers) :])))
    if node.members:
        return _applied(_CONTAINERS.get(node.name, node.name), _members(node))
    known = canonical_name(name) or node.name
    if known in ("String", "Float32"):
        return known
    digits = node.modifiers or ((3,) if known == "DateTime64" else ())
    known = "DateTime64" if known == "DateTime" and digits else known
    return _applied(known, [*map(str, digits), *map(_text, node.labels)])


def type_spelling(type_: Type) -> str:
    """A bound type in ClickHouse's words. It does not know of Nullable or LowCardinality."""
    zone = [_text(type_.zone)] if type_.zone else []
    match type_.kind:
        case Kind.VARCHAR if type_.size:
            return f"FixedString({type_.size})"
        case Kind.DECIMAL:
            return f"Decimal({type_.precision}, {type_.scale})"
        case Kind.ENUM:
            return _enum(f"enum{8 * type_.size}", type_.labels, types.enum_numbers(type_))
        case Kind.TIMESTAMP_S:
            return _applied("DateTime", zone)
        case kind if kind in types.SECOND_DIGITS:
            return _applied("DateTime64", [str(types.second_digits(type_)), *zone])
        case Kind.LIST | Kind.ARRAY:
            return f"Array({type_spelling(type_.element)})"
        case Kind.MAP:
            return _applied("Map", [type_spelling(each.type) for each in type_.element.fields])
        case Kind.STRUCT:
            return _applied("Tuple", [named(n, type_spelling(t)) for n, t in type_.fields])
        case Kind.AGGREGATE_STATE:
            arguments = map(type_spelling, type_.arguments)
            return _applied("AggregateFunction", [type_.function, *arguments])
    return FLAT_NAMES.get(type_.kind, str(type_))


def _members(node: TypeName) -> list[str]:
    spelled = [named(name, clickhouse_spelling(member)) for name, member in node.members]
    if node.name.endswith("AggregateFunction"):
        function = node.members[0][1]
        spelled[0] = _applied(function.name, function.labels)
    return spelled


def _enum(name: str, labels: Iterable[str], numbers: Iterable[int]) -> str:
    entries = sorted(zip(numbers, labels, strict=True))
    is_wide = name == "enum16" or any(not -128 <= number < 128 for number, _ in entries)
    return _applied(f"Enum{16 if is_wide else 8}", [f"{_text(t)} = {n}" for n, t in entries])


def _applied(name: str, details: Iterable[str]) -> str:
    inside = ", ".join(details)
    return f"{name}({inside})" if inside else name


def named(name: str, spelled: str) -> str:
    """A field of a Tuple, which need not have a name."""
    if name and not name.isidentifier():
        name = "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
    return f"{name} {spelled}".lstrip()


def _text(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
