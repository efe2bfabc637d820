"""The index join: a hash join whose few keys choose the granules that the left side's scan reads.

Whether the keys are few enough is decided when they are known, so no estimate can mislead it.
"""

from collections.abc import Mapping
from functools import partial

import pyarrow as pa

from olap._kernels.join_table import JoinTable
from olap.execution import packing
from olap.execution.flows import INDEX_JOIN, Context, Lookup, integer_source, scan_below
from olap.execution.joins.building import BuildSide
from olap.execution.joins.matching import DROPS_UNMATCHED_LEFT, Method, most_rows
from olap.formats.arrow_types import arrow_type
from olap.plan.expressions import Column
from olap.settings import JoinAlgorithm
from olap.storage.indexes.building import indexed_key, skip_indexes
from olap.storage.table import MergeTreeTable
from olap.types import Physical, Type

# With more keys than this share of the rows, sorting them costs more than it is likely to save.
_KEY_SHARE = 1 / 1024
_RISING_KEY_SHARE = 1 / 8192  # where only the ranges of granules tell, about a key for each
_FEW_KEYS = 64


def offer_lookup(context: Context, build: BuildSide) -> None:
    matching = build.matching
    if matching.join.kind not in DROPS_UNMATCHED_LEFT or not context.allows(INDEX_JOIN):
        return
    if context.settings.join_algorithm is not JoinAlgorithm.AUTO:
        return
    columns: list[Column] = []
    most = 0.0
    keys: dict[int, tuple[int, Type]] = {}
    for number, key in enumerate(matching.keys):
        found = scan_below(matching.join.left, integer_source(key.left) or key.left)
        if found is None or key.nulls_match or not _is_comparable(key.right.type, found[1].type):
            continue
        scan, column = found
        position = scan.positions[column]
        if isinstance(scan.table, MergeTreeTable) and (own := _most_keys(scan.table, position)):
            stored, keys[position], most = scan.table, (number, key.right.type), max(most, own)
            columns.append(column)
    if keys:
        context.lookups[scan] = Lookup(columns, partial(_narrow, stored, build.table, keys, most))
        if matching.method is Method.HASH and most_rows(matching.join.right) <= most:
            matching.method = Method.INDEX


def _is_comparable(key: Type, column: Type) -> bool:
    return packing.is_own_key(key) and (key == column or key.physical is not Physical.INT128)


def _most_keys(table: MergeTreeTable, position: int) -> float:
    """How many values of the column are worth looking up."""
    if position >= len(table.stored_columns):
        return 0
    schema = table.entry.schema
    ids = [each.id for each in indexed_key(schema)] + [each.column for each in skip_indexes(schema)]
    ids += [id_ for key in schema.unique_keys for id_ in key]
    if table.stored_columns[position].id in ids:
        return max(_FEW_KEYS, table.estimate_rows() * _KEY_SHARE)
    return table.estimate_rows() * _RISING_KEY_SHARE if table.rises_in(position) else 0


def _narrow(
    stored: MergeTreeTable, built: JoinTable, keys: Mapping[int, tuple[int, Type]], most: float
) -> MergeTreeTable:
    """`keys` has, by the stored column's position, the field and type of the join's key."""
    if not 0 < built.count <= most:
        return stored
    wanted = {}
    for position, (field, type_) in keys.items():
        values = pa.chunked_array([built.column(field, arrow_type(type_))])
        own = stored.fields[position].type
        # A key that is too wide for the column wraps, and at worst has a granule read in vain.
        wanted[position] = values if own == type_ else values.cast(arrow_type(own), safe=False)
    return stored.indexes.holding(wanted)
