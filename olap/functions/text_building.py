"""Functions that pad, repeat, join and split strings, and take paths apart."""

from collections.abc import Callable

from olap._kernels.functions import splitting
from olap._kernels.functions import text_building as kernels
from olap._kernels.scalar import Kernel
from olap.errors import ProgrammingError
from olap.functions.implementation import Implementation, Native, costly
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload, Signature
from olap.functions.resolution import call
from olap.functions.text import fallible, scalar
from olap.functions.values import int64s
from olap.plan.expressions import FALSE, Call, Expression, Literal
from olap.types import BIGINT, BLOB, BOOLEAN, DOUBLE, INTEGER, VARCHAR, Kind, Type, list_of

_TEXTS = list_of(VARCHAR)
_BOTH_SLASHES = Literal("both_slash", VARCHAR)


def _with_settings(kernel: Kernel) -> Callable[[Call], Implementation]:
    """The `compute` of a kernel that gives NULL only where its first argument is."""
    return lambda bound: Native(kernel, bound.arguments, sees_nulls=True, costly=True)


def _padding(on_left: int) -> list[Overload]:
    message = "{} cannot be padded to {} characters with an empty string"
    return [Overload((VARCHAR, INTEGER, VARCHAR), VARCHAR, fallible(kernels.pad, message, on_left))]


def _joined_types(_: Expression, *pieces: Expression) -> Signature:
    def as_text(type_: Type) -> Type:
        if type_.kind not in (Kind.LIST, Kind.ARRAY):
            return VARCHAR
        if type_.element.kind in (Kind.LIST, Kind.ARRAY):
            raise ProgrammingError("concat_ws takes no lists of lists. Flatten them")
        return _TEXTS

    return Signature([VARCHAR, *[as_text(piece.type) for piece in pieces]], VARCHAR)


def _of_paths(name: str, result: Type, kernel: Kernel) -> list[Overload | Macro]:
    return [
        Overload((VARCHAR, VARCHAR), result, _with_settings(kernel)),
        Macro((VARCHAR,), lambda path: call(name, path, _BOTH_SLASHES)),
    ]


def _file_name(
    path: Expression, trims: Expression = FALSE, slashes: Expression = _BOTH_SLASHES
) -> Expression:
    return call("parse_filename", path, trims, slashes)


def _parse_file_name(bound: Call) -> Implementation:
    path, trims, slashes = bound.arguments
    return Native(splitting.parse_filename, (path, slashes, trims), sees_nulls=True, costly=True)


