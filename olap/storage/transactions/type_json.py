"""The JSON form of a type in the catalog, under the same invariant as `catalog_json`."""

from typing import Any, TypeAlias

from olap.types import Field, Kind, Type

Json: TypeAlias = dict[str, Any]

_KIND_NAMES = {
    Kind.NULL: "null",
    Kind.BOOLEAN: "boolean",
    Kind.TINYINT: "int8",
    Kind.SMALLINT: "int16",
    Kind.INTEGER: "int32",
    Kind.BIGINT: "int64",
    Kind.HUGEINT: "int128",
    Kind.UTINYINT: "uint8",
    Kind.USMALLINT: "uint16",
    Kind.UINTEGER: "uint32",
    Kind.UBIGINT: "uint64",
    Kind.UHUGEINT: "uint128",
    Kind.FLOAT: "float32",
    Kind.DOUBLE: "float64",
    Kind.DECIMAL: "decimal",
    Kind.VARCHAR: "varchar",
    Kind.BLOB: "blob",
    Kind.DATE: "date",
    Kind.TIME: "time",
    Kind.TIME_NS: "time_ns",
    Kind.TIMETZ: "timetz",
    Kind.TIMESTAMP_S: "timestamp_s",
    Kind.TIMESTAMP_MS: "timestamp_ms",
    Kind.TIMESTAMP: "timestamp_us",
    Kind.TIMESTAMP_NS: "timestamp_ns",
    Kind.TIMESTAMPTZ: "timestamptz",
    Kind.TIMESTAMPTZ_NS: "timestamptz_ns",
    Kind.INTERVAL: "interval",
    Kind.UUID: "uuid",
    Kind.ENUM: "enum",
    Kind.LIST: "list",
    Kind.ARRAY: "array",
    Kind.STRUCT: "struct",
    Kind.MAP: "map",
    Kind.AGGREGATE_STATE: "aggregate_state",
}
_KINDS = {name: kind for kind, name in _KIND_NAMES.items()}


def type_to_json(type_: Type) -> Json:
    json: Json = {"kind": _KIND_NAMES[type_.kind]}
    if type_.kind is Kind.DECIMAL:
        json |= {"precision": type_.precision, "scale": type_.scale}
    if type_.kind is Kind.ENUM:
        json["labels"] = type_.labels
    for detail in ("precision", "size", "numbers", "zone"):
        if value := getattr(type_, detail):
            json[detail] = value
    if type_.fields:
        json["fields"] = [{"name": name, "type": type_to_json(of)} for name, of in type_.fields]
    if type_.kind is Kind.AGGREGATE_STATE:
        json["function"] = type_.function
        json["arguments"] = [type_to_json(argument) for argument in type_.arguments]
    return json


def type_from_json(json: Json) -> Type:
    return Type(
        kind=_KINDS[json["kind"]],
        precision=json.get("precision", 0),
        scale=json.get("scale", 0),
        fields=tuple(Field(f["name"], type_from_json(f["type"])) for f in json.get("fields", ())),
        function=json.get("function", ""),
        arguments=tuple(map(type_from_json, json.get("arguments", ()))),
        labels=tuple(json.get("labels", ())),
        size=json.get("size", 0),
        numbers=tuple(json.get("numbers", ())),
        zone=json.get("zone", ""),
    )
