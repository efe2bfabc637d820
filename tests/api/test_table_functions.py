"""Files and series through SQL, against DuckDB; and the examples in the documentation."""

import re
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import olap

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text("id;price;day\n1;2.50;2024-01-31\n2;-;2024-02-01\n")
    for part in range(2):
        ids = range(part * 1000, part * 1000 + 1000)
        tags = [f"tag {n % 3 if n % 1000 < 500 else n}" for n in ids]
        pq.write_table(pa.table({"id": ids, "tag": tags}), f"{part}.parquet", row_group_size=250)


@pytest.mark.parametrize(
    "sql",
    [
        "FROM range(3)",
        "FROM range(5, 0, -2)",
        "FROM range(5, 0)",
        "FROM generate_series(NULL)",
        "FROM generate_series(6, 0, -2)",
        "FROM generate_series(9223372036854775806, 9223372036854775807)",
        "FROM range(-9223372036854775807, 9223372036854775807, 9223372036854775807)",
        "SELECT count(*), sum(range) FROM range(7, 1000000, 3)",
        "FROM generate_series(DATE '2024-02-28', TIMESTAMP '2024-03-01', INTERVAL 12 HOUR)",
        "FROM 't.csv'",
        "FROM read_csv('t.csv', nullstr = '-', types = {'price': 'DECIMAL(5, 2)'})",
        "FROM read_csv(['t.csv'], sep = ';', header = false, skip = 1, all_varchar = true)",
        "FROM read_csv('t.csv', columns = {'a': 'TINYINT', 'b': 'TEXT', 'c': 'TIMESTAMP'})",
        "FROM read_csv('t.csv', names = ['n'], types = ['DOUBLE'])",
        "SELECT count(*) FROM '*.parquet'",
        "FROM '*.parquet' WHERE id BETWEEN 990 AND 1010",
        "FROM read_parquet(['1.parquet', '0.parquet']) WHERE tag > 'tag 995'",
        "SELECT tag, count(*) FROM '*.parquet' GROUP BY tag ORDER BY tag",
    ],
)
def test_as_duckdb(con, sql):
    got, expected = con.execute(sql), duckdb.connect().sql(sql)
    assert [column[1] for column in got.description] == list(map(str, expected.types))
    assert got.fetchall() == expected.fetchall()


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("range(1, 2, 0)", "not be zero"),
        ("range(1.5)", "whole number"),
        ("range()", "takes"),
        ("read_cvs('t.csv')", 'Did you mean "read_csv"'),
        ("read_csv(1)", "must be a string"),
        ("read_csv('t.csv', haeder = true)", 'Did you mean "header"'),
        ("read_csv('t.csv', types = {'prize': 'INT'})", 'Did you mean "price"'),
        ("read_csv('t.csv', types = ['NUMBR'])", "no type 'NUMBR'"),
        ("read_csv('t.csv', types = {'price': 'INT'})", "line 2: '2.50'"),
        ("read_csv('t.csv', encoding = 'nonsense')", "no encoding"),
        ("read_csv('t.csv', union_by_name = 7)", "true or false"),
        ("read_parquet('t.csv')", r"t\.csv"),
        ("'nowhere.csv'", r"nowhere\.csv"),
    ],
)
def test_an_error_says_what_is_wrong(con, source, complaint):
    with pytest.raises(olap.Error, match=complaint):
        con.execute(f"FROM {source}")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/tables.md"])
def test_the_documented_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})
