"""What the catalog records about tables, their parts, and all else that has a name.

Invariant: storage evaluates no SQL. A key or an index is always on stored columns; where the user
wrote an expression, a hidden column stores its values. Columns go by ids, which a table never
uses twice, so renaming or dropping one touches no part.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from olap.records import record
from olap.types import Type


class Sql(NamedTuple):
    """Text that is parsed and bound anew wherever it is used."""

    text: str
    dialect: str = "duckdb"
    # Given where stored rows depend on the text, so that it means the same to every connection.
    time_zone: str = ""
    schema: str = ""  # of the names that have none


class Codec(NamedTuple):
    """The general compression on top of a block's own encoding."""

    name: str  # NONE, LZ4 or ZSTD
    level: int = 0  # of ZSTD; 0 for the default


class Role(StrEnum):
    """What a column's `default` is for. Only an ordinary column is listed by `*`."""

    ORDINARY = "DEFAULT"
    MATERIALIZED = "MATERIALIZED"  # always its value, computed at the insert
    ALIAS = "ALIAS"  # always its value, computed at each read
    EPHEMERAL = "EPHEMERAL"  # an insert may give it, for other defaults to read


@record
class ColumnSchema:
    id: int
    name: str
    type: Type
    not_null: bool = False
    default: Sql | None = None
    codec: Codec | None = None
    computed: Sql | None = None  # of a hidden column: its expression over the visible ones
    generated: Sql | None = None  # of a visible column that is computed at each write
    comment: str | None = None
    role: Role = Role.ORDINARY
    # The type as ClickHouse spells it, if it was declared in that dialect. Such a column takes
    # its type's default where it is given nothing, or a NULL that it cannot hold.
    declared_type: str = ""
    encodings: tuple[str, ...] = ()  # asked for by CODEC, in order: Delta, DoubleDelta, Gorilla...
    simple_aggregate: str = ""  # the function of a SimpleAggregateFunction
    ttl: Sql | None = None  # the time from which on its value may be reset to its default

    @property
    def is_stored(self) -> bool:
        return self.role in (Role.ORDINARY, Role.MATERIALIZED)

    @property
    def reads_row(self) -> bool:
        """Whether the names in its default are those of columns. DuckDB's DEFAULT has none."""
        is_standard = (
            self.role is Role.ORDINARY and self.default and self.default.dialect == "duckdb"
        )
        return self.default is not None and not is_standard


class Engine(StrEnum):
    PLAIN = "MergeTree"
    REPLACING = "ReplacingMergeTree"
    SUMMING = "SummingMergeTree"
    AGGREGATING = "AggregatingMergeTree"
    COLLAPSING = "CollapsingMergeTree"
    VERSIONED_COLLAPSING = "VersionedCollapsingMergeTree"
    NULL = "Null"  # it feeds its views, and never has a part
    DISTRIBUTED = "Distributed"  # nor has this: its rows lie on a cluster's shards


RANDOM_KEY = Sql("rand()")


class Sharding(NamedTuple):
    """Where the rows of a Distributed table lie."""

    schema: str  # with `table`, the name of each shard's own table
    table: str
    key: Sql | None  # an integer over the row, or `RANDOM_KEY`
    homes: tuple[str, ...]  # for each shard, the id of a node that it had at the start


class Replication(NamedTuple):
    """Both texts may hold `{shard}` and `{replica}`, which each node reads as its own."""

    path: str  # in ZooKeeper
    replica: str


class Condition(NamedTuple):
    """A CHECK or an ASSUME."""

    sql: Sql
    name: str = ""
    is_checked: bool = True  # at each write
    holds: bool = True  # of every row: no older one breaks it, nor any other one an ASSUME


class TtlRule(NamedTuple):
    """Rows that have expired and meet `where` are deleted, or with `group_by` rolled up."""

    expiry: Sql  # a DATE or TIMESTAMP
    where: Sql | None = None
    group_by: tuple[int, ...] = ()  # a beginning of the table's `order_by`
    assignments: tuple[tuple[int, Sql], ...] = ()  # a column, and its aggregate over a group


@record
class SkipIndex:
    id: int  # from the same series as the columns'
    name: str
    column: int
    kind: str  # minmax, set or bloom_filter
    parameter: float | None = None  # a set's most values; a Bloom filter's false positive rate
    granularity: int = 1  # granules to an entry
    unique: bool = False  # the columns of the indexes of this name are one of the unique keys
    declared_kind: str = ""  # as it was written in ClickHouse's dialect


