"""ClickHouse's functions that measure, cut, join and recase strings.

They count bytes, unless their name ends in UTF8. A string here is always valid UTF-8, so a cut
inside a character is an error.
"""

import string
from collections.abc import Callable
from functools import cache, partial, reduce

from olap._kernels.functions import splitting, text_building
from olap._kernels.functions import text as text_kernels
from olap._kernels.functions import text_units as kernels
from olap._kernels.scalar import Kernel
from olap.errors import DataError, ProgrammingError
from olap.functions.coercion import cast_to
from olap.functions.higher_order import once, transform
from olap.functions.implementation import Implementation, Native, costly
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload, Topic
from olap.functions.resolution import call
from olap.functions.surroundings import require_constant
from olap.functions.text import ascii_case_table, fallible
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import int64s, zero_of
from olap.plan.expressions import Call, Case, Expression, Literal
from olap.types import BIGINT, BLOB, INTEGER, UBIGINT, UUID, VARCHAR, Kind, list_of

scalar = Topic("Text, as in ClickHouse")

BYTES, CHARACTERS, BLOB_BYTES = range(3)  # the units of `text_units.pyx`
_SPLIT = "a cut of {} falls inside a character. Use the function whose name ends in UTF8"
_BAD_PADDING = "{} cannot be padded to {} with {}: that is negative, or falls inside a character"
# Where the characters lie whose other case is several characters.
_EXPANDING = (range(0x80, 0x600), range(0x1E00, 0x2000), range(0xFB00, 0xFB18))


def text(value: str) -> Literal:
    return Literal(value, VARCHAR)


def number(value: int) -> Literal:
    return Literal(value, BIGINT)


def as_text(value: Expression) -> Expression:
    """A value of any type, as ClickHouse writes it."""
    if value.type.kind in (Kind.VARCHAR, Kind.NULL):
        return cast_to(value, VARCHAR)
    return call("decode" if value.type.kind is Kind.BLOB else "toString", value)


def joined(*pieces: Expression) -> Expression:
    """The values end to end, or NULL if one is."""
    texts = [as_text(each) for each in pieces] or [text("")]
    return call("concatAssumeInjective", *texts) if len(texts) > 1 else texts[0]


def _cutting(kernel: Kernel, unit: int) -> Callable[[Call], Implementation]:
    return fallible(kernel, _SPLIT, unit) if unit == BYTES else costly(kernel, int64s(unit))


def _cuts(kernel: Kernel, unit: int, *counts: int) -> list[Overload]:
    """The overloads of a function that takes a string and so many numbers."""
    subjects = {VARCHAR: unit, BLOB: BLOB_BYTES} if unit == BYTES else {VARCHAR: unit}
    return [
        Overload((subject, *[BIGINT] * count), subject, _cutting(kernel, its_unit))
        for subject, its_unit in subjects.items()
        for count in counts
    ]


def _left(substring: str) -> list[Macro]:
    return [Macro((VARCHAR, BIGINT), lambda whole, kept: call(substring, whole, number(1), kept))]


def _padding(name: str, unit: int, on_left: int) -> list[Overload | Macro]:
    compute = fallible(kernels.pad, _BAD_PADDING, unit, on_left)
    return [
        Overload((VARCHAR, BIGINT, VARCHAR), VARCHAR, compute),
        Macro((VARCHAR, BIGINT), lambda *given: call(name, *given, text(" "))),
    ]


def _trimming(name: str) -> list[Macro]:
    return [
        Macro((VARCHAR, VARCHAR), partial(call, name)),
        Macro((VARCHAR,), lambda whole: call(name, whole, text(" "))),
    ]


def _ascii_recasing(case: str) -> list[Overload]:
    return [Overload((VARCHAR,), VARCHAR, costly(text_kernels.recase, ascii_case_table(case)))]


@cache
def _expansions(case: str) -> bytes:
    recased = {code: getattr(chr(code), case)() for codes in _EXPANDING for code in codes}
    rows = [[code, *map(ord, to.ljust(3, "\0"))] for code, to in recased.items() if len(to) > 1]
    return int64s(len(rows), *[each for row in rows for each in row])


_FINAL_SIGMAS = declare_unspelled("(final sigmas)", text_building.final_sigmas, Nulls.PROPAGATED)


def _full_recasing(case: str) -> list[Overload]:
    def expand(bound: Call) -> Implementation:
        return Native(text_building.expand, bound.arguments, _expansions(case), costly=True)

    expanded = declare_unspelled(f"(expanded to {case})", expand, Nulls.PROPAGATED)

    def compute(bound: Call) -> Implementation:
        ready = Call(_FINAL_SIGMAS, bound.arguments, VARCHAR) if case == "lower" else None
        return call(case, Call(expanded, (ready or bound.arguments[0],), VARCHAR))

    return [Overload((VARCHAR,), VARCHAR, compute)]


