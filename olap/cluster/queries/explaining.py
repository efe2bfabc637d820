"""Fragments and their exchanges as text."""

from collections.abc import Sequence
from dataclasses import replace

from olap.cluster.queries.attempt import Attempt, home_fragments
from olap.cluster.queries.fragments import Fragment, Inbox, inboxes_of
from olap.cluster.queries.parcels import Address
from olap.cluster.queries.sources import sharded_tables
from olap.plan.nodes import Plan, Scan
from olap.plan.printing import format_expression, format_plan
from olap.plan.traversal import rewrite_upwards

_LABEL = "\0"  # starts the name of a table that is to be shown as an exchange


def describe(fragments: Sequence[Fragment], attempt: Attempt | None = None) -> str:
    """In the order in which they run. With the attempt that has run them, what each has done."""
    at_home, lines = home_fragments(fragments), []
    notes, total = _notes(attempt) if attempt else ({}, "")

    def labelled(node: Plan) -> Plan:
        if not (isinstance(node, Scan) and isinstance(inbox := node.table, Inbox)):
            return node
        how = "runtime filter" if inbox.is_filter else inbox.movement
        keys = " by " + ", ".join(map(format_expression, inbox.keys)) if inbox.keys else ""
        shown = replace(inbox)
        shown.name = f"{_LABEL}{how}{keys} from fragment {fragments.index(inbox.source) + 1}"
        shown.name += notes.get(inbox, "")
        return replace(node, table=shown)

    for number, fragment in enumerate(fragments):
        heading = f"Fragment {number + 1} on {_place(fragment, fragment in at_home)}"
        seconds = (
            [r.seconds for (n, _), r in attempt.reports.items() if n == number] if attempt else []
        )
        lines.append(heading + (f"  (at most {1000 * max(seconds):,.1f} ms)" if seconds else ""))
        text = format_plan(rewrite_upwards(fragment.plan, labelled))
        lines += ["  " + line for line in text.replace(f"Scan {_LABEL}", "Exchange ").split("\n")]
    return "\n".join([*lines, total] if total else lines)


def _place(fragment: Fragment, is_at_home: bool) -> str:
    if fragment.spread is None:
        return "the coordinator" if is_at_home else "one worker"
    width, count = fragment.spread.width, len(fragment.spread.slots)
    kind = "shard" if any(sharded_tables(fragment.plan)) else "worker"
    return f"{count}{f' of {width}' * (count < width)} {kind}{'s' * (width > 1)}"


def _notes(attempt: Attempt) -> tuple[dict[Inbox, str], str]:
    """A parcel that two inboxes read on one host has moved once, and counts for the first."""
    sizes = {a: size for report in attempt.reports.values() for a, size in report.sizes.items()}
    counted: set[tuple[Address, str]] = set()
    notes, all_rows, all_bytes = {}, 0, 0
    for fragment in attempt.fragments:
        for inbox in inboxes_of(fragment.plan):
            deliveries = attempt.deliveries[inbox]
            fresh = [each for each, moves in deliveries.items() if moves and each not in counted]
            counted.update(fresh)
            read = sum(sizes[address][0] for address, _ in deliveries)
            rows, size = (sum(sizes[address][part] for address, _ in fresh) for part in (0, 1))
            notes[inbox] = f" ({read:,} rows, {size:,} bytes moved)"
            all_rows, all_bytes = all_rows + rows, all_bytes + size
    return notes, f"Moved {all_rows:,} rows and {all_bytes:,} bytes"
