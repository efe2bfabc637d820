"""DuckDB's functions that read JSON by a path. A malformed text is an error."""

import re
from functools import partial

from olap._kernels.functions import json_reading
from olap.errors import ProgrammingError
from olap.functions.coercion import cast_to
from olap.functions.json.shapes import (
    MALFORMED,
    Form,
    Manner,
    Shape,
    value_at_path,
    values_at_paths,
)
from olap.functions.json.writing import known_as_json, scalar
from olap.functions.registry import Macro, Nulls, Overload
from olap.functions.resolution import call
from olap.functions.surroundings import constant, require_constant
from olap.functions.text import fallible
from olap.plan.expressions import Expression, Literal
from olap.types import BIGINT, BOOLEAN, UBIGINT, VARCHAR, Type, list_of

_ROOT = Literal("$", VARCHAR)
_STEP = re.compile(
    r"""(?P<descent> \.\*\* | \.(?=\.) ) | (?P<wildcard> \.\* | \[\*\] )
      | \."(?:\\.|[^"\\])+" | \.[^.\["*][^.\[]* | \[ (?: \# | \#?-\d+ | \d+ ) \]""",
    re.VERBOSE | re.DOTALL,
)


def _steps(path: str) -> list[re.Match[str]]:
    """Those of a JSONPath. A pointer or a bare key has none."""
    steps = list(_STEP.finditer(path, 1)) if path.startswith("$") else []
    if path.startswith("$") and sum(len(step[0]) for step in steps) != len(path) - 1:
        raise ProgrammingError(f"'{path}' is not a JSON path, such as '$.items[0].\"unit price\"'")
    return steps


def _has_wildcards(path: str) -> bool:
    return any(step.lastgroup for step in _steps(path))


def _at_path(shape: Shape, result: Type, text: Expression, path: Expression = _ROOT) -> Expression:
    known = constant(path)
    if known is None or known.value is None or not _has_wildcards(known.value):
        return value_at_path(Manner.DUCKDB, shape, result, text, known or path)
    spelled = "".join([".**" if step["descent"] else step[0] for step in _steps(known.value)])
    wild = Literal("$" + spelled, VARCHAR)
    return values_at_paths(Manner.DUCKDB, shape, list_of(result), text, wild)


def _at_paths(shape: Shape, result: Type, text: Expression, paths: Expression) -> Expression:
    known = require_constant(paths, "a list of JSON paths")
    if any(each is None or _has_wildcards(each) for each in known.value or ()):
        raise ProgrammingError("a path in a list must not be NULL, or have a wildcard")
    return values_at_paths(Manner.DUCKDB, shape, list_of(result), text, known)


def _at_index(shape: Shape, result: Type, text: Expression, index: Expression) -> Expression:
    front = call("||", Literal("$[", VARCHAR), cast_to(index, VARCHAR))
    return _at_path(shape, result, text, call("||", front, Literal("]", VARCHAR)))


def _reading(shape: Shape, result: Type) -> list[Macro]:
    forms = {VARCHAR: _at_path, list_of(VARCHAR): _at_paths, BIGINT: _at_index}
    return [Macro((VARCHAR, path), partial(read, shape, result)) for path, read in forms.items()]


def _reading_the_root_too(shape: Shape, result: Type) -> list[Macro]:
    return [Macro((VARCHAR,), partial(_at_path, shape, result)), *_reading(shape, result)]


def _giving_json(forms: list[Macro]) -> list[Macro]:
    def marked(form: Macro) -> Macro:
        return form._replace(expand=lambda *given: known_as_json(form.expand(*given)))

    return list(map(marked, forms))


_SOURCE = Shape(Form.SOURCE, nullable=True)

scalar(
    "json",
    overloads=_giving_json([Macro((VARCHAR,), partial(_at_path, _SOURCE, VARCHAR))]),
    doc="The same JSON, checked and without spaces.",
    examples={"json('[1.50, true]')": "[1.5,true]"},
)
scalar(
    "json_extract",
    aliases=["json_extract_path"],
    overloads=_giving_json(_reading(_SOURCE, VARCHAR)),
    nulls=Nulls.ADDED,
    doc="The JSON at a path, or NULL; also written `->`. The path is like `$.a[0]`, `$.a[#-1]` or "
    "`/a/0`, or is a key or an index. A list of paths gives a list, and so does a constant one "
    "with `.*`, `[*]` or `..`.",
    examples={
        """json_extract('{"a": ["x", 2]}', '$.a[0]')""": '"x"',
        """json_extract('{"a": ["x", 2]}', '$.a[*]')""": ['"x"', "2"],
    },
)
scalar(
    "json_extract_string",
    aliases=["json_extract_path_text"],
    overloads=_reading(Shape(Form.TEXT, nullable=True), VARCHAR),
    nulls=Nulls.ADDED,
    doc="`json_extract`, but a string is given without its quotes and `null` as NULL; also "
    "written `->>`.",
    examples={"""json_extract_string('{"a": ["x", 2]}', '/a/0')""": "x"},
)
scalar(
    "json_value",
    overloads=_reading(Shape(Form.SCALAR_SOURCE, nullable=True), VARCHAR),
    nulls=Nulls.ADDED,
    doc="`json_extract`, but NULL for `null`, an array or an object.",
    examples={"json_value('[1, [2]]', ['$[0]', '$[1]'])": ["1", None]},
)
scalar(
    "json_exists",
    overloads=_reading(Shape(Form.PRESENCE), BOOLEAN),
    doc="Whether there is a value at the path.",
    examples={"""json_exists('{"a": null}', 'a')""": True},
)
scalar(
    "json_type",
    overloads=_reading_the_root_too(Shape(Form.SORT, nullable=True), VARCHAR),
    nulls=Nulls.ADDED,
    doc="The type of the whole, or of the value at a path: OBJECT, ARRAY, VARCHAR, BIGINT, "
    "UBIGINT, DOUBLE, BOOLEAN or NULL.",
    examples={"json_type('[-1]', 0)": "BIGINT"},
)
scalar(
    "json_keys",
    overloads=_reading_the_root_too(Shape(Form.KEYS, True, [Shape(Form.KEY)]), list_of(VARCHAR)),
    nulls=Nulls.ADDED,
    doc="The keys of the whole, or of the value at a path.",
    examples={"""json_keys('{"b": 1, "a": 2}')""": ["b", "a"]},
)
scalar(
    "json_array_length",
    overloads=_reading_the_root_too(Shape(Form.ARRAY_LENGTH, nullable=True), UBIGINT),
    nulls=Nulls.ADDED,
    doc="The number of elements of the whole, or of the value at a path; 0 if it is no array.",
    examples={"json_array_length('[1, [2, 3]]')": 2},
)
scalar(
    "json_valid",
    overloads=[
        Overload(
            (VARCHAR,),
            BOOLEAN,
            fallible(json_reading.is_well_formed, "{} is nested too deeply", Manner.DUCKDB),
        )
    ],
    doc="Whether a string is JSON. Trailing commas, NaN and infinities are allowed.",
    examples={"json_valid('[1,]')": True, "json_valid('{1}')": False},
)
scalar(
    "json_contains",
    overloads=[
        Overload(
            (VARCHAR, VARCHAR),
            BOOLEAN,
            fallible(json_reading.has_inside, "{} or " + MALFORMED, Manner.DUCKDB),
        )
    ],
    doc="Whether some value in the first has all that the second has.",
    examples={"""json_contains('[{"a": 1, "b": 2}]', '{"b": 2}')""": True},
)
