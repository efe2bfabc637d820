"""Random writes, merges, rollbacks and reopenings must agree with a list of rows in Python."""

import random
from pathlib import Path

import pytest

import olap

Row = tuple[int, int, int | None, str]  # id, shard, amount, label

COLUMNS = "id INT {}, shard INT NOT NULL, amount BIGINT, label VARCHAR"
TABLES = {
    "plain": f"({COLUMNS.format('')})",
    "unique": f"({COLUMNS.format('PRIMARY KEY')})",
    "sorted": f"({COLUMNS.format('')}, INDEX labels label TYPE set(4)) ENGINE = MergeTree"
    " PARTITION BY shard % 2 ORDER BY (amount, id) SETTINGS index_granularity = 16",
}
STEPS = 70


class Model:
    def __init__(self, folder: Path, definition: str, seed: int) -> None:
        self.folder, self.rng = folder, random.Random(seed)
        self.con = olap.connect(folder)
        self.con.execute(f"CREATE TABLE t {definition}")
        self.rows: list[Row] = []
        self.before_begin: list[Row] | None = None
        self.next_id = 0

    def count(self, sql: str) -> object:
        ((count,),) = self.con.execute(sql).fetchall()
        return count

    def some_ids(self) -> range:
        low = self.rng.randrange(self.next_id + 1)
        return range(low, low + self.rng.choice([1, 30, 900]), self.rng.choice([1, 1, 3]))

    def insert_values(self) -> None:
        rng, first = self.rng, self.next_id
        self.next_id += rng.choice([1, 2, 40])
        new: list[Row] = [
            (id_, rng.randrange(4), rng.choice([None, rng.randrange(50)]), rng.choice("abcdefg"))
            for id_ in range(first, self.next_id)
        ]
        self.con.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", new)
        self.rows += new

    def insert_query(self) -> None:
        ids = range(self.next_id, self.next_id + self.rng.choice([300, 1500]))
        self.next_id = ids.stop
        values = "i, i % 4, i * 7 % 50, 'label ' || (i * i * 7919)"
        sql = f"INSERT INTO t SELECT {values} FROM range({ids.start}, {ids.stop}) r(i)"
        assert self.count(sql) == len(ids)
        self.rows += [(i, i % 4, i * 7 % 50, f"label {i * i * 7919}") for i in ids]

    def fail(self) -> None:
        with pytest.raises(olap.IntegrityError):
            self.con.execute("INSERT INTO t SELECT -i, nullif(i, 9), 0, '' FROM range(1, 10) r(i)")

    def update(self) -> None:
        ids = self.some_ids()
        changes = "amount = amount + 1, shard = shard + 1"
        count = self.count(f"UPDATE t SET {changes} WHERE {among(ids)}")
        assert count == sum(row[0] in ids for row in self.rows)
        self.rows = [
            (id_, shard + 1, None if amount is None else amount + 1, label)
            if id_ in ids
            else (id_, shard, amount, label)
            for id_, shard, amount, label in self.rows
        ]

    def delete(self) -> None:
        ids, amount = self.some_ids(), self.rng.randrange(200)
        kept = [row for row in self.rows if row[0] not in ids and row[2] != amount]
        count = self.count(f"DELETE FROM t WHERE {among(ids)} OR amount = {amount}")
        assert count == len(self.rows) - len(kept)
        self.rows = kept

    def optimize(self) -> None:
        choices = ["OPTIMIZE TABLE t", "OPTIMIZE TABLE t FINAL", "CHECKPOINT"]
        self.con.execute(self.rng.choice(choices))

    def begin_or_end(self) -> None:
        if self.before_begin is None:
            self.con.begin()
            self.before_begin = list(self.rows)
            return
        if self.rng.random() < 0.5:
            self.con.commit()
        else:
            self.con.rollback()
            self.rows = self.before_begin
        self.before_begin = None

    def reopen(self) -> None:
        self.con.close()
        self.con = olap.connect(self.folder)
        if self.before_begin is not None:
            self.rows, self.before_begin = self.before_begin, None

    def check(self) -> None:
        assert self.con.execute("FROM t ORDER BY id").fetchall() == self.rows
        amount, label = self.rng.randrange(50), self.rng.choice("abcdefg")
        found = self.count(f"SELECT count(*) FROM t WHERE amount <= {amount} AND label = '{label}'")
        assert found == sum(a is not None and a <= amount and s == label for *_, a, s in self.rows)
        assert self.count("SELECT count(*) FROM t") == len(self.rows)


def among(ids: range) -> str:
    return f"id >= {ids.start} AND id < {ids.stop} AND (id - {ids.start}) % {ids.step} = 0"


ACTIONS = [
    *[Model.insert_values, Model.update, Model.delete, Model.begin_or_end] * 2,
    *[Model.insert_query, Model.optimize, Model.reopen, Model.fail],
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("table", TABLES)
def test_a_table_agrees_with_a_list(tmp_path: Path, table: str, seed: int) -> None:
    model = Model(tmp_path / "db", TABLES[table], seed)
    try:
        for _ in range(STEPS):
            model.rng.choice(ACTIONS)(model)
            model.check()
    finally:
        model.con.close()
