"""The tables of offsets agree with `zoneinfo`, at the changes and far from them."""

import io
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from olap._kernels.functions import zone_rules, zones

# With negative summer time, changes that follow the moon, the south's summer, and no changes.
UNUSUAL = ["Europe/Dublin", "Africa/Casablanca", "Asia/Gaza", "America/Santiago", "Etc/GMT+5"]


@pytest.mark.parametrize("name", [*UNUSUAL, *random.Random(0).sample(zone_rules.names(), 10)])
def test_offsets(name: str) -> None:
    generator = random.Random(name)
    seconds = [change + by for change in zone_rules.rules(name).changes for by in (-1, 0)]
    seconds += [generator.randrange(-6 * 10**10, 25 * 10**10) for _ in range(500)]
    zone = ZoneInfo.from_file(io.BytesIO(zone_rules.file_of(name)))
    epoch = datetime.fromtimestamp(0, UTC)
    expected = [(epoch + timedelta(seconds=at)).astimezone(zone).utcoffset() for at in seconds]
    assert [timedelta(seconds=zones.offset_in(name, at)) for at in seconds] == expected
