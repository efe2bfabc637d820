"""`read_json` and its kin: their options, and JSON files read under one set of columns."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import pyarrow as pa

from olap.errors import ProgrammingError, Warning
from olap.formats.arguments import boolean, integer, named_types, share, text
from olap.formats.buffers import table_of
from olap.formats.file_selection import Selection, check_options
from olap.formats.file_tables import Format
from olap.formats.files import File
from olap.formats.json_blocks import BLOCK_BYTES, Block, Layout, read_blocks
from olap.formats.json_types import (
    Form,
    Reading,
    Survey,
    Trait,
    Typing,
    merged,
    source_reading,
    struct_reading,
)
from olap.formats.spans import Span
from olap.formats.table_call import TableCall
from olap.functions.surroundings import time_zone
from olap.plan.table import Bound, ColumnEstimate, Piece
from olap.types import Field, Kind, Type

_SAMPLE_BYTES = 2**24  # from all files together, but at least a block of each
_SAMPLE_FILES = 32
_DEEPEST_TYPE = 32  # what lies deeper stays JSON text
_LONGEST_RECORD = 2**30
_RECORD_BYTES = 200  # where no file was sampled
_WHOLE = "json"  # the column of records that are not taken apart
_FORMATS = {
    **{name: name for name in ("auto", "array", "newline_delimited", "unstructured")},
    "nd": "newline_delimited",
}
_MOMENT_FORMATS = {
    **dict.fromkeys(["dateformat", "date_format"], Kind.DATE),
    **dict.fromkeys(["timestampformat", "timestamp_format"], Kind.TIMESTAMP),
}
_LAYOUT_OPTIONS = ("format", "ignore_errors", "maximum_object_size")
_OPTIONS = (
    *(*_LAYOUT_OPTIONS, *_MOMENT_FORMATS, "auto_detect", "columns", "records", "sample_size"),
    *("maximum_depth", "maximum_sample_files"),
    *("map_inference_threshold", "field_appearance_threshold"),
)


class _Sample(NamedTuple):
    survey: Survey
    size: int  # bytes


def json_format(selection: Selection, call: TableCall) -> Format:
    check_options(call, _OPTIONS, ["convert_strings_to_integers"])
    options, layout, typing = call.options, _layout(call), _typing(call)
    records = _records(call)
    if "columns" in options:
        return _format(selection, call, _declared(call, typing, records), _RECORD_BYTES)
    if "auto_detect" in options and not boolean("auto_detect", options["auto_detect"]):
        raise ProgrammingError(f"{call.name} needs columns = {{...}} when auto_detect is false")
    seen, size = _sample(selection, call, layout)
    is_objects = seen.traits == Trait.OBJECT and not typing.has_rare_keys(seen)
    if seen.members and (is_objects if records is None else records):
        how = typing.guessed_fields(seen, "")
    else:
        how = typing.guessed(seen, _WHOLE)
    return _format(selection, call, how, size / seen.values if seen.values else _RECORD_BYTES)


def json_text_format(selection: Selection, call: TableCall) -> Format:
    """Each record as its JSON."""
    check_options(call, _LAYOUT_OPTIONS, [])
    return _format(selection, call, replace(source_reading(), label=_WHOLE), _RECORD_BYTES)


def _format(selection: Selection, call: TableCall, how: Reading, record_size: float) -> Format:
    fields = (Field(how.label, how.type),) if how.label else how.type.fields
    open_file = partial(_JsonFile, fields, how, _layout(call), _typing(call), record_size)
    return Format(fields, selection.files[0], open_file)


def _layout(call: TableCall) -> Layout:
    options = call.options
    format_ = "newline_delimited" if "ndjson" in call.name else "auto"
    if "format" in options:
        format_ = text("format", options["format"]).lower()
    if format_ not in _FORMATS:
        raise ProgrammingError(
            "format must be 'auto', 'array', 'newline_delimited' or 'unstructured'"
        )
    ignores = "ignore_errors" in options and boolean("ignore_errors", options["ignore_errors"])
    longest = _count(call, "maximum_object_size", Layout().longest_record)
    if not 0 < longest <= _LONGEST_RECORD:
        raise ProgrammingError(f"maximum_object_size must be from 1 to {_LONGEST_RECORD:,} bytes")
    return Layout(_FORMATS[format_], ignores, longest)


def _typing(call: TableCall) -> Typing:
    given, usual = call.options, Typing(call.compute, time_zone())
    formats = {
        kind: spelled
        for name, kind in _MOMENT_FORMATS.items()
        if name in given and (spelled := text(name, given[name])).lower() != "iso"
    }
    name = "field_appearance_threshold"
    rare_share = share(name, given[name]) if name in given else usual.rare_share
    many_keys = _count(call, "map_inference_threshold", usual.many_keys)
    return Typing(call.compute, time_zone(), formats, many_keys, rare_share)


def _records(call: TableCall) -> bool | None:
    given = call.options.get("records")
    if given is None or str(given.value).lower() == "auto":
        return None
    return boolean("records", given)


def _count(call: TableCall, name: str, default: int) -> int:
    count = integer(name, call.options[name]) if name in call.options else default
    if count < -1:
        raise ProgrammingError(f"{name} must not be negative, except -1 for no limit")
    return count


def _declared(call: TableCall, typing: Typing, records: bool | None) -> Reading:
    members = {
        name: replace(source_reading(), label=name)
        if spelled.strip().upper() == "JSON"
        else typing.declared(call.parse_type(spelled), name)
        for name, spelled in named_types("columns", call.options["columns"])
    }
    if records is not False:
        return struct_reading(members)
    if len(members) != 1:
        raise ProgrammingError("with records = false, columns must name just one column")
    return members.popitem()[1]


def _sample(selection: Selection, call: TableCall, layout: Layout) -> _Sample:
    records = _count(call, "sample_size", 0)
    files = _count(call, "maximum_sample_files", -1 if records < 0 else _SAMPLE_FILES)
    depth = _count(call, "maximum_depth", -1)
    depth = _DEEPEST_TYPE if depth < 0 else min(depth, _DEEPEST_TYPE)
    size = 0 if records else max(BLOCK_BYTES // 2, _SAMPLE_BYTES // len(selection.files))
    inspect = partial(_sample_file, layout=layout, depth=depth, records=records, size=size)
    samples = [sample for _, sample in selection.sample(files, inspect)]
    return _Sample(merged(each.survey for each in samples), sum(each.size for each in samples))


@lru_cache(maxsize=128)
def _sample_file(file: File, layout: Layout, depth: int, records: int, size: int) -> _Sample | None:
    """At least so many records and bytes. -1 records are all."""
    seen, read = Survey(), 0
    for block in read_blocks(file, layout):
        seen, read = merged([seen, block.survey(depth)]), read + len(block.data)
        if 0 <= records <= seen.values and read >= size:
            break
    return _Sample(seen, read) if seen.values else None


@dataclass(frozen=True, slots=True)
class _JsonFile:
    fields: tuple[Field, ...]
    how: Reading  # has a label if the whole record is one column
    layout: Layout
    typing: Typing
    record_size: float
    file: File
    has_names: bool = True

    def estimate_rows(self) -> int:
        return int(self.file.content_size / self.record_size) + 1

    def estimate_column(self, column: int) -> ColumnEstimate:
        return ColumnEstimate(max(1, self.estimate_rows() / 10))

    def may_hold_null(self, column: int) -> bool:
        return True

    def pieces(
        self, columns: Sequence[tuple[int, Type]], bounds: Sequence[Bound], span: Span
    ) -> Iterator[Piece]:
        places, how = [place for place, _ in columns], self.how
        wanted = sorted(set(places))
        if not how.label:
            children = [
                child if place in wanted else replace(child, form=Form.SKIPPED, children=())
                for place, child in enumerate(how.children)
            ]
            how = replace(how, children=tuple(children))
        for doubt in how.doubts():
            warnings.warn(f"in the JSON, {doubt}", Warning, stacklevel=1)
        order = [wanted.index(place) for place in places]
        blocks = read_blocks(self.file, self.layout)
        for block in span.blocks(self.file, blocks, lambda each: each.offset + len(each.data)):
            yield partial(self._read, block, how, order)

    def _read(self, block: Block, how: Reading, order: Sequence[int]) -> pa.Table:
        records = block.read(how, self.typing)
        return table_of([records if how.label else records.field(i) for i in order], len(records))
