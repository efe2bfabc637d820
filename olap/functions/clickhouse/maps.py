"""ClickHouse's functions on maps. Most are one on arrays, run over the map's entries.

ClickHouse lets a map have a key twice. Here that is an error, as it is for every map.
"""

from collections.abc import Callable
from functools import partial, reduce

from olap.errors import ProgrammingError
from olap.functions.clickhouse import array_lambdas
from olap.functions.clickhouse.array_elements import either, is_empty
from olap.functions.clickhouse.array_lambdas import filtered, mapped, position_or_zero
from olap.functions.clickhouse.array_search import has, is_same
from olap.functions.clickhouse.array_totals import numbers, sum_type
from olap.functions.clickhouse.tuples import scalar
from olap.functions.coercion import cast_to, common_type
from olap.functions.higher_order import fields_of, once, transform
from olap.functions.nested.lists import EMPTY_LIST
from olap.functions.nullability import ELEMENT_OR, VALUE_OR, default_element
from olap.functions.registry import ANY, LAMBDA, MORE, Body, Form, HigherOrder, Macro, Nulls
from olap.functions.resolution import call
from olap.functions.spoken import bind_written_call
from olap.functions.unspelled import declare_unspelled
from olap.plan.expressions import And, Call, Coalesce, Expression, Literal
from olap.types import BIGINT, VARCHAR, Kind

_KEY, _VALUE = range(2)
_BY_KEY = Body(2, lambda entry: entry[_KEY])

_keys, _values = partial(call, "map_keys"), partial(call, "map_values")
_entries, _from_entries = partial(call, "map_entries"), partial(call, "map_from_entries")


def _of_pairs(*arguments: Expression) -> Expression:
    if len(arguments) % 2:
        raise ProgrammingError("map takes a key and a value for each entry")
    return call("map", *[call("list_value", *arguments[start::2]) for start in (_KEY, _VALUE)])


def _from_arrays(*arguments: Expression) -> Expression:
    """A map stands for the array of its entries."""
    return call("map", *[_entry_tuples(e) if e.type.kind is Kind.MAP else e for e in arguments])


def _entry_tuples(map_: Expression) -> Expression:
    return transform(_entries(map_), lambda entry, _: call("struct_values", entry))


def _value_under(map_: Expression, key: Expression) -> Expression:
    found, default = call("map_extract_value", map_, key), default_element(_values(map_))
    if default.value is None or not isinstance(found, Call):
        return found
    return Call(VALUE_OR, (*found.arguments, default), default.type)


def _value_or(map_: Expression, key: Expression, default: Expression) -> Expression:
    found = Call(
        ELEMENT_OR, (_values(map_), position_or_zero(_keys(map_), key), default), default.type
    )
    return either(call("is_null", key), Literal(None, default.type), found)


def _on_entries(bind: Callable[..., Expression], body: Body, map_: Expression) -> Expression:
    return once(partial(bind, body), _entries(map_))


def _rebuilt(bind: Callable[..., Expression], body: Body, map_: Expression) -> Expression:
    return _from_entries(_on_entries(bind, body, map_))


def _sortings(sort: Callable[..., Expression]) -> list[Form]:
    return [
        HigherOrder((LAMBDA, Kind.MAP), partial(_rebuilt, sort)),
        Macro((Kind.MAP,), partial(_rebuilt, sort, _BY_KEY)),
    ]


def _partial_sortings(sort: Callable[..., Expression]) -> list[Form]:
    return [
        HigherOrder((LAMBDA, BIGINT, Kind.MAP), lambda body, _, map_: _rebuilt(sort, body, map_)),
        Macro((BIGINT, Kind.MAP), lambda _, map_: _rebuilt(sort, _BY_KEY, map_)),
    ]


def _matching(run: Callable[[Body, Expression], Expression], part: int) -> list[Form]:
    def bind(map_: Expression, pattern: Expression) -> Expression:
        return run(Body(2, lambda entry: bind_written_call("like", [entry[part], pattern])), map_)

    return [Macro((Kind.MAP, VARCHAR), partial(once, bind))]


_exists, _filter = partial(_on_entries, array_lambdas.exists), partial(_rebuilt, filtered)


def _has_key(map_: Expression, key: Expression) -> Expression:
    return has(_keys(map_), key)


def _has_entry(map_: Expression, *wanted: Expression) -> Expression:
    return _exists(Body(2, lambda entry: And(tuple(map(is_same, entry, wanted)))), map_)


def _remove(map_: Expression, key: Expression) -> Expression:
    return _filter(Body(2, lambda entry: call("not", is_same(entry[_KEY], key))), map_)


def _concat(*maps: Expression) -> Expression:
    return _from_entries(call("list_concat", *map(_entries, maps)))


def _update(map_: Expression, newer: Expression) -> Expression:
    stays = Body(2, lambda entry: call("not", _has_key(newer, entry[_KEY])))
    return _from_entries(call("list_concat", filtered(stays, _entries(map_)), _entries(newer)))