def _with_separator(separator: Expression, *pieces: Expression) -> Expression:
    return joined(*[each for piece in pieces for each in (separator, piece)][1:])


_JOIN = declare_unspelled("(joined)", costly(text_building.join), Nulls.PROPAGATED)


def _join_elements(items: Expression, separator: Expression) -> Expression:
    if items.type.element != VARCHAR:
        items = transform(items, lambda element, _: call("toString", element))
    return Call(_JOIN, (separator, cast_to(items, list_of(VARCHAR))), VARCHAR)


def _format(template: Expression, *values: Expression) -> Expression:
    source = require_constant(template, "the template of format").value
    if source is None:
        return Literal(None, VARCHAR)
    try:
        fields = list(string.Formatter().parse(source))
    except ValueError:
        raise DataError(f"the template '{source}' has a stray brace. Double it") from None
    names = [name for _, name, _, _ in fields if name is not None]
    if not any(names):
        names = [str(place) for place in range(len(names))]
    if not all(map(str.isdecimal, names)) or any(each[2] or each[3] for each in fields):
        raise DataError(f"the fields of the template '{source}' must be all {{}} or all like {{0}}")
    if max(map(int, names), default=-1) >= len(values):
        raise DataError(f"the template '{source}' has more fields than there are values")
    chosen = iter([values[int(name)] for name in names])
    pieces: list[Expression] = []
    for plain, name, _, _ in fields:
        pieces += [text(plain)] * bool(plain) + ([] if name is None else [next(chosen)])
    return joined(*pieces)


def _translate(whole: Expression, old: Expression, new: Expression) -> Expression:
    olds, news = (require_constant(each, "what translate maps").value for each in (old, new))
    if olds is None or news is None:
        return Literal(None, VARCHAR)
    if len(news) > len(olds):
        raise ProgrammingError("the third argument of translate is longer than the second")
    mapping = dict(zip(olds, news, strict=False))  # of a character given twice, the last counts
    dropped = olds[len(news) :]
    kept = {before: after for before, after in mapping.items() if before not in dropped}
    return call("translate", whole, text("".join(kept) + dropped), text("".join(kept.values())))


def _overlay(
    suffix: str, whole: Expression, new: Expression, at: Expression, *length: Expression
) -> Expression:
    substring, measure = ("substringUTF8", "length") if suffix else ("byteSlice", "strlen")
    size, zero = call(measure, whole), number(0)
    from_end, from_start = call("+", size, at), call("-", at, number(1))
    start = Case(((call(">", at, zero), from_start),), from_end, BIGINT)
    start_within = Case(((call("<", start, zero), zero),), start, BIGINT)
    replaced = call(measure, new)
    for given in length:
        replaced = Case(((call("<", given, zero), replaced),), given, BIGINT)
    rest = call(substring, whole, call("+", call("+", start_within, replaced), number(1)))
    return joined(call(substring, whole, number(1), start_within), new, rest)


def _overlaying(suffix: str) -> list[Macro]:
    expand = partial(once, partial(_overlay, suffix))
    return [Macro((VARCHAR, VARCHAR, *[BIGINT] * count), expand) for count in (1, 2)]


def _ending_with(whole: Expression, last: Expression) -> Expression:
    is_empty = call("=", whole, text(""))
    branches = ((is_empty, whole), (call("ends_with", whole, last), whole))
    return Case(branches, joined(whole, last), VARCHAR)


def _replacing(pairs: dict[str, str]) -> list[Macro]:
    def replace(whole: Expression, old: str) -> Expression:
        return call("replace", whole, text(old), text(pairs[old]))

    return [Macro((VARCHAR,), lambda whole: reduce(replace, pairs, whole))]


def _is_empty(value: Expression) -> Expression:
    value = cast_to(value, VARCHAR) if value.type.kind is Kind.ENUM else value
    return call("=", value, zero_of(value.type))


def _first_line(whole: Expression) -> Expression:
    line = call("split_part", whole, text("\n"), number(1))
    return call("split_part", line, text("\r"), number(1))


