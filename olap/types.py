"""SQL types, and the physical form that holds each one in a vector."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from olap.keywords import quoted

MAX_DECIMAL_DIGITS = 38
MAX_INT64_DECIMAL_DIGITS = 18
MAX_ARRAY_SIZE = 100_000
# A UUID is held as its 128 bits less this, so that it orders as its text does.
UUID_BIAS = 2**127


class Kind(StrEnum):
    """A type without its parameters. The value is the name that `typeof` shows."""

    NULL = '"NULL"'
    BOOLEAN = "BOOLEAN"
    TINYINT = "TINYINT"
    SMALLINT = "SMALLINT"
    INTEGER = "INTEGER"
    BIGINT = "BIGINT"
    HUGEINT = "HUGEINT"
    UTINYINT = "UTINYINT"
    USMALLINT = "USMALLINT"
    UINTEGER = "UINTEGER"
    UBIGINT = "UBIGINT"
    UHUGEINT = "UHUGEINT"
    FLOAT = "FLOAT"
    DOUBLE = "DOUBLE"
    DECIMAL = "DECIMAL"
    VARCHAR = "VARCHAR"
    BLOB = "BLOB"
    DATE = "DATE"
    TIME = "TIME"
    TIME_NS = "TIME_NS"
    TIMETZ = "TIME WITH TIME ZONE"
    TIMESTAMP_S = "TIMESTAMP_S"
    TIMESTAMP_MS = "TIMESTAMP_MS"
    TIMESTAMP = "TIMESTAMP"
    TIMESTAMP_NS = "TIMESTAMP_NS"
    TIMESTAMPTZ = "TIMESTAMP WITH TIME ZONE"
    TIMESTAMPTZ_NS = "TIMESTAMPTZ_NS"
    INTERVAL = "INTERVAL"
    UUID = "UUID"
    ENUM = "ENUM"
    LIST = "LIST"
    ARRAY = "ARRAY"
    STRUCT = "STRUCT"
    MAP = "MAP"
    AGGREGATE_STATE = "AggregateFunction"


class Physical(StrEnum):
    """How values lie in a vector. `include/vector.h` lists the same forms in the same order."""

    BOOL = "bool"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    INT128 = "int128"
    UINT8 = "uint8"
    UINT16 = "uint16"
    UINT32 = "uint32"
    UINT64 = "uint64"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    INTERVAL = "interval"
    STRING = "string"
    LIST = "list"
    STRUCT = "struct"


class Field(NamedTuple):
    name: str
    type: Type


class Type(NamedTuple):
    """A SQL type. A tuple, because the planner hashes and compares types all the time."""

    kind: Kind
    precision: int = 0  # a DECIMAL's; a timestamp's, if it keeps fewer digits than its kind can
    scale: int = 0
    # A STRUCT's fields; a LIST's or ARRAY's one element; a MAP's one entry, a STRUCT(key, value).
    fields: tuple[Field, ...] = ()
    # The aggregate whose unfinished state an AGGREGATE_STATE holds, and the types that it takes.
    function: str = ""
    arguments: tuple[Type, ...] = ()
    labels: tuple[str, ...] = ()  # an ENUM's, in their order
    size: int = 0  # an ARRAY's; the bytes of a FixedString, or of the numbers of an Enum
    numbers: tuple[int, ...] = ()  # those of an Enum's labels, rising
    # Where a DateTime is shown and taken apart. With a zone, the ticks count from 1970 in UTC.
    zone: str = ""

    def __str__(self) -> str:
        match self.kind:
            case Kind.DECIMAL:
                return f"DECIMAL({self.precision},{self.scale})"
            case Kind.LIST:
                return f"{self.element}[]"
            case Kind.ARRAY:
                return f"{self.element}[{self.size}]"
            case Kind.ENUM:
                labels = ["'" + label.replace("'", "''") + "'" for label in self.labels]
                if self.numbers:
                    labels = [f"{t} = {n}" for t, n in zip(labels, self.numbers, strict=True)]
                return f"ENUM{8 * self.size or ''}({', '.join(labels)})"
            case Kind.VARCHAR if self.size:
                return f"FixedString({self.size})"
            case _ if self.zone or self.precision:
                zone = f", '{self.zone}'" if self.zone else ""
                return f"DateTime64({second_digits(self)}{zone})"
            case Kind.MAP:
                key, value = self.element.fields
                return f"MAP({key.type}, {value.type})"
            case Kind.STRUCT if not any(name for name, _ in self.fields):
                return f"TUPLE({', '.join(str(type_) for _, type_ in self.fields)})"
            case Kind.STRUCT:
                fields = ", ".join(f"{quoted(name)} {type_}" for name, type_ in self.fields)
                return f"STRUCT({fields})"
            case Kind.AGGREGATE_STATE:
                return f"{self.kind}({', '.join([self.function, *map(str, self.arguments)])})"
        return self.kind.value

    def __repr__(self) -> str:
        return str(self)

    @property
    def element(self) -> Type:
        return self.fields[0].type

    @property
    def physical(self) -> Physical:
        if self.kind is Kind.DECIMAL:
            narrow = self.precision <= MAX_INT64_DECIMAL_DIGITS
            return Physical.INT64 if narrow else Physical.INT128
        if self.kind is Kind.ENUM:  # a value is the position of its label
            count = len(self.labels)
            if count < 2**8:
                return Physical.UINT8
            return Physical.UINT16 if count < 2**16 else Physical.UINT32
        return _PHYSICAL[self.kind]

    @property
    def is_integer(self) -> bool:
        return self.kind in INTEGER_RANGES

    @property
    def is_float(self) -> bool:
        return self.kind in (Kind.FLOAT, Kind.DOUBLE)

    @property
    def is_numeric(self) -> bool:
        return self.is_integer or self.is_float or self.kind is Kind.DECIMAL

    @property
    def is_nested(self) -> bool:
        return bool(self.fields)

    def contains(self, *kinds: Kind) -> bool:
        """Whether this type, or one at any depth inside it, is of one of the kinds."""
        return self.kind in kinds or any(field.type.contains(*kinds) for field in self.fields)


def decimal(precision: int, scale: int) -> Type:
    return Type(Kind.DECIMAL, precision, scale)


def list_of(element: Type) -> Type:
    return Type(Kind.LIST, fields=(Field("element", element),))


def array_of(element: Type, size: int) -> Type:
    return Type(Kind.ARRAY, fields=(Field("element", element),), size=size)


def enum_of(labels: Iterable[str]) -> Type:
    return Type(Kind.ENUM, labels=tuple(labels))


def numbered_enum(labels: Mapping[int, str], width: int) -> Type:
    """ClickHouse's Enum8 or Enum16, which sorts by its numbers of `width` bytes."""
    numbers = tuple(sorted(labels))
    return Type(Kind.ENUM, labels=tuple(labels[n] for n in numbers), size=width, numbers=numbers)


