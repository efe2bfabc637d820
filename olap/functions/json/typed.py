"""Read JSON as values of a given type."""

import json
from collections.abc import Callable, Sequence
from functools import partial

from olap.dialects import Dialect
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions import nullability, surroundings
from olap.functions.clickhouse.casting import converted
from olap.functions.coercion import explicit_cast
from olap.functions.json import clickhouse, writing
from olap.functions.json.clickhouse import value_at
from olap.functions.json.shapes import Form, Manner, Shape, value_or_null
from olap.functions.nullability import Places, within
from olap.functions.registry import ANY, MORE, Macro, Nulls
from olap.functions.resolution import call
from olap.plan.expressions import Case, Coalesce, Expression, Literal
from olap.types import HUGEINT, VARCHAR, Field, Kind, Type, list_of, struct_of

_Read = Callable[[Type, Places, Sequence[Expression]], Expression]
_KEY = Shape(Form.KEY)


def _is_read_directly(type_: Type) -> bool:
    is_number = type_.is_float or type_.kind is Kind.BOOLEAN or type_.is_integer
    return type_.is_nested or type_ == VARCHAR or (is_number and type_ != HUGEINT)


def _clickhouse_shape(type_: Type, places: Places) -> Shape:
    if not _is_read_directly(type_):
        raise NotSupportedError(f"reading a {type_} inside a nested type is not supported")
    if type_.kind is Kind.MAP:
        if type_.element.fields[0].type != VARCHAR:
            raise NotSupportedError("a Map that is read from JSON must have String keys")
        value = _clickhouse_shape(type_.element.fields[1].type, within(places, 0, 1))
        return Shape(Form.ENTRIES, children=[_KEY, value])
    children = [
        _clickhouse_shape(each, within(places, position))._replace(name=name)
        for position, (name, each) in enumerate(type_.fields)
    ]
    if type_.kind is Kind.STRUCT:
        return Shape(Form.FIELDS if children[0].name else Form.POSITIONS, children=children)
    if children:
        return Shape(Form.ELEMENTS, children=children)
    return Shape(Form.TEXT if type_ == VARCHAR else Form.NUMBER_OR_TRUTH, () in places)


def _extracted(type_: Type, places: Places, arguments: Sequence[Expression]) -> Expression:
    """ClickHouse's JSONExtract. A date, a decimal and the like are converted from their text."""
    if _is_read_directly(type_):
        value = value_at(_clickhouse_shape(type_, places), type_, *arguments)
    else:
        found = converted(value_at(Shape(Form.TEXT, nullable=True), VARCHAR, *arguments), type_)
        value = Coalesce((found, nullability.default_of(type_, places)), type_)
        value = Case(((call("is_null", arguments[0]), Literal(None, type_)),), value, type_)
    given = nullability.ITSELF & nullability.nullable_places(arguments[0])
    return nullability.marked(value, places | given)


def _members(type_: Type, places: Places, arguments: Sequence[Expression]) -> Expression:
    """ClickHouse's JSONExtractKeysAndValues."""
    shape = Shape(Form.SUITED_ENTRIES, children=[_KEY, _clickhouse_shape(type_, places)])
    pairs = value_at(shape, list_of(struct_of([("", VARCHAR), ("", type_)])), *arguments)
    return nullability.marked(pairs, frozenset([(0, 1, *each) for each in places]))


def _as_texts(type_: Type) -> Type:
    fields = tuple([Field(name, _as_texts(each)) for name, each in type_.fields])
    return type_._replace(fields=fields) if fields else VARCHAR


def _duckdb_shape(type_: Type) -> Shape:
    if type_.kind is Kind.MAP:
        return Shape(Form.ENTRIES, True, [_KEY, _duckdb_shape(type_.element.fields[1].type)])
    if type_.kind is Kind.ARRAY or (type_.kind is Kind.STRUCT and not type_.fields[0].name):
        raise NotSupportedError(f"reading a {type_} from JSON is not supported")
    children = [_duckdb_shape(each)._replace(name=name) for name, each in type_.fields]
    if children:
        return Shape(Form.FIELDS if type_.kind is Kind.STRUCT else Form.ELEMENTS, True, children)
    if type_.is_numeric:
        return Shape(Form.WHOLE_NUMERAL if type_.is_integer else Form.NUMERAL, True)
    return Shape(Form.TRUTH_NUMERAL if type_.kind is Kind.BOOLEAN else Form.CAST_TEXT, True)


def _transformed(type_: Type, text: Expression) -> Expression:
    """DuckDB's json_transform: each scalar is read as text and then cast, or else is NULL."""
    texts = value_or_null(Manner.DUCKDB, _duckdb_shape(type_), _as_texts(type_), text)
    return explicit_cast(texts, type_, lenient=True)


def _text(given: Expression, what: str) -> str:
    value = surroundings.require_constant(given, what).value
    if given.type.kind is not Kind.VARCHAR or value is None:
        raise ProgrammingError(f"{what} must be a string")
    return str(value)


def _extract(read: _Read, *arguments: Expression) -> Expression:
    name = _text(arguments[-1], "the last argument, a type,")
    with surroundings.speaking(Dialect.CLICKHOUSE):
        node, type_ = surroundings.written_type(name)
    return read(type_, nullability.written_places(node), arguments[:-1])


def _described(structure: object) -> Type:
    match structure:
        case str():
            return surroundings.written_type(structure)[1]
        case [element]:
            return list_of(_described(element))
        case dict() if structure:
            if len({name.lower() for name in structure}) < len(structure) or "" in structure:
                raise NotSupportedError("the keys of a structure must differ in more than case")
            return struct_of([(name, _described(each)) for name, each in structure.items()])
    raise ProgrammingError(
        "a structure is the name of a type, an array of one, or an object of some"
    )


def _transform(text: Expression, structure: Expression) -> Expression:
    try:
        type_ = _described(json.loads(_text(structure, "the structure")))
    except (ValueError, RecursionError):
        raise ProgrammingError("the structure must be JSON") from None
    return _transformed(type_, text)


clickhouse.scalar(
    "JSONExtract",
    overloads=[Macro((VARCHAR, ANY, MORE), partial(_extract, _extracted))],
    doc="The value at a path, as the type that the last argument names. What does not suit is "
    "the type's default, or NULL if it is Nullable.",
    examples={"""JSONExtract('{"a": [1, "x"]}', 'a', 'Array(Nullable(Int8))')""": [1, None]},
)
clickhouse.scalar(
    "JSONExtractKeysAndValues",
    overloads=[Macro((VARCHAR, ANY, MORE), partial(_extract, _members))],
    doc="Each key with its value, if that suits the type that the last argument names.",
    examples={"""JSONExtractKeysAndValues('{"a": 1, "b": "x"}', 'Int8')""": [("a", 1)]},
)
writing.scalar(
    "json_transform",
    aliases=["from_json"],
    overloads=[Macro((VARCHAR, VARCHAR), _transform)],
    nulls=Nulls.ADDED,
    doc="JSON as the type that a structure describes, with NULL for what does not suit.",
    examples={"""from_json('{"a": [1, "x"]}', '{"a": ["INT"]}')""": {"a": [1, None]}},
)
