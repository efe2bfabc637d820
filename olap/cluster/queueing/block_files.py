"""A block as a file: a checksum of the rest on one line, JSON on the next, and then its rows."""

import json
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from olap.cluster.blocks import Block
from olap.cluster.local_table import LocalTable
from olap.dialects import Dialect
from olap.errors import DataError
from olap.storage.transactions.type_json import type_from_json, type_to_json
from olap.types import Field

_FORMAT = 1


def encode(block: Block, origin: str) -> bytes:
    """`origin` is the name of the table that the rows were inserted into."""
    table = block.table
    head = {
        "format": _FORMAT,
        "origin": origin,
        "table": table.name,
        "shard": table.shard,
        "home": table.home,
        "fields": [(name, type_to_json(type_)) for name, type_ in table.fields],
        "token": block.token,
        "rows": block.rows,
        "materialized": block.materialized,
        "dialect": block.dialect.value,
        "time_zone": block.time_zone,
        "quorum": block.quorum,
        "quorum_timeout": block.quorum_timeout,
    }
    body = json.dumps(head).encode() + b"\n" + block.data
    return xxh3_64_hexdigest(body).encode() + b"\n" + body


def read_block(path: Path) -> Block:
    checksum, _, body = path.read_bytes().partition(b"\n")
    if checksum != xxh3_64_hexdigest(body).encode():
        raise DataError("the file is damaged")
    line, _, data = body.partition(b"\n")
    head: dict[str, Any] = json.loads(line)
    if head["format"] != _FORMAT:
        raise DataError("the file was written by a later release")
    fields = tuple([Field(name, type_from_json(type_)) for name, type_ in head["fields"]])
    return Block(
        LocalTable(head["table"], head["shard"], head["home"], fields),
        head["token"],
        data,
        head["rows"],
        tuple(head["materialized"]),
        Dialect(head["dialect"]),
        head["time_zone"],
        head["quorum"],
        head["quorum_timeout"],
    )


def read_origin(path: Path) -> str:
    """Empty if the file has been sent since, or is damaged."""
    try:
        with path.open("rb") as file:
            file.readline()
            return str(json.loads(file.readline())["origin"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return ""
