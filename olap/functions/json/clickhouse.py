"""ClickHouse's functions that read JSON. What is missing or malformed gives 0, '' or []."""

import re
from functools import partial

from olap._kernels.functions import json_fields, json_reading
from olap._kernels.scalar import Kernel
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.clickhouse.strings import joined, number, text
from olap.functions.coercion import cast_to
from olap.functions.higher_order import keep
from olap.functions.implementation import costly
from olap.functions.json.shapes import (
    Form,
    Manner,
    Shape,
    value_at_keys,
    value_or_null,
    values_at_paths,
)
from olap.functions.registry import ANY, MORE, Macro, Nulls, Overload, Topic
from olap.functions.resolution import call
from olap.functions.surroundings import constant, require_constant
from olap.functions.text import fallible
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import int64s
from olap.plan.expressions import Call, Case, Expression, Literal
from olap.types import BIGINT, BOOLEAN, DOUBLE, UBIGINT, VARCHAR, Kind, Type, list_of, struct_of

scalar = Topic("JSON, as in ClickHouse")

_TEXTS = list_of(VARCHAR)
_SOURCE, _KEY = Shape(Form.SOURCE), Shape(Form.KEY)
# The names that JSONType gives, with their numbers.
_SORTS = {
    "Null": 0, "String": 34, "Array": 91, "Bool": 98, "Double": 100, "Int64": 105, "UInt64": 117,
    "Object": 123,
}  # fmt: skip
_STEP = re.compile(
    r"""\.(?P<word>[A-Za-z_]\w*) | \."(?P<quoted>[^"\\]+)" | \["(?P<inner>[^"\\]+)"\]
      | \['(?P<single>[^'"\\]+)'\] | \[(?:\d+|\*)\]""",
    re.VERBOSE | re.ASCII,
)
_SAMPLE = """'{"a": [-1.5, "x"], "n": 7}'"""


def value_at(shape: Shape, result: Type, whole: Expression, *path: Expression) -> Expression:
    def step(each: Expression) -> Expression:
        if each.type.kind not in (Kind.VARCHAR, Kind.NULL) and not each.type.is_integer:
            raise ProgrammingError(f"a step into JSON is a key or a position, not a {each.type}")
        return cast_to(each, BIGINT if each.type.is_integer else VARCHAR)

    read = value_or_null if shape.nullable else value_at_keys
    return read(Manner.CLICKHOUSE, shape, result, whole, *map(step, path))


def _with_path(expand: partial[Expression]) -> list[Macro]:
    return [Macro((VARCHAR,), expand), Macro((VARCHAR, ANY, MORE), expand)]


def _sort(*arguments: Expression) -> Expression:
    name = value_at(Shape(Form.SORT), VARCHAR, *arguments)
    or_null = Case(((call("=", name, text("")), text("Null")),), name, VARCHAR)
    sorts = Type(Kind.ENUM, labels=tuple(_SORTS), numbers=tuple(_SORTS.values()), size=1)
    return cast_to(or_null, sorts)


def _matches(shape: Shape, result: Type, whole: Expression, path: Expression) -> Expression:
    known = require_constant(path, "a JSON path").value
    if known is None:
        return Literal(None, list_of(result))
    if not known.startswith("$"):
        raise ProgrammingError(f"the JSON path '{known}' must begin with $")
    steps = list(_STEP.finditer(known, 1))
    if sum(len(step[0]) for step in steps) != len(known) - 1:
        raise NotSupportedError(f"the JSON path '{known}' may have only keys, indexes and [*]")
    spelled = [f'."{step[step.lastgroup]}"' if step.lastgroup else step[0] for step in steps]
    plain = text("$" + "".join(spelled))
    return values_at_paths(Manner.CLICKHOUSE_PATHS, shape, list_of(result), whole, plain)


def _exists(whole: Expression, path: Expression) -> Expression:
    return call(
        ">", call("length", _matches(Shape(Form.PRESENCE), BOOLEAN, whole, path)), number(0)
    )


def _query(whole: Expression, path: Expression) -> Expression:
    inside = call("arrayStringConcat", _matches(_SOURCE, VARCHAR, whole, path), text(", "))
    branches = ((call("=", inside, text("")), inside),)
    return Case(branches, joined(text("["), inside, text("]")), VARCHAR)


def _value(whole: Expression, path: Expression) -> Expression:
    def is_scalar(source: Expression, _: Expression) -> Expression:
        return call("not", call("contains", text("[{"), call("left", source, number(1))))

    scalars = keep(_matches(_SOURCE, VARCHAR, whole, path), is_scalar)
    first = call("arrayStringConcat", call("list_slice", scalars, number(1), number(1)))
    is_string = call("starts_with", first, text('"'))
    return Case(((is_string, call("JSONExtractString", first)),), first, VARCHAR)


def _marker(name: Expression) -> Expression:
    marker = joined(text('"'), name, text('":'))
    return constant(marker) or marker


_AFTER = declare_unspelled("(after marker)", costly(json_fields.rest), Nulls.PROPAGATED)


def _field_is_true(whole: Expression, name: Expression) -> Expression:
    return call("starts_with", Call(_AFTER, (whole, _marker(name)), VARCHAR), text("true"))


def _field(sort: str, kernel: Kernel, result: Type) -> Macro:
    too_large = "in {}, the number after {} does not fit in 64 bits"
    compute = fallible(kernel, too_large) if result.is_integer else costly(kernel)
    reader = declare_unspelled(f"({sort.lower()} after marker)", compute, Nulls.PROPAGATED)
    return Macro((VARCHAR, VARCHAR), lambda whole, n: Call(reader, (whole, _marker(n)), result))


