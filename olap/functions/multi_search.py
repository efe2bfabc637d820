"""Prepare the tables by which `include/multi_search.h` seeks several needles in one pass."""

from collections.abc import Sequence
from typing import NamedTuple

from olap._kernels.functions import patterns as kernels
from olap.functions.implementation import Native
from olap.functions.values import int64s
from olap.plan.expressions import Expression

_FINGERPRINT, _BUCKETS = 3, 8
# Bytes from the least to the most common in prose and URLs. The last two lead Cyrillic letters.
_COMMON_BYTES = b"zqjxkv,:%&=_-9876543210bywgfpmudc.hl/rsnioate \xd1\xd0"


class Sought(NamedTuple):
    needle: str
    pattern: str = ""  # of LIKE, which a string that has the needle must also fit


def commonness(byte: int) -> int:
    return _COMMON_BYTES.find(byte)


def search_for_any(text: Expression, sought: Sequence[Sought]) -> Native:
    searched = sorted({each for each in sought if each.needle})  # so that a bucket's are alike
    unsearched = [each for each in sought if not each.needle]
    starts = [-(-bucket * len(searched) // _BUCKETS) for bucket in range(_BUCKETS + 1)]
    by_byte, by_half = bytearray(_FINGERPRINT * 256), bytearray(_FINGERPRINT * 32)
    fields: list[int] = []
    data = bytearray()
    for index, each in enumerate([*searched, *unsearched]):
        needle, pattern = each.needle.encode(), each.pattern.encode()
        rarest = _rarest_fingerprint(needle)
        fields += [len(data), len(needle), rarest, len(data) + len(needle), len(pattern)]
        data += needle + pattern
        for place in range(_FINGERPRINT if needle else 0):
            bit = 1 << (index * _BUCKETS // len(searched))
            for byte in needle[rarest + place :][:1] or range(256):
                by_byte[256 * place + byte] |= bit
                by_half[32 * place + (byte & 15)] |= bit
                by_half[32 * place + 16 + (byte >> 4)] |= bit
    sizes = int64s(*starts, len(searched) + len(unsearched), *fields)
    return Native(kernels.has_any, (text,), bytes(by_byte + by_half + sizes + data), costly=True)


def _rarest_fingerprint(needle: bytes) -> int:
    places = range(max(1, len(needle) - _FINGERPRINT + 1))
    return min(places, key=lambda at: sum(map(commonness, needle[at : at + _FINGERPRINT])))
