"""Functions that measure, cut, join and recase strings. Positions count characters, from 1."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa

from olap._kernels.functions import subscripts
from olap._kernels.functions import text as kernels
from olap._kernels.scalar import Kernel
from olap.errors import ProgrammingError
from olap.functions.coercion import cast_to
from olap.functions.implementation import Implementation, Native, costly
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload, Topic
from olap.functions.resolution import call
from olap.functions.values import constant, failure, int64s
from olap.plan.expressions import Call, Case, Expression, Literal, Or
from olap.types import BIGINT, BLOB, VARCHAR, Kind

scalar = Topic("Text")

# The layout of a case table, as `text.pyx` reads it. No later character has a case.
_CASED_CHARACTERS = 0x20000
_PAGE = 128
_SURROGATES = slice(0xD800, 0xE000)

_SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_LEFT, _RIGHT = 1, 2


def fallible(kernel: Kernel, complaint: str, *settings: int) -> Callable[[Call], Implementation]:
    """The `compute` of a kernel that can fail. The complaint may have a `{}` for each argument."""
    return lambda bound: Native(
        kernel, bound.arguments, int64s(*settings), failure(complaint, bound.arguments), costly=True
    )


def substrings(kernel: Kernel, parameters: Callable[[], bytes] = bytes) -> list[Overload]:
    """The overloads of a function that takes a position, and maybe a length."""

    def compute(bound: Call) -> Implementation:
        numbers = map(constant, bound.arguments[1:])
        is_safe = all(each is not None and abs(each) < 2**32 for each in numbers)
        complaint = "a position or length in {} is out of range: the limit is 4,294,967,295"
        error = None if is_safe else failure(complaint, bound.arguments)
        return Native(kernel, bound.arguments, parameters(), error, costly=True)

    return [Overload((VARCHAR, *[BIGINT] * count), VARCHAR, compute) for count in (1, 2)]


def recase(text: str, case: str) -> str:
    """`upper` or `lower` of one string. Unlike Python's, it maps each character to just one."""
    if text.isascii():
        return text.upper() if case == "upper" else text.lower()
    import pyarrow.compute as pc  # slow to import, and seldom needed

    data = text.encode()  # put together by hand, since `pa.array` would import pandas
    buffers = [None, pa.py_buffer(int64s(0, len(data))), pa.py_buffer(data)]
    array = pa.Array.from_buffers(pa.large_string(), 1, buffers)
    return str(pc.call_function(f"utf8_{case}", [array])[0].as_py())


@cache
def _case_table(case: str) -> bytes:
    """For each page of characters, the number of the page of offsets that recases it."""
    characters = np.arange(_CASED_CHARACTERS, dtype="<i4")
    characters[_SURROGATES] = 0
    recased = recase(characters.tobytes().decode("utf-32-le"), case).encode("utf-32-le")
    offsets = (np.frombuffer(recased, "<i4") - characters).reshape(-1, _PAGE)
    changing = offsets.any(axis=1)
    numbers = np.cumsum(changing) * changing
    return b"".join(
        [numbers.astype("<i4").tobytes(), bytes(4 * _PAGE), offsets[changing].tobytes()]
    )


