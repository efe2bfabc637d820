"""COPY TO a folder of files, and what an export that fails leaves behind."""

import os
import resource
import stat
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import olap

FAILING = "(SELECT range % 3 AS k, if(range < 140000, 1, error('late')) AS n FROM range(150000))"
KEYS = ["NULL", "null", None, "", "..", "../../up", "a/b", "%41", "x=y", "é *", "a\\b", "a\nb"]


@pytest.fixture(autouse=True)
def _in_scratch(con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    con.execute("CREATE VIEW t AS SELECT range % 3 AS k, range AS n FROM range(9)")


def everything():
    return {str(p): p.read_bytes() if p.is_file() else None for p in sorted(Path().rglob("*"))}


def files():
    return [name for name, content in everything().items() if content is not None]


def test_any_text_is_one_folder_and_reads_back(con):
    rows = list(enumerate([*KEYS, "__HIVE_DEFAULT_PARTITION__"]))
    con.register("odd", pa.table({"id": range(len(rows)), "k": [key for _, key in rows]}))
    con.execute("COPY odd TO 'out' (FORMAT parquet, PARTITION_BY k)")
    assert [Path(name).parts[::2] for name in files()] == [("out", "data_0.parquet")] * len(rows)
    question = "SELECT id, k FROM 'out/*/*.parquet' ORDER BY id"
    assert pytest.importorskip("duckdb").sql(question).fetchall() == rows
    assert con.execute(question).fetchall() == rows


def test_a_value_too_long_for_a_name(con):
    with pytest.raises(olap.DataError, match='"k" is too long'):
        con.execute("COPY (SELECT repeat('é', 99) AS k, 1) TO 'out' (PARTITION_BY k)")
    assert not everything()


def test_each_partition_keeps_the_order(con):
    found = con.execute(
        "COPY (FROM t ORDER BY n DESC) TO 'out' (PARTITION_BY (K), WRITE_PARTITION_COLUMNS,"
        " FILENAME_PATTERN 'part', FILE_EXTENSION 'txt', RETURN_FILES)"
    )
    assert found.fetchall() == [(9, [f"out/k={k}/part0.txt" for k in range(3)])]
    assert Path("out/k=1/part0.txt").read_text() == "k,n\n1,7\n1,4\n1,1\n"


def test_equal_keys_with_different_texts(con):
    rows = "SELECT ['0', '-0'][range % 2 + 1]::DOUBLE AS k, range FROM range(6)"
    con.execute(f"COPY ({rows}) TO 'out' (PARTITION_BY k)")
    assert files() == ["out/k=-0.0/data_0.csv", "out/k=0.0/data_0.csv"]


def test_more_partitions_than_descriptors(con):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 40, limits[1]))
    try:
        rows = "SELECT range % 15 AS a, range % 14 AS b, range AS n FROM range(420)"
        con.execute(f"COPY ({rows}) TO 'out' (PARTITION_BY (a, b))")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(files()) == 210
    assert Path("out/a=3/b=3/data_0.csv").read_text() == "n\n3\n213\n"


@pytest.mark.parametrize("format_", ["csv", "json", "parquet", "arrow"])
def test_no_file_passes_the_size_limit(con, format_):
    rows = "SELECT range AS n, repeat(md5(n::VARCHAR), if(n % 997 < 9, 300, 1)) s FROM range(4000)"
    con.execute(f"COPY ({rows}) TO 'out' (FORMAT {format_}, FILE_SIZE_BYTES '40kB')")
    paths = [f"out/data_{number}.{format_}" for number in range(len(files()))]
    assert 20_000 < max(map(os.path.getsize, paths)) <= 40_000
    assert ds.dataset(paths, format=format_).to_table()["n"].to_pylist() == list(range(4000))


def test_row_groups_per_file(con):
    con.execute("COPY t TO 'out' (FORMAT parquet, ROW_GROUP_SIZE 2, ROW_GROUPS_PER_FILE 2)")
    assert [ds.dataset(name).count_rows() for name in files()] == [4, 4, 1]


