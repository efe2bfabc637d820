"""ClickHouse's functions between values and their bytes, digits and addresses.

ClickHouse keeps any bytes in a String. Here what is decoded must be UTF-8, unless it goes straight
into a function that takes bytes.
"""

from collections.abc import Callable
from functools import partial, reduce

from olap._kernels.functions import raw_bytes
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.clickhouse.casting import converted
from olap.functions.clickhouse.strings import joined, number, text
from olap.functions.coercion import cast_to
from olap.functions.higher_order import once
from olap.functions.implementation import Implementation, Native, costly
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload, Topic
from olap.functions.resolution import call
from olap.functions.text import fallible
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import failure, int64s
from olap.plan.expressions import Call, Case, Coalesce, Expression, Literal
from olap.types import (
    BIGINT,
    BLOB,
    BOOLEAN,
    DOUBLE,
    SMALLINT,
    TINYINT,
    UINTEGER,
    USMALLINT,
    UTINYINT,
    VARCHAR,
    Kind,
)

scalar = Topic("Encodings, as in ClickHouse")

_ZERO = Literal(0, UINTEGER)
_NOT_AN_ADDRESS = "{} is not an IPv4 address"
_BINARY_UNITS = (" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB", " ZiB", " YiB")
_QUANTITIES = ("", " thousand", " million", " billion", " trillion", " quadrillion", " quintillion")


def _low_bytes(bound: Call) -> Implementation:
    value, count = bound.arguments
    assert isinstance(count, Literal)
    return Native(raw_bytes.low_bytes, (value,), int64s(count.value))


_LOW_BYTES = declare_unspelled("(low bytes)", _low_bytes, Nulls.PROPAGATED)
_HIGH_BYTES = declare_unspelled("(high bytes)", raw_bytes.significant_bytes, Nulls.PROPAGATED)


def bytes_of(value: Expression) -> Expression:
    """A string's bytes. Those of one that was just decoded need not be UTF-8."""
    if isinstance(value, Call) and value.name == "decode" and value.arguments[1] == text("strict"):
        return value.arguments[0]
    if value.type.kind not in (Kind.VARCHAR, Kind.BLOB, Kind.NULL):
        raise ProgrammingError(f"this function takes a string, and not {value.type}")
    return value if value.type == BLOB else call("encode", cast_to(value, VARCHAR))


def as_stored(value: Expression) -> Expression:
    """A string's bytes, or a number of the width in which ClickHouse holds the value."""
    match value.type.kind:
        case Kind.VARCHAR | Kind.BLOB | Kind.NULL:
            return bytes_of(value)
        case Kind.DATE:
            return cast_to(call("-", value, Literal(0, value.type)), USMALLINT)
        case Kind.ENUM if value.type.numbers:
            return converted(value, TINYINT if value.type.size == 1 else SMALLINT)
        case Kind.TIMESTAMP_S:
            return cast_to(call("toUnixTimestamp", value), UINTEGER)
    if value.type.kind is Kind.BOOLEAN or value.type.is_integer or value.type.is_float:
        return value
    raise NotSupportedError(f"the bytes of a {value.type} are not supported")


def uuid_bytes(value: Expression) -> Expression:
    return call("unhex", call("replace", cast_to(value, VARCHAR), text("-"), text("")))


def _digits(name: str, value: Expression) -> Expression:
    value = uuid_bytes(value) if value.type.kind is Kind.UUID else as_stored(value)
    if value.type.is_float:
        value = Call(_LOW_BYTES, (value, number(8 if value.type == DOUBLE else 4)), BLOB)
    elif value.type != BLOB:
        value = Call(_HIGH_BYTES, (value,), BLOB)
    return call(name, value)


def _decoding(name: str) -> list[Macro]:
    return [Macro((VARCHAR,), lambda digits: call("decode", call(name, digits)))]


def _characters(*codes: Expression) -> Expression:
    def byte(code: Expression) -> Expression:
        whole = code if code.type.is_integer else cast_to(call("trunc", code), BIGINT)
        return Call(_LOW_BYTES, (whole, number(1)), BLOB)

    return call("decode", reduce(partial(call, "||"), map(byte, codes)))


def _to_base64(value: Expression) -> Expression:
    return call("to_base64", bytes_of(value))


def _to_url_base64(value: Expression) -> Expression:
    return call("translate", _to_base64(value), text("+/="), text("-_"))


def _from_url_base64(digits: Expression) -> Expression:
    padding = call("repeat", text("="), call("&", call("-", call("strlen", digits)), number(3)))
    return call("from_base64", joined(call("translate", digits, text("-_"), text("+/")), padding))


