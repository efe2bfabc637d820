"""A part's index: where its blocks and sections lie, their checksums, and its statistics."""

import json
import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from olap.records import record
from olap.storage.parts.blocks import MARK

_LENGTH = struct.Struct("<I")
_to_text = json.JSONEncoder(separators=(",", ":")).encode


class ColumnIndex(NamedTuple):
    file: str
    marks: NDArray[np.void]
    sketch: bytes  # HyperLogLog registers; none for a column so short that its rows will do


class Section(NamedTuple):
    """Named bytes in the index's own file."""

    offset: int
    size: int
    checksum: int


@record
class PartIndex:
    granule_rows: int
    columns: dict[int, ColumnIndex]
    sections: dict[str, Section]

    def to_bytes(self) -> bytes:
        head = {
            "granule_rows": self.granule_rows,
            "columns": [
                {"id": id_, "file": file, "marks": len(marks), "sketch": len(sketch)}
                for id_, (file, marks, sketch) in self.columns.items()
            ],
            "sections": self.sections,
        }
        text = _to_text(head).encode()
        tails = (marks.tobytes() + sketch for _, marks, sketch in self.columns.values())
        return b"".join([_LENGTH.pack(len(text)), text, *tails])

    @staticmethod
    def from_bytes(data: bytes) -> "PartIndex":
        at = _LENGTH.size + _LENGTH.unpack_from(data)[0]
        head = json.loads(data[_LENGTH.size : at])
        columns = {}
        for column in head["columns"]:
            marks = np.frombuffer(data, MARK, column["marks"], at)
            at += marks.nbytes + column["sketch"]
            columns[column["id"]] = ColumnIndex(
                column["file"], marks, data[at - column["sketch"] : at]
            )
        sections = {name: Section(*place) for name, place in head["sections"].items()}
        return PartIndex(head["granule_rows"], columns, sections)
