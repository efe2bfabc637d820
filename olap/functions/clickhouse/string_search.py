"""ClickHouse's functions that search and split strings, and tell how alike they are."""

import re
import string
from collections.abc import Callable
from functools import partial

from olap._kernels.functions import raw_bytes, splitting, text_similarity
from olap._kernels.functions import text_units as kernels
from olap._kernels.scalar import Kernel
from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.functions.clickhouse.strings import BYTES, CHARACTERS, number, scalar, text
from olap.functions.coercion import cast_to
from olap.functions.higher_order import keep, once, transform
from olap.functions.implementation import Implementation, costly
from olap.functions.multi_search import Sought, search_for_any
from olap.functions.registry import Macro, Nulls, Overload
from olap.functions.resolution import call
from olap.functions.surroundings import constant, require_constant
from olap.functions.text import fallible
from olap.functions.text_similarity import TOO_LONG
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import int64s
from olap.plan.expressions import Call, Case, Coalesce, Expression, Literal
from olap.types import BIGINT, BOOLEAN, DOUBLE, UBIGINT, VARCHAR, Kind, Type, list_of

_TEXTS = list_of(VARCHAR)
_ALPHANUMERIC = (string.ascii_letters + string.digits).encode()
_IN_TOKENS = _ALPHANUMERIC + bytes(range(128, 256))
# For each ending of a search's name: the ending of the one that minds case, and what recases.
_CASELESS = {"CaseInsensitive": ("", "clickhouse.lower"), "CaseInsensitiveUTF8": ("UTF8", "lower")}
_EXACT_NAMES = {"position": "clickhouse.position"}
_LATIN1 = declare_unspelled("(latin-1)", costly(raw_bytes.from_latin1), Nulls.PROPAGATED)


def _folded(value: Expression) -> Expression:
    return constant(value) or value


def _like(name: str, whole: Expression, pattern: Expression) -> Expression:
    """A backslash makes `%`, `_` or a backslash plain, and is itself plain before anything else."""
    known = constant(pattern)
    if known is None:
        doubling = map(text, (r"(\\[\\%_])|(\\)(.)", r"\1\2\2\3", "gs"))
        return call(name, whole, call("regexp_replace", pattern, *doubling), text("\\"))
    if known.value is None or "\\" not in known.value:
        return call(name, whole, known)
    doubled = re.sub(r"(\\[\\%_])|(\\)(.)", r"\1\2\2\3", known.value, flags=re.DOTALL)
    return call(name, whole, text(doubled), text("\\"))


def _unlike(name: str, whole: Expression, pattern: Expression) -> Expression:
    return call("not", _like(name, whole, pattern))


def _searching(kernel: Callable[[Call], Implementation]) -> list[Overload]:
    return [Overload((VARCHAR, VARCHAR, *start), UBIGINT, kernel) for start in ((), (BIGINT,))]


def _lowered(lower: str, value: Expression) -> Expression:
    if value.type.kind is Kind.LIST:
        return _folded(transform(value, lambda each, _: call(lower, each)))
    return _folded(call(lower, value))


def _declare_caseless(name: str, needle: str, example: object, *forms: tuple[Type, ...]) -> None:
    def expand(
        exact: str, lower: str, whole: Expression, sought: Expression, *rest: Expression
    ) -> Expression:
        return call(exact, call(lower, whole), _lowered(lower, sought), *rest)

    for ending, (unit, lower) in _CASELESS.items():
        exact = _EXACT_NAMES.get(name + unit, name + unit)
        scalar(
            name + ending,
            aliases=["clickhouse.instr"] * (name + ending == "positionCaseInsensitive"),
            overloads=[Macro(form, partial(expand, exact, lower)) for form in forms],
            doc=f"`{name + unit}` without regard to the case of {'' if unit else 'ASCII '}letters.",
            examples={f"{name}{ending}('aBAb', {needle})": example},
        )


def _positions(position: str, whole: Expression, needles: Expression) -> Expression:
    return transform(needles, lambda needle, _: call(position, whole, needle))


def _first_position(position: str, whole: Expression, needles: Expression) -> Expression:
    found = keep(_positions(position, whole, needles), lambda at, _: call(">", at, number(0)))
    return _or_zero(call("list_min", found), whole)


def _first_index(whole: Expression, needles: Expression) -> Expression:
    found = transform(needles, lambda needle, _: call("contains", whole, needle))
    return _or_zero(call("list_position", found, Literal(True, BOOLEAN)), whole)


def _or_zero(found: Expression, whole: Expression) -> Expression:
    or_zero = Coalesce((cast_to(found, UBIGINT), Literal(0, UBIGINT)), UBIGINT)
    return Case(((call("is_null", whole), Literal(None, UBIGINT)),), or_zero, UBIGINT)


