"""Files on S3, against a server on loopback."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from s3_server import SECRET, s3  # noqa: F401

import olap


@pytest.fixture
def lake(s3):  # noqa: F811
    return s3


@pytest.fixture
def remote(lake):
    with olap.connect(config=lake.config) as con:
        yield con


def parquet(**columns) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def test_partitions_are_listed_and_pruned(lake, remote):
    for year in 2021, 2022, 2023:
        lake.objects[f"t/year={year}/a b.parquet"] = parquet(n=[year - 2000])
    lake.objects["t/.staging/year=2023/x.parquet"] = b""
    query = "FROM read_parquet('s3://lake/t/**/*.parquet', filename = true) WHERE year > 2022"
    assert remote.execute(query).fetchall() == [(23, "s3://lake/t/year=2023/a b.parquet", 2023)]
    assert "t/year=2022/a b.parquet" not in lake.touched


def test_each_format(lake, remote):
    table, sink = pa.table({"n": [3]}), pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write(table)
    lake.objects["a.jsonl.gz"] = gzip.compress(b'{"n": 3}\n')
    lake.objects["a.arrow"] = sink.getvalue().to_pybytes()
    lake.objects["a.csv"] = b"n\n3\n"
    for name in lake.objects:
        assert remote.execute(f"FROM 's3://lake/{name}'").fetchall() == [(3,)]
    assert remote.execute("FROM glob('s3://lake/*.?sv')").fetchall() == [("s3://lake/a.csv",)]
    assert remote.execute("SELECT content FROM read_text('s3://lake/a.csv')").fetchone() == (
        "n\n3\n",
    )


def test_a_replaced_object_is_read_anew(lake, remote):
    for value in 1, 2:
        lake.objects["t.parquet"] = parquet(n=[value])
        assert remote.execute(f"FROM 's3://lake/t.parquet' WHERE n = {value}").fetchall() == [
            (value,)
        ]


def test_a_missing_object(remote):
    for pattern in "s3://lake/none.parquet", "s3://lake/none/*.parquet":
        with pytest.raises(olap.OperationalError, match="no file matches"):
            remote.execute(f"FROM '{pattern}'")


@pytest.mark.parametrize(
    ("statements", "complaint"),
    [
        ("SET s3_access_key_id = 'other'; FROM 's3://lake/*.parquet'", "ACCESS_DENIED"),
        (f"FROM 's3://key:{SECRET}@lake/t.parquet'", "cannot hold keys"),
        (f"FROM read_parquet('s3://lake/t.parquet?s3_secret_access_key={SECRET}')", "hold keys"),
        (f"SET s3_secret_access_key = '{SECRET}'; SELECT nothing", "nothing"),
        (f"SET s3_secret_access_key TO '{SECRET}' '{SECRET[:2]}", "line 1"),
    ],
)
def test_no_message_shows_the_secret(remote, statements, complaint):
    with pytest.raises(olap.Error, match=complaint) as raised:
        remote.execute(statements)
    assert SECRET[:6] not in str(raised.value)
    assert SECRET[-6:] not in str(raised.value)


def test_the_secret_cannot_be_read_back(remote):
    assert remote.execute("SELECT current_setting('s3_secret_access_key')").fetchone() == (
        "redacted",
    )
    assert SECRET not in str(remote.execute("FROM duckdb_settings()").fetchall())
