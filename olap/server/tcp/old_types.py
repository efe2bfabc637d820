"""Types for a client from before 2020, such as Debian's. A value that does not fit is an error."""

from olap import types
from olap.formats.native.columns import WireColumn, WireType
from olap.sql.type_spelling import named, type_spelling

_OLDER = {"Bool": "UInt8", "Date32": "Date"}


def for_old_client(column: WireColumn) -> WireColumn:
    """It takes the same arrays."""
    return WireColumn(column.name, _older(column.wire))


def _older(wire: WireType) -> WireType:
    if wire.name in _OLDER:
        return wire._replace(name=_OLDER[wire.name], spelling=_OLDER[wire.name])
    if wire.name == "DateTime64":
        zone = "UTC" if wire.spelling.endswith("'UTC')") else wire.type.zone
        return wire._replace(name="DateTime", spelling=type_spelling(types.date_time(0, zone)))
    if not wire.members:
        return wire
    members = tuple(map(_older, wire.members))
    names = [field.name for field in wire.type.fields] if wire.name == "Tuple" else ["", ""]
    inside = ", ".join(map(named, names, map(str, members)))
    # The bytes of a Map are those of such an Array.
    spelling = f"Array(Tuple({inside}))" if wire.name == "Map" else f"{wire.name}({inside})"
    return wire._replace(spelling=spelling, members=members)
