"""What is fuzzed: the SQL parser, and each decoder of ours. Any input may get an `olap.Error`.

Where a target has several variants, such as the type of a block, the input's first byte picks one.
"""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple, TypeVar

import numpy as np
import packets
import pyarrow as pa
import pyarrow.parquet as pq

import olap
from olap._kernels.block_cache import ColumnBlocks, cache_of
from olap._kernels.block_encoder import encode_blocks
from olap._kernels.parquet_columns import ChunkRows, ColumnChunk, Leaf
from olap._kernels.parquet_pages import ByteSource
from olap._kernels.part_scan import Granules, PartInput
from olap.dialects import Dialect
from olap.execution import Budget, Execution
from olap.formats import thrift
from olap.formats.arrow_types import arrow_type, sql_type
from olap.formats.parquet_pages import Extent, leaf_of
from olap.plan.expressions import Column
from olap.plan.nodes import Query, Scan
from olap.settings import Settings
from olap.sql.parser import parse
from olap.statements.depth import with_room
from olap.storage.parts.visits import VISIT
from olap.types import Field

T = TypeVar("T")

_TESTS = Path(__file__).parents[1] / "tests"
_MEMORY = 2**28


class Target(NamedTuple):
    seeds: Callable[[], Iterable[bytes]]
    read: Callable[[bytes], object]
    package: str | tuple[str, ...] = ""  # of a decoder that is Python


def _picked(variants: Sequence[T], data: bytes) -> tuple[T, bytes]:
    return variants[data[0] % len(variants) if data else 0], data[1:]


@cache
def _connection(dialect: str = "duckdb") -> olap.Connection:
    return olap.connect(config={"threads": 1, "memory_limit": _MEMORY}, dialect=dialect)


def _statements() -> Iterator[bytes]:
    for path in sorted(_TESTS.rglob("*.slt")):
        records = re.findall(r"^(?:query|statement).*\n(.+)", path.read_text("utf-8"), re.MULTILINE)
        yield from (bytes([path.parent.name == "clickhouse"]) + each.encode() for each in records)


def _parse(data: bytes) -> None:
    dialect, text = _picked(list(Dialect), data)
    with_room(lambda: parse(text.decode(errors="replace"), dialect))


_ROWS = 50
_STEPS = np.arange(_ROWS) ** 2 % 37
_COLUMNS = [
    *(pa.array(_STEPS.astype(each)) for each in ("?", "i1", "u2", "i4", "i8", "f4", "f8")),
    pa.array(_STEPS, mask=_STEPS < 9),
    pa.array([10**30 * int(each) for each in _STEPS], pa.decimal128(38)),
    pa.array(["long enough not to be inline"[: each % 5 * 7] for each in _STEPS]),
    pa.array([f"é{each}" * (each % 9) for each in range(_ROWS)]),
    pa.array([[str(each), None][: each % 3] for each in _STEPS]),
    pa.array([{"a": int(each), "b": [each / 2]} for each in _STEPS]),
]


def _blocks() -> Iterator[bytes]:
    for number, values in enumerate(_COLUMNS):
        type_ = sql_type(values.type)
        for encoding in ("", "Delta", "DoubleDelta", "Gorilla")[: 4 if type_.is_numeric else 1]:
            (block,), _ = encode_blocks([values], type_, Budget(_MEMORY), lambda *b: b, encoding)
            yield bytes([number]) + block[0]


def _scan_block(data: bytes) -> None:
    """With no checksum in between."""
    like, block = _picked(_COLUMNS, data)
    type_, budget = sql_type(like.type), Budget(_MEMORY)
    sizes = SimpleNamespace(rows=_ROWS, granule_rows=_ROWS)
    blocks = [ColumnBlocks(cache_of(budget), 1)]
    part = PartInput(sizes, 0, blocks, lambda *_: [block], np.empty(0, np.uint32))
    table = SimpleNamespace(
        name="block",
        fields=(Field("v", type_),),
        estimate_rows=lambda: _ROWS,
        may_hold_null=lambda _: True,
        scan=lambda *_: Granules([part], [(None, type_)], np.zeros(1, VISIT), budget),
    )
    column = Column("v", type_)
    query = Query(Scan(table, (column,), {column: 0}), (column,), ("v",))
    Execution(query, Settings(1, _MEMORY), budget).to_table()


_NULLABLE = pa.array(_STEPS, mask=_STEPS % 7 == 1)
_WORDS = pa.array([None if each < 3 else "aé€😀 long text"[: each % 15] for each in _STEPS])
_NUMBER_ENCODINGS = "PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"
_STRING_ENCODINGS = "PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"
_DECIMAL_ENCODINGS = "PLAIN", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"


