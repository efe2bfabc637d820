"""The syntax tree of queries and expressions.

Invariant: a node records what was written and nothing that needs a catalog. Names keep their
case. Two nodes are equal if they say the same, wherever they stand in the text.
"""

from __future__ import annotations

from dataclasses import field
from enum import StrEnum
from typing import Any, TypeAlias

from olap.dialects import Dialect
from olap.records import record

Span: TypeAlias = tuple[int, int]  # `source[start:end]`


@record
class Node:
    span: Span = field(compare=False, repr=False)


@record
class TypeName(Node):
    """`DECIMAL(9, 2)` has modifiers. Nested types have members: `INT[]` is a LIST of one."""

    name: str
    modifiers: tuple[int, ...] = ()
    members: tuple[tuple[str, TypeName], ...] = ()
    labels: tuple[str, ...] = ()  # of `ENUM('a', 'b')`
    qualifier: tuple[str, ...] = ()  # the schema of a user's type


@record
class Number(Node):
    text: str  # as written, with any minus sign


@record
class Constant(Node):
    value: str | bytes | bool | None


@record
class Parameter(Node):
    key: str  # "1" for `$1` and for the first `?`; a name in lower case


@record
class Name(Node):
    """Dotted words. The binder decides which are the table, the column and its fields."""

    parts: tuple[str, ...]


@record
class Position(Node):
    """`#2`, the second column of the FROM clause."""

    number: int


@record
class Star(Node):
    qualifier: tuple[str, ...] = ()
    exclude: tuple[Name, ...] = ()
    replace: tuple[tuple[Name, Expression], ...] = ()
    rename: tuple[tuple[Name, str], ...] = ()


@record
class Columns(Node):
    """`COLUMNS(...)`: the expression around it is repeated for each column that it chooses.

    It chooses among those of `star` by a regular expression, a list of names, or a lambda.
    """

    star: Star
    selector: Expression | None = None


@record
class Unpack(Node):
    """`UNPACK(f(COLUMNS(*)))` or `*COLUMNS(*)`: one argument for each of the columns."""

    value: Expression


@record
class Resolved(Node):
    """Never parsed. The binder puts it in the place of a name whose meaning must not change."""

    name: str
    meaning: Any


@record
class Blank(Node):
    """Never parsed. It stands for a condition on one column, which each run of a plan fills in."""

    number: int
    subject: Name


@record
class InDialect(Node):
    """Never parsed. The binder puts it around the parts of a macro that mixes two dialects."""

    dialect: Dialect
    value: Expression


@record
class Named(Node):
    """`(a * 2 AS b)` inside an expression, or the same after WITH."""

    value: Expression
    name: str


@record
class Lambda(Node):
    parameters: tuple[str, ...]
    body: Expression


@record
class Operator(Node):
    """A prefix, infix or postfix operator: a symbol, or keywords such as `IS NOT NULL`."""

    symbol: str
    operands: tuple[Expression, ...]


@record
class Logical(Node):
    word: str  # AND or OR
    operands: tuple[Expression, ...]


@record
class Between(Node):
    value: Expression
    low: Expression
    high: Expression


@record
class InList(Node):
    value: Expression
    items: tuple[Expression, ...]


@record
class InValue(Node):
    """ClickHouse's `x IN y`, where `y` may be a table, an array, a tuple or a single value."""

    value: Expression
    container: Expression
    is_global: bool = False  # GLOBAL: on a cluster, each shard gets all of a table's rows


@record
class Case(Node):
    subject: Expression | None
    branches: tuple[tuple[Expression, Expression], ...]
    otherwise: Expression | None


@record
class Cast(Node):
    """Also a typed literal, such as `DATE '2020-01-01'`."""

    value: Expression
    type: TypeName
    lenient: bool = False


@record
class Interval(Node):
    amount: Expression
    unit: str  # plural and in lower case


@record
class NamedArgument(Node):
    name: str
    value: Expression


