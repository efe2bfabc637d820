"""When the offset of each time zone changes, from the `tzdata` package.

The system's own files are not read, so that every machine gives the same answers.
"""

from __future__ import annotations

import io
import struct
from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from olap.late import on_first_use

with on_first_use():
    from calendar import isleap, timegm, weekday
    from importlib import resources
    from zoneinfo import ZoneInfo

CYCLE_YEARS = 400  # after which the calendar repeats, weekdays and all

# The short names that ICU took over from Java. Each means a place, with its summer time.
_PLACES = """
ACT Australia/Darwin  AET Australia/Sydney  AGT America/Buenos_Aires  ART Africa/Cairo
AST America/Anchorage  BET America/Sao_Paulo  BST Asia/Dhaka  CAT Africa/Maputo
CNT America/St_Johns  CST America/Chicago  CTT Asia/Shanghai  EAT Africa/Addis_Ababa
ECT Europe/Paris  IET America/Indianapolis  IST Asia/Kolkata  JST Asia/Tokyo  MIT Pacific/Apia
NET Asia/Yerevan  NST Pacific/Auckland  PLT Asia/Karachi  PNT America/Phoenix
PRT America/Puerto_Rico  PST America/Los_Angeles  SST Pacific/Guadalcanal  VST Asia/Ho_Chi_Minh
"""
_SHORT_NAMES = dict(map(str.split, _PLACES.strip().replace("\n", "  ").split("  ")))
_HEADER = struct.Struct(">20x6l")
_PROBE_SECONDS = 28 * 86_400  # no yearly rule changes the offset twice in this time


class Rules(NamedTuple):
    changes: list[int]  # in seconds since 1970
    offsets: list[int]  # in seconds east: before the first change, and after each
    cycle_start: int  # from then on, the changes repeat every `CYCLE_YEARS`


@cache
def names() -> tuple[str, ...]:
    listed = resources.files("tzdata").joinpath("zones").read_text("ascii").split()
    return tuple(sorted([*listed, *_SHORT_NAMES], key=str.lower))


@cache
def tzinfo(name: str) -> ZoneInfo:
    """For one of `names`. It is made by name, which lets a datetime that holds it be pickled."""
    return ZoneInfo(_SHORT_NAMES.get(name, name))


def file_of(name: str) -> bytes:
    path = _SHORT_NAMES.get(name, name).split("/")
    return resources.files("tzdata").joinpath("zoneinfo", *path).read_bytes()


def rules(name: str) -> Rules:
    data = file_of(name)
    zone = ZoneInfo.from_file(io.BytesIO(data))
    changes = _listed_changes(data)
    if not changes:
        return Rules([], [_offset(zone, 0)], 0)

    # The file lists changes only until a yearly rule takes over.
    last_year = datetime.fromtimestamp(changes[-1], UTC).year
    changes += _changes_between(zone, changes[-1], _new_year(last_year + 1))
    by_kind_of_year: dict[tuple[int, bool], list[int]] = {}
    for year in range(last_year + 1, last_year + CYCLE_YEARS + 3):
        start, kind = _new_year(year), (weekday(year, 1, 1), isleap(year))
        if kind not in by_kind_of_year:
            found = _changes_between(zone, start, _new_year(year + 1))
            by_kind_of_year[kind] = [each - start for each in found]
        changes += [start + each for each in by_kind_of_year[kind]]
    offsets = [_offset(zone, each) for each in (changes[0] - 1, *changes)]
    return Rules(changes, offsets, _new_year(last_year + 2))


def _listed_changes(data: bytes) -> list[int]:
    """The 64-bit times of a TZif file (RFC 8536), which follow a block of 32-bit ones."""
    is_utc, is_standard, leaps, times, kinds, letters = _HEADER.unpack_from(data)
    second = _HEADER.size + 5 * times + 6 * kinds + letters + 8 * leaps + is_standard + is_utc
    count = _HEADER.unpack_from(data, second)[3]
    return list(struct.unpack_from(f">{count}q", data, second + _HEADER.size))


def _new_year(year: int) -> int:
    return timegm((year, 1, 1, 0, 0, 0))


def _offset(zone: ZoneInfo, second: int) -> int:
    local = datetime.fromtimestamp(0, UTC) + timedelta(seconds=second)
    return (local.astimezone(zone).utcoffset() or timedelta()) // timedelta(seconds=1)


def _changes_between(zone: ZoneInfo, start: int, stop: int) -> list[int]:
    """Those after `start`, up to and with `stop`."""
    probes = pairwise([*range(start, stop, _PROBE_SECONDS), stop])
    return [
        _first_change(zone, early, late)
        for early, late in probes
        if _offset(zone, early) != _offset(zone, late)
    ]


def _first_change(zone: ZoneInfo, early: int, late: int) -> int:
    before = _offset(zone, early)
    return early + bisect_left(range(early, late), True, key=lambda at: _offset(zone, at) != before)