class _PagedColumn(NamedTuple):
    values: pa.Array  # the column is required if none is NULL
    encodings: Sequence[str]
    codec: str = "none"

    def written(self, **options: object) -> bytes:
        field = pa.field("v", self.values.type, nullable=self.values.null_count > 0)
        sink = pa.BufferOutputStream()
        pq.write_table(
            pa.table([self.values], pa.schema([field])),
            sink,
            compression=self.codec,
            write_batch_size=20,
            data_page_size=1,
            use_deprecated_int96_timestamps=self.values.type == pa.timestamp("us"),
            **options,
        )
        return sink.getvalue().to_pybytes()


_PAGED_COLUMNS = [
    _PagedColumn(_NULLABLE.cast(pa.bool_()), ["PLAIN", "RLE"]),
    *(
        _PagedColumn(_NULLABLE.cast(each), _NUMBER_ENCODINGS)
        for each in (pa.int8(), pa.uint16(), pa.int32(), pa.int64(), pa.timestamp("ms", "UTC"))
    ),
    _PagedColumn(pa.array(_STEPS**11), _NUMBER_ENCODINGS),
    _PagedColumn(_NULLABLE.cast(pa.int32()).cast(pa.time32("ms")), ["PLAIN"]),
    _PagedColumn(_NULLABLE.cast(pa.timestamp("us")), ["PLAIN"]),
    *(
        _PagedColumn(_NULLABLE.cast(pa.decimal128(38)).cast(each), _DECIMAL_ENCODINGS)
        for each in (pa.decimal128(5), pa.decimal128(19), pa.decimal128(38))
    ),
    _PagedColumn(_WORDS, _STRING_ENCODINGS),
    _PagedColumn(_WORDS.fill_null("").cast(pa.binary()), _STRING_ENCODINGS),
    _PagedColumn(_WORDS, ["PLAIN"], "snappy"),
]


def _page_chunks() -> Iterator[bytes]:
    for number, column in enumerate(_PAGED_COLUMNS):
        ways: list[dict[str, object]] = [{}, {"dictionary_pagesize_limit": 1}]
        ways += [{"use_dictionary": False, "column_encoding": each} for each in column.encodings]
        for version, options in product(["1.0", "2.0"], ways):
            file = column.written(
                data_page_version=version, write_statistics=not options, **options
            )
            chunk = pq.read_metadata(pa.BufferReader(file)).row_group(0).column(0)
            yield bytes([number]) + file[4 : 4 + chunk.total_compressed_size]


@cache
def _leaf(number: int) -> Leaf | None:
    column = _PAGED_COLUMNS[number]
    schema = pq.read_metadata(pa.BufferReader(column.written())).schema
    return leaf_of(schema.column(0), sql_type(column.values.type))


def _decode_pages(data: bytes) -> None:
    """With no footer in between. Rows that are reached by a skip must be the same."""
    number, pages = _picked(range(len(_PAGED_COLUMNS)), data)
    values, _, codec = _PAGED_COLUMNS[number]
    source = ByteSource(lambda size, offset: pages[offset : offset + size], -1, 0)
    extent = Extent(0, len(pages), len(pages), "SNAPPY" if codec == "snappy" else "UNCOMPRESSED")
    chunk = ColumnChunk(_leaf(number), extent.pages(source, "pages"), _ROWS, may_hold_null=True)
    arrow, skipped = arrow_type(sql_type(values.type)), _ROWS // 2
    rest = ChunkRows(chunk, skipped, _ROWS - skipped).to_arrow(arrow, Budget(_MEMORY))
    whole = ChunkRows(chunk, 0, _ROWS).to_arrow(arrow, Budget(_MEMORY))
    if arrow == pa.string():
        whole.validate(full=True)
    assert whole[skipped:].equals(rest)


def _footers() -> Iterator[bytes]:
    for column in _PAGED_COLUMNS:
        file = column.written(store_schema=False)
        yield file[-8 - int.from_bytes(file[-8:-4], "little") : -8]


def _decode_footer(data: bytes) -> None:
    struct = thrift.decode(data)
    assert thrift.decode(thrift.encode(struct)) == struct


_AGGREGATES = [
    *("sum(n)", "avg(n / 3)", "min(s)", "max([s])", "argMax(s, n)", "varPop(n)", "corr(n, n)"),
    *("uniq(n)", "uniqExact(s)", "groupArray(s)", "groupUniqArray(n)", "quantile(n)", "topK(s)"),
    *("quantileTDigest(n)", "sumMap([s], [n])", "retention(n > 1, n > 2)", "entropy(n)"),
    *("groupBitmap(toUInt32(n))", "groupBitmap(n * n * n * 99991)"),
]