def _from_base64(digits: Expression) -> Expression:
    return call("from_base64", digits)


def _decoded(decode: Callable[[Expression], Expression], digits: Expression) -> Expression:
    return call("decode", decode(digits))


def _or_else(attempt: Expression, source: Expression, default: Literal) -> Expression:
    """The default where the attempt gave NULL although its source is not NULL."""
    null = Literal(None, default.type)
    either = Coalesce((attempt, default), default.type)
    return Case(((call("is_null", source), null),), either, default.type)


def _decoded_or_empty(decode: Callable[[Expression], Expression], digits: Expression) -> Expression:
    attempt = call("try", decode(call("translate", digits, text(" \t\n\r\f"), text(""))))
    return call("decode", _or_else(attempt, digits, Literal(b"", BLOB)))


def _address_or_null(bound: Call) -> Implementation:
    error = failure(_NOT_AN_ADDRESS, bound.arguments)
    return Native(raw_bytes.parse_ipv4, bound.arguments, b"", error, lenient=True, costly=True)


def _address_or_zero(address: Expression) -> Expression:
    return _or_else(call("IPv4StringToNumOrNull", address), address, _ZERO)


def _succeeds(attempt: Expression, source: Expression) -> Expression:
    null = Literal(None, BOOLEAN)
    return Case(((call("is_null", source), null),), call("is_not_null", attempt), BOOLEAN)


def _is_address(address: Expression) -> Expression:
    return _succeeds(call("IPv4StringToNumOrNull", address), address)


def _is_utf8(value: Expression) -> Expression:
    return _succeeds(call("try", call("decode", bytes_of(value))), bytes_of(value))


def _is_in_range(address: Expression, range_: Expression) -> Expression:
    first, bits = (call("split_part", range_, text("/"), number(each)) for each in (1, 2))
    free = cast_to(call("-", number(32), cast_to(cast_to(bits, UTINYINT), BIGINT)), UTINYINT)
    both = [cast_to(call("IPv4StringToNum", each), BIGINT) for each in (address, first)]
    return call("=", call(">>", call("xor", *both), cast_to(free, BIGINT)), number(0))


def _class_c(address: Expression) -> Expression:
    front = call("substringIndex", call("IPv4NumToString", address), text("."), number(3))
    return joined(front, text(".xxx"))


def _readable(base: int, units: tuple[str, ...]) -> list[Macro]:
    def expand(value: Expression) -> Expression:
        def worded(scaled: Expression, unit: str) -> Expression:
            # printf would round a tie to even. Only a number of eighths can be one.
            eighths = call("*", scaled, Literal(8.0, DOUBLE))
            nudged = call("+", scaled, call("*", call("sign", scaled), Literal(0.001, DOUBLE)))
            untied = Case(((call("=", eighths, call("floor", eighths)), nudged),), scaled, DOUBLE)
            return call("printf", text(f"%.2f{unit}"), untied)

        divisor, branches = Literal(float(base), DOUBLE), []
        for unit in units[:-1]:
            branches.append(
                (call("not", call(">=", call("abs", value), divisor)), worded(value, unit))
            )
            value = call("/", value, divisor)
        return Case(tuple(branches), worded(value, units[-1]), VARCHAR)

    return [Macro((DOUBLE,), partial(once, expand))]


for _name, _of_five in {"hex": "05", "bin": "00000101"}.items():
    scalar(
        f"clickhouse.{_name}",
        overloads=[Macro((ANY,), partial(_digits, _name))],
        doc="The digits of whole bytes: all of a string's or a float's, and an integer's from the "
        "highest that is not 0.",
        examples={f"{_name}(5)": _of_five},
    )
    scalar(
        f"clickhouse.un{_name}",
        overloads=_decoding(f"un{_name}"),
        doc=f"The string that the digits of `{_name}` spell.",
        examples={f"un{_name}({_name}('é'))": "é"},
    )
