"""Draw the first rows of a result as Pretty and PrettyCompact do, without colours.

Invariant: data stays text. It cannot move the cursor or recolour a terminal.
"""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from olap.formats.buffers import array_of, integers_of, strings_of
from olap.formats.native.columns import WireColumn
from olap.formats.text_lines import bytes_of
from olap.functions.clickhouse.printing import printed
from olap.functions.coercion import cast_to
from olap.functions.dates.units import word
from olap.functions.resolution import call
from olap.plan.expressions import Coalesce, Expression
from olap.server.http.formats.computing import Outputs, binding
from olap.server.http.formats.interface import Options, Result
from olap.types import SECOND_DIGITS, VARCHAR, Kind

_WIDEST_PADDING = 250
_WIDE = (
    r"[\x{1100}-\x{115F}\x{2E80}-\x{A4CF}\x{AC00}-\x{D7A3}\x{F900}-\x{FAFF}\x{FE30}-\x{FE6F}"
    r"\x{FF00}-\x{FF60}\x{FFE0}-\x{FFE6}\x{1F300}-\x{1FAFF}\x{20000}-\x{3FFFD}]"
)
_VISIBLE = ((r"\n", "↴"), (r"\t", "⇥"), (r"\p{Cc}", "\ufffd"))


def write_pretty(result: Result, file: BinaryIO, options: Options, *, is_compact: bool) -> None:
    with binding(options):
        outputs = Outputs(result.columns, VARCHAR)
        texts = list(map(_text, outputs.values, result.columns))

    def drawn(batches: Sequence[pa.RecordBatch]) -> str:
        cells = [
            pa.concat_arrays(
                [strings_of([column.name]), *(outputs.compute(text, b) for b in batches)]
            )
            for column, text in zip(result.columns, texts, strict=True)
        ]
        return _table(result.columns, cells, is_compact)

    shown, count = [], 0
    for batch in result.batches:
        if count < options.pretty_rows:
            shown.append(batch[: options.pretty_rows - count])
        count += batch.num_rows
    if count:
        file.write(drawn(shown).encode())
    if (totals := result.totals()) is not None:
        file.write(f"\nTotals:\n{drawn([totals])}".encode())
    if count > options.pretty_rows:
        file.write(f"\nShowed {options.pretty_rows} out of {count} rows.\n".encode())


def _text(value: Expression, column: WireColumn) -> Expression:
    text = printed(value)
    if column.type.contains(Kind.BLOB):  # which need not be UTF-8
        text = cast_to(call("encode", text), VARCHAR)
    return Coalesce((text, word("ᴺᵁᴸᴸ")), VARCHAR)


def _table(columns: Sequence[WireColumn], cells: list[pa.Array], is_compact: bool) -> str:
    """The first of each column's cells is its name."""
    fill = "─" if is_compact else " "
    padded = [
        _padded(texts, _is_right(column), fill)
        for column, texts in zip(columns, cells, strict=True)
    ]
    names, bodies, widths = zip(*padded, strict=True)
    count = len(cells[0]) - 1
    indent = " " * (len(str(count)) + 2)

    def rule(left: str, line: str, middle: str, right: str) -> str:
        return f"{indent}{left}{middle.join(line * (width + 2) for width in widths)}{right}\n"

    if is_compact:
        head, between = f"{indent}┌─{'─┬─'.join(names)}─┐\n", ""
    else:
        head = f"{rule(*'┏━┳┓')}{indent}┃ {' ┃ '.join(names)} ┃\n{rule(*'┡━╇┩')}"
        between = rule(*"├─┼┤")
    numbers = array_of(np.arange(1, count + 1), pa.int64()).cast(pa.string())
    inside = pc.binary_join_element_wise(*bodies, _scalar(" │ "))
    rows = _glued(
        _scalar(between),
        pc.utf8_lpad(numbers, len(indent) - 2),
        _scalar(". │ "),
        inside,
        _scalar(" │\n"),
    )
    return head + str(bytes_of(rows), "utf-8").removeprefix(between) + rule(*"└─┴┘")


def _padded(texts: pa.Array, is_right: bool, fill: str) -> tuple[str, pa.Array, int]:
    for pattern, sign in _VISIBLE:
        texts = pc.replace_substring_regex(texts, pattern, sign)
    widths = _widths(texts)
    width = min(int(widths.max()), _WIDEST_PADDING)
    missing = np.maximum(width - widths, 0)
    name, gap = texts[0].as_py(), fill * int(missing[0])
    gaps = pc.binary_repeat(_scalar(" "), array_of(missing[1:], pa.int64()))
    if is_right:
        return gap + name, _glued(gaps, texts[1:]), width
    return name + gap, _glued(texts[1:], gaps), width


def _widths(texts: pa.Array) -> NDArray[np.int64]:
    wide, marks = (
        integers_of(pc.count_substring_regex(texts, each)) for each in (_WIDE, r"\p{Mn}")
    )
    return integers_of(pc.utf8_length(texts)) + wide - marks


def _is_right(column: WireColumn) -> bool:
    type_ = column.type
    is_moment = type_.kind is Kind.DATE or type_.kind in SECOND_DIGITS
    return type_.is_numeric or is_moment or column.wire.bare.name == "UInt8"


def _glued(*parts: pa.Array | pa.Scalar) -> pa.Array:
    return pc.binary_join_element_wise(*parts, _scalar(""))


def _scalar(text: str) -> pa.Scalar:
    return strings_of([text])[0]
