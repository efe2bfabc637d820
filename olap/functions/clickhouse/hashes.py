"""ClickHouse's digests and hashes. A digest is a BLOB, where ClickHouse has a FixedString."""

import struct
from collections.abc import Callable
from functools import cache, partial

from olap._kernels.functions import checksums, digests
from olap._kernels.scalar import Kernel
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.clickhouse.string_encodings import as_stored, bytes_of, scalar, uuid_bytes
from olap.functions.clickhouse.strings import number
from olap.functions.coercion import cast_to
from olap.functions.higher_order import fields_of
from olap.functions.implementation import Implementation, Native, costly
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload
from olap.functions.resolution import call
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import int64s
from olap.plan.expressions import Call, Expression
from olap.types import BIGINT, BLOB, HUGEINT, UBIGINT, UINTEGER, VARCHAR, Kind, Type


def _root_fraction(prime: int, degree: int) -> int:
    """The first 64 bits after the point."""
    root = 0
    for bit in reversed(range(70)):
        root |= ((root | 1 << bit) ** degree <= prime << 64 * degree) << bit
    return root % 2**64


@cache
def _digest_parameters(size: int) -> bytes:
    primes = [n for n in range(2, 410) if all(n % divisor for divisor in range(2, n))]
    state = [_root_fraction(prime, 2) for prime in (primes[:8] if size == 64 else primes[8:16])]
    return int64s(size) + struct.pack("<88Q", *state, *[_root_fraction(p, 3) for p in primes])


def _digest(size: int) -> list[Macro]:
    def compute(bound: Call) -> Implementation:
        return Native(digests.digest, bound.arguments, _digest_parameters(size), costly=True)

    digits = declare_unspelled(f"(digest of {size})", compute, Nulls.PROPAGATED)
    return [Macro((ANY,), lambda value: call("unhex", Call(digits, (bytes_of(value),), VARCHAR)))]


def _hashed_parts(value: Expression) -> list[Expression]:
    if value.type.kind is Kind.STRUCT:
        return [part for field in fields_of(value) for part in _hashed_parts(field)]
    if value.type == HUGEINT:
        raise NotSupportedError("hashing a 128-bit integer is not supported")
    if value.type.kind is not Kind.UUID:
        return [as_stored(value)]
    # ClickHouse holds each half with its lowest byte first.
    backwards = call("clickhouse.reverse", uuid_bytes(value))
    return [call("||", *[call("byteSlice", backwards, number(at), number(8)) for at in (9, 1)])]


def _hash(name: str, kernel: Kernel, result: Type) -> Callable[..., Expression]:
    def bind(*values: Expression) -> Expression:
        return Call(name, tuple([part for each in values for part in _hashed_parts(each)]), result)

    declare_unspelled(name, costly(kernel), Nulls.PROPAGATED)
    return bind


def _of_integer(hash_: Callable[..., Expression], value: Expression) -> Expression:
    stored = as_stored(value)
    if stored.type.is_float or stored.type == BLOB:
        raise ProgrammingError(f"this hash takes an integer, and not {value.type}")
    return hash_(stored if stored.type == UBIGINT else cast_to(stored, BIGINT))


for _name, _size, _front in (
    ("clickhouse.MD5", 16, "0CC175B9"),
    ("clickhouse.SHA1", 20, "86F7E437"),
    ("SHA224", 28, "ABD37534"),
    ("clickhouse.SHA256", 32, "CA978112"),
    ("SHA384", 48, "54A59B9F"),
    ("SHA512", 64, "1F40FC92"),
):
    scalar(
        _name,
        overloads=_digest(_size),
        doc=f"The digest, as {_size} bytes.",
        examples={f"left(hex({_name.removeprefix('clickhouse.')}('a')), 8)": _front},
    )
_CITY = _hash("(city hash)", checksums.city, UBIGINT)
for _name, _hashed, _title, _of_a in (
    ("cityHash64", _CITY, "CityHash 1.0.2", 2603192927274642682),
    ("sipHash64", _hash("(sip)", checksums.sip, UBIGINT), "SipHash-2-4", 10863254463029944905),
    ("xxHash32", _hash("(xxh32)", checksums.xxhash32, UINTEGER), "XXH32", 1426945110),
    ("xxHash64", _hash("(xxh64)", checksums.xxhash64, UBIGINT), "XXH64", 15154266338359012955),
    ("halfMD5", _hash("(half md5)", checksums.half_md5, UBIGINT), "MD5", 919145239626757800),
):
    scalar(
        _name,
        overloads=[Macro((ANY, MORE), _hashed)],
        doc=f"ClickHouse's hash by {_title} of strings, numbers, dates, UUIDs and tuples. A "
        "number's type counts.",
        examples={f"{_name}('a')": _of_a},
    )
_INTEGER_32 = _hash("(integer hash)", checksums.integer_hash32, UINTEGER)
for _bits, _hashed, _of_one in ((32, _INTEGER_32, 1343103100), (64, _CITY, 10577349846663553072)):
    scalar(
        f"intHash{_bits}",
        overloads=[Macro((ANY,), partial(_of_integer, _hashed))],
        doc=f"ClickHouse's {_bits}-bit hash of an integer.",
        examples={f"intHash{_bits}(1)": _of_one},
    )
scalar(
    "CRC32",
    overloads=[Overload((each,), UINTEGER, costly(checksums.crc)) for each in (VARCHAR, BLOB)],
    doc="The checksum that zlib computes.",
    examples={"CRC32('a')": 3904355907},
)
