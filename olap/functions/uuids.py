"""The functions that make UUIDs and take them apart."""

import os
from datetime import UTC, datetime

from olap._kernels.functions import uuids
from olap._kernels.scalar import Kernel
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import Overload, Topic
from olap.functions.values import failure
from olap.plan.expressions import Call
from olap.types import TIMESTAMPTZ, UINTEGER, UUID

scalar = Topic("UUIDs")


def _drawn_by(kernel: Kernel) -> Overload:
    """Each query has seeds of its own, which neither a fork nor `setseed` can make repeat."""
    return Overload((), UUID, lambda _: Native(kernel, (), os.urandom(16)))


def _timestamp(bound: Call) -> Implementation:
    problem = failure("{} holds no time: its version is not 7", bound.arguments)
    return Native(uuids.timestamp, bound.arguments, failure=problem)


scalar(
    "uuid",
    aliases=["gen_random_uuid", "uuidv4", "generateUUIDv4"],
    overloads=[_drawn_by(uuids.version_4)],
    volatile=True,
    doc="A random UUID, of version 4. It is unique, but not fit to be a secret.",
    examples={"uuid() = uuid()": False},
)
scalar(
    "uuidv7",
    aliases=["generateUUIDv7"],
    overloads=[_drawn_by(uuids.version_7)],
    volatile=True,
    doc="A random UUID that starts with the present millisecond, so that later ones sort later.",
    examples={"uuid_extract_version(uuidv7())": 7},
)
scalar(
    "uuid_extract_version",
    overloads=[Overload((UUID,), UINTEGER, uuids.version)],
    doc="The version of the UUID.",
    examples={"uuid_extract_version('6ba7b810-9dad-11d1-80b4-00c04fd430c8')": 1},
)
scalar(
    "uuid_extract_timestamp",
    overloads=[Overload((UUID,), TIMESTAMPTZ, _timestamp)],
    doc="When a UUID of version 7 was made.",
    examples={
        "uuid_extract_timestamp('018cc251-f400-7000-8000-000000000000')": datetime(
            2024, 1, 1, tzinfo=UTC
        )
    },
)