def _search_any(bound: Call) -> Implementation:
    whole, needles = bound.arguments
    if isinstance(needles, Literal) and None not in needles.value:
        return search_for_any(whole, [Sought(each) for each in needles.value])
    return call(">", _first_index(whole, needles), number(0))


def _is_token(token: Expression) -> bool:
    value = require_constant(token, "the token").value or ""
    return all(byte in _IN_TOKENS for byte in value.encode())


_HAS_TOKEN = declare_unspelled("(has token)", costly(kernels.has_token), Nulls.PROPAGATED)


def _has_token(whole: Expression, token: Expression) -> Expression:
    if not _is_token(token):
        raise DataError("a token must not have spaces or punctuation")
    return Call(_HAS_TOKEN, (whole, token), BOOLEAN)


def _has_token_or_null(whole: Expression, token: Expression) -> Expression:
    return _has_token(whole, token) if _is_token(token) else Literal(None, BOOLEAN)


def _ignoring_case(test: Callable[..., Expression]) -> Callable[..., Expression]:
    return lambda *both: test(*[_lowered("clickhouse.lower", each) for each in both])


def limited(split: Callable[..., Expression], count: int) -> list[Macro]:
    """The forms of a function of so many strings, which may be told the most pieces to give."""

    def first_pieces(*arguments: Expression) -> Expression:
        most = require_constant(arguments[-1], "the number of pieces").value
        pieces = split(*arguments[:-1])
        return call("list_slice", pieces, number(1), number(most)) if (most or 0) > 0 else pieces

    return [Macro((VARCHAR,) * count, split), Macro((*[VARCHAR] * count, BIGINT), first_pieces)]


def _split_by_string(separator: Expression, whole: Expression) -> Expression:
    known = require_constant(separator, "the separator")
    if known.value is None:
        return Literal(None, _TEXTS)
    return call("string_split", whole, known) if known.value else once(_characters, whole)


def _characters(whole: Expression) -> Expression:
    is_ascii = call("=", call("strlen", whole), call("length", whole))
    problem = text("an empty separator would split a character into its bytes. Use ngrams(s, 1)")
    branches = ((call("not", is_ascii), Call("error", (problem,), _TEXTS)),)
    return Case(branches, call("ngrams", whole, number(1)), _TEXTS)


def _split_by_char(separator: Expression, whole: Expression) -> Expression:
    if len((require_constant(separator, "the separator").value or " ").encode()) != 1:
        raise ProgrammingError("the separator of splitByChar must be one byte. Use splitByString")
    return _split_by_string(separator, whole)


def _tokenizer(name: str, members: bytes) -> Callable[[Expression], Expression]:
    table = bytes([byte in members for byte in range(256)])
    declare_unspelled(name, costly(splitting.tokens, table), Nulls.PROPAGATED)
    return lambda whole: Call(name, (whole,), _TEXTS)


def _all_but(excluded: str) -> bytes:
    return bytes(range(256)).translate(None, excluded.encode())


def _other_tokens(*_: Expression) -> Expression:
    raise NotSupportedError("tokens with the name of a tokenizer is not supported")


_NGRAMS = declare_unspelled("(ngrams)", costly(splitting.ngrams), Nulls.PROPAGATED)


def _ngrams(whole: Expression, size: Expression) -> Expression:
    known = require_constant(size, "the size of an n-gram")
    if known.value is not None and known.value < 1:
        raise DataError("an n-gram must have at least one character")
    return Call(_NGRAMS, (whole, known), _TEXTS)


def _by_bytes(measure: Callable[..., Expression]) -> list[Macro]:
    def expand(*both: Expression) -> Expression:
        return measure(*[Call(_LATIN1, (each,), VARCHAR) for each in both])

    return [Macro((VARCHAR, VARCHAR), expand)]


def _edits(one: Expression, other: Expression) -> Expression:
    return cast_to(call("levenshtein", one, other), UBIGINT)


def _mismatches(one: Expression, other: Expression) -> Expression:
    sizes = call("length", one), call("length", other)
    shared = call("least", *sizes)
    # `hamming` takes no empty strings.
    fronts = [call("||", text(" "), call("left", each, shared)) for each in (one, other)]
    return cast_to(call("+", call("hamming", *fronts), call("abs", call("-", *sizes))), UBIGINT)


def _measuring(name: str, kernel: Kernel, result: Type) -> list[Macro]:
    declare_unspelled(name, fallible(kernel, TOO_LONG), Nulls.PROPAGATED)
    return _by_bytes(lambda *both: Call(name, both, result))


def _jaccard(one: Expression, other: Expression) -> Expression:
    shorter = call("*", call("sign", call("strlen", one)), call("strlen", other))
    is_empty = call("=", shorter, number(0))
    return Case(((is_empty, Literal(0.0, DOUBLE)),), call("jaccard", one, other), DOUBLE)