def _as_map(pair: Expression) -> Expression:
    if [field.type.kind for field in pair.type.fields] != [Kind.LIST, Kind.LIST]:
        raise ProgrammingError(f"a map or two arrays are needed here, and not {pair.type}")
    return call("map", *fields_of(pair))


def _as_pair(map_: Expression) -> Expression:
    return once(lambda known: call("row", _keys(known), _values(known)), map_)


def _combine(operator: str, *maps: Expression) -> Expression:
    sums = [Literal(None, sum_type(numbers(_values(each)).type.element)) for each in maps]
    result = common_type(sums)
    zero = cast_to(Literal(0, BIGINT), result)

    def value(key: Expression, _: Expression) -> Expression:
        found = [cast_to(call("map_extract_value", each, key), result) for each in maps]
        terms: list[Expression] = [Coalesce((each, zero), result) for each in found]
        return cast_to(reduce(partial(call, operator), terms), result)

    keys = call("list_sort", call("arrayUnion", *map(_keys, maps)))
    return call("map", keys, transform(keys, value))


def _combinations(operator: str) -> list[Form]:
    def of_pairs(*pairs: Expression) -> Expression:
        return _as_pair(_combine(operator, *map(_as_map, pairs)))

    return [
        Macro((Kind.MAP, Kind.MAP, MORE), partial(once, partial(_combine, operator))),
        Macro((Kind.STRUCT, Kind.STRUCT, MORE), partial(once, of_pairs)),
    ]


def _populate(map_: Expression, *last: Expression) -> Expression:
    keys = _keys(map_)
    if not keys.type.element.is_integer:
        raise ProgrammingError(f"a series needs integer keys, and not {keys.type.element}")
    bounds = call("list_min", keys), last[0] if last else call("list_max", keys)
    series = call("generate_series", *[cast_to(each, BIGINT) for each in bounds])
    series = cast_to(either(is_empty(keys), EMPTY_LIST, series), keys.type)
    return call("map", series, transform(series, lambda key, _: _value_under(map_, key)))


def _populate_arrays(keys: Expression, values: Expression, *last: Expression) -> Expression:
    return _as_pair(once(_populate, call("map", keys, values), *last))


declare_unspelled(VALUE_OR, lambda bound: once(_value_or, *bound.arguments), Nulls.ADDED)

scalar(
    "clickhouse.map",
    overloads=[Macro((ANY, MORE), _of_pairs)],
    doc="A map of keys and values in turn, also written `{key: value}`.",
    examples={"map('a', 1, 'b', 2)": {"a": 1, "b": 2}},
)
scalar(
    "mapFromArrays",
    aliases=["map_from_arrays"],
    overloads=[Macro((ANY, ANY), _from_arrays)],
    doc="A map from an array of keys and an array of values.",
    examples={"mapFromArrays(['a'], [1])": {"a": 1}},
)
scalar(
    "arrayElement",
    overloads=[Macro((Kind.MAP, ANY), _value_under)],
    doc="The value under a key of a map, or else the default of its type.",
    examples={"arrayElement(MAP {'a': 1}, 'b')": 0},
)
scalar(
    "clickhouse.list_extract",
    overloads=[Macro((Kind.MAP, ANY), _value_under)],
    doc="`map[key]` is `arrayElement`.",
    examples={"map('a', 1)['b']": 0},
)
scalar(
    "arrayElementOrNull",
    overloads=[Macro((Kind.MAP, ANY), partial(call, "map_extract_value"))],
    doc="The value under a key of a map, or NULL.",
    examples={"arrayElementOrNull(MAP {'a': 1}, 'b')": None},
)
scalar(
    "clickhouse.length",
    overloads=[Macro((Kind.MAP,), lambda map_: call("clickhouse.length", _keys(map_)))],
    doc="The number of entries of a map.",
    examples={"length(map('a', 1))": 1},
)
scalar(
    "empty",
    overloads=[Macro((Kind.MAP,), lambda map_: is_empty(_keys(map_)))],
    doc="Whether a map has no entries.",
    examples={"empty(MAP {'a': 1})": False},
)
scalar(
    "mapContainsKey",
    aliases=["mapContains", "has"],
    overloads=[Macro((Kind.MAP, ANY), partial(once, _has_key))],
    doc="Whether the map has the key.",
    examples={"mapContainsKey(MAP {'a': 1}, NULL)": False},
)
scalar(
    "mapContainsValue",
    overloads=[Macro((Kind.MAP, ANY), lambda map_, value: call("has", _values(map_), value))],
    doc="Whether the map has the value, which may be NULL.",
    examples={"mapContainsValue(MAP {'a': 1}, 1)": True},
)
scalar(
    "mapContainsKeyValue",
    overloads=[Macro((Kind.MAP, ANY, ANY), partial(once, _has_entry))],
    doc="Whether the map has the key, and that value under it.",
    examples={"mapContainsKeyValue(MAP {'a': 1}, 'a', 2)": False},
)
for _part, _word in enumerate(["Key", "Value"]):
    scalar(
        f"mapContains{_word}Like",
        overloads=_matching(_exists, _part),
        doc=f"Whether some {_word.lower()} is LIKE the pattern.",
        examples={f"mapContains{_word}Like(MAP {{'ab': 'ac'}}, 'a%')": True},
    )
    scalar(
        f"mapExtract{_word}Like",
        overloads=_matching(_filter, _part),
        doc=f"The entries whose {_word.lower()} is LIKE the pattern.",
        examples={f"mapExtract{_word}Like(MAP {{'ab': 'ac', 'b': 'c'}}, 'a%')": {"ab": "ac"}},
    )