scalar(
    "clickhouse.length",
    aliases=["clickhouse.octet_length"],
    overloads=[Overload((each,), UBIGINT, text_kernels.byte_count) for each in (VARCHAR, BLOB)],
    doc="The number of bytes in a string.",
    examples={"length('naïve')": 6},
)
scalar(
    "lengthUTF8",
    overloads=[Overload((VARCHAR,), UBIGINT, costly(text_kernels.character_count))],
    doc="The number of characters.",
    examples={"lengthUTF8('naïve')": 5},
)
scalar(
    "empty",
    overloads=[Macro((each,), _is_empty) for each in (Kind.VARCHAR, BLOB, UUID)],
    doc="Whether a string has no bytes, or a FixedString or a UUID only zeros.",
    examples={"empty('')": True, "notEmpty(' ')": True},
)
for _case, _alias in {"lower": "lcase", "upper": "ucase"}.items():
    scalar(
        f"clickhouse.{_case}",
        aliases=[f"clickhouse.{_alias}"],
        overloads=_ascii_recasing(_case),
        doc=f"The string with its ASCII letters in {_case} case.",
        examples={f"{_case}('Été')": "Été" if _case == "lower" else "ÉTé"},
    )
    scalar(
        f"{_case}UTF8",
        overloads=_full_recasing(_case),
        doc=f"The string in {_case} case. One character may become several.",
        examples={f"{_case}UTF8('Éß')": "éß" if _case == "lower" else "ÉSS"},
    )
scalar(
    "initcap",
    overloads=[Overload((VARCHAR,), VARCHAR, costly(kernels.capitalise))],
    doc="The string with each run of ASCII letters and digits capitalised.",
    examples={"initcap('one TWO-three')": "One Two-Three"},
)
scalar(
    "byteSlice",
    aliases=["mid", "clickhouse.substring", "clickhouse.substr"],
    overloads=_cuts(kernels.substring, BYTES, 1, 2),
    doc="So many bytes from a position, or all. A negative position counts from the end, and a "
    "negative length is how many to leave out there. A cut inside a character is an error.",
    examples={"mid('granule', 2, 3)": "ran", "mid('granule', -4, -1)": "nul"},
)
scalar(
    "substringUTF8",
    overloads=_cuts(kernels.substring, CHARACTERS, 1, 2),
    doc="`byteSlice`, counting characters.",
    examples={"substringUTF8('naïve', 3, 2)": "ïv"},
)
for _name, _substring, _unit, _units in (
    ("clickhouse.{}", "byteSlice", BYTES, "bytes"),
    ("{}UTF8", "substringUTF8", CHARACTERS, "characters"),
):
    _spelled = _name.removeprefix("clickhouse.")
    scalar(
        _name.format("left"),
        overloads=_left(_substring),
        doc=f"The first so many {_units}. A negative number drops that many from the end.",
        examples={_spelled.format("left") + "('été', 2)": "é" if _unit == BYTES else "ét"},
    )
    scalar(
        _name.format("right"),
        overloads=_cuts(kernels.right, _unit, 1),
        doc=f"The last so many {_units}. A negative number drops that many from the start.",
        examples={_spelled.format("right") + "('été', 2)": "é" if _unit == BYTES else "té"},
    )
    scalar(
        _name.format("reverse"),
        overloads=_cuts(kernels.reverse, _unit, 0),
        doc=f"The {_units} of a string in the opposite order.",
        examples={_spelled.format("reverse") + "('part')": "trap"},
    )
    scalar(
        _name.format("overlay"),
        overloads=_overlaying("" if _unit == BYTES else "UTF8"),
        doc=f"`overlay` in {_units}, with a negative position counted from the end.",
        examples={_spelled.format("overlay") + "('granule', 'X', -2)": "granuXe"},
    )
    scalar(
        _name.format("translate"),
        overloads=[Macro((VARCHAR,) * 3, _translate)],
        doc="`translate` by constants. Of a character that is given twice, the last counts.",
        examples={_spelled.format("translate") + "('abc', 'aab', 'xy')": "yc"},
    )
    for _side, _short in {"left": "lpad", "right": "rpad"}.items():
        _pad = f"{_side}Pad" + "UTF8" * (_unit == CHARACTERS)
        scalar(
            _pad,
            aliases=[f"clickhouse.{_short}"] * (_unit == BYTES),
            overloads=_padding(_pad, _unit, _side == "left"),
            doc=f"The string, filled up on the {_side} to so many {_units}, or else cut to them.",
            examples={f"{_pad}('7', 3, '0')": "007" if _side == "left" else "700"},
        )
