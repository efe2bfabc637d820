"""Seeded random tables, and random queries over them that have exactly one right answer.

So a LIMIT comes only after an ORDER BY of all columns, a scalar subquery gives at most one row,
floats are small multiples of a half, and no arithmetic can overflow.
"""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from decimal import Decimal
from itertools import count
from random import Random
from typing import NamedTuple, TypeVar

import pyarrow as pa

T = TypeVar("T")

INTEGER, TEXT, DECIMAL, DOUBLE, DATE = "BIGINT", "VARCHAR", "DECIMAL(12,2)", "DOUBLE", "DATE"
_TYPES = [INTEGER] * 6 + [TEXT] * 2 + [DECIMAL, DOUBLE, DATE]
_WORDS = ["", "a", "ab", "b", "ba", "a string too long to inline", "a string too long to be short"]
_COMPARISONS = ["=", "<>", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
_JOINS = ["INNER"] * 4 + ["LEFT"] * 3 + ["RIGHT", "FULL", "SEMI", "ANTI", "CROSS"]
_SIZES = {"t0": 0, "t1": 1, "t2": 8, "t3": 12, "t4": 17, "t5": 25}
_TABLE_NAMES = ["t0", "t1"] + ["t2", "t3", "t4", "t5"] * 10


class Value(NamedTuple):
    sql: str
    type: str


class Relation(NamedTuple):
    sql: str
    columns: list[Value]


class Scope(NamedTuple):
    own: Sequence[Value]
    outer: Sequence[Value] = ()

    def nested(self) -> list[Value]:
        return [*self.own, *self.outer]


_COLUMNS = [
    *(Value(name, INTEGER) for name in ("k", "a", "b", "c")),
    Value("s", TEXT),
    Value("m", DECIMAL),
    Value("f", DOUBLE),
    Value("d", DATE),
]


def random_tables(seed: int) -> dict[str, pa.Table]:
    """Small tables with many duplicates. Column k is unique, and only k and a are never NULL."""
    random = Random(seed)

    def table(rows: int) -> pa.Table:
        def column(make: Callable[[int], object], type_: pa.DataType, nulls: float) -> pa.Array:
            values = [make(random.randrange(6)) for _ in range(rows)]
            return pa.array([None if random.random() < nulls else v for v in values], type_)

        return pa.table(
            {
                "k": pa.array(random.sample(range(rows), rows), pa.int64()),
                "a": column(int, pa.int32(), 0),
                "b": column(lambda n: n - 1, pa.int16(), 0.2),
                "c": column(int, pa.int64(), 0.3),
                "s": column(lambda n: _WORDS[n + random.randrange(2)], pa.string(), 0.2),
                "m": column(lambda n: Decimal(n * 75) / 100, pa.decimal128(8, 2), 0.2),
                "f": column(lambda n: n / 2, pa.float64(), 0.2),
                "d": column(lambda n: date(2020, 2, 27) + timedelta(n), pa.date32(), 0.2),
            }
        )

    return {name: table(rows) for name, rows in _SIZES.items()}


class RandomQuery(NamedTuple):
    sql: str
    is_ordered: bool


def random_query(seed: int) -> RandomQuery:
    return _Generator(Random(seed)).statement()


class _Generator:
    """`depth` is how many more levels of subqueries may follow."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._aliases = count(1)
        self._common_tables: list[Relation] = []
        self._tables_left = 7  # keeps the largest product small

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _pick(self, options: Sequence[T]) -> T:
        return self._random.choice(options)

    def _types(self) -> list[str]:
        return [INTEGER, *(self._pick(_TYPES) for _ in range(self._random.randrange(4)))]

    def statement(self) -> RandomQuery:
        prefix = ""
        if self._chance(0.15):
            types = self._types()
            prefix = f"WITH w AS ({self._query(types, [], 1)}) "
            self._common_tables.append(Relation("w", _outputs(types)))
        types = self._types()
        sql = prefix + self._body(types, [], self._pick([0, 1, 1, 2, 2, 3]))
        if self._chance(0.7):
            return RandomQuery(sql, is_ordered=False)
        limit = self._limit() if self._chance(0.6) else ""
        return RandomQuery(f"{sql} {self._order(types)} {limit}", is_ordered=True)

    def _query(self, types: list[str], outer: Sequence[Value], depth: int) -> str:
        sql = self._body(types, outer, depth)
        return f"{sql} {self._order(types)} {self._limit()}" if self._chance(0.15) else sql

    def _body(self, types: list[str], outer: Sequence[Value], depth: int) -> str:
        sql = self._select(types, outer, depth)
        if self._tables_left > 0 and self._chance(0.12):
            operator = self._pick(["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT"])
            sql += f" {operator} {self._select(types, outer, depth - 1)}"
        return sql

    def _order(self, types: list[str]) -> str:
        places = self._random.sample(range(1, len(types) + 1), len(types))
        directions = ["", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
        return "ORDER BY " + ", ".join(f"{place}{self._pick(directions)}" for place in places)

    def _limit(self) -> str:
        return (
            f"LIMIT {self._pick([0, 1, 1, 1, 2, 2, 3, 3, 5, 8])}{self._pick(['', '', ' OFFSET 1'])}"
        )

    def _select(self, types: list[str], outer: Sequence[Value], depth: int) -> str:
        if self._chance(0.3):
            return self._grouped(types, outer, depth, self._pick([0, 1, 1, 2, 3]))
        source, scope = self._filtered_source(outer, depth)
        items = [self._value(type_, scope, depth) for type_ in types]
        return f"SELECT {'DISTINCT ' * self._chance(0.12)}{_named(items)} {source}"

    def _grouped(self, types: list[str], outer: Sequence[Value], depth: int, key_count: int) -> str:
        source, scope = self._filtered_source(outer, depth)
        keys = [self._pick(scope.own) for _ in range(key_count)]
        if keys and keys[0].type == INTEGER and self._chance(0.3):
            keys[-1] = Value(f"({keys[0].sql} {self._pick(['+ 1', '% 2'])})", INTEGER)
        aggregates = [Value(self._aggregate(type_, scope), type_) for type_ in types]
        grouped = Scope([*keys, *aggregates], outer)
        items = [aggregates[0].sql, *(self._value(type_, grouped, 0) for type_ in types[1:])]
        if self._chance(0.25):
            items[0] = f"coalesce({items[0]}, {self._leaf(types[0], grouped)})"
        if types[0] == INTEGER and self._chance(0.2):
            items[0] += " + 1"
        sql = f"SELECT {_named(items)} {source}"
        if keys:
            sql += f" GROUP BY {', '.join(key.sql for key in keys)}"
        return sql + (f" HAVING {self._condition(grouped, 0)}" if self._chance(0.2) else "")

    def _aggregate(self, type_: str, scope: Scope) -> str:
        # An aggregate of outer columns alone would belong to the outer query.
        own = Scope(scope.own)
        names = ["min", "max"] + ["sum"] * (type_ in (INTEGER, DOUBLE))
        name = self._pick(names + ["count", "count"] * (type_ == INTEGER))
        argument = self._value(self._pick(_TYPES) if name == "count" else type_, own, 0)
        if name == "sum" and self._chance(0.3):
            argument += " + 2"
        if name == "count" and self._chance(0.4):
            sql = "count(*)"
        else:
            sql = f"{name}({'DISTINCT ' * self._chance(0.2)}{argument})"
        return sql + (f" FILTER ({self._condition(own, 0)})" if self._chance(0.15) else "")

    def _filtered_source(self, outer: Sequence[Value], depth: int) -> tuple[str, Scope]:
        source = self._source(outer, depth)
        scope = Scope(source.columns, outer)
        conditions = [self._condition(scope, depth) for _ in range(self._pick([0, 0, 1, 1, 2]))]
        if depth > 0 and self._tables_left > 0 and self._chance(0.2):
            conditions.append(self._subquery_condition(scope, depth))
        if outer:
            conditions += [self._link(scope.own, outer) for _ in range(self._pick([0, 1, 1, 1, 2]))]
        self._random.shuffle(conditions)
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return f"FROM {source.sql}{where}", scope

    def _source(self, outer: Sequence[Value], depth: int) -> Relation:
        sql, columns = self._table(outer, depth)
        for _ in range(self._pick([0, 0, 0, 1, 1, 2, 3])):
            if self._tables_left <= 0:
                break
            kind = self._pick(_JOINS)
            if depth > 0 and kind in ("CROSS", "LEFT") and self._chance(0.25):
                right = self._derived([*columns, *outer], depth)
                sql += f" {kind} JOIN LATERAL {right.sql}{' ON true' * (kind == 'LEFT')}"
                columns = columns + right.columns
                continue
            right = self._table(outer, depth)
            sql += f" {kind} JOIN {right.sql}"
            if kind != "CROSS":
                sql += f" ON {self._link(columns, right.columns)}"
                if self._chance(0.2):
                    sql += f" AND {self._link(columns, right.columns)}"
                if self._chance(0.35):
                    visible = Scope(columns + right.columns, outer if kind == "INNER" else ())
                    sql += f" AND {self._condition(visible, 0)}"
            if kind not in ("SEMI", "ANTI"):
                columns = columns + right.columns
        return Relation(sql, columns)

    def _table(self, outer: Sequence[Value], depth: int) -> Relation:
        if depth > 0 and self._tables_left > 0 and self._chance(0.2):
            return self._derived(outer, depth)
        self._tables_left -= 1
        if self._common_tables and self._chance(0.5):
            return self._aliased(self._pick(self._common_tables))
        return self._aliased(Relation(self._pick(_TABLE_NAMES), _COLUMNS))

    def _derived(self, outer: Sequence[Value], depth: int) -> Relation:
        types = self._types()
        return self._aliased(Relation(f"({self._query(types, outer, depth - 1)})", _outputs(types)))

    def _aliased(self, relation: Relation) -> Relation:
        alias = f"r{next(self._aliases)}"
        columns = [Value(f"{alias}.{name}", type_) for name, type_ in relation.columns]
        return Relation(f"{relation.sql} {alias}", columns)

    def _link(self, first: Sequence[Value], second: Sequence[Value]) -> str:
        """A comparison between two relations, most often an equality."""
        pairs = [(a, b) for a in first for b in second if a.type == b.type]
        if not pairs:
            return "true"
        left, right = self._random.sample(self._pick(pairs), 2)
        operator = "=" if self._chance(0.7) else self._pick(_COMPARISONS)
        offset = " + 1" if left.type == INTEGER and self._chance(0.1) else ""
        return f"({left.sql}{offset} {operator} {right.sql})"

    def _condition(self, scope: Scope, depth: int) -> str:
        if depth > 0 and self._tables_left > 0 and self._chance(0.55):
            return self._subquery_condition(scope, depth)
        type_ = self._pick(_TYPES)
        value = self._value(type_, scope, 0)
        match self._random.randrange(16):
            case 0 | 1:
                return f"({self._condition(scope, depth)} OR {self._condition(scope, depth)})"
            case 2:
                first, second, third, fourth = (self._condition(scope, 0) for _ in range(4))
                return f"(({first} AND {second}) OR ({third} AND {self._pick([first, fourth])}))"
            case 3:
                return f"(NOT {self._condition(scope, depth)})"
            case 4 | 5:
                return f"({value} IS {self._pick(['', 'NOT '])}NULL)"
            case 6:
                items = ", ".join(self._constant(type_) for _ in range(3))
                return f"({value} {self._pick(['', 'NOT '])}IN ({items}))"
            case 7:
                return f"({value} = {self._constant(type_)} OR {value} = {self._constant(type_)})"
            case 8:
                return f"({value} BETWEEN {self._constant(type_)} AND {self._leaf(type_, scope)})"
            case 9 if type_ == TEXT:
                return f"({value} LIKE '{self._pick(['a%', '%b', '%long%', '_'])}')"
            case 9 if type_ != DATE:
                return f"({self._pick(['1.5', '2.0', '1e0'])} {self._pick(_COMPARISONS)} {value})"
            case 10 | 11 | 12:
                return f"({value} {self._pick(_COMPARISONS)} {self._constant(type_)})"
        return f"({value} {self._pick(_COMPARISONS)} {self._value(type_, scope, 0)})"

    def _subquery_condition(self, scope: Scope, depth: int) -> str:
        type_ = self._pick(_TYPES)
        value, negation = self._leaf(type_, scope), self._pick(["", "NOT "])
        if self._chance(0.25):
            return f"({value} {self._pick(_COMPARISONS)} {self._scalar(type_, scope, depth)})"
        query = self._query([type_], scope.nested() if self._chance(0.75) else [], depth - 1)
        quantified = f"{self._pick(_COMPARISONS[:7])} {self._pick(['ANY', 'ALL'])}"
        tests = [f"{negation}EXISTS", f"{value} {negation}IN"] * 2 + [f"{value} {quantified}"]
        return f"({self._pick(tests)} ({query}))"

    def _scalar(self, type_: str, scope: Scope, depth: int) -> str:
        outer = scope.nested() if self._chance(0.8) else []
        if self._chance(0.7):
            return f"({self._grouped([type_], outer, depth - 1, 0)})"
        return f"({self._body([type_], outer, depth - 1)} {self._order([type_])} LIMIT 1)"

    def _value(self, type_: str, scope: Scope, depth: int) -> str:
        if depth > 0 and self._tables_left > 0 and self._chance(0.15):
            return self._scalar(type_, scope, depth)
        first, second = self._leaf(type_, scope), self._leaf(type_, scope)
        match self._random.randrange(14):
            case 0:
                return f"CASE WHEN {self._condition(scope, depth)} THEN {first} ELSE {second} END"
            case 1:
                return f"coalesce({first}, {second})"
            case 2 if type_ in (INTEGER, DOUBLE):
                return f"({first} {self._pick('+-')} {second})"
            case 2 if type_ == TEXT:
                return f"({first} || {second})"
            case 3 if type_ == INTEGER:
                return f"CAST({self._condition(scope, depth)} AS INTEGER)"
        return first

    def _leaf(self, type_: str, scope: Scope) -> str:
        visible = scope.outer if self._chance(0.12) and scope.outer else scope.own
        columns = [column.sql for column in visible if column.type == type_]
        return self._pick(columns) if columns and self._chance(0.92) else self._constant(type_)

    def _constant(self, type_: str) -> str:
        if self._chance(0.02):
            return f"CAST(NULL AS {type_})"
        number = self._random.randrange(6)
        return {
            INTEGER: f"{number}",
            TEXT: f"'{_WORDS[number]}'",
            DECIMAL: f"{number * 0.75:.2f}",
            DOUBLE: f"{number / 2}e0",
            DATE: f"DATE '{date(2020, 2, 27) + timedelta(number)}'",
        }[type_]


def _outputs(types: list[str]) -> list[Value]:
    return [Value(f"x{place}", type_) for place, type_ in enumerate(types)]


def _named(items: list[str]) -> str:
    return ", ".join(f"{item} AS x{place}" for place, item in enumerate(items))
