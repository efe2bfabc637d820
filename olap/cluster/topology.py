"""Which host has which shard, and which shard has which row. Shards are numbered from 0.

Invariant: no release changes `shard_of`, since stored rows lie where it put them.
"""

from collections.abc import Sequence

from olap.errors import NotSupportedError, Unavailable
from olap.functions import bind_call, cast_to
from olap.plan.expressions import Coalesce, Expression, Literal
from olap.records import record
from olap.types import INTEGER, Kind

MOST_SHARDS = 10_000


@record
class Host:
    """A node, at the address that its worker has now."""

    address: str
    id: str  # made with its folder
    shard: int
    shards: int  # how many its cluster has
    replica: str
    zookeeper: str  # empty if it has none

    def __str__(self) -> str:
        return f"{self.address} (shard {self.shard}, replica {self.replica})"


def shard_of(key: Expression, shards: int) -> Expression:
    """The remainder of an integer key, from 0 to `shards - 1` whatever its type and sign.

    A NULL goes to shard 0. It must be bound in the default dialect.
    """
    count = Literal(shards, INTEGER)
    divisor = cast_to(count, key.type) if key.type.kind is Kind.UBIGINT else count
    remainder = cast_to(bind_call("%", [key, divisor]), INTEGER)
    positive = bind_call("%", [bind_call("+", [remainder, count]), count])
    return Coalesce((positive, Literal(0, INTEGER)), INTEGER)


def replicas_of(hosts: Sequence[Host], shard: int) -> list[Host]:
    found = [host for host in hosts if host.shard == shard]
    if not found:
        raise Unavailable(f"shard {shard} has no live replica")
    return found


def sole_host(replicas: Sequence[Host], table: str) -> list[Host]:
    """For a table that is not replicated, of which two hosts would have different rows."""
    if len(replicas) > 1:
        raise NotSupportedError(
            f'shard {replicas[0].shard} has {len(replicas)} replicas, and "{table}" is not'
            " replicated. Make it a ReplicatedMergeTree"
        )
    return list(replicas)