for _name, _common, _where, _result in (
    ("trimBoth", "trim", "either end", "a"),
    ("trimLeft", "ltrim", "its start", "a "),
    ("trimRight", "rtrim", "its end", " a"),
):
    scalar(
        _name,
        aliases=[f"clickhouse.{_common}"],
        overloads=_trimming(_common),
        doc=f"The string without the given characters, or else ASCII spaces, at {_where}.",
        examples={f"{_name}(' a ')": _result},
    )
scalar(
    "substringIndex",
    aliases=["substring_index", "substringIndexUTF8"],
    overloads=[Overload((VARCHAR, VARCHAR, BIGINT), VARCHAR, costly(splitting.outer_pieces))],
    doc="What comes before the separator with this number, or after it if that is negative.",
    examples={"substringIndex('a.b.c', '.', 2)": "a.b", "substringIndex('a.b.c', '.', -1)": "c"},
)
scalar(
    "concatAssumeInjective",
    overloads=[
        Overload((VARCHAR, MORE), VARCHAR, costly(text_kernels.concat)),
        Macro((ANY, MORE), joined),
    ],
    doc="The values end to end, as strings.",
    examples={"concatAssumeInjective('a', 1)": "a1"},
)
scalar(
    "clickhouse.concat",
    overloads=[Macro((ANY, MORE), joined), Macro((), joined)],
    doc="The values end to end, as strings; or NULL if one is.",
    examples={"concat('a', 1, [2])": "a1[2]", "concat('a', NULL)": None},
)
scalar(
    "concatWithSeparator",
    aliases=["clickhouse.concat_ws", "concatWithSeparatorAssumeInjective"],
    overloads=[Macro(each, _with_separator) for each in ((VARCHAR,), (VARCHAR, ANY, MORE))],
    doc="The values with the first argument between them; or NULL if one is.",
    examples={"concatWithSeparator('-', 'a', 1)": "a-1"},
)
scalar(
    "arrayStringConcat",
    overloads=[
        Macro((Kind.LIST, VARCHAR), _join_elements),
        Macro((Kind.LIST,), lambda items: _join_elements(items, text(""))),
    ],
    doc="The elements that are not NULL, as strings, with a separator or nothing between them.",
    examples={"arrayStringConcat([1, NULL, 2], '/')": "1/2"},
)
scalar(
    "clickhouse.format",
    overloads=[Macro(each, _format) for each in ((VARCHAR,), (VARCHAR, ANY, MORE))],
    doc="A constant template with the values in place of its `{}`s, or of `{0}`, `{1}` and so on.",
    examples={"format('{1}: {0}', 2.0, 'n')": "n: 2"},
)
scalar(
    "space",
    overloads=[Macro((BIGINT,), partial(call, "repeat", text(" ")))],
    doc="So many spaces.",
    examples={"space(2)": "  "},
)
scalar(
    "replaceAll",
    overloads=[Macro((VARCHAR,) * 3, partial(call, "replace"))],
    doc="Another name for `replace`.",
    examples={"replaceAll('a-b-c', '-', '')": "abc"},
)
scalar(
    "replaceOne",
    overloads=[Overload((VARCHAR,) * 3, VARCHAR, costly(kernels.replace_once))],
    doc="The first string, with the first occurrence of the second replaced by the third.",
    examples={"replaceOne('a-b-c', '-', '')": "ab-c"},
)
scalar(
    "clickhouse.ascii",
    overloads=[Overload((VARCHAR,), INTEGER, kernels.first_byte)],
    doc="The first byte, or 0.",
    examples={"ascii('é')": 195},
)
scalar(
    "appendTrailingCharIfAbsent",
    overloads=[Macro((VARCHAR, VARCHAR), partial(once, _ending_with))],
    doc="The string with a character at its end, unless it is empty or has that already.",
    examples={"appendTrailingCharIfAbsent('data', '/')": "data/"},
)
scalar(
    "soundex",
    overloads=[Overload((VARCHAR,), VARCHAR, costly(kernels.soundex))],
    doc="A code of the first ASCII letter and of how the next ones sound.",
    examples={"soundex('Robert')": "R163"},
)
scalar(
    "basename",
    overloads=[Macro((VARCHAR,), partial(call, "parse_filename"))],
    doc="What follows the last slash or backslash.",
    examples={"basename('data/a.csv')": "a.csv"},
)
scalar(
    "firstLine",
    overloads=[Macro((VARCHAR,), _first_line)],
    doc="What comes before the first line break.",
    examples={"firstLine('a' || chr(10) || 'b')": "a"},
)
scalar(
    "encodeXMLComponent",
    overloads=_replacing({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"}),
    doc="The string with `&`, `<`, `>` and quotes escaped for XML.",
    examples={"encodeXMLComponent('a<b')": "a&lt;b"},
)
