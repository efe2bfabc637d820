"""The types and values of literals, and the types that names stand for."""

from collections import Counter
from collections.abc import Sequence

from olap import types
from olap.binder.catalog import Catalog
from olap.binder.namespace import did_you_mean
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions import bind_call, explicit_cast, state_type
from olap.functions.nullability import ITSELF, marked, named_as, written_places
from olap.functions.surroundings import speaks_clickhouse
from olap.late import on_first_use
from olap.plan.expressions import FALSE, TRUE, Expression, Literal
from olap.sql import syntax
from olap.sql.type_spelling import WRAPPERS, clickhouse_spelling
from olap.types import MAX_ARRAY_SIZE, MAX_DECIMAL_DIGITS, Type

with on_first_use():
    from olap.functions.clickhouse import representations
    from olap.functions.clickhouse.casting import converted, converted_or_null, refusing_null
    from olap.functions.clickhouse.date_arithmetic import interval_of
    from olap.functions.clickhouse_types import clickhouse_type, is_clickhouse_type
    from olap.functions.dates import units

_TYPES = {
    name: type_
    for type_, names in {
        types.BOOLEAN: "boolean bool logical",
        types.TINYINT: "tinyint int1",
        types.SMALLINT: "smallint int2 int16 short",
        types.INTEGER: "integer int int4 int32 signed integral",
        types.BIGINT: "bigint int8 int64 long oid",
        types.HUGEINT: "hugeint int128",
        types.UTINYINT: "utinyint uint8",
        types.USMALLINT: "usmallint uint16",
        types.UINTEGER: "uinteger uint32",
        types.UBIGINT: "ubigint uint64",
        types.FLOAT: "float float4 real",
        types.DOUBLE: "double float8",
        types.decimal(18, 3): "decimal dec numeric",
        types.VARCHAR: "varchar text string char bpchar nvarchar",
        types.BLOB: "blob bytea binary varbinary",
        types.DATE: "date",
        types.TIME: "time",
        types.TIME_NS: "time_ns",
        types.TIMETZ: "timetz",
        types.TIMESTAMP_S: "timestamp_s",
        types.TIMESTAMP_MS: "timestamp_ms",
        types.TIMESTAMP: "timestamp datetime timestamp_us",
        types.TIMESTAMP_NS: "timestamp_ns",
        types.TIMESTAMPTZ: "timestamptz",
        types.TIMESTAMPTZ_NS: "timestamptz_ns",
        types.INTERVAL: "interval",
        types.UUID: "uuid guid",
        types.NULL: "null",
    }.items()
    for name in names.split()
} | {"timestamp with time zone": types.TIMESTAMPTZ, "time with time zone": types.TIMETZ}
_UNSUPPORTED_TYPES = frozenset(
    ["bignum", "bit", "bitstring", "geometry", "json", "uhugeint", "uint128", "variant", "varint"]
)
_BUILT_IN_SCHEMAS = ("main", "pg_catalog")
# By the digits after the seconds' point.
_TIMESTAMPS = (
    types.TIMESTAMP_S,
    *[types.TIMESTAMP_MS] * 3,
    *[types.TIMESTAMP] * 3,
    *[types.TIMESTAMP_NS] * 3,
)
_FLOAT_BITS, _DOUBLE_BITS = 24, 53  # of the significand

# One of each unit, as (months, days, microseconds).
_UNITS = {
    "millennia": (12_000, 0, 0),
    "centuries": (1200, 0, 0),
    "decades": (120, 0, 0),
    "years": (12, 0, 0),
    "quarters": (3, 0, 0),
    "months": (1, 0, 0),
    "weeks": (0, 7, 0),
    "days": (0, 1, 0),
    "hours": (0, 0, 3_600_000_000),
    "minutes": (0, 0, 60_000_000),
    "seconds": (0, 0, 1_000_000),
    "milliseconds": (0, 0, 1000),
    "microseconds": (0, 0, 1),
}
_SAFE_AMOUNT_DIGITS = 5  # so many of any unit cannot overflow


