"""Functions between strings, bytes and digits: bases, URL escapes and digests."""

from olap._kernels.functions import digests
from olap._kernels.functions import encodings as kernels
from olap.errors import DataError
from olap.functions.implementation import Implementation, costly
from olap.functions.registry import Macro, Overload, Signature, Topic
from olap.functions.resolution import call
from olap.functions.surroundings import require_constant
from olap.functions.text import fallible
from olap.functions.values import int64s
from olap.plan.expressions import Call, Expression, Literal
from olap.types import BIGINT, BLOB, HUGEINT, INTEGER, UBIGINT, VARCHAR

scalar = Topic("Encodings")

# For each way to decode, how many question marks stand for a stray byte.
_STAND_INS = {"strict": -1, "ignore": 0, "replace": 1}


def _to_digits(bits: int) -> list[Overload]:
    of_bytes = costly(kernels.to_digits, int64s(bits))
    of_integer = costly(kernels.integer_to_digits, int64s(bits))
    return [
        *(Overload((each,), VARCHAR, of_bytes) for each in (VARCHAR, BLOB)),
        *(Overload((each,), VARCHAR, of_integer) for each in (BIGINT, UBIGINT, HUGEINT)),
    ]


def _digest(size: int) -> list[Overload]:
    compute = costly(digests.digest, int64s(size))
    return [Overload((each,), VARCHAR, compute) for each in (VARCHAR, BLOB)]


def _md5_half(offset: int) -> list[Overload]:
    compute = costly(digests.md5_half, int64s(offset))
    return [Overload((each,), UBIGINT, compute) for each in (VARCHAR, BLOB)]


def _stand_ins(way: Expression) -> int:
    name = require_constant(way, "the second argument of decode").value
    if name is not None and name.lower() not in _STAND_INS:
        raise DataError(f"decode does not know '{name}'. Try {', '.join(_STAND_INS)}")
    return _STAND_INS[(name or "strict").lower()]


def _decoded_type(_: Expression, way: Expression) -> Signature:
    _stand_ins(way)
    return Signature((BLOB, VARCHAR), VARCHAR)


def _decode(bound: Call) -> Implementation:
    message = "{} is not UTF-8. decode takes 'replace' or 'ignore' as a second argument"
    return fallible(kernels.to_text, message, _stand_ins(bound.arguments[1]))(bound)


scalar(
    "encode",
    overloads=[Overload((VARCHAR,), BLOB, kernels.to_bytes)],
    doc="The bytes of a string, in UTF-8.",
    examples={"encode('é')": b"\xc3\xa9"},
)
scalar(
    "decode",
    overloads=[
        Overload((BLOB, VARCHAR), _decoded_type, _decode),
        Macro((BLOB,), lambda data: call("decode", data, Literal("strict", VARCHAR))),
    ],
    doc="The string that some UTF-8 bytes spell. A stray byte is an error, or with `replace` a "
    "question mark, or with `ignore` left out.",
    examples={r"decode('\xC3\xA9'::BLOB)": "é", r"decode('a\xFFb'::BLOB, 'replace')": "a?b"},
)
scalar(
    "hex",
    aliases=["to_hex"],
    overloads=_to_digits(4),
    doc="The hexadecimal digits of bytes, or of an integer in two's complement.",
    examples={"hex(255)": "FF", "hex('az')": "617A"},
)
scalar(
    "bin",
    aliases=["to_binary"],
    overloads=_to_digits(1),
    doc="The binary digits of bytes, or of an integer in two's complement.",
    examples={"bin(5)": "101"},
)
scalar(
    "unhex",
    aliases=["from_hex"],
    overloads=[Overload((VARCHAR,), BLOB, fallible(kernels.from_digits, "{} is not hex", 4))],
    doc="The bytes that hexadecimal digits spell.",
    examples={"unhex('617a')": b"az"},
)
scalar(
    "unbin",
    aliases=["from_binary"],
    overloads=[Overload((VARCHAR,), BLOB, fallible(kernels.from_digits, "{} is not binary", 1))],
    doc="The bytes that binary digits spell.",
    examples={"unbin('1100001')": b"a"},
)
scalar(
    "to_base",
    overloads=[
        Overload(
            (BIGINT, INTEGER, INTEGER),
            VARCHAR,
            fallible(
                kernels.to_base,
                "to_base({}, {}, {}) needs a number that is not negative, a base from 2 to 36 "
                "and a length from 0 to 64",
            ),
        ),
        Macro((BIGINT, INTEGER), lambda *given: call("to_base", *given, Literal(0, INTEGER))),
    ],
    doc="The digits of a number in a base from 2 to 36, and at least so many of them.",
    examples={"to_base(255, 16, 4)": "00FF"},
)
scalar(
    "to_base64",
    aliases=["base64"],
    overloads=[Overload((BLOB,), VARCHAR, costly(kernels.to_base64))],
    doc="Bytes in Base64.",
    examples={"to_base64(encode('part'))": "cGFydA=="},
)
scalar(
    "from_base64",
    overloads=[Overload((VARCHAR,), BLOB, fallible(kernels.from_base64, "{} is not Base64"))],
    doc="The bytes that Base64 spells.",
    examples={"from_base64('cGFydA==')": b"part"},
)
scalar(
    "url_encode",
    overloads=[Overload((VARCHAR,), VARCHAR, costly(kernels.url_encode))],
    doc="The string with all but letters, digits and `-._~` escaped for a URL.",
    examples={"url_encode('a b/é')": "a%20b%2F%C3%A9"},
)
scalar(
    "url_decode",
    overloads=[
        Overload((VARCHAR,), VARCHAR, fallible(kernels.url_decode, "{} does not decode to UTF-8"))
    ],
    doc="The string with a URL's escapes undone.",
    examples={"url_decode('a%20b%2F%C3%A9')": "a b/é"},
)
scalar(
    "md5",
    overloads=_digest(16),
    doc="The MD5 digest, in hexadecimal.",
    examples={"md5('a')": "0cc175b9c0f1b6a831c399e269772661"},
)
scalar(
    "md5_number_upper",
    overloads=_md5_half(0),
    doc="The first eight bytes of the MD5 digest, as a little-endian number.",
    examples={"md5_number_upper('a')": 0xA8B6F1C0B975C10C},
)
scalar(
    "md5_number_lower",
    overloads=_md5_half(8),
    doc="The last eight bytes of the MD5 digest, as a little-endian number.",
    examples={"md5_number_lower('a')": 0x61267769E299C331},
)
scalar(
    "sha1",
    overloads=_digest(20),
    doc="The SHA-1 digest, in hexadecimal.",
    examples={"left(sha1('a'), 12)": "86f7e437faa5"},
)
scalar(
    "sha256",
    overloads=_digest(32),
    doc="The SHA-256 digest, in hexadecimal.",
    examples={"left(sha256('a'), 12)": "ca978112ca1b"},
)