for _name, _negated in {"like": "notLike", "ilike": "notILike"}.items():
    scalar(
        f"clickhouse.{_name}",
        overloads=[Macro((VARCHAR, VARCHAR), partial(_like, _name))],
        doc=f"`{_name.upper()}`, in which a backslash makes `%`, `_` or a backslash plain.",
        examples={rf"'50%' {_name.upper()} '50\\%'": True},
    )
    scalar(
        _negated,
        overloads=[Macro((VARCHAR, VARCHAR), partial(_unlike, _name))],
        doc=f"ClickHouse's `NOT {_name.upper()}`, as a function.",
        examples={f"{_negated}('part', 'p%')": False},
    )
for _name, _common in {"startsWith": "starts_with", "endsWith": "ends_with"}.items():
    scalar(
        _name,
        aliases=[f"{_name}UTF8"],
        overloads=[Macro((VARCHAR, VARCHAR), partial(call, _common))],
        doc=f"Another name for `{_common}`.",
        examples={f"{_name}('abba', 'a')": True},
    )
    _declare_caseless(_name, "'ab'", True, (VARCHAR, VARCHAR))
scalar(
    "clickhouse.position",
    overloads=_searching(costly(kernels.position, int64s(BYTES))),
    doc="The byte at which the second string first occurs in the first, or 0. The search may "
    "begin at a given byte.",
    examples={"position('naïve', 'v')": 5, "position('abab', 'a', 2)": 3},
)
scalar(
    "positionUTF8",
    overloads=_searching(costly(kernels.position, int64s(CHARACTERS))),
    doc="ClickHouse's `position`, counting characters.",
    examples={"positionUTF8('naïve', 'v')": 4},
)
scalar(
    "locate",
    overloads=[
        Macro(form, lambda needle, whole, *at: call("clickhouse.position", whole, needle, *at))
        for form in ((VARCHAR, VARCHAR), (VARCHAR, VARCHAR, BIGINT))
    ],
    doc="ClickHouse's `position`, with the string that is sought first.",
    examples={"locate('v', 'naïve')": 5},
)
for _name, _unit in {"countSubstrings": BYTES, "countSubstringsUTF8": CHARACTERS}.items():
    scalar(
        _name,
        overloads=_searching(costly(kernels.occurrences, int64s(_unit))),
        doc="How often the second string occurs in the first without overlapping, from its start "
        f"or from a given {'byte' if _unit == BYTES else 'character'}.",
        examples={f"{_name}('aaaaa', 'aa')": 2},
    )
for _name, _result in {"position": 1, "countSubstrings": 2}.items():
    _declare_caseless(_name, "'ab'", _result, (VARCHAR, VARCHAR), (VARCHAR, VARCHAR, BIGINT))
scalar(
    "multiSearchAny",
    aliases=["multiSearchAnyUTF8"],
    overloads=[Overload((VARCHAR, _TEXTS), BOOLEAN, _search_any)],
    doc="Whether the string has any of the others. A constant list is sought in one pass.",
    examples={"multiSearchAny('disk full', ['oom', 'full'])": True},
)
scalar(
    "multiSearchFirstIndex",
    aliases=["multiSearchFirstIndexUTF8"],
    overloads=[Macro((VARCHAR, _TEXTS), _first_index)],
    doc="The number of the first in the list that the string has, or 0.",
    examples={"multiSearchFirstIndex('disk full', ['oom', 'full', 'disk'])": 2},
)
for _ending, _position in {"": "clickhouse.position", "UTF8": "positionUTF8"}.items():
    scalar(
        f"multiSearchAllPositions{_ending}",
        overloads=[Macro((VARCHAR, _TEXTS), partial(_positions, _position))],
        doc=f"ClickHouse's `position{_ending}` of each in the list.",
        examples={f"multiSearchAllPositions{_ending}('disk full', ['oom', 'full'])": [0, 6]},
    )
    scalar(
        f"multiSearchFirstPosition{_ending}",
        overloads=[Macro((VARCHAR, _TEXTS), partial(_first_position, _position))],
        doc=f"The least `position{_ending}` at which one in the list occurs, or 0.",
        examples={f"multiSearchFirstPosition{_ending}('disk full', ['oom', 'full', 'k'])": 4},
    )
for _name, _found in {
    "Any": True,
    "FirstIndex": 2,
    "AllPositions": [0, 2],
    "FirstPosition": 2,
}.items():
    _declare_caseless(f"multiSearch{_name}", "['c', 'ba']", _found, (VARCHAR, _TEXTS))