def test_replacing_and_adding_must_be_asked_for(con):
    con.execute("COPY t TO 'out' (PARTITION_BY k)")
    late = "COPY (SELECT 1 AS k, 99 AS n) TO 'out' (PARTITION_BY k{})"
    with pytest.raises(olap.OperationalError, match="OVERWRITE"):
        con.execute(late.format(""))
    con.execute(late.format(", OVERWRITE_OR_IGNORE"))
    assert (len(files()), Path("out/k=1/data_0.csv").read_text()) == (3, "n\n99\n")
    con.execute(late.format(", APPEND"))
    assert len(files()) == 4
    con.execute(late.format(", OVERWRITE"))
    assert list(everything()) == ["out", "out/k=1", "out/k=1/data_0.csv"]


def test_the_working_directory_is_filled_but_not_deleted(con):
    con.execute("COPY t TO '.' (PARTITION_BY k)")
    with pytest.raises(olap.ProgrammingError, match="working directory"):
        con.execute("COPY t TO '.' (PARTITION_BY k, OVERWRITE)")
    assert files() == [f"k={k}/data_0.csv" for k in range(3)]


@pytest.mark.parametrize(
    "target", ["'f.parquet'", "'f.arrow'", "'out' (FILE_SIZE_BYTES 99999, OVERWRITE)"]
)
def test_a_failure_changes_nothing(con, target):
    con.execute(f"COPY t TO {target}")
    before = everything()
    with pytest.raises(olap.Error, match="late"):
        con.execute(f"COPY {FAILING} TO {target}")
    assert everything() == before


@pytest.mark.parametrize("mode", ["OVERWRITE", "OVERWRITE_OR_IGNORE"])
def test_a_failure_among_the_last_moves_is_undone(con, monkeypatch, mode):
    con.execute("COPY t TO 'out' (PARTITION_BY k)")
    before, rename = everything(), os.rename

    def failing(source, target):
        if Path(source).name == "new" or Path(source).match("new/k=2/*"):
            raise OSError(28, "No space left on device")
        rename(source, target)

    monkeypatch.setattr(os, "rename", failing)
    with pytest.raises(olap.OperationalError, match="No space"):
        con.execute(f"COPY (SELECT k, -n FROM t) TO 'out' (PARTITION_BY k, {mode})")
    assert everything() == before


def test_an_interrupt_changes_nothing(con):
    con.execute("COPY t TO 'f.csv.gz'")
    before, done = everything(), threading.Event()

    def interrupt():
        while not done.wait(0.05):
            con.interrupt()

    (other := threading.Thread(target=interrupt)).start()
    try:
        with pytest.raises(olap.OperationalError, match="interrupted"):
            con.execute("COPY (FROM range(10000000000)) TO 'f.csv.gz'")
    finally:
        done.set()
        other.join()
    assert everything() == before


def test_what_a_killed_export_left_is_cleared(con):
    Path(".f.csv.abcdefgh.unfinished").mkdir()
    Path(".f.csv.abcdefgh.unfinished/new").write_text("k,")
    con.execute("COPY t TO 'f.csv'")
    assert list(everything()) == ["f.csv"]


def test_a_link_and_permissions_stay(con):
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    con.execute("COPY t TO 'link.csv'; COPY (FROM 'link.csv' LIMIT 1) TO 'link.csv'")
    assert Path("real.csv").read_text() == "k,n\n0,0\n"
    assert stat.S_IMODE(Path("real.csv").stat().st_mode) == 0o600


def test_a_pipe_is_written_to(con):
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb"):
        con.execute(f"COPY (SELECT 1 AS a) TO '/dev/fd/{writing}'")
        assert source.read(4) == b"a\n1\n"


def test_a_partitioned_export_loads_again(con):
    con.execute("CREATE TABLE back AS FROM t LIMIT 0")
    con.execute("COPY t TO 'out' (FORMAT parquet, PARTITION_BY k)")
    con.execute("COPY back FROM 'out/*/*.parquet'")
    assert con.execute("FROM back ORDER BY n").fetchall() == con.execute("FROM t").fetchall()
