"""Write values as JSON.

There is no type for JSON. A string counts as JSON, and is not quoted, where the expression itself
shows that it is: where it is the result of a function that makes JSON.
"""

from collections.abc import Callable

from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.aggregate_declarations.declaring import AggregateFunction, declare
from olap.functions.clickhouse.strings import as_text
from olap.functions.coercion import cast_to
from olap.functions.json.shapes import Form, Manner, Shape, written
from olap.functions.registry import ANY, MORE, Macro, Nulls, Topic
from olap.functions.resolution import call
from olap.functions.unspelled import declare_unspelled
from olap.plan.expressions import Call, Case, Coalesce, Expression, Literal
from olap.types import DOUBLE, VARCHAR, Kind, Type, list_of, map_of, struct_of

scalar = Topic("JSON")

_JSON = declare_unspelled("(json)", lambda bound: bound.arguments[0], Nulls.PROPAGATED)
_DOUBLE_DIGITS = 15
# The kinds whose cast to a string gives ClickHouse's text.
_CAST_ALIKE = (Kind.NULL, Kind.VARCHAR, Kind.ENUM, Kind.UUID, Kind.DATE, Kind.TIMESTAMP_S)


def known_as_json(value: Expression) -> Expression:
    """The same string, or strings, marked as JSON."""
    return Call(_JSON, (value,), value.type)


def is_json(value: Expression) -> bool:
    return isinstance(value, Call) and value.name == _JSON


def _leaf(manner: Manner, type_: Type) -> tuple[Form, Type]:
    """How a value is written, and what it is cast to first."""
    if type_.is_integer or type_.kind is Kind.BOOLEAN:
        return Form.SOURCE, VARCHAR
    if not type_.is_numeric:
        is_cast_alike = type_.kind in _CAST_ALIKE and not type_.zone
        if manner is Manner.CLICKHOUSE and not is_cast_alike:
            raise NotSupportedError(f"toJSONString of a nested {type_} is not supported")
        return Form.TEXT, VARCHAR
    if manner is Manner.CLICKHOUSE and type_.kind is not Kind.DOUBLE:
        return Form.NUMBER if type_.is_float else Form.NUMERAL, VARCHAR
    return (Form.SOURCE, VARCHAR) if type_.precision > _DOUBLE_DIGITS else (Form.NUMBER, DOUBLE)


def _plan(leaf: Callable[[Type], tuple[Form, Type]], type_: Type) -> tuple[Shape, Type]:
    if type_.kind is Kind.MAP:
        value, held = _plan(leaf, type_.element.fields[1].type)
        return Shape(Form.ENTRIES, children=[Shape(Form.TEXT), value]), map_of(VARCHAR, held)
    if type_.kind is Kind.STRUCT:
        fields = [(name, *_plan(leaf, each)) for name, each in type_.fields]
        form = Form.FIELDS if type_.fields[0].name else Form.POSITIONS
        children = [shape._replace(name=name) for name, shape, _ in fields]
        return Shape(form, children=children), struct_of([(n, held) for n, _, held in fields])
    if type_.is_nested:
        element, held = _plan(leaf, type_.element)
        return Shape(Form.ELEMENTS, children=[element]), list_of(held)
    form, held = leaf(type_)
    return Shape(form), held


def _write(manner: Manner, value: Expression) -> Expression:
    verbatim = is_json(value)
    shape, held = _plan(
        lambda type_: (Form.SOURCE, VARCHAR) if verbatim else _leaf(manner, type_), value.type
    )
    return written(manner, shape, VARCHAR, cast_to(value, held))


def _to_json(value: Expression) -> Expression:
    return known_as_json(_write(Manner.DUCKDB, value))


def _to_json_string(value: Expression) -> Expression:
    if value.type.kind is Kind.BOOLEAN:
        return as_text(value)
    if not (value.type.is_nested or value.type.is_numeric):
        value = as_text(value)
    return _write(Manner.CLICKHOUSE, value)


def _member(value: Expression) -> Expression:
    return Coalesce((_to_json(value), Literal("null", VARCHAR)), VARCHAR)


def _pair(key: Expression, value: Expression) -> Expression:
    name = _write(Manner.DUCKDB, call("concat", key))
    pair = call("concat", name, Literal(":", VARCHAR), _member(value))
    refusal = Call("error", (Literal("a key of a JSON object is NULL", VARCHAR),), VARCHAR)
    return Case(((call("is_null", key), refusal),), pair, VARCHAR)


def _enclosed(brackets: str, *members: Expression) -> Expression:
    inside = [call("concat_ws", Literal(",", VARCHAR), *members)] if members else []
    opening, closing = (Literal(each, VARCHAR) for each in brackets)
    return known_as_json(call("concat", opening, *inside, closing))


def _array(*values: Expression) -> Expression:
    return _enclosed("[]", *map(_member, values))


def _object(*both: Expression) -> Expression:
    if len(both) % 2 or any(key.type.kind is not Kind.VARCHAR for key in both[::2]):
        raise ProgrammingError("json_object takes keys, which are strings, each with its value")
    return _enclosed("{}", *map(_pair, both[::2], both[1::2]))


def _collected(
    brackets: str, aggregate: Callable[..., Expression], member: Expression
) -> Expression:
    members = aggregate("string_agg", member)
    opening, closing = (Literal(each, VARCHAR) for each in brackets)
    return known_as_json(call("||", call("||", opening, members), closing))


scalar(
    "to_json",
    aliases=["json_quote", "array_to_json", "row_to_json"],
    overloads=[Macro((ANY,), _to_json)],
    doc="A value as JSON. A string is quoted, unless it comes straight from a function that makes "
    "JSON.",
    examples={"to_json({'a': [1, NULL], 'b': 'x'})": '{"a":[1,null],"b":"x"}'},
)
scalar(
    "json_array",
    overloads=[Macro((ANY, MORE), _array), Macro((), _array)],
    nulls=Nulls.NEVER,
    doc="An array of the values, each as by `to_json`.",
    examples={"json_array(1, 'a', NULL, json_array())": '[1,"a",null,[]]'},
)
scalar(
    "json_object",
    overloads=[Macro((ANY, MORE), _object), Macro((), _object)],
    nulls=Nulls.NEVER,
    doc="An object of keys and values, given in turn.",
    examples={"json_object('a', 1, 'b', NULL)": '{"a":1,"b":null}'},
)
scalar(
    "toJSONString",
    overloads=[Macro((ANY,), _to_json_string)],
    doc="A value as JSON, spelled as ClickHouse does.",
    examples={"toJSONString([1e0, 'nan'::DOUBLE])": "[1,null]"},
)
declare(
    AggregateFunction(
        "json_group_array",
        variants=(),
        expand=lambda aggregate, value: _collected("[]", aggregate, _member(value)),
        doc="A JSON array of the values, NULLs included.",
        examples={"json_group_array(x)": "[1,2,2,null,5]"},
    )
)
declare(
    AggregateFunction(
        "json_group_object",
        variants=(),
        expand=lambda aggregate, key, value: _collected("{}", aggregate, _pair(key, value)),
        values=("key", "x"),
        doc="A JSON object of the keys and values.",
        examples={"json_group_object('k', x) FILTER (x = 5)": '{"k":5}'},
    )
)