@record
class TableSchema:
    columns: tuple[ColumnSchema, ...]  # the visible ones, then the hidden ones
    next_id: int
    engine: Engine = Engine.PLAIN
    # Replacing's version and deletion flag; the columns that Summing sums; the sign and version
    # of the collapsing engines. That version is also in `order_by`.
    engine_columns: tuple[int, ...] = ()
    partition_by: tuple[int, ...] = ()
    order_by: tuple[int, ...] = ()  # ascending, NULLs last
    primary_key_length: int = 0  # the sparse index covers so many columns of `order_by`
    unique_keys: tuple[tuple[int, ...], ...] = ()
    checks: tuple[Condition, ...] = ()
    ttl_rules: tuple[TtlRule, ...] = ()
    indexes: tuple[SkipIndex, ...] = ()
    settings: tuple[tuple[str, int], ...] = ()  # of TABLE_SETTINGS, those that were given
    primary_key: tuple[int, ...] = ()  # the one of `unique_keys` that is the PRIMARY KEY
    comment: str | None = None
    sample_by: tuple[int, ...] = ()  # at most one column of the primary key
    engine_alias: str = ""  # what a plain table was declared as, such as Memory
    unstored: tuple[ColumnSchema, ...] = ()  # the ALIAS and EPHEMERAL columns
    listing: tuple[int, ...] = ()  # if there are any, their order among the visible ones
    sharding: Sharding | None = None
    replication: Replication | None = None

    @property
    def declared_columns(self) -> list[ColumnSchema]:
        """The visible and the unstored ones, in the order of their definition."""
        columns = [column for column in (*self.columns, *self.unstored) if not column.computed]
        return sorted(columns, key=lambda c: self.listing.index(c.id)) if self.listing else columns

    @property
    def engine_name(self) -> str:
        return self.engine_alias or "Replicated" * bool(self.replication) + self.engine.value

    def column(self, id_: int) -> ColumnSchema:
        return next(column for column in self.columns if column.id == id_)

    def setting(self, name: str) -> int:
        return dict(self.settings).get(name, TABLE_SETTINGS[name])


LARGEST_GRANULE = 1 << 20

# What SETTINGS takes, with the defaults.
TABLE_SETTINGS = {
    "index_granularity": 8192,
    "index_granularity_bytes": 10 << 20,  # wide rows get granules of fewer rows
    "min_bytes_for_wide_part": 10 << 20,
    "enable_vertical_merge_algorithm": 1,
    "vertical_merge_algorithm_min_rows_to_activate": 131_072,
    "vertical_merge_algorithm_min_columns_to_activate": 11,
}


class Layout(StrEnum):
    WIDE = "Wide"  # a file for each column, and one for the index
    COMPACT = "Compact"  # one file
    INLINE = "Inline"  # that file's bytes, in the catalog


@dataclass(frozen=True, slots=True, weakref_slot=True)
class PartData:
    """The bytes of a part, which never change."""

    id: str  # 32 random hexadecimal digits, from which alone paths are made
    layout: Layout
    rows: int
    size: int  # bytes in all
    files: tuple[str, ...]  # names of letters and digits
    # Where the index lies in the last of `files`. It has the checksums of all the rest.
    index_offset: int
    index_size: int
    index_checksum: str
    inline: bytes = b""


@record
class PartEntry:
    """A part's place in its table.

    Each inserted part gets its table's next block number when it commits. A merged part spans the
    numbers of its sources, so replicas that agree on the order of inserts agree on every name.
    """

    data: PartData
    partition: str = ""  # the values of the partition key as text, equal only if they are
    first_block: int = 0
    last_block: int = 0
    level: int = 0  # how many merges deep
    deleted: bytes = b""  # a roaring bitmap of row numbers, in its portable form
    deleted_count: int = 0
    detached: bool = False  # kept, but neither read nor merged


class _WeaklyReferable:
    __slots__ = ("__weakref__",)


@record
class TableEntry(_WeaklyReferable):
    id: str  # 32 random hexadecimal digits; it survives a rename
    name: str
    schema: TableSchema
    parts: tuple[PartEntry, ...] = ()  # by `first_block`, which is the order of insertion


@record
class ViewEntry:
    name: str
    query: Sql
    column_names: tuple[str, ...] = ()
    comment: str | None = None


@record
class MaterializedViewEntry:
    """Adds the result of `query`, over the rows inserted into one table, to another."""

    name: str
    query: Sql
    source: str  # table ids
    target: str
    owns_target: bool  # the target has no name of its own, and is dropped with the view


@record
class SchemaEntry:
    name: str


@record
class TypeEntry:
    """A name for a type. A column takes the type itself, and so does not depend on the name."""

    name: str
    type: Type


@record
class MacroEntry:
    name: str
    overloads: Sql  # `(a) AS a + 1, (a, b) AS a + b`


@record
class SequenceEntry:
    id: str  # 32 random hexadecimal digits
    name: str
    start: int
    increment: int
    least: int
    greatest: int
    cycles: bool
    # How many values have been handed out. Drawing more does not make it another sequence.
    drawn: int = field(default=0, compare=False)


Relation: TypeAlias = TableEntry | ViewEntry | MaterializedViewEntry
# A name is a path, such as `shop.sales` or `type:mood`, which no two entries share in any case.
Entry: TypeAlias = Relation | SchemaEntry | TypeEntry | MacroEntry | SequenceEntry
