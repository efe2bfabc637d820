"""Turn columns of texts into values, as the dialect's CAST reads them."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from olap import types
from olap.errors import DataError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import bitmap_of
from olap.formats.native.columns import WireType
from olap.functions.clickhouse.casting import converted, converted_or_null
from olap.functions.nullability import default_of
from olap.functions.resolution import call
from olap.plan.expressions import Coalesce, Expression
from olap.server.http.formats.computing import Misfit, conversion, locating
from olap.server.http.formats.interface import Options
from olap.server.http.formats.splitting import Form, Presence, Shape, Texts
from olap.types import BLOB, VARCHAR, Kind, Type

Reading = Callable[[Texts], pa.Array]  # raises Misfit


def shape_of(wire: WireType, tuples: Form = Form.TUPLE) -> Shape:
    wire = wire.bare
    if wire.name == "Tuple":
        names = [name for name, _ in wire.type.fields if name]
        return Shape(tuples, [shape_of(each, tuples) for each in wire.members], names)
    members = [shape_of(each) for each in wire.members]
    if wire.name == "Map":
        return Shape(Form.MAP, [Shape(Form.TUPLE, members)])
    if members:
        return Shape(Form.LIST, members)
    return Shape(Form.STRING if wire.type.kind in (Kind.VARCHAR, Kind.BLOB) else Form.SCALAR)


def reading_of(wire: WireType, options: Options, *, keeps_nulls: bool = False) -> Reading:
    """Where the type has no NULL, a missing value becomes its default, unless `keeps_nulls`."""
    keeps_nulls |= wire.is_nullable
    wire = wire.bare
    members = [reading_of(each, options) for each in wire.members]
    if not members:
        return _flat(wire.type, options, keeps_nulls)
    if wire.name == "Tuple":
        return partial(_rows, wire.type, members, keeps_nulls)
    if wire.name == "Array":
        return partial(_lists, wire.type, members[0], keeps_nulls)
    entries = types.list_of(wire.type.element)
    read = partial(_lists, entries, partial(_rows, entries.element, members, False), keeps_nulls)
    as_maps = conversion(entries, partial(call, "map_from_entries"), options)
    return lambda texts: as_maps(read(texts))


def _flat(type_: Type, options: Options, keeps_nulls: bool) -> Reading:
    def bind(text: Expression) -> Expression:
        value = converted(text, type_)
        if type_.kind is Kind.ENUM:  # by its label, or else by its number
            number = converted_or_null(text, types.SMALLINT)
            value = Coalesce(
                (converted_or_null(text, type_), converted_or_null(number, type_), value), type_
            )
        return value if keeps_nulls else Coalesce((value, default_of(type_, frozenset())), type_)

    source = BLOB if type_ == BLOB else VARCHAR
    convert = conversion(source, bind, options)

    def read(texts: Texts) -> pa.Array:
        buffers = [_validity(texts, True), pa.py_buffer(texts.offsets), pa.py_buffer(texts.data)]
        values = pa.Array.from_buffers(arrow_type(source), len(texts.presence), buffers)
        if source == VARCHAR:
            _require_utf8(values)
        return (
            values
            if type_ == source and (keeps_nulls or not values.null_count)
            else convert(values)
        )

    return read


@locating
def _require_utf8(texts: pa.Array) -> pa.Array:
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        raise DataError("the text is not UTF-8") from None
    return texts


def _rows(type_: Type, fields: list[Reading], keeps_nulls: bool, texts: Texts) -> pa.Array:
    children = [read(each) for read, each in zip(fields, texts.children, strict=True)]
    buffers = [_validity(texts, keeps_nulls)]
    return pa.Array.from_buffers(arrow_type(type_), len(texts.presence), buffers, children=children)


def _lists(type_: Type, element: Reading, keeps_nulls: bool, texts: Texts) -> pa.Array:
    try:
        children = [element(texts.children[0])]
    except Misfit as misfit:
        row = int(np.searchsorted(texts.offsets, misfit.place, side="right")) - 1
        raise Misfit(row, misfit.complaint) from None
    buffers = [_validity(texts, keeps_nulls), pa.py_buffer(texts.offsets)]
    return pa.Array.from_buffers(arrow_type(type_), len(texts.presence), buffers, children=children)


def _validity(texts: Texts, keeps_nulls: bool) -> pa.Buffer | None:
    is_given = texts.presence == Presence.GIVEN
    return bitmap_of(is_given) if keeps_nulls and not is_given.all() else None
