"""Functions that know Unicode's graphemes and normal forms."""

import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa

from olap._kernels.functions import graphemes as kernels
from olap._kernels.scalar import Kernel
from olap.functions.implementation import Batched, Implementation, costly
from olap.functions.regex_syntax import compute
from olap.functions.registry import Macro, Overload
from olap.functions.resolution import call
from olap.functions.text import scalar, substrings
from olap.plan.expressions import Call, Case, Expression, Literal
from olap.types import BIGINT, VARCHAR

# The classes of characters, as `graphemes.pyx` numbers them.
_CONTROL, _EXTEND, _JOINER, _SPACING, _PREPEND, _FLAG, _PICTURE = range(1, 8)
_LEAD, _VOWEL, _TAIL, _OPEN, _CLOSED = range(8, 13)
_TABLED = 0x20000
_BY_CATEGORY = {"Mn": _EXTEND, "Me": _EXTEND, "Mc": _SPACING}
_BY_CATEGORY |= dict.fromkeys(("Cc", "Cf", "Zl", "Zp"), _CONTROL)
# Where the category does not tell, in hexadecimal. Pictures are taken by whole blocks.
_BY_RANGE = {
    _PICTURE: "A9 AE 203C 2049 2122 2139 2194-21AA 231A-23FA 24C2 25AA-27BF 2934-2935 2B05-2B55 "
    "3030 303D 3297 3299 1F000-1FAFF 1FC00-1FFFD",
    _EXTEND: "200C FF9E-FF9F 1F3FB-1F3FF",
    _JOINER: "200D",
    _SPACING: "E33 EB3",
    _PREPEND: "600-605 6DD 70F 890-891 8E2 D4E 110BD 110CD",
    _FLAG: "1F1E6-1F1FF",
    _LEAD: "1100-115F A960-A97C",
    _VOWEL: "1160-11A7 D7B0-D7C6",
    _TAIL: "11A8-11FF D7CB-D7FB",
    _CLOSED: "AC00-D7A3",
}
_OPEN_SYLLABLES = slice(0xAC00, 0xD7A4, 28)


@cache
def _classes() -> bytes:
    categories = map(unicodedata.category, map(chr, range(_TABLED)))
    classes = np.array([_BY_CATEGORY.get(category, 0) for category in categories], np.uint8)
    for class_, ranges in _BY_RANGE.items():
        for ends in (each.split("-") for each in ranges.split()):
            classes[int(ends[0], 16) : int(ends[-1], 16) + 1] = class_
    classes[_OPEN_SYLLABLES] = _OPEN
    return classes.tobytes()


def _by_graphemes(kernel: Kernel) -> Callable[[Call], Implementation]:
    return lambda bound: costly(kernel, _classes())(bound)


def _kept(text: Expression, count: Expression) -> Expression:
    """How many graphemes `left` and `right` keep. A negative count is how many they drop."""
    length, zero = call("length_grapheme", text), Literal(0, BIGINT)
    rest = call("greatest", call("+", length, call("least", count, zero)), zero)
    within = Case(((call("<", count, length), count),), length, BIGINT)
    unless_null = Case(((call("is_null", count), count),), within, BIGINT)
    return Case(((call("<", count, zero), rest),), unless_null, BIGINT)


def _left(text: Expression, count: Expression) -> Expression:
    return call("substring_grapheme", text, Literal(1, BIGINT), _kept(text, count))


def _right(text: Expression, count: Expression) -> Expression:
    kept = _kept(text, count)
    return call("substring_grapheme", text, call("-", kept), kept)


def _composed(strings: pa.Array) -> pa.Array:
    return compute().utf8_normalize(strings, "NFC")


def _without_accents(strings: pa.Array) -> pa.Array:
    decomposed = compute().utf8_normalize(strings, "NFD")
    return _composed(compute().replace_substring_regex(decomposed, r"\p{M}", ""))


scalar(
    "length_grapheme",
    overloads=[Overload((VARCHAR,), BIGINT, _by_graphemes(kernels.length))],
    doc="The number of graphemes: what a reader takes for one character, such as a letter with "
    "its accents, or a flag.",
    examples={"length_grapheme('e' || chr(769))": 1},
)
scalar(
    "substring_grapheme",
    overloads=substrings(kernels.substring, _classes),
    doc="`substring`, counting graphemes.",
    examples={"substring_grapheme('🇫🇷🇳🇱🇮🇹', 2, 1)": "🇳🇱"},
)
scalar(
    "left_grapheme",
    overloads=[Macro((VARCHAR, BIGINT), _left)],
    doc="`left`, counting graphemes.",
    examples={"left_grapheme('🇫🇷🇳🇱🇮🇹', -2)": "🇫🇷"},
)
scalar(
    "right_grapheme",
    overloads=[Macro((VARCHAR, BIGINT), _right)],
    doc="`right`, counting graphemes.",
    examples={"right_grapheme('🇫🇷🇳🇱🇮🇹', 1)": "🇮🇹"},
)
scalar(
    "reverse",
    overloads=[Overload((VARCHAR,), VARCHAR, _by_graphemes(kernels.reverse))],
    doc="The graphemes in the opposite order.",
    examples={"reverse('naïve')": "evïan"},
)
scalar(
    "nfc_normalize",
    overloads=[Overload((VARCHAR,), VARCHAR, lambda bound: Batched(_composed, bound.arguments))],
    doc="The string in Unicode's normal form C, which joins letters and their accents.",
    examples={"nfc_normalize('e' || chr(769))": "é"},
)
scalar(
    "strip_accents",
    overloads=[
        Overload((VARCHAR,), VARCHAR, lambda bound: Batched(_without_accents, bound.arguments))
    ],
    doc="The string without accents and other marks.",
    examples={"strip_accents('Crème brûlée')": "Creme brulee"},
)