def ascii_case_table(case: str) -> bytes:
    """The same for ASCII letters alone, which all lie in the first page."""
    numbers = np.arange(_CASED_CHARACTERS // _PAGE) == 0
    offsets = [ord(recase(chr(code), case)) - code for code in range(_PAGE)]
    return np.concatenate([numbers, np.zeros(_PAGE), offsets]).astype("<i4").tobytes()


def _recase(bound: Call) -> Implementation:
    return costly(kernels.recase, _case_table(bound.name))(bound)


def _trims(name: str, sides: int) -> list[Overload | Macro]:
    return [
        Overload((VARCHAR, VARCHAR), VARCHAR, costly(kernels.trim, int64s(sides))),
        Macro((VARCHAR,), lambda text: call(name, text, Literal(_SPACES, VARCHAR))),
    ]


def _join_two(left: Expression, right: Expression) -> Expression:
    kinds = {left.type.kind, right.type.kind}
    if Kind.LIST not in kinds:
        return call("||", cast_to(left, VARCHAR), cast_to(right, VARCHAR))
    if not kinds <= {Kind.LIST, Kind.NULL}:
        raise ProgrammingError(f"cannot join {left.type} and {right.type}. Cast one of them")
    joined = call("list_concat", left, right)
    either_null = Or((call("is_null", left), call("is_null", right)))
    return Case(((either_null, Literal(None, joined.type)),), joined, joined.type)


def _join_many(*pieces: Expression) -> Expression:
    if any(piece.type.kind is Kind.LIST for piece in pieces):
        return call("list_concat", *pieces)
    return call("concat", *[cast_to(piece, VARCHAR) for piece in pieces])


scalar(
    "length",
    aliases=["len", "char_length", "character_length"],
    overloads=[
        Overload((VARCHAR,), BIGINT, costly(kernels.character_count)),
        Overload((Kind.LIST,), BIGINT, subscripts.length),
    ],
    doc="The number of characters in a string, or of elements in a list.",
    examples={"length('naïve')": 5, "len([4, NULL])": 2},
)
scalar(
    "strlen",
    aliases=["octet_length"],
    overloads=[Overload((each,), BIGINT, kernels.byte_count) for each in (VARCHAR, BLOB)],
    doc="The number of bytes.",
    examples={"strlen('naïve')": 6},
)
scalar(
    "substring",
    aliases=["substr"],
    overloads=substrings(kernels.substring),
    doc="So many characters from a position, or all. A negative position counts from the end, "
    "and a negative length goes backwards.",
    examples={"substring('granule', 2, 3)": "ran", "substring('granule', -3)": "ule"},
)
scalar(
    "left",
    overloads=[Overload((VARCHAR, BIGINT), VARCHAR, costly(kernels.left))],
    doc="The first so many characters. A negative number drops that many from the end.",
    examples={"left('granule', 4)": "gran"},
)
scalar(
    "right",
    overloads=[Overload((VARCHAR, BIGINT), VARCHAR, costly(kernels.right))],
    doc="The last so many characters. A negative number drops that many from the start.",
    examples={"right('granule', -4)": "ule"},
)
scalar(
    "upper",
    aliases=["ucase"],
    overloads=[Overload((VARCHAR,), VARCHAR, _recase)],
    doc="The string in upper case.",
    examples={"upper('naïve')": "NAÏVE"},
)
scalar(
    "lower",
    aliases=["lcase"],
    overloads=[Overload((VARCHAR,), VARCHAR, _recase)],
    doc="The string in lower case.",
    examples={"lower('ÉTÉ')": "été"},
)
scalar(
    "trim",
    overloads=_trims("trim", _LEFT | _RIGHT),
    doc="The string without the given characters, or else spaces, at either end.",
    examples={"trim('  a b ')": "a b", "trim('xyaxy', 'yx')": "a"},
)
scalar(
    "ltrim",
    overloads=_trims("ltrim", _LEFT),
    doc="The string without the given characters, or else spaces, at its start.",
    examples={"ltrim('007', '0')": "7"},
)
scalar(
    "rtrim",
    overloads=_trims("rtrim", _RIGHT),
    doc="The string without the given characters, or else spaces, at its end.",
    examples={"rtrim('1.500', '0')": "1.5"},
)
scalar(
    "replace",
    overloads=[Overload((VARCHAR, VARCHAR, VARCHAR), VARCHAR, costly(kernels.replace))],
    doc="The first string, with each occurrence of the second replaced by the third.",
    examples={"replace('a-b-c', '-', ', ')": "a, b, c"},
)
scalar(
    "strpos",
    aliases=["instr", "position"],
    overloads=[Overload((VARCHAR, VARCHAR), BIGINT, costly(kernels.position))],
    doc="The position at which the second string first occurs in the first, or 0.",
    examples={"strpos('naïve', 'v')": 4},
)
scalar(
    "||",
    overloads=[
        *(Overload((each, each), each, costly(kernels.concat)) for each in (VARCHAR, BLOB)),
        Macro((ANY, ANY), _join_two),
    ],
    doc="Two strings or two lists, end to end. Any other value is cast to a string.",
    examples={"'part ' || 7": "part 7", "'a' || NULL": None, "[1] || [2]": [1, 2]},
)
scalar(
    "concat",
    overloads=[
        Overload(
            (VARCHAR, MORE),
            VARCHAR,
            lambda bound: Native(kernels.concat, bound.arguments, sees_nulls=True, costly=True),
        ),
        Macro((ANY, MORE), _join_many),
    ],
    nulls=Nulls.NEVER,
    doc="Strings or lists end to end, leaving out those that are NULL.",
    examples={"concat('a', NULL, 1)": "a1"},
)
