"""The names by which statements and system tables know partitions and parts."""

import re

import xxhash

from olap.storage.schema import PartEntry

_PLAIN_VALUE = re.compile(r"-?[0-9]{1,20}|[0-9]{4}-[0-9]{2}-[0-9]{2}|true|false")
_TRUTHS = {"true": "1", "false": "0"}


def part_name(part: PartEntry) -> str:
    return f"{partition_id(part.partition)}_{part.first_block}_{part.last_block}_{part.level}"


def partition_id(partition: str) -> str:
    """As in ClickHouse, numbers and dates stand for themselves, and anything else is hashed."""
    if not partition:
        return "all"
    values = partition.removeprefix("(").removesuffix(")").split(",")
    if not all(map(_PLAIN_VALUE.fullmatch, values)):
        return xxhash.xxh3_128_hexdigest(partition.encode())
    return "-".join(_TRUTHS.get(each) or each[0] + each[1:].replace("-", "") for each in values)