def bind_number(text: str) -> Literal:
    """An integer takes the narrowest type from INTEGER up, and a fraction is DECIMAL if it fits."""
    text = text.replace("_", "")
    whole, point, fraction = text.lstrip("-").partition(".")
    digits = whole + fraction
    if not digits.isdigit() or (point and len(digits) > MAX_DECIMAL_DIGITS):
        return Literal(float(text), types.DOUBLE)
    significant = digits.lstrip("0") or "0"
    if len(significant) <= MAX_DECIMAL_DIGITS + 1:
        value = -int(significant) if text[0] == "-" else int(significant)
        if point:
            return Literal(value, types.decimal(len(digits), len(fraction)))
        if abs(value) < 2**31:  # DuckDB, too, makes the lowest INTEGER a BIGINT
            return Literal(value, types.INTEGER)
        if -(2**63) <= value < 2**63:
            return Literal(value, types.BIGINT)
        if -(2**127) <= value < 2**127:
            return Literal(value, types.HUGEINT)
    raise NotSupportedError("an integer beyond the range of HUGEINT is not supported")


def bind_written_number(text: str) -> Literal:
    """With the type that the dialect gives it."""
    if not speaks_clickhouse():
        return bind_number(text)
    digits = text.replace("_", "")
    if digits.lstrip("-").isdigit() and len(digits) <= MAX_DECIMAL_DIGITS:
        value = int(digits)
        for type_ in (representations.SIGNED if value < 0 else representations.UNSIGNED).values():
            low, high = types.INTEGER_RANGES[type_.kind]
            if low <= value <= high and type_ != types.HUGEINT:
                return Literal(value, type_)
    return Literal(float(digits), types.DOUBLE)


def bind_cast(value: Expression, node: syntax.Cast, catalog: Catalog) -> Expression:
    target = bind_type(node.type, catalog)
    if not speaks_clickhouse():
        return explicit_cast(value, target, node.lenient)
    result, spelling = _clickhouse_cast(value, node, target), clickhouse_spelling(node.type)
    says_more = any(each in spelling for each in ("LowCardinality", "Date32", "SimpleAggregate"))
    return named_as(result, spelling) if says_more else result


def _clickhouse_cast(value: Expression, node: syntax.Cast, target: Type) -> Expression:
    places = written_places(node.type)
    if target.kind in types.SECOND_DIGITS and not target.zone:
        target = target._replace(zone=value.type.zone)
    is_nullable = () in places
    if node.lenient or (is_nullable and value.type.kind is types.Kind.VARCHAR):
        return marked(converted_or_null(value, target), places | ITSELF)
    result = converted(value, target)
    if target == types.BOOLEAN:
        result = bind_call("toBool", [result])
    return marked(result if is_nullable else refusing_null(result), places)


def bind_value(value: str | bytes | bool | None) -> Literal:
    match value:
        case str():
            return Literal(value, types.VARCHAR)
        case bytes():
            return Literal(value, types.BLOB)
        case bool():
            return TRUE if value else FALSE
    return Literal(None, types.NULL)


def bind_interval(amount: Expression, unit: str) -> Expression:
    """`INTERVAL amount unit`. Only seconds and milliseconds keep a fraction."""
    if speaks_clickhouse() and unit[:-1] in units.LENGTHS:
        return interval_of(unit[:-1], amount)
    if isinstance(amount, Literal) and amount.type in (types.INTEGER, types.VARCHAR):
        text = str(amount.value)
        if text.isascii() and text.isdigit() and len(text) <= _SAFE_AMOUNT_DIGITS:
            return Literal(tuple([int(text) * part for part in _UNITS[unit]]), types.INTERVAL)
    amount = explicit_cast(amount, types.DOUBLE)
    if unit not in ("seconds", "milliseconds"):
        whole = types.BIGINT if _UNITS[unit][2] else types.INTEGER
        amount = explicit_cast(bind_call("trunc", [amount]), whole)
    return bind_call(f"to_{unit}", [amount])