scalar(
    "mapFilter",
    overloads=[HigherOrder((LAMBDA, Kind.MAP), _filter)],
    doc="The entries for whose key and value the lambda is true.",
    examples={"mapFilter(lambda k, v: v > 1, MAP {'a': 1, 'b': 2})": {"b": 2}},
)
scalar(
    "mapApply",
    overloads=[HigherOrder((LAMBDA, Kind.MAP), partial(_rebuilt, mapped))],
    doc="A map of the tuples (key, value) that the lambda gives for each key and value.",
    examples={"mapApply(lambda k, v: (v, k), MAP {'a': 1})": {1: "a"}},
)
scalar(
    "mapExists",
    overloads=[HigherOrder((LAMBDA, Kind.MAP), _exists)],
    doc="Whether the lambda is true for some key and its value.",
    examples={"mapExists(lambda k, v: v > 1, MAP {'a': 1})": False},
)
scalar(
    "mapAll",
    overloads=[HigherOrder((LAMBDA, Kind.MAP), partial(_on_entries, array_lambdas.holds_for_all))],
    doc="Whether the lambda is true for every key and its value.",
    examples={"mapAll(lambda k, v: v > 0, MAP {'a': 1})": True},
)
for _word, _sort, _order, _first in [
    ("", array_lambdas.ascending, "ascending", "a"),
    ("Reverse", array_lambdas.descending, "descending", "b"),
]:
    scalar(
        f"map{_word}Sort",
        overloads=_sortings(_sort),
        doc=f"The entries in {_order} order of what the lambda gives, or else of their keys.",
        examples={f"mapKeys(map{_word}Sort(MAP {{'b': 1, 'a': 2}}))[1]": _first},
    )
    scalar(
        f"mapPartial{_word}Sort",
        overloads=_partial_sortings(_sort),
        doc=f"`map{_word}Sort`, of which ClickHouse promises just the first so many entries.",
        examples={f"mapKeys(mapPartial{_word}Sort(1, MAP {{'b': 1, 'a': 2}}))[1]": _first},
    )
scalar(
    "mapRemove",
    overloads=[Macro((Kind.MAP, ANY), partial(once, _remove))],
    doc="The map without a key.",
    examples={"mapRemove(MAP {'a': 1, 'b': 2}, 'a')": {"b": 2}},
)
scalar(
    "mapConcat",
    overloads=[Macro((Kind.MAP, MORE), _concat)],
    doc="The entries of maps that have no key in common.",
    examples={"mapConcat(MAP {'a': 1}, MAP {'b': 2})": {"a": 1, "b": 2}},
)
scalar(
    "clickhouse.concat",
    overloads=[Macro((Kind.MAP, MORE), _concat)],
    doc="Of maps, `mapConcat`.",
    examples={"concat(map('a', 1), map('b', 2))": {"a": 1, "b": 2}},
)
scalar(
    "mapUpdate",
    overloads=[Macro((Kind.MAP, Kind.MAP), partial(once, _update))],
    doc="The entries of the first map whose keys the second does not have, and then the second's.",
    examples={"mapUpdate(MAP {'a': 1, 'b': 2}, MAP {'a': 3})": {"b": 2, "a": 3}},
)
scalar(
    "mapAdd",
    overloads=_combinations("+"),
    doc="The sums of the values under each key, in the order of the keys. A tuple of keys and"
    " values may stand for each map, and is then what it gives.",
    examples={"mapAdd(MAP {'b': 1}, MAP {'a': 2, 'b': 3})": {"a": 2, "b": 4}},
)
scalar(
    "mapSubtract",
    overloads=_combinations("-"),
    doc="`mapAdd`, with the values of the later maps subtracted.",
    examples={"mapSubtract(MAP {'b': 1}, MAP {'a': 2, 'b': 3})": {"a": -2, "b": -2}},
)
scalar(
    "mapPopulateSeries",
    overloads=[
        *[Macro((Kind.MAP, *last), partial(once, _populate)) for last in ([], [ANY])],
        *[Macro((Kind.LIST, Kind.LIST, *last), _populate_arrays) for last in ([], [ANY])],
    ],
    doc="The map with every integer from its least key to its greatest, or to the last argument."
    " A new key has the default value. Arrays of keys and values give a tuple of such.",
    examples={"mapPopulateSeries(MAP {1: 5, 3: 6})": {1: 5, 2: 0, 3: 6}},
)