scalar(
    "clickhouse.char",
    overloads=[Macro((ANY, MORE), _characters)],
    doc="The string with the lowest byte of each number.",
    examples={"char(97, 195, 169)": "aé"},
)
scalar(
    "base64Encode",
    aliases=["clickhouse.to_base64"],
    overloads=[Macro((ANY,), _to_base64)],
    doc="A string in Base64.",
    examples={"base64Encode('part')": "cGFydA=="},
)
scalar(
    "base64URLEncode",
    overloads=[Macro((ANY,), _to_url_base64)],
    doc="A string in the Base64 of URLs, which has `-` and `_` and no padding.",
    examples={"base64URLEncode('a?>>')": "YT8-Pg"},
)
for _name, _decode, _example in (
    ("ase64", _from_base64, "YT8+Pg=="),
    ("ase64URL", _from_url_base64, "YT8-Pg"),
):
    scalar(
        f"b{_name}Decode",
        aliases=["clickhouse.from_base64"] * (_decode is _from_base64),
        overloads=[Macro((VARCHAR,), partial(once, partial(_decoded, _decode)))],
        doc=f"The opposite of `b{_name}Encode`.",
        examples={f"b{_name}Decode('{_example}')": "a?>>"},
    )
    scalar(
        f"tryB{_name}Decode",
        overloads=[Macro((VARCHAR,), partial(once, partial(_decoded_or_empty, _decode)))],
        doc=f"`b{_name}Decode`, or an empty string for what is not Base64.",
        examples={f"tryB{_name}Decode('!')": ""},
    )
scalar(
    "IPv4NumToString",
    aliases=["inet_ntoa"],
    overloads=[Overload((UINTEGER,), VARCHAR, costly(raw_bytes.format_ipv4))],
    doc="An IPv4 address, from its number.",
    examples={"IPv4NumToString(16909060)": "1.2.3.4"},
)
scalar(
    "IPv4NumToStringClassC",
    overloads=[Macro((UINTEGER,), _class_c)],
    doc="`IPv4NumToString`, with the last part hidden.",
    examples={"IPv4NumToStringClassC(16909060)": "1.2.3.xxx"},
)
scalar(
    "IPv4StringToNum",
    aliases=["inet_aton"],
    overloads=[Overload((VARCHAR,), UINTEGER, fallible(raw_bytes.parse_ipv4, _NOT_AN_ADDRESS))],
    doc="The number of an IPv4 address.",
    examples={"IPv4StringToNum('1.2.3.4')": 16909060},
)
scalar(
    "IPv4StringToNumOrNull",
    overloads=[Overload((VARCHAR,), UINTEGER, _address_or_null)],
    nulls=Nulls.ADDED,
    doc="`IPv4StringToNum`, or NULL for what is no address.",
    examples={"IPv4StringToNumOrNull('1.2.3')": None},
)
scalar(
    "IPv4StringToNumOrDefault",
    overloads=[Macro((VARCHAR,), partial(once, _address_or_zero))],
    doc="`IPv4StringToNum`, or 0 for what is no address.",
    examples={"IPv4StringToNumOrDefault('1.2.3')": 0},
)
scalar(
    "isIPv4String",
    overloads=[Macro((VARCHAR,), partial(once, _is_address))],
    doc="Whether the string is an IPv4 address.",
    examples={"isIPv4String('1.2.3.256')": False},
)
scalar(
    "isIPAddressInRange",
    overloads=[Macro((VARCHAR, VARCHAR), partial(once, _is_in_range))],
    doc="Whether an IPv4 address lies in a range such as `10.0.0.0/8`.",
    examples={"isIPAddressInRange('10.1.2.3', '10.1.0.0/16')": True},
)
scalar(
    "isValidUTF8",
    overloads=[Macro((ANY,), _is_utf8)],
    doc="Whether bytes are UTF-8, as those of every string are.",
    examples={"isValidUTF8(unhex('C3'))": False},
)
scalar(
    "clickhouse.formatReadableSize",
    aliases=["clickhouse.format_bytes"],
    overloads=_readable(1024, _BINARY_UNITS),
    doc="A number of bytes in KiB, MiB and so on, with two decimals.",
    examples={"formatReadableSize(1600)": "1.56 KiB"},
)
scalar(
    "clickhouse.formatReadableDecimalSize",
    overloads=_readable(1000, tuple([unit.replace("i", "") for unit in _BINARY_UNITS])),
    doc="A number of bytes in KB, MB and so on, with two decimals.",
    examples={"formatReadableDecimalSize(1600)": "1.60 KB"},
)
scalar(
    "formatReadableQuantity",
    overloads=_readable(1000, _QUANTITIES),
    doc="A number in thousands, millions and so on, with two decimals.",
    examples={"formatReadableQuantity(1234567)": "1.23 million"},
)
scalar(
    "clickhouse.bar",
    overloads=[
        Macro((DOUBLE,) * count, lambda *given: call("trimRight", call("bar", *given)))
        for count in (3, 4)
    ],
    doc="`bar`, without the spaces that fill it up.",
    examples={"bar(5, 0, 10, 3)": "█▌"},
)