@record
class FrameBound:
    edge: str  # as written, without the distance
    distance: Expression | None = None


@record
class Frame:
    unit: str
    start: FrameBound
    end: FrameBound
    exclusion: str = "NO OTHERS"


@record
class Window(Node):
    base: str | None = None  # the named window that this one adds to
    partition_by: tuple[Expression, ...] = ()
    order_by: tuple[Ordering, ...] = ()
    frame: Frame | None = None
    is_bare_name: bool = False  # `OVER w` takes the frame of `w`, which `OVER (w)` may not


@record
class Call(Node):
    """A function or aggregate. List, struct and map literals, EXTRACT and the like are calls."""

    name: str  # in lower case
    arguments: tuple[Expression, ...]
    distinct: bool = False
    filter: Expression | None = None
    qualifier: tuple[str, ...] = ()  # of `a.b.f(x)`: a schema, or else the first argument
    order_by: tuple[Ordering, ...] = ()
    over: Window | None = None
    ignores_nulls: bool | None = None  # False for RESPECT NULLS
    parameters: tuple[Expression, ...] | None = None  # the 0.5 of `quantile(0.5)(x)`


@record
class Subscript(Node):
    value: Expression
    index: Expression


@record
class Slice(Node):
    value: Expression
    first: Expression | None
    last: Expression | None
    step: Expression | None = None


@record
class FieldAccess(Node):
    value: Expression
    name: str


@record
class Subquery(Node):
    query: Query


@record
class ListSubquery(Node):
    """`ARRAY(query)`"""

    query: Query


@record
class Exists(Node):
    query: Query


@record
class AnyComparison(Node):
    """`value < ANY (query)`. IN is `= ANY`, and `< ALL` is `NOT (>= ANY)`."""

    value: Expression
    symbol: str
    query: Query
    is_global: bool = False  # GLOBAL: on a cluster, each shard gets all of the query's rows


Expression: TypeAlias = (
    Number
    | Constant
    | Parameter
    | Name
    | Position
    | Star
    | Columns
    | Unpack
    | Resolved
    | Blank
    | InDialect
    | Named
    | Lambda
    | Operator
    | Logical
    | Between
    | InList
    | InValue
    | Case
    | Cast
    | Interval
    | NamedArgument
    | Call
    | Subscript
    | Slice
    | FieldAccess
    | Subquery
    | ListSubquery
    | Exists
    | AnyComparison
)


@record
class NamedTable(Node):
    """A table, view or CTE, or the path of a file."""

    parts: tuple[str, ...]
    final: bool = False  # as it would be after all merges


@record
class TableFunction(Node):
    name: str  # in lower case
    arguments: tuple[Expression, ...]
    qualifier: tuple[str, ...] = ()
    with_ordinality: bool = False


@record
class DerivedTable(Node):
    query: Query


@record
class Aliased(Node):
    source: Source
    name: str
    column_names: tuple[str, ...] = ()


class JoinType(StrEnum):
    INNER = "INNER"  # also CROSS JOIN and the comma, which have no condition
    LEFT = "LEFT"
    RIGHT = "RIGHT"
    FULL = "FULL"
    SEMI = "SEMI"
    ANTI = "ANTI"
    POSITIONAL = "POSITIONAL"


class Strictness(StrEnum):
    """How many matches ClickHouse's joins keep. Unlike DuckDB's, they show both sides."""

    ALL = "ALL"
    ANY = "ANY"
    SEMI = "SEMI"
    ANTI = "ANTI"


@record
class ArrayJoin(Node):
    source: Source
    items: tuple[SelectItem, ...]
    keeps_empty: bool  # LEFT


@record
class Join(Node):
    type: JoinType
    left: Source
    right: Source
    condition: Expression | None = None
    using: tuple[Name, ...] = ()
    natural: bool = False
    asof: bool = False
    strictness: Strictness = Strictness.ALL
    is_global: bool = False  # GLOBAL: on a cluster, each shard gets all of the right side