def _state_query(call: str, items: str, rows: int) -> str:
    source = f"(SELECT number AS n, toString(n * n) AS s FROM numbers({rows}))"
    return f"SELECT {items} FROM (SELECT {call.replace('(', 'State(', 1)} AS state FROM {source})"


def _states() -> Iterator[bytes]:
    for number, call in enumerate(_AGGREGATES):
        for rows in (0, 3, 300):
            (state,) = _connection("clickhouse").execute(_state_query(call, "*", rows)).fetchone()
            yield bytes([number]) + state


@cache
def _state_type(call: str) -> str:
    return _connection("clickhouse").execute(_state_query(call, "*", 1)).description[0][1]


def _merge_state(data: bytes) -> None:
    call, state = _picked(_AGGREGATES, data)
    _connection().register("input", pa.table({"v": [state, state]}))
    merge = f"{call.partition('(')[0]}Merge(CAST(v AS {_state_type(call)}))"
    _connection().execute(f"SELECT {merge} FROM input")


_TEXTS = {
    "TRY_CAST(v AS TIMESTAMPTZ), TRY_CAST(v AS DATE)": "2024-02-29 10:00:00.25 Europe/Oslo",
    "TRY_CAST(v AS TIMETZ), TRY_CAST(v AS INTERVAL)": "1 year -2 days 03:04:05.6",
    "TRY_CAST(v AS DECIMAL(38, 9)), TRY_CAST(v AS DOUBLE), TRY_CAST(v AS HUGEINT)": "-1_2.5e3",
    "TRY_CAST(v AS UUID), TRY_CAST(v AS BLOB)": r"00112233-4455-6677-8899-aabbccddeeff\xFF",
    "TRY_CAST(v AS STRUCT(a INT[], b MAP(TEXT, DATE)))": "{'a': [1, NULL], b: {k=2024-01-01}}",
    "try_strptime(v, '%A %d %b %Y %I:%M %p %z')": "Monday 01 Jan 2024 03:04 PM +01",
    "parseDateTimeBestEffortOrNull(v)": "Sat, 18 Aug 2018 07:22:16 GMT",
    "TRY(from_base64(v)), TRY(unhex(v)), TRY(url_decode(v))": "YWJj%41",
    "domain(v), extractURLParameters(v), URLHierarchy(v), port(v)": "http://u@a.b:1/c?d=e&f#g",
    "json_keys(v), v ->> '$.a[1].b', v -> '$.a[*]', json(v)": r'{"a": [1e3, {"b": "\u00e9"}]}',
    "JSONExtract(v, 'a', 'Array(Tuple(Int64, String))'), JSONLength(v)": '{"a": [[1, "x"]]}',
    "json_extract('{\"a\": [1]}', v)": '$."a"[#-1]',
}


def _texts() -> Iterator[bytes]:
    return (bytes([number]) + text.encode() for number, text in enumerate(_TEXTS.values()))


def _read_text(data: bytes) -> None:
    items, text = _picked(list(_TEXTS), data)
    _connection().register("input", pa.table({"v": [text.decode(errors="replace")]}))
    _connection().execute(f"SELECT {items} FROM input")


def _read_file(readers: Sequence[str], data: bytes) -> None:
    reader, content = _picked(readers, data)
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        _connection().execute(f"FROM {reader}", [file.name])


def _files(readers: Sequence[str], contents: Callable[[], Iterable[bytes]]) -> Target:
    def seeds() -> Iterator[bytes]:
        return (bytes([at]) + each for at in range(len(readers)) for each in contents())

    return Target(seeds, partial(_read_file, readers))


def _samples(*patterns: str) -> Iterator[bytes]:
    return (path.read_bytes()[:4096] for each in patterns for path in sorted(_TESTS.rglob(each)))


_CSV = ["read_csv(?)", "read_csv(?, ignore_errors = true, escape = '\\', comment = '#')"]
_JSON = ["read_json(?)", "read_json(?, ignore_errors = true, format = 'newline_delimited')"]

TARGETS = {
    "sql": Target(_statements, _parse, "olap.sql."),
    "blocks": Target(_blocks, _scan_block),
    "pages": Target(_page_chunks, _decode_pages),
    "thrift": Target(_footers, _decode_footer, "olap.formats.thrift"),
    "states": Target(_states, _merge_state),
    "packets": Target(packets.seeds, packets.read, ("olap.formats.native.", "olap.server.tcp.")),
    "text": Target(_texts, _read_text),
    "csv": _files(_CSV, partial(_samples, "*.csv", "*.tsv")),
    "json": _files(_JSON, partial(_samples, "*.json", "*.jsonl")),
}
