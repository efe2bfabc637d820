"""Our decoder of Parquet's pages gives what pyarrow does, reads little, and refuses damage."""

import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import olap
from olap.formats import thrift
from olap.formats.files import File
from olap.formats.parquet import ParquetFile, ParquetOptions
from olap.plan.table import PagedRows

WHOLE = ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]
STRINGS = ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"]
ENCODINGS = {
    pa.bool_(): ["PLAIN", "RLE"],
    **dict.fromkeys([pa.int8(), pa.int16(), pa.int32(), pa.int64()], WHOLE),
    **dict.fromkeys([pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()], WHOLE),
    **dict.fromkeys([pa.float32(), pa.float64()], ("PLAIN", "BYTE_STREAM_SPLIT")),
    **dict.fromkeys([pa.date32(), pa.time32("ms"), pa.time64("us")], WHOLE),
    **dict.fromkeys([pa.timestamp("ms"), pa.timestamp("us"), pa.timestamp("ns")], WHOLE),
    **{pa.decimal128(digits, 2): ["PLAIN", "BYTE_STREAM_SPLIT"] for digits in (2, 9, 18)},
    **{pa.decimal128(digits, 2): ["PLAIN", "DELTA_BYTE_ARRAY"] for digits in (19, 30, 38)},
    **dict.fromkeys([pa.string(), pa.binary()], STRINGS),
}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def distinct_values(draw: np.random.Generator, arrow: pa.DataType, count: int) -> pa.Array:
    if arrow in (pa.string(), pa.binary()):
        text = "".join(draw.choice(list("ab \0é€😀"), 2000))
        ends = draw.integers(0, [1500, draw.choice([3, 20, 200])], (count, 2)).tolist()
        return pa.array([text[start : start + size] for start, size in ends]).cast(arrow)
    if arrow == pa.bool_():
        return pa.array(draw.random(count) < 0.5)
    if pa.types.is_floating(arrow):
        return pa.array(draw.normal(size=count)).cast(arrow, safe=False)
    if pa.types.is_decimal(arrow):
        limit, source = 10**arrow.precision, random.Random(int(draw.integers(2**32)))
        numbers = [source.randrange(1 - limit, limit) for _ in range(count)]
        return pa.array(numbers, pa.decimal128(arrow.precision)).view(arrow)
    bits = draw.integers(0, 256, count * arrow.byte_width, np.uint8).view(f"i{arrow.byte_width}")
    if pa.types.is_temporal(arrow):
        bits = bits % 86_400_000 if pa.types.is_time(arrow) else bits >> 2 * arrow.byte_width + 4
    return pa.array(bits).view(arrow)


