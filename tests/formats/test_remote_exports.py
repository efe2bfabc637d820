"""COPY TO s3://, against a server on loopback."""

import pytest
from s3_server import SECRET, s3  # noqa: F401

import olap

ROWS = "(SELECT range % {} AS k, range AS n FROM range(6))"


@pytest.fixture
def server(s3, con, tmp_path):  # noqa: F811
    for name, value in (s3.config | {"temp_directory": str(tmp_path)}).items():
        con.execute(f"SET {name} = ?", [value])
    yield s3
    assert not list(tmp_path.iterdir())


def files(server):
    return {key: data for key, data in server.objects.items() if not key.endswith("/")}


def test_a_failed_export_keeps_the_object(server, con):
    con.execute("COPY (SELECT 1 AS n) TO 's3://lake/a/f.csv'")
    with pytest.raises(olap.Error, match="late"):
        late = "SELECT if(range < 140000, 1, error('late')) FROM range(150000)"
        con.execute(f"COPY ({late}) TO 's3://lake/a/f.csv'")
    assert files(server) == {"a/f.csv": b"n\n1\n"}


def test_a_folder_is_replaced_only_when_asked(server, con):
    target = "TO 's3://lake/out' (FORMAT parquet, PARTITION_BY k{})"
    con.execute(f"COPY {ROWS.format(3)} {target.format('')}")
    with pytest.raises(olap.OperationalError, match="OVERWRITE"):
        con.execute(f"COPY {ROWS.format(2)} {target.format('')}")
    con.execute(f"COPY {ROWS.format(2)} {target.format(', OVERWRITE')}")
    assert sorted(files(server)) == [f"out/k={k}/data_0.parquet" for k in (0, 1)]
    found = con.execute("SELECT k, n FROM 's3://lake/out/*/*.parquet' ORDER BY n").fetchall()
    assert found == [(n % 2, n) for n in range(6)]


def test_a_refusal_shows_no_secret(server, con):
    con.execute("SET s3_access_key_id = 'other'")
    with pytest.raises(olap.OperationalError, match="cannot write") as refusal:
        con.execute("COPY (SELECT 1) TO 's3://lake/f.csv'")
    assert SECRET not in str(refusal.value)