def enum_numbers(enum: Type) -> Sequence[int]:
    return enum.numbers or range(1, len(enum.labels) + 1)


def fixed_string(length: int) -> Type:
    """Text that is padded with zero bytes to that many bytes."""
    return Type(Kind.VARCHAR, size=length)


def date_time(digits: int, zone: str = "") -> Type:
    """The coarsest timestamp that keeps so many digits of a second."""
    kind, most = next(each for each in SECOND_DIGITS.items() if each[1] >= digits)
    return Type(kind, precision=digits if digits < most else 0, zone=zone)


def second_digits(timestamp: Type) -> int:
    return timestamp.precision or SECOND_DIGITS[timestamp.kind]


def struct_of(fields: Iterable[tuple[str, Type]]) -> Type:
    return Type(Kind.STRUCT, fields=tuple(Field(*field) for field in fields))


def map_of(key: Type, value: Type) -> Type:
    return Type(Kind.MAP, fields=(Field("entries", struct_of([("key", key), ("value", value)])),))


def state_of(function: str, arguments: Iterable[Type]) -> Type:
    """`function` is spelt as it is declared; `functions.state_type` takes what a user wrote."""
    return Type(Kind.AGGREGATE_STATE, function=function, arguments=tuple(arguments))


NULL = Type(Kind.NULL)
BOOLEAN = Type(Kind.BOOLEAN)
TINYINT = Type(Kind.TINYINT)
SMALLINT = Type(Kind.SMALLINT)
INTEGER = Type(Kind.INTEGER)
BIGINT = Type(Kind.BIGINT)
HUGEINT = Type(Kind.HUGEINT)
UTINYINT = Type(Kind.UTINYINT)
USMALLINT = Type(Kind.USMALLINT)
UINTEGER = Type(Kind.UINTEGER)
UBIGINT = Type(Kind.UBIGINT)
FLOAT = Type(Kind.FLOAT)
DOUBLE = Type(Kind.DOUBLE)
VARCHAR = Type(Kind.VARCHAR)
BLOB = Type(Kind.BLOB)
DATE = Type(Kind.DATE)
TIME = Type(Kind.TIME)
TIMESTAMP_S = Type(Kind.TIMESTAMP_S)
TIMESTAMP_MS = Type(Kind.TIMESTAMP_MS)
TIMESTAMP = Type(Kind.TIMESTAMP)
TIMESTAMP_NS = Type(Kind.TIMESTAMP_NS)
TIMESTAMPTZ = Type(Kind.TIMESTAMPTZ)
INTERVAL = Type(Kind.INTERVAL)
TIME_NS = Type(Kind.TIME_NS)
TIMETZ = Type(Kind.TIMETZ)
TIMESTAMPTZ_NS = Type(Kind.TIMESTAMPTZ_NS)
UUID = Type(Kind.UUID)