@record
class Sample(Node):
    size: Expression
    is_percent: bool
    method: str | None = None  # in lower case
    seed: int | None = None


@record
class Sampled(Node):
    source: Source
    sample: Sample


@record
class PivotKey:
    """What a PIVOT turns into columns: the values that are listed, a query's, an ENUM's, or all."""

    parts: tuple[Expression, ...]
    choices: tuple[SelectItem, ...] = ()
    query: Query | None = None
    enum: Name | None = None


@record
class Pivot(Node):
    source: Source
    keys: tuple[PivotKey, ...]
    values: tuple[SelectItem, ...]
    group_by: tuple[Expression, ...] | None = None  # None for every column that is not read


@record
class Unpivot(Node):
    source: Source
    columns: tuple[SelectItem, ...]  # each gives a row. With several `values`, each is a tuple
    name: str
    values: tuple[str, ...]
    keeps_nulls: bool = False


@record
class Embedded(Node):
    """A statement in the place of a query: `FROM (DESCRIBE t)`, or a write in a WITH clause."""

    command: Node


Source: TypeAlias = (
    NamedTable
    | TableFunction
    | DerivedTable
    | Aliased
    | Join
    | ArrayJoin
    | Embedded
    | Sampled
    | Pivot
    | Unpivot
)


@record
class SelectItem:
    expression: Expression
    alias: str | None = None


@record
class Select(Node):
    items: tuple[SelectItem, ...]
    source: Source | None = None
    where: Expression | None = None
    group_by: tuple[Expression, ...] | None = None  # `GROUP BY ()` is the empty tuple
    group_by_all: bool = False
    having: Expression | None = None
    distinct: bool = False
    distinct_on: tuple[Expression, ...] = ()
    grouping_sets: tuple[tuple[int, ...], ...] = ()  # places in `group_by`, if there are several
    windows: tuple[tuple[str, Window], ...] = ()  # by names in lower case
    qualify: Expression | None = None
    sample: Sample | None = None
    with_totals: bool = False
    prewhere: Expression | None = None  # which is part of `where` too


@record
class Values(Node):
    rows: tuple[tuple[Expression, ...], ...]


@record
class SetOperation(Node):
    """A chain of one kind of UNION is flat; INTERSECT and EXCEPT have two operands."""

    word: str  # UNION, INTERSECT or EXCEPT
    all: bool
    operands: tuple[Query, ...]
    by_name: bool = False


@record
class Fill(Node):
    first: Expression | None
    stop: Expression | None
    step: Expression | None


@record
class LimitBy:
    keys: tuple[Expression, ...]
    count: Expression
    offset: Expression | None


@record
class TableFilter:
    table: str
    text: str  # which the spans of the condition point into
    condition: Expression


@record
class Ordering:
    expression: Expression  # a bare Star for ORDER BY ALL
    descending: bool | None = None
    nulls_first: bool | None = None
    fill: Fill | None = None


@record
class CommonTable(Node):
    name: str
    column_names: tuple[str, ...]
    query: Query
    recursive: bool = False  # under WITH RECURSIVE, so its name is visible in its own query
    materialized: bool | None = None
    using_key: tuple[SelectItem, ...] = ()


@record
class Query(Node):
    body: Select | Values | SetOperation | Query
    common_tables: tuple[CommonTable, ...] = ()
    order_by: tuple[Ordering, ...] = ()
    limit: Expression | None = None
    offset: Expression | None = None
    limit_is_percent: bool = False
    with_ties: bool = False
    limit_by: LimitBy | None = None
    interpolate: tuple[NamedArgument, ...] | None = None  # empty for every column but the keys
    named_values: tuple[Named, ...] = ()  # of WITH
    table_filters: tuple[TableFilter, ...] = ()  # the one of its SETTINGS that has an effect

    @property
    def fills(self) -> bool:
        return any(each.fill for each in self.order_by)