def random_table(draw: np.random.Generator, rows: int, types=ENCODINGS) -> pa.Table:
    fields, columns = [pa.field("n", pa.int64())], [pa.array(np.arange(rows))]
    for place, arrow in enumerate(types):
        values = distinct_values(draw, arrow, draw.choice([1, 2, 30, 1500]))
        run = draw.choice([1, 1, 50])
        picks = draw.integers(0, len(values), rows)[np.arange(rows) // run]
        is_null = (draw.random(rows) < draw.choice([0, 0, 0.01, 0.6, 1]))[np.arange(rows) // run]
        columns.append(values.take(pa.array(picks, mask=is_null)))
        fields.append(pa.field(f"c{place}", arrow, is_null.any() or draw.random() < 0.5))
    return pa.table(columns, pa.schema(fields))


def assert_reads_as_pyarrow(config: dict | None = None) -> None:
    """All rows, and few enough that pages are skipped and entered in their middle."""
    expected = pq.read_table("t.parquet", coerce_int96_timestamp_unit="us")
    file = ParquetFile(File.at("t.parquet"), ParquetOptions())
    for piece in file.scan(range(expected.num_columns), []):
        assert not any(isinstance(column, pa.ChunkedArray) for column in piece().columns)
    late = expected.filter(pc.field("n") >= expected.num_rows * 9 // 10)
    with olap.connect(config=config or {}) as con:
        for wanted in expected, late:
            query = "FROM 't.parquet' WHERE n // 1 >= ?"
            found = con.execute(query, [wanted["n"][0].as_py()]).to_arrow_table()
            for name, column in zip(found.column_names, found.columns, strict=True):
                assert column.equals(wanted[name].cast(column.type)), (name, column.type)


@pytest.mark.parametrize("seed", range(18))
def test_random_files(seed):
    draw = np.random.default_rng(seed)
    table = random_table(draw, 20_000 if seed % 4 == 0 else draw.choice([1, 9, 700, 3000]))
    coded = [name for name in table.column_names if draw.random() < 0.5]
    encodings = {f.name: str(draw.choice(ENCODINGS[f.type])) for f in table.schema}
    pq.write_table(
        table,
        "t.parquet",
        compression=["none", "snappy", "zstd", "lz4", "gzip", "brotli"][seed % 6],
        compression_level=1 if seed % 6 > 3 else None,
        data_page_version=str(draw.choice(["1.0", "2.0"])),
        use_dictionary=coded,
        column_encoding={name: each for name, each in encodings.items() if name not in coded},
        dictionary_pagesize_limit=draw.choice([500, 2**20]),
        data_page_size=draw.choice([100, 5000, 2**20]),
        write_batch_size=draw.choice([77, 1024]),
        row_group_size=draw.choice([1900, 10**6]),
        store_decimal_as_integer=draw.random() < 0.5,
        write_page_checksum=draw.random() < 0.5,
        store_schema=draw.random() < 0.5,
    )
    assert_reads_as_pyarrow({"threads": 2})


@pytest.mark.parametrize("options", ["", ", PARQUET_VERSION v2, COMPRESSION zstd"])
def test_files_of_duckdb(options):
    table = random_table(np.random.default_rng(len(options)), 20_000)
    con = pytest.importorskip("duckdb").connect()
    con.register("t", table)
    con.execute(f"COPY t TO 't.parquet' (FORMAT parquet {options})")
    assert_reads_as_pyarrow()


def test_files_of_polars():
    table = random_table(np.random.default_rng(1), 20_000)
    pytest.importorskip("polars").from_arrow(table).write_parquet("t.parquet", data_page_size=3000)
    assert_reads_as_pyarrow()


def test_files_like_sparks():
    table = random_table(np.random.default_rng(2), 3000, [pa.timestamp("us")] * 6)
    pq.write_table(table, "t.parquet", flavor="spark", version="1.0", store_schema=False)
    assert pq.read_metadata("t.parquet").schema.column(1).physical_type == "INT96"
    assert_reads_as_pyarrow()


def test_a_filter_follows_the_dictionaries_of_row_groups_and_a_fall_back_to_plain():
    words = [f"w{n % 7 + n // 30_000}" if n % 30_000 < 20_000 else f"w{n}" for n in range(90_000)]
    table = pa.table({"w": pa.array(words, mask=np.arange(90_000) % 11 == 0)})
    pq.write_table(table, "t.parquet", row_group_size=30_000, dictionary_pagesize_limit=999)
    query = "SELECT w, count(*) FROM {} WHERE w LIKE '%88' OR w = 'w7' OR w IS NULL GROUP BY w"
    with olap.connect(config={"threads": 1}) as con:
        con.register("t", table)
        found = con.execute(query.format("'t.parquet'")).fetchall()
        assert dict(found) == dict(con.execute(query.format("t")).fetchall())


def test_a_large_row_group_is_shared_out_and_read_in_little_memory():
    numbers = pa.array(np.arange(600_000))
    table = pa.table({"n": numbers, "s": numbers.cast(pa.string())})
    pq.write_table(table, "t.parquet", data_page_size=2**16, use_dictionary=False)
    file = ParquetFile(File.at("t.parquet"), ParquetOptions())
    assert [type(piece()) for piece in file.scan([0, 1], [])] == [PagedRows] * 4
    query = (
        "SELECT count(*) FROM read_parquet('t.parquet', file_row_number = true)"
        " WHERE n = file_row_number AND s::BIGINT = n"
    )
    with olap.connect(config={"threads": 2, "memory_limit": "4MB"}) as con:
        assert con.execute(query).fetchone() == (600_000,)


def test_pages_too_large_for_each_thread_to_hold_are_left_to_one():
    table = pa.table({"n": np.arange(600_000)})
    pytest.importorskip("duckdb").from_arrow(table).write_parquet("t.parquet", row_group_size=10**6)
    for limit, shares in (2**20, 1), (2**24, 4):
        file = ParquetFile(File.at("t.parquet"), ParquetOptions(piece_size=limit))
        assert len(list(file.scan([0], []))) == shares
    query = "SELECT sum(n) FROM 't.parquet'"
    assert olap.connect(config={"memory_limit": "16MB"}).execute(query).fetchone() == (
        sum(range(600_000)),
    )
    with pytest.raises(olap.OperationalError, match="out of memory"):
        olap.connect(config={"memory_limit": "4MB"}).execute(query)


def test_pages_beside_columns_that_pyarrow_reads_in_steps():
    table = pa.table({"n": range(40_000), "l": [[n] for n in range(40_000)]})
    pq.write_table(table, "t.parquet", data_page_size=5000, use_dictionary=False)
    query = "SELECT count(*) FROM 't.parquet' WHERE l[1] = n"
    for limit in "4MB", "1GB":
        with olap.connect(config={"threads": 2, "memory_limit": limit}) as con:
            assert con.execute(query).fetchone() == (40_000,)


def write_bare(values: pa.Array, **options) -> None:
    options = {"compression": "none", "store_schema": False, "write_statistics": False, **options}
    pq.write_table(pa.table({"n": range(len(values)), "v": values}), "t.parquet", **options)


def replace_bytes(old: bytes, new: bytes) -> None:
    content = Path("t.parquet").read_bytes()
    assert old in content
    Path("t.parquet").write_bytes(content.replace(old, new))


def test_a_checksum_is_verified_but_only_of_a_page_that_is_needed():
    values = pa.array([f"<{n}>" for n in range(60_000)])
    write_bare(values, write_page_checksum=True, use_dictionary=False, data_page_size=5000)
    replace_bytes(b"<20000>", b"<20001>")
    con = olap.connect()
    assert con.execute("SELECT v FROM 't.parquet' WHERE n IN (5, 59000)").fetchall() == [
        ("<5>",),
        ("<59000>",),
    ]
    with pytest.raises(olap.DataError, match=r't\.parquet.*column "v".*checksum'):
        con.execute("SELECT v FROM 't.parquet' WHERE n = 20000")


@pytest.mark.parametrize("use_dictionary", [False, True])
@pytest.mark.parametrize(
    "wrong",
    [
        *(b"\x80aaa", b"aaa\xc3", b"aa\xe2\x82", b"a\xf0\x9f\x98", b"\xc3aaa", b"\xc1\xbfaa"),
        *(b"\xe0\x9f\xbfa", b"\xed\xa0\x80a", b"\xf0\x8f\xbf\xbf", b"\xf4\x90\x80\x80"),
        *(b"\xf5\x80\x80\x80", b"\xc3\xa9\xa9a"),
    ],
)
def test_text_must_be_utf8(wrong, use_dictionary):
    for values in ["é" * 250, "????", "é" * 64], ["????"]:
        write_bare(pa.array(values), use_dictionary=use_dictionary)
        replace_bytes(b"????", wrong)
        with pytest.raises(olap.DataError, match="not valid UTF-8"):
            olap.connect().execute("FROM 't.parquet'")


def test_the_ends_of_each_range_of_utf8_are_text():
    ends = 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF
    write_bare(pa.array(map(chr, ends)))
    assert olap.connect().execute("SELECT unicode(v) FROM 't.parquet'").fetchall() == [
        (end,) for end in ends
    ]


@pytest.mark.parametrize(
    ("values", "old", "new"),
    [
        (pa.array([77], pa.int8()), b"M\0\0\0", b"M\1\0\0"),
        (pa.array([77], pa.uint16()), b"M\0\0\0", b"M\0\0\xff"),
        (pa.array([77], pa.timestamp("ms")), b"M" + bytes(7), b"M" + bytes(6) + b"\x7f"),
    ],
)
def test_a_number_must_fit_its_type(values, old, new):
    write_bare(values)
    replace_bytes(old, new)
    with pytest.raises(olap.DataError, match="out of the range"):
        olap.connect().execute("FROM 't.parquet'")


def test_a_null_that_the_footer_denies():
    write_bare(pa.array([1, None]), write_statistics=True)
    content = Path("t.parquet").read_bytes()
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    footer = thrift.decode(content[start:-8])
    (group,) = footer[4][1][1]
    group[1][1][1][1][3][1][12][1][3] = thrift.I64, 0  # the second chunk's count of NULLs
    replace_bytes(content[start:-8], thrift.encode(footer))
    with pytest.raises(olap.DataError, match="has a NULL"):
        olap.connect().execute("FROM 't.parquet'")


@pytest.mark.parametrize("codec", ["none", "snappy", "zstd"])
def test_any_damage_to_pages_gives_rows_or_a_data_error(codec):
    draw = np.random.default_rng(3)
    table = random_table(draw, 100, [pa.string(), pa.int8(), pa.bool_()])
    pq.write_table(table, "t.parquet", compression=codec, write_statistics=False)
    content = Path("t.parquet").read_bytes()
    end, refused = len(content) - 8 - int.from_bytes(content[-8:-4], "little"), 0
    con = olap.connect(config={"threads": 1, "memory_limit": "32MB"})
    for attempt in range(60):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[draw.integers(4, end, 6)] = draw.integers(0, 256, 6)
        damaged.tofile(f"{attempt}.parquet")
        try:
            assert con.execute(f"FROM '{attempt}.parquet'").to_arrow_table().num_rows == 100
        except olap.DataError:
            refused += 1
    assert refused > 10