# The digits of a second that each kind of timestamp can keep.
SECOND_DIGITS = {
    Kind.TIMESTAMP_S: 0,
    Kind.TIMESTAMP_MS: 3,
    Kind.TIMESTAMP: 6,
    Kind.TIMESTAMP_NS: 9,
    Kind.TIMESTAMPTZ: 6,
    Kind.TIMESTAMPTZ_NS: 9,
}

# The lowest and the highest value of each integer type.
INTEGER_RANGES: dict[Kind, tuple[int, int]] = {
    Kind.TINYINT: (-(2**7), 2**7 - 1),
    Kind.SMALLINT: (-(2**15), 2**15 - 1),
    Kind.INTEGER: (-(2**31), 2**31 - 1),
    Kind.BIGINT: (-(2**63), 2**63 - 1),
    Kind.HUGEINT: (-(2**127), 2**127 - 1),
    Kind.UTINYINT: (0, 2**8 - 1),
    Kind.USMALLINT: (0, 2**16 - 1),
    Kind.UINTEGER: (0, 2**32 - 1),
    Kind.UBIGINT: (0, 2**64 - 1),
}

_PHYSICAL = {
    Kind.NULL: Physical.INT32,
    Kind.BOOLEAN: Physical.BOOL,
    Kind.TINYINT: Physical.INT8,
    Kind.SMALLINT: Physical.INT16,
    Kind.INTEGER: Physical.INT32,
    Kind.BIGINT: Physical.INT64,
    Kind.HUGEINT: Physical.INT128,
    Kind.UTINYINT: Physical.UINT8,
    Kind.USMALLINT: Physical.UINT16,
    Kind.UINTEGER: Physical.UINT32,
    Kind.UBIGINT: Physical.UINT64,
    Kind.FLOAT: Physical.FLOAT32,
    Kind.DOUBLE: Physical.FLOAT64,
    Kind.VARCHAR: Physical.STRING,
    Kind.BLOB: Physical.STRING,
    Kind.DATE: Physical.INT32,
    Kind.TIME: Physical.INT64,
    Kind.TIME_NS: Physical.INT64,
    Kind.TIMETZ: Physical.INT64,
    Kind.TIMESTAMPTZ_NS: Physical.INT64,
    Kind.UUID: Physical.INT128,
    Kind.ARRAY: Physical.LIST,
    Kind.TIMESTAMP_S: Physical.INT64,
    Kind.TIMESTAMP_MS: Physical.INT64,
    Kind.TIMESTAMP: Physical.INT64,
    Kind.TIMESTAMP_NS: Physical.INT64,
    Kind.TIMESTAMPTZ: Physical.INT64,
    Kind.INTERVAL: Physical.INTERVAL,
    Kind.LIST: Physical.LIST,
    Kind.STRUCT: Physical.STRUCT,
    Kind.MAP: Physical.LIST,
    Kind.AGGREGATE_STATE: Physical.STRING,
}