for _name, _shape, _result, _doc, _path, _example in (
    (
        "JSONHas",
        Shape(Form.PRESENCE),
        BOOLEAN,
        "Whether there is a value at a path. Each step is a key, or a position from 1 or from the "
        "end. Here and below, what is missing or malformed gives 0, '' or [].",
        ", 'a', -2",
        True,
    ),
    ("JSONLength", Shape(Form.LENGTH), UBIGINT, "The size of an array or object.", ", 'a'", 2),
    ("JSONKey", _KEY, VARCHAR, "The key of the value at a path.", ", 2", "n"),
    ("JSONExtractRaw", _SOURCE, VARCHAR, "The JSON at a path.", ", 'a'", '[-1.5,"x"]'),
    ("JSONExtractString", Shape(Form.TEXT), VARCHAR, "A string, or else JSON.", ", 1, 2", "x"),
    ("JSONExtractInt", Shape(Form.NUMBER), BIGINT, "A number, cut to an integer.", ", 1, 1", -1),
    ("JSONExtractUInt", Shape(Form.NUMBER), UBIGINT, "The same, if not negative.", ", 'n'", 7),
    ("JSONExtractFloat", Shape(Form.NUMBER), DOUBLE, "The number at a path.", ", 1, 1", -1.5),
    ("JSONExtractBool", Shape(Form.TRUTH), BOOLEAN, "The boolean at a path.", ", 'b'", False),
    (
        "JSONExtractArrayRaw",
        Shape(Form.ELEMENTS, children=[_SOURCE]),
        _TEXTS,
        "The JSON of each element.",
        ", 'a'",
        ["-1.5", '"x"'],
    ),
    ("JSONExtractKeys", Shape(Form.KEYS, False, [_KEY]), _TEXTS, "The keys.", "", ["a", "n"]),
    (
        "JSONExtractKeysAndValuesRaw",
        Shape(Form.ENTRIES, children=[_KEY, _SOURCE]),
        list_of(struct_of([("", VARCHAR), ("", VARCHAR)])),
        "Each key with the JSON of its value.",
        "",
        [("a", '[-1.5,"x"]'), ("n", "7")],
    ),
):
    scalar(
        _name,
        overloads=_with_path(partial(value_at, _shape, _result)),
        doc=_doc,
        examples={f"{_name}({_SAMPLE}{_path})": _example},
    )
scalar(
    "JSONType",
    overloads=_with_path(partial(_sort)),
    doc=f"The type of the value at a path: {', '.join(_SORTS)}.",
    examples={f"JSONType({_SAMPLE}, 'n')": "Int64"},
)
scalar(
    "JSONArrayLength",
    aliases=["clickhouse.json_array_length"],
    overloads=[Macro((VARCHAR,), partial(value_at, Shape(Form.ARRAY_LENGTH, True), UBIGINT))],
    nulls=Nulls.ADDED,
    doc="The number of elements, or NULL for what is no array.",
    examples={"JSONArrayLength('[1, [2, 3]]')": 2},
)
scalar(
    "isValidJSON",
    overloads=[
        Overload(
            (VARCHAR,), BOOLEAN, costly(json_reading.is_well_formed, int64s(Manner.CLICKHOUSE))
        )
    ],
    doc="Whether a string is strictly JSON, nested at most 1,024 deep.",
    examples={"isValidJSON('[1,]')": False},
)
scalar(
    "clickhouse.JSON_EXISTS",
    overloads=[Macro((VARCHAR, VARCHAR), _exists)],
    doc="Whether there is a value at a constant path of keys, indexes from 0 and `[*]`.",
    examples={f"JSON_EXISTS({_SAMPLE}, '$.a[1]')": True},
)
scalar(
    "clickhouse.JSON_VALUE",
    overloads=[Macro((VARCHAR, VARCHAR), _value)],
    doc="The first value at the path that is no array or object, without quotes.",
    examples={f"JSON_VALUE({_SAMPLE}, '$.a[1]')": "x"},
)
scalar(
    "JSON_QUERY",
    overloads=[Macro((VARCHAR, VARCHAR), _query)],
    doc="A JSON array of the values at the path, or '' if there are none.",
    examples={f"JSON_QUERY({_SAMPLE}, '$.n')": "[7]"},
)
for _ending, _form, _doc, _given, _answer in (
    (
        "Has",
        Macro((VARCHAR, VARCHAR), lambda whole, name: call("contains", whole, _marker(name))),
        'Whether the text has `"name":` anywhere. It need not be JSON.',
        "1",
        True,
    ),
    ("ExtractInt", _field("Int", json_fields.number, BIGINT), "The integer after it.", "-1", -1),
    ("ExtractUInt", _field("UInt", json_fields.number, UBIGINT), "The digits after it.", "1x", 1),
    (
        "ExtractFloat",
        _field("Float", json_fields.number, DOUBLE),
        "The number after it.",
        ".5",
        0.5,
    ),
    ("ExtractBool", Macro((VARCHAR,) * 2, _field_is_true), "Whether `true` follows.", "1", False),
    ("ExtractRaw", _field("Raw", json_fields.raw, VARCHAR), "The value as written.", "[1]", "[1]"),
    ("ExtractString", _field("String", json_fields.string, VARCHAR), "The string.", '"x"', "x"),
):
    scalar(
        f"simpleJSON{_ending}",
        aliases=[f"visitParam{_ending}"],
        overloads=[_form],
        doc=_doc if _ending == "Has" else f'Of the first `"name":`: {_doc[0].lower()}{_doc[1:]}',
        examples={f"""simpleJSON{_ending}('{{"a":{_given}}}', 'a')""": _answer},
    )
