"""What the planner knows of tables and functions: who can read or call them, and where rows lie."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

from olap.cluster.queries.fragments import DividedFiles, Inbox, Spread
from olap.cluster.queries.placement import Keying, Placed, Scheme, parameters
from olap.cluster.shard_facts import bound_key
from olap.cluster.sharded_table import ShardedTable
from olap.cluster.topology import shard_of
from olap.dialects import Dialect
from olap.errors import Error
from olap.execution import fold
from olap.formats.file_tables import FileTable
from olap.formats.path_columns import PathTable
from olap.functions import can_fail, is_volatile
from olap.functions.hosted import Hosted
from olap.functions.numeric import has_seed
from olap.functions.surroundings import speaking
from olap.optimizer.properties import equal_means_identical
from olap.plan.expressions import (
    Call,
    Cast,
    Column,
    Expression,
    Literal,
    Or,
    columns_in,
    substitute,
    walk,
)
from olap.plan.nodes import Filter, Join, Plan, Project, Recursion, Scan, SharedScan, Values, With
from olap.plan.table import Table
from olap.plan.traversal import expressions_of, passing_through, walk_plan
from olap.types import BIGINT, UBIGINT

_MOST_KEYS = 1000  # whose shards are worked out, one by one
_REPEATED_ROWS = 200_000  # of files. Each host reads so few sooner than it is sent them


def is_portable(table: Table) -> bool:
    """Whether it is files, which workers can read."""
    files = table.table if isinstance(table, PathTable) else table
    return isinstance(files, FileTable) and files.format.is_portable


def is_sharded(node: Plan) -> bool:
    return isinstance(node, Scan) and isinstance(node.table, ShardedTable)


def is_spread(node: Plan) -> bool:
    return is_sharded(node) or (isinstance(node, Scan) and is_portable(node.table))


def with_files_at_home(node: Plan) -> Plan:
    def kept(files: FileTable) -> FileTable:
        return replace(files, format=files.format._replace(is_portable=False))

    match node:
        case Scan(FileTable() as files):
            return replace(node, table=kept(files))
        case Scan(PathTable() as paths):
            return replace(node, table=replace(paths, table=kept(paths.table)))
    return node


def is_global(plan: Plan) -> bool:
    """Whether it reads sharded tables, and only under GLOBAL."""
    tables = list(sharded_tables(plan))
    return bool(tables) and all(table.is_global for table in tables)


def sharded_tables(plan: Plan) -> Iterator[ShardedTable]:
    for node in walk_plan(plan):
        if isinstance(node, Scan) and isinstance(node.table, ShardedTable):
            yield node.table


def stays_home(expression: Expression) -> bool:
    """Whether only the coordinator can compute it: a Python function, a sequence, a seeded draw."""
    for part in walk(expression):
        if isinstance(part, Literal) and isinstance(part.value, Hosted):
            return True
        if isinstance(part, Call):
            if part.name == "setseed" or (part.name == "random" and has_seed()):
                return True
            if part.function is not None and stays_home(part.function.body):
                return True
    return False


def needs_home(plan: Plan) -> bool:
    """For a fragment's plan: whether it has a table or a function of the coordinator's own."""
    return has_more_than(plan, (Inbox, DividedFiles, ShardedTable))


def has_more_than(plan: Plan, kinds: tuple[type, ...]) -> bool:
    """Than such tables, files that workers can read, and functions that they can call."""
    for node in walk_plan(plan):
        if isinstance(node, Scan) and not (
            isinstance(node.table, kinds) or is_portable(node.table)
        ):
            return True
        if any(map(stays_home, expressions_of(node))):
            return True
    return False


def is_cheap_to_repeat(plan: Plan) -> bool:
    """Whether each host had better compute it for itself, and would get the same rows."""
    rows = 0
    for node in walk_plan(plan):
        if not isinstance(node, Scan | Values | Filter | Project | Join):
            return False
        if any(is_volatile(each) or stays_home(each) for each in expressions_of(node)):
            return False
        if isinstance(node, Scan):
            if not is_portable(node.table):
                return False
            rows += node.table.estimate_rows()
    return rows <= _REPEATED_ROWS


def filter_apart(scan: Scan, is_apart: Callable[[Expression], bool]) -> Plan | None:
    """The scan with such filters above it, and those that they may keep from failing."""
    filters = scan.filters
    first = next((place for place, each in enumerate(filters) if is_apart(each)), None)
    if first is None:
        return None
    above = [f for f in filters[first:] if is_apart(f) or can_fail(f) or is_volatile(f)]
    below = [*filters[:first], *[each for each in filters[first:] if each not in above]]
    columns = tuple(dict.fromkeys([*scan.columns, *columns_in(*above)]))
    rows = Filter(Scan(scan.table, columns, scan.positions, tuple(below)), tuple(above))
    return Project(rows, passing_through(scan.columns))


def place_files(scan: Scan, readers: int) -> Placed:
    assert isinstance(scan.table, FileTable | PathTable)
    divided = Scan(DividedFiles(scan.table), scan.columns, scan.positions, scan.filters)
    return Placed(divided, Spread.over(readers))


def keyings_of(scan: Scan, table: ShardedTable) -> tuple[Keying, ...]:
    """If its rows are where its key says. There are none unless the scan reads all of the key."""
    if table.key_text is None or table.shard_count == 1:
        return ()
    every = [Column(*field) for field in table.fields]
    key = bound_key(table.key_text, table.fields, every)
    own = {every[position]: column for column, position in scan.positions.items()}
    read = columns_in(key)
    if not read or is_volatile(key) or stays_home(key):
        return ()
    if not all(each in own and equal_means_identical(each.type) for each in read):
        return ()
    keyings = [_keying(table, key, {each: own[each] for each in read})]
    if isinstance(key, Column) and key.type.is_integer and key.type not in (BIGINT, UBIGINT):
        # As a join with a wider column spells it. A remainder does not depend on the type.
        wide = Column(key.name, BIGINT)
        keyings.append(_keying(table, wide, {wide: Cast(own[key], BIGINT)}))
    return tuple(keyings)


def _keying(table: ShardedTable, key: Expression, values: dict[Column, Expression]) -> Keying:
    types = tuple([column.type for column in values])
    general = substitute(key, dict(zip(values, parameters(types), strict=True)))
    with speaking(Dialect.DUCKDB):
        slot = shard_of(general, table.shard_count)
    scheme = Scheme(table.shard_count, types, slot, is_total=not can_fail(key))
    return Keying(scheme, tuple([frozenset([value]) for value in values.values()]))


def shards_with_rows(scan: Scan, keying: Keying) -> Spread | None:
    """If the filters name a few values for each column of the key."""
    choices = []
    for (column,) in keying.keys:
        named = [found for each in scan.filters if (found := _values_of(column, each))]
        if not named:
            return None
        choices.append(min(named, key=len))
    if math.prod(map(len, choices)) > _MOST_KEYS:
        return None
    try:
        shards = {fold(keying.scheme.slot_of(keys)).value for keys in product(*choices)}
    except Error:
        return None
    return Spread(keying.scheme.width, frozenset(shards))


def _values_of(column: Expression, condition: Expression) -> list[Expression] | None:
    """Among which the column is, where the condition is true."""
    match condition:
        case Call("=" | "in", (subject, *items)) if subject == column:
            if all(isinstance(each, Literal) and each.type == column.type for each in items):
                return items
        case Or(parts):
            found = [_values_of(column, part) for part in parts]
            if all(found):
                return [value for values in found for value in values or ()]
    return None


def shard_by_shard(plan: Plan) -> Placed | None:
    """The plan over each shard's own rows alone, if it reads nothing else."""
    counts = {table.shard_count for table in sharded_tables(plan)}
    for node in walk_plan(plan):
        is_other_table = isinstance(node, Scan) and not is_sharded(node)
        if is_other_table or isinstance(node, With | SharedScan | Recursion):
            return None
    if len(counts) != 1 or needs_home(plan):
        return None
    return Placed(plan, Spread.over(counts.pop()))
