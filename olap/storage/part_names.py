"""The names by which statements and system tables know partitions and parts."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import xxhash

from olap.storage.schema import PartEntry

_NUMBER = re.compile(r"-?[0-9]{1,20}")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_MOMENT = re.compile(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}")
_TRUTHS = {"true": "1", "false": "0"}


def part_name(part: PartEntry) -> str:
    return f"{partition_id(part.partition)}_{part.first_block}_{part.last_block}_{part.level}"


def partition_id(partition: str) -> str:
    """As in ClickHouse, numbers, dates and times stand for themselves, and all else is hashed."""
    if not partition:
        return "all"
    values = list(map(_plain, partition.removeprefix("(").removesuffix(")").split(",")))
    return "-".join(values) if all(values) else xxhash.xxh3_128_hexdigest(partition.encode())


def _plain(value: str) -> str:
    """Empty if the value has no such form."""
    if _DATE.fullmatch(value):
        return value.replace("-", "")
    if _MOMENT.fullmatch(value):
        with suppress(ValueError):  # the label of an enum may look like one
            return str(int(datetime.fromisoformat(value).replace(tzinfo=UTC).timestamp()))
    return value if _NUMBER.fullmatch(value) else _TRUTHS.get(value, "")
