"""What a user's function returns, as an array of its declared type.

It is cast by the engine's own rules, under which what does not fit is an error. So is a fraction
for an integer, and a time of day for a date, which a CAST would drop.
"""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from olap import functions
from olap.api.numpy_columns import numpy_column
from olap.api.parameters import typed_values
from olap.binder.sources import scan
from olap.errors import DataError
from olap.execution import Budget, Execution
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import array_of
from olap.formats.frame import Frame
from olap.functions.rounding import can_round
from olap.plan.expressions import Column
from olap.plan.nodes import Project, Query
from olap.settings import Settings
from olap.statements.rows import values_query
from olap.types import Field, Kind, Type, list_of

_ALONE = Settings(threads=1, memory_limit=sys.maxsize)  # for one batch, inside a running query


def from_objects(values: Sequence[Any], result: Type) -> pa.Array:
    """Each class is cast on its own, so that no value depends on the others in its batch."""
    if result.contains(Kind.STRUCT):
        values = [_shaped(value, result) for value in values]
    if len(set(map(type, values)) - {type(None)}) <= 1:
        return _from_alike(values, result)
    rows: dict[type, list[int]] = defaultdict(list)
    for row, value in enumerate(values):
        rows[type(value)].append(row)
    parts = [_from_alike([values[row] for row in each], result) for each in rows.values()]
    order = np.argsort(np.concatenate(list(rows.values())))
    return pa.concat_arrays(parts).take(array_of(order, pa.int64()))


def from_batch(values: Any, result: Type) -> pa.Array:
    if isinstance(values, pa.Table | pa.RecordBatch) and values.num_columns == 1:
        values = values.column(0)
    if isinstance(values, list | tuple) or str(getattr(values, "dtype", "")) == "object":
        return from_objects(list(values), result)
    if isinstance(values, np.ndarray) and values.ndim and not _is_plain(values):
        column = numpy_column(values)
        frame = _frame(column.load("result", "the function"), column.type)
        return _cast(scan(frame), result)
    try:
        if not hasattr(values, "dtype") and not isinstance(values, pa.Array | pa.ChunkedArray):
            raise TypeError(f"a {type(values).__name__} is not an array")
        table = pa.table({"result": values})
    except (pa.ArrowException, TypeError) as error:
        raise DataError(f"it must return one array: {error}") from None
    if (result.is_float or result.is_integer) and table.schema.types == [arrow_type(result)]:
        return table.column(0).combine_chunks()
    return _cast(scan(Frame.from_arrow("result", table)), result)


def _is_plain(values: np.ndarray[Any, Any]) -> bool:
    """Whether it is numbers that Arrow takes as they are. A NaN among them stays NaN."""
    return values.ndim == 1 and values.dtype.kind in "iuf" and values.dtype.isnative


def _shaped(value: Any, type_: Type) -> Any:
    """With each STRUCT as a dict of exactly its fields."""
    if type_.kind is Kind.STRUCT and isinstance(value, tuple | Mapping):
        names = [name or f"element{n}" for n, (name, _) in enumerate(type_.fields, 1)]
        keys = [name.lower() for name in names]
        if isinstance(value, tuple):
            if len(value) != len(keys):
                raise DataError(f"a tuple of {len(value)} does not fit {type_}")
            value = dict(zip(keys, value, strict=True))
        given = {str(key).lower(): member for key, member in value.items()}
        if spare := given.keys() - keys:
            raise DataError(f'{type_} has no field "{min(spare)}"')
        members = zip(names, type_.fields, strict=True)
        return {name: _shaped(given.get(name.lower()), field.type) for name, field in members}
    if type_.kind is Kind.MAP and isinstance(value, Mapping):
        return {key: _shaped(item, type_.element.fields[1].type) for key, item in value.items()}
    if type_.kind in (Kind.LIST, Kind.ARRAY) and isinstance(value, list | tuple):
        return [_shaped(element, type_.element) for element in value]
    return value


def _from_alike(values: Sequence[object], result: Type) -> pa.Array:
    type_, physical = typed_values(values)
    query = values_query([Field("value", list_of(type_))], [(tuple(physical),)])
    return _cast(query, list_of(result)).flatten()


def _cast(query: Query, type_: Type) -> pa.Array:
    given = query.outputs[0]
    value = functions.explicit_cast(given, type_)
    computed = {Column("value", type_): value}
    if can_round(given.type, type_):
        back = functions.explicit_cast(value, given.type)
        differs = functions.bind_call("!=", [back, given])
        computed[Column("differs", differs.type)] = differs
    rows = Query(Project(query.plan, computed), tuple(computed), tuple(c.name for c in computed))
    values, *checks = Execution(rows, _ALONE, Budget(_ALONE.memory_limit)).to_table().columns
    if any(check.combine_chunks().true_count for check in checks):
        raise DataError(f"it returned a {_leaf(given.type)} that {_leaf(type_)} would round")
    return values.combine_chunks()


def _leaf(type_: Type) -> Type:
    return _leaf(type_.element) if type_.kind in (Kind.LIST, Kind.ARRAY) else type_


def _frame(values: pa.ChunkedArray, type_: Type) -> Frame:
    return Frame("result", (Field("result", type_),), len(values), lambda _: values)