for _ending, _test, _otherwise in (
    ("", _has_token, "an error"),
    ("OrNull", _has_token_or_null, "NULL"),
):
    scalar(
        f"hasToken{_ending}",
        overloads=[Macro((VARCHAR, VARCHAR), _test)],
        doc=f"Whether a constant is among the string's `tokens`; {_otherwise} if it is no token.",
        examples={f"hasToken{_ending}('disk full', 'ful')": False},
    )
    scalar(
        f"hasTokenCaseInsensitive{_ending}",
        overloads=[Macro((VARCHAR, VARCHAR), _ignoring_case(_test))],
        doc=f"`hasToken{_ending}` without regard to the case of ASCII letters.",
        examples={f"hasTokenCaseInsensitive{_ending}('disk Full', 'fuLL')": True},
    )
scalar(
    "splitByChar",
    overloads=limited(_split_by_char, 2),
    doc="The pieces of the second string between a constant byte: all, or the first so many.",
    examples={"splitByChar(',', 'a,,b')": ["a", "", "b"], "splitByChar(',', 'a,b', 1)": ["a"]},
)
scalar(
    "splitByString",
    overloads=limited(_split_by_string, 2),
    doc="`splitByChar` with a separator of any length.",
    examples={"splitByString('::', 'a::b')": ["a", "b"]},
)
scalar(
    "splitByWhitespace",
    overloads=limited(_tokenizer("(words)", _all_but(string.whitespace)), 1),
    doc="The pieces between runs of ASCII white space: all, or the first so many.",
    examples={"splitByWhitespace(' a,  b')": ["a,", "b"]},
)
scalar(
    "splitByNonAlpha",
    overloads=limited(_tokenizer("(terms)", _all_but(string.whitespace + string.punctuation)), 1),
    doc="The pieces between runs of ASCII white space and punctuation.",
    examples={"splitByNonAlpha('a1,  b')": ["a1", "b"]},
)
scalar(
    "alphaTokens",
    aliases=["splitByAlpha"],
    overloads=limited(_tokenizer("(letters)", string.ascii_letters.encode()), 1),
    doc="The runs of ASCII letters.",
    examples={"alphaTokens('ab1c')": ["ab", "c"]},
)
scalar(
    "tokens",
    overloads=[
        Macro((VARCHAR,), _tokenizer("(tokens)", _IN_TOKENS)),
        Macro((VARCHAR, VARCHAR), _other_tokens),
    ],
    doc="The runs of letters, digits and characters beyond ASCII.",
    examples={"tokens('été_2, b')": ["été", "2", "b"]},
)
scalar(
    "ngrams",
    overloads=[Macro((VARCHAR, BIGINT), _ngrams)],
    doc="Each run of so many characters.",
    examples={"ngrams('part', 3)": ["par", "art"]},
)
scalar(
    "editDistance",
    aliases=["levenshteinDistance"],
    overloads=_by_bytes(_edits),
    doc="`levenshtein`, counting bytes.",
    examples={"editDistance('é', 'e')": 2},
)
scalar(
    "editDistanceUTF8",
    aliases=["levenshteinDistanceUTF8"],
    overloads=[Macro((VARCHAR, VARCHAR), _edits)],
    doc="Another name for `levenshtein`.",
    examples={"editDistanceUTF8('é', 'e')": 1},
)
scalar(
    "damerauLevenshteinDistance",
    overloads=_measuring("(edits or swaps)", text_similarity.optimal_alignment, UBIGINT),
    doc="`editDistance`, but swapping two neighbours that are not otherwise edited is one step.",
    examples={"damerauLevenshteinDistance('part', 'prat')": 1},
)
scalar(
    "byteHammingDistance",
    aliases=["clickhouse.mismatches"],
    overloads=_by_bytes(_mismatches),
    doc="The number of places at which two strings differ, or only one has a byte.",
    examples={"byteHammingDistance('part', 'ports')": 2},
)
for _name, _kernel, _common in (
    ("jaroSimilarity", text_similarity.jaro_with_half_swaps, "jaro"),
    ("jaroWinklerSimilarity", text_similarity.jaro_winkler_with_half_swaps, "jaro_winkler"),
):
    scalar(
        _name,
        overloads=_measuring(f"({_common} by halves)", _kernel, DOUBLE),
        doc=f"`{_common}_similarity` of the bytes, with each that is out of order as half a swap.",
        examples={f"{_name}('part', 'part')": 1.0},
    )
scalar(
    "stringJaccardIndex",
    overloads=_by_bytes(_jaccard),
    doc="`jaccard` of the bytes, or 0 if a string is empty.",
    examples={"stringJaccardIndex('part', 'trap')": 1.0, "stringJaccardIndex('part', '')": 0.0},
)
scalar(
    "stringJaccardIndexUTF8",
    overloads=[Macro((VARCHAR, VARCHAR), _jaccard)],
    doc="`jaccard`, or 0 if a string is empty.",
    examples={"stringJaccardIndexUTF8('éa', 'é')": 0.5},
)
