"""Make the schema of a table from its definition, and refuse one that could not be kept."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from olap import functions, types
from olap.binder.literals import bind_number
from olap.binder.writes import bind_column_type, bind_row_expression
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.formats.arguments import unknown
from olap.plan.expressions import Column, Expression, columns_in
from olap.sql import syntax
from olap.sql.syntax_tables import (
    Check,
    Choice,
    ColumnDefinition,
    IndexDefinition,
    TableDefinition,
    TableSetting,
    UniqueKey,
    Written,
)
from olap.statements.context import Context
from olap.statements.depth import with_room
from olap.statements.generated import in_computing_order
from olap.statements.stored_sql import as_written, bind_written, in_this_zone, reads_clock
from olap.storage.schema import (
    TABLE_SETTINGS,
    Codec,
    ColumnSchema,
    Engine,
    SkipIndex,
    Sql,
    TableSchema,
)
from olap.types import Field, Kind, Type

_ENGINES = {engine.lower(): engine for engine in Engine}
_OTHER_ENGINES = ("memory", "log", "tinylog", "stripelog", "null", "distributed", "file", "join")
_COMPRESSIONS = {"NONE": "NONE", "LZ4": "LZ4", "LZ4HC": "LZ4", "ZSTD": "ZSTD"}
# Every block gets the best of the engine's own encodings, so these ask for what happens anyway.
_ENCODINGS = frozenset(["DELTA", "DOUBLEDELTA", "GORILLA", "T64", "GCD", "FPC", "DEFAULT"])
_HIGHEST_ZSTD_LEVEL = 22
_LARGEST_GRANULE = 1 << 20
_MOMENTS = frozenset(
    [
        *(Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ),
        *(Kind.TIMESTAMP_S, Kind.TIMESTAMP_MS, Kind.TIMESTAMP_NS),
    ]
)


def define_table(
    context: Context, definition: TableDefinition, fields: Sequence[Field]
) -> TableSchema:
    """`fields` are the columns of a definition that lists none."""
    if definition.columns:
        columns = [define_column(context, each, id_) for id_, each in enumerate(definition.columns)]
    else:
        columns = [ColumnSchema(id_, f.name, storable(f.type)) for id_, f in enumerate(fields)]
    seen: set[str] = set()
    for column in columns:
        if column.name.lower() in seen:
            raise ProgrammingError(f'the table has two columns "{column.name}"')
        seen.add(column.name.lower())
    if all(column.generated for column in columns):
        raise ProgrammingError("a table needs a column that is not generated")
    for column in in_computing_order(columns):
        written = definition.columns[column.id].generated
        columns[column.id] = with_generated_type(column, written, columns, context.source)
    return _Definer(columns, context.source).schema(definition)


def define_column(context: Context, definition: ColumnDefinition, id_: int) -> ColumnSchema:
    """A generated column is not whole before `with_generated_type`."""
    source, type_ = context.source, types.NULL
    if definition.type:
        type_ = storable(bind_column_type(definition.type, source, context.environment))
    return ColumnSchema(
        id_,
        definition.name,
        type_,
        definition.not_null,
        define_default(context, definition.default, type_),
        _codec(definition.codecs, source),
        generated=in_this_zone(definition.generated.text) if definition.generated else None,
    )


def with_generated_type(
    column: ColumnSchema, written: Written | None, others: Sequence[ColumnSchema], source: str
) -> ColumnSchema:
    """The column with the type of its expression, unless it was given one."""
    if written is None:
        return column
    row = [Column(each.name, each.type) for each in others]
    bound = bind_written(written.expression, source, row)
    if functions.is_volatile(bound) or reads_clock(written.expression, source, row):
        raise _error("a generated column must follow from its row alone", written, source)
    type_ = storable(bound.type) if column.type == types.NULL else column.type
    _require_cast(bound, type_, written, source)
    return replace(column, type=type_)


def define_default(context: Context, default: Written | None, type_: Type) -> Sql | None:
    """It is bound anew by each writer, so it may use sequences, macros and the time zone."""
    if default is None:
        return None
    bind = partial(bind_row_expression, default.expression, context.source, [], context.environment)
    _require_cast(with_room(bind), type_, default, context.source)
    return as_written(default.text)


def define_check(check: Check, columns: Sequence[Column], source: str) -> Sql:
    bound = bind_written(check.condition.expression, source, columns)
    _require_cast(bound, types.BOOLEAN, check.condition, source)
    return in_this_zone(check.condition.text)


def define_key(written: Written, columns: Sequence[Column], source: str) -> Expression:
    bound = _of_the_row(written, columns, source)
    if _holds_state(bound.type):
        raise _error("an aggregate's state cannot be a key", written, source)
    return bound


def define_unique_key(
    key: UniqueKey, columns: Sequence[ColumnSchema], source: str
) -> tuple[int, ...]:
    by_name = {column.name.lower(): column for column in columns if not column.computed}
    ids = []
    for name in key.columns:
        column = by_name.get(name.parts[0].lower())
        if column is None:
            raise unknown("there is no column", name.parts[0], by_name).at(source, *name.span)
        if column.id in ids:
            raise _error("this key has one column twice", key, source)
        if _holds_state(column.type):
            raise _error("an aggregate's state cannot be a key", key, source)
        ids.append(column.id)
    return tuple(ids)


def define_index(
    definition: IndexDefinition, id_: int, column: ColumnSchema, source: str
) -> SkipIndex:
    if column.type.is_nested:
        error = NotSupportedError("an index on a LIST, STRUCT or MAP is not supported")
        raise error.at(source, *definition.key.span)
    if not 1 <= definition.granularity <= _LARGEST_GRANULE:
        raise _error(f"GRANULARITY is from 1 to {_LARGEST_GRANULE}", definition, source)
    kind, parameter = _index_kind(definition.kind, source)
    return SkipIndex(id_, definition.name, column.id, kind, parameter, definition.granularity)


def require_fitting_engine(schema: TableSchema) -> None:
    if schema.engine is not Engine.PLAIN and schema.unique_keys:
        raise ProgrammingError(
            f"a {schema.engine} takes rows of equal keys, so it cannot have a unique key."
            " Give its key in ORDER BY"
        )
    combines = schema.engine in (Engine.SUMMING, Engine.AGGREGATING)
    if combines and any(column.generated for column in schema.columns):
        raise ProgrammingError(
            f"a {schema.engine} combines rows, so it cannot have a generated column"
        )


def define_ttl(ttl: Written | None, columns: Sequence[Column], source: str) -> Sql | None:
    if ttl is None:
        return None
    try:
        require_ttl(_of_the_row(ttl, columns, source))
    except Error as error:
        raise error.at(source, *ttl.span) from None
    return in_this_zone(ttl.text)


def require_ttl(expression: Expression) -> None:
    if expression.type.kind not in _MOMENTS:
        raise ProgrammingError(
            f"a TTL must be a DATE or a TIMESTAMP, and this is {expression.type}"
        )


def storable(type_: Type) -> Type:
    """A column of bare NULLs could hold nothing else, so it becomes INTEGER."""
    if type_ == types.NULL:
        return types.INTEGER
    return type_._replace(fields=tuple(Field(name, storable(each)) for name, each in type_.fields))


def _require_cast(bound: Expression, type_: Type, written: Written, source: str) -> None:
    try:
        functions.cast_to(bound, type_)
    except Error as error:
        raise error.at(source, *written.span) from None


def _of_the_row(written: Written, columns: Sequence[Column], source: str) -> Expression:
    """An expression whose value follows from the row, as that of a key must."""
    bound = bind_written(written.expression, source, columns)
    varies = functions.is_volatile(bound) or reads_clock(written.expression, source, columns)
    if varies or not columns_in(bound):
        raise _error("this must be computed from the table's columns alone", written, source)
    return bound


def _error(message: str, node: syntax.Node, source: str) -> ProgrammingError:
    return ProgrammingError(message).at(source, *node.span)


def _parameter(choice: Choice, source: str) -> float | None:
    """The number in `ZSTD(3)` or `bloom_filter(0.01)`."""
    match choice.arguments:
        case ():
            return None
        case (syntax.Number(text=text),):
            number = bind_number(text)
            return float(number.value / 10**number.type.scale)
    raise _error(f"{choice.name} takes at most one argument, a number", choice, source)


def _codec(choices: Sequence[Choice], source: str) -> Codec | None:
    codec = None
    for choice in choices:
        name, level = choice.name.upper(), _parameter(choice, source) or 0.0
        if name in _ENCODINGS:
            continue
        if name not in _COMPRESSIONS:
            raise unknown("there is no codec", name, _COMPRESSIONS).at(source, *choice.span)
        if codec:
            raise _error("a column takes one of NONE, LZ4 and ZSTD", choice, source)
        if level not in range(_HIGHEST_ZSTD_LEVEL + 1):
            raise _error(f"a level is a whole number up to {_HIGHEST_ZSTD_LEVEL}", choice, source)
        codec = Codec(_COMPRESSIONS[name], int(level) if name == "ZSTD" else 0)
    return codec


def _index_kind(choice: Choice, source: str) -> tuple[str, float | None]:
    kind = choice.name.lower()
    if kind not in ("minmax", "set", "bloom_filter"):
        message = f"an index of type {kind} is not supported. Use minmax, set or bloom_filter"
        raise NotSupportedError(message).at(source, *choice.span)
    parameter = _parameter(choice, source)
    if parameter is None:
        return kind, None
    if kind == "minmax":
        raise _error("minmax takes no argument", choice, source)
    if kind == "set" and (parameter < 0 or not parameter.is_integer()):
        raise _error("set takes the most values to keep, or 0 for all", choice, source)
    if kind == "bloom_filter" and not 0 < parameter < 1:
        raise _error("bloom_filter takes a false positive rate between 0 and 1", choice, source)
    return kind, parameter


def _holds_state(type_: Type) -> bool:
    return type_.kind is Kind.AGGREGATE_STATE


class _Definer:
    """Gathers a table's columns: the given ones, then a hidden one for each computed key."""

    def __init__(self, columns: list[ColumnSchema], source: str) -> None:
        self._columns = columns  # each at the place of its id
        self._source = source
        self._visible = [Column(column.name, column.type) for column in columns]
        self._ids: dict[Expression, int] = {each: id_ for id_, each in enumerate(self._visible)}

    def schema(self, definition: TableDefinition) -> TableSchema:
        constraints = [each for column in definition.columns for each in column.constraints]
        constraints += definition.constraints
        given_keys = [each for each in constraints if isinstance(each, UniqueKey)]
        unique_keys = self._unique_keys(given_keys)
        partition_by = tuple(dict.fromkeys(map(self._partition_key, definition.partition_by)))
        order_by, primary_key_length = self._order(definition)
        engine = self._engine(definition.engine)
        engine_columns = self._engine_columns(engine, definition, {*partition_by, *order_by})
        indexed = [self._key(index.key) for index in definition.indexes]
        first_index = len(self._columns)
        checks = [each for each in constraints if isinstance(each, Check)]
        schema = TableSchema(
            tuple(self._columns),
            next_id=first_index + len(indexed),
            engine=engine,
            engine_columns=engine_columns,
            partition_by=partition_by,
            order_by=order_by,
            primary_key_length=primary_key_length,
            unique_keys=unique_keys,
            checks=tuple(define_check(check, self._visible, self._source) for check in checks),
            ttl=define_ttl(definition.ttl, self._visible, self._source),
            indexes=self._indexes(definition.indexes, indexed, first_index),
            settings=tuple(dict(map(self._setting, definition.settings)).items()),
            primary_key=unique_keys[0] if any(key.primary for key in given_keys) else (),
        )
        require_fitting_engine(schema)
        return schema

    def _error(self, message: str, node: syntax.Node) -> ProgrammingError:
        return _error(message, node, self._source)

    def _named(self, node: syntax.Expression) -> int:
        bound = bind_written(node, self._source, self._visible)
        if not isinstance(bound, Column):
            raise self._error("this must be the name of a column", node)
        return self._ids[bound]

    def _key(self, written: Written) -> int:
        bound = define_key(written, self._visible, self._source)
        if bound not in self._ids:
            id_ = self._ids[bound] = len(self._columns)
            sql = in_this_zone(written.text)
            self._columns.append(ColumnSchema(id_, written.text, bound.type, computed=sql))
        return self._ids[bound]

    def _partition_key(self, written: Written) -> int:
        id_ = self._key(written)
        type_ = self._columns[id_].type
        # A partition is known by its text, and equal values of these can have different texts.
        if type_.is_float or type_.is_nested or type_ == types.INTERVAL:
            raise self._error(f"a table cannot be partitioned by a value of {type_}", written)
        return id_

    def _order(self, definition: TableDefinition) -> tuple[tuple[int, ...], int]:
        primary = definition.primary_key
        order = (primary or ()) if definition.order_by is None else definition.order_by
        order_by = tuple(dict.fromkeys(map(self._key, order)))
        prefix = order_by if primary is None else tuple(dict.fromkeys(map(self._key, primary)))
        if primary and order_by[: len(prefix)] != prefix:
            raise self._error("ORDER BY must begin with the PRIMARY KEY", primary[0])
        return order_by, len(prefix)

    def _unique_keys(self, given: Sequence[UniqueKey]) -> tuple[tuple[int, ...], ...]:
        """The primary key comes first, and its columns become NOT NULL."""
        keys: list[tuple[int, ...]] = []
        for key in sorted(given, key=lambda each: not each.primary):
            ids = define_unique_key(key, self._columns, self._source)
            if key.primary and keys:
                raise self._error("a table has at most one PRIMARY KEY", key)
            for id_ in ids if key.primary else ():
                self._columns[id_] = replace(self._columns[id_], not_null=True)
            keys.append(ids)
        return tuple(dict.fromkeys(keys))

    def _engine(self, choice: Choice | None) -> Engine:
        if choice is None:
            return Engine.PLAIN
        name = choice.name.lower()
        if name in _ENGINES:
            return _ENGINES[name]
        error: Error = unknown("there is no engine", choice.name, Engine)
        if name.endswith("mergetree") or name in _OTHER_ENGINES:
            known = ", ".join(Engine)
            error = NotSupportedError(f"the engine {choice.name} is not supported. Use {known}")
        raise error.at(self._source, *choice.span)

    def _engine_columns(
        self, engine: Engine, definition: TableDefinition, keys: set[int]
    ) -> tuple[int, ...]:
        choice = definition.engine
        if choice is None:
            return ()
        if engine is not Engine.PLAIN and definition.order_by is definition.primary_key is None:
            raise self._error(f"a {engine} needs ORDER BY, to tell which rows are one", choice)
        names = choice.arguments
        match names:
            case (syntax.Call(name="row" | "tuple", arguments=listed),):
                names = listed
        ids = tuple(dict.fromkeys(map(self._named, names)))
        chosen = [self._columns[id_].type for id_ in ids]
        if engine is Engine.REPLACING:
            if len(ids) > 1 or not all(t.is_integer or t.kind in _MOMENTS for t in chosen):
                raise self._error("the version is one column: an integer, date or time", choice)
        elif engine is Engine.SUMMING:
            if keys.intersection(ids) or not all(type_.is_numeric for type_ in chosen):
                raise self._error("the columns to sum must be numbers outside the keys", choice)
        elif ids:
            raise self._error(f"{engine} takes no arguments", choice)
        return ids

    def _indexes(
        self, definitions: Sequence[IndexDefinition], columns: Sequence[int], first_id: int
    ) -> tuple[SkipIndex, ...]:
        indexes: dict[str, SkipIndex] = {}
        for definition, column in zip(definitions, columns, strict=True):
            if definition.name.lower() in indexes:
                raise self._error(f'the table has two indexes "{definition.name}"', definition)
            indexes[definition.name.lower()] = define_index(
                definition, first_id + len(indexes), self._columns[column], self._source
            )
        return tuple(indexes.values())

    def _setting(self, setting: TableSetting) -> tuple[str, int]:
        if setting.name not in TABLE_SETTINGS:
            error = unknown("there is no table setting", setting.name, TABLE_SETTINGS)
            raise error.at(self._source, *setting.span)
        if setting.name == "index_granularity" and not 1 <= setting.value <= _LARGEST_GRANULE:
            raise self._error(f"index_granularity is from 1 to {_LARGEST_GRANULE}", setting)
        return setting.name, setting.value