scalar(
    "lpad",
    overloads=_padding(on_left=True),
    doc="The string, filled up on the left to so many characters, or else cut to them.",
    examples={"lpad('7', 3, '0')": "007"},
)
scalar(
    "rpad",
    overloads=_padding(on_left=False),
    doc="The string, filled up on the right to so many characters, or else cut to them.",
    examples={"rpad('a', 4, 'xy')": "axyx", "rpad('granule', 4, ' ')": "gran"},
)
scalar(
    "repeat",
    overloads=[Overload((each, BIGINT), each, costly(kernels.repeat)) for each in (VARCHAR, BLOB)],
    doc="The string so many times over.",
    examples={"repeat('ab', 3)": "ababab"},
)
scalar(
    "translate",
    overloads=[Overload((VARCHAR,) * 3, VARCHAR, costly(kernels.translate))],
    doc="The first string, with each character that is in the second replaced by the one at the "
    "same place in the third, or dropped if there is none.",
    examples={"translate('1,234.5', '.,', ',')": "1234,5"},
)
scalar(
    "overlay",
    overloads=[
        Overload((VARCHAR, VARCHAR, *[BIGINT] * count), VARCHAR, costly(kernels.overlay))
        for count in (1, 2)
    ],
    doc="The first string with the second written over it at a position, in place of so many "
    "characters or of as many as it has.",
    examples={"overlay('granule', 'XY', 2)": "gXYnule", "overlay('granule', '-', 2, 5)": "g-e"},
)
scalar(
    "concat_ws",
    overloads=[Overload((VARCHAR, ANY, MORE), _joined_types, _with_settings(kernels.join))],
    nulls=Nulls.SKIPPED,
    doc="The values, and the elements of lists, with the first argument between them. Those that "
    "are NULL are left out.",
    examples={"concat_ws('-', 'a', NULL, 1)": "a-1", "concat_ws(', ', [1, 2])": "1, 2"},
)
scalar(
    "chr",
    overloads=[
        Overload((INTEGER,), VARCHAR, fallible(kernels.character, "no character has the code {}"))
    ],
    doc="The character with this Unicode number.",
    examples={"chr(233)": "é"},
)
scalar(
    "unicode",
    aliases=["ord"],
    overloads=[Overload((VARCHAR,), INTEGER, costly(kernels.first_code, int64s(-1)))],
    doc="The Unicode number of the first character, or -1 if there is none.",
    examples={"unicode('été')": 233, "unicode('')": -1},
)
scalar(
    "ascii",
    overloads=[Overload((VARCHAR,), INTEGER, costly(kernels.first_code, int64s(0)))],
    doc="The same as `unicode`, but 0 for an empty string.",
    examples={"ascii('A')": 65},
)
scalar(
    "bit_length",
    overloads=[Macro((VARCHAR,), lambda text: call("*", call("strlen", text), Literal(8, BIGINT)))],
    doc="The number of bits.",
    examples={"bit_length('é')": 16},
)
scalar(
    "bar",
    overloads=[
        Overload(
            (DOUBLE,) * 4,
            VARCHAR,
            fallible(kernels.bar, "bar({}, {}, {}, {}) needs finite ends and a width of 1 to 1000"),
        ),
        Macro((DOUBLE,) * 3, lambda *given: call("bar", *given, Literal(80.0, DOUBLE))),
    ],
    doc="A bar that shows where a value lies between two others, so many characters wide or 80.",
    examples={"bar(5, 0, 10, 3)": "█▌ "},
)
scalar(
    "string_split",
    aliases=["str_split", "string_to_array", "split"],
    overloads=[Overload((VARCHAR, VARCHAR), _TEXTS, _with_settings(splitting.split))],
    nulls=Nulls.SKIPPED,
    doc="The pieces between the separators. An empty separator gives the characters, and NULL "
    "the whole string.",
    examples={"string_split('a,,b', ',')": ["a", "", "b"]},
)
scalar(
    "split_part",
    overloads=[
        Overload((VARCHAR, VARCHAR, BIGINT), VARCHAR, costly(splitting.split_part)),
    ],
    doc="The piece of `string_split` with this number, or an empty string. A negative number "
    "counts from the end.",
    examples={"split_part('a.b.c', '.', 2)": "b", "split_part('a.b.c', '.', -1)": "c"},
)
scalar(
    "parse_path",
    overloads=_of_paths("parse_path", _TEXTS, splitting.parse_path),
    nulls=Nulls.SKIPPED,
    doc="The parts of a path. Either slash separates them, unless the last argument is "
    "`forward_slash`, `backslash` or `system`.",
    examples={"parse_path('/data/a.csv')": ["/", "data", "a.csv"]},
)
scalar(
    "parse_dirname",
    overloads=_of_paths("parse_dirname", VARCHAR, splitting.parse_dirname),
    nulls=Nulls.SKIPPED,
    doc="A path's top folder.",
    examples={"parse_dirname('data/2024/a.csv')": "data"},
)
scalar(
    "parse_dirpath",
    overloads=_of_paths("parse_dirpath", VARCHAR, splitting.parse_dirpath),
    nulls=Nulls.SKIPPED,
    doc="A path up to its last slash.",
    examples={"parse_dirpath('data/2024/a.csv')": "data/2024"},
)
scalar(
    "parse_filename",
    overloads=[
        Overload((VARCHAR, BOOLEAN, VARCHAR), VARCHAR, _parse_file_name),
        Macro((VARCHAR, VARCHAR), lambda path, slashes: _file_name(path, slashes=slashes)),
        Macro((VARCHAR, BOOLEAN), _file_name),
        Macro((VARCHAR,), _file_name),
    ],
    nulls=Nulls.SKIPPED,
    doc="A path after its last slash, and with `true` without its extension.",
    examples={"parse_filename('data/a.csv')": "a.csv", "parse_filename('data/a.csv', true)": "a"},
)