def bind_type(node: syntax.TypeName, catalog: Catalog | None = None) -> Type:
    if node.members:
        return _nested_type(node, catalog)
    if not node.qualifier and (own := clickhouse_type(node)) is not None:
        return own
    if node.labels:
        return bind_enum(node.labels)
    name, path = node.name.lower(), (*node.qualifier, node.name)
    may_be_built_in = not node.qualifier or node.qualifier[-1].lower() in _BUILT_IN_SCHEMAS
    if may_be_built_in and name in _TYPES:
        return _modified(_TYPES[name], node.modifiers) if node.modifiers else _TYPES[name]
    if catalog is not None and (found := catalog.user_type(path)) is not None:
        if node.modifiers:
            raise ProgrammingError(f'the type "{node.name}" takes no parameters')
        return found
    if may_be_built_in and name in _UNSUPPORTED_TYPES:
        raise NotSupportedError(f"the type {name.upper()} is not supported")
    hint = did_you_mean(name, map(str.upper, _TYPES)) if may_be_built_in else ""
    raise ProgrammingError(f'there is no type "{".".join(path)}"{hint}')


def is_built_in_type(name: str) -> bool:
    return name.lower() in _TYPES or name.lower() in _UNSUPPORTED_TYPES or is_clickhouse_type(name)


def bind_enum(labels: Sequence[str]) -> Type:
    for label, count in Counter(labels).most_common(1):
        if count > 1:
            raise ProgrammingError(f"the ENUM has the label '{label}' more than once")
    return types.enum_of(labels)


def _nested_type(node: syntax.TypeName, catalog: Catalog | None) -> Type:
    if node.name == "AggregateFunction":
        function, *arguments = [member for _, member in node.members]
        taken = [bind_type(each, catalog) for each in arguments]
        if function.labels:
            return state_type(function.name, taken, [_parameter(each) for each in function.labels])
        return state_type(function.name, taken)
    if node.name in WRAPPERS:
        if len(node.members) != 1 + (node.name == "SimpleAggregateFunction"):
            raise ProgrammingError(f"{node.name} takes a function and one type")
        return bind_type(node.members[-1][1], catalog)
    members = [(name, bind_type(member, catalog)) for name, member in node.members]
    if node.name == "LIST" and node.modifiers:
        if not 1 <= node.modifiers[0] <= MAX_ARRAY_SIZE:
            raise ProgrammingError(f"an array has from 1 to {MAX_ARRAY_SIZE} elements")
        return types.array_of(members[0][1], node.modifiers[0])
    if node.name == "LIST":
        return types.list_of(members[0][1])
    if node.name == "MAP":
        if len(members) != 2:
            raise ProgrammingError("MAP takes two types, as in MAP(VARCHAR, INTEGER)")
        return types.map_of(members[0][1], members[1][1])
    if node.name != "TUPLE" and len({name.lower() for name, _ in members}) < len(members):
        raise ProgrammingError("the fields of a STRUCT need different names")
    fields = types.struct_of(members)
    return types.list_of(fields) if node.name == "Nested" else fields


def _parameter(written: str) -> Literal:
    return bind_value(written[1:-1]) if written[0] == "'" else bind_written_number(written)


def _modified(type_: Type, modifiers: tuple[int, ...]) -> Type:
    match type_.kind, modifiers:
        case types.Kind.DECIMAL, (precision,) | (precision, _):
            scale = modifiers[1] if len(modifiers) == 2 else 0
            if not 1 <= precision <= MAX_DECIMAL_DIGITS:
                raise ProgrammingError(f"a DECIMAL has from 1 to {MAX_DECIMAL_DIGITS} digits")
            if scale > precision:
                raise ProgrammingError("the scale of a DECIMAL cannot be above its precision")
            return types.decimal(precision, scale)
        case types.Kind.VARCHAR, (_,):
            return type_  # as in DuckDB, the length limits nothing
        case types.Kind.TIMESTAMP, (digits,) if digits < len(_TIMESTAMPS):
            return _TIMESTAMPS[digits]
        case types.Kind.FLOAT, (bits,) if 1 <= bits <= _DOUBLE_BITS:
            return types.FLOAT if bits <= _FLOAT_BITS else types.DOUBLE
    raise ProgrammingError(f"{type_.kind} cannot take ({', '.join(map(str, modifiers))})")
