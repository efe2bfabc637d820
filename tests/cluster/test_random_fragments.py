"""Random queries give the single-machine answer, however their tables lie and their joins are done.

For a longer search: OLAP_RANDOM_SEEDS=100:200 pytest tests/cluster/test_random_fragments.py
"""

import os
from collections import Counter
from pathlib import Path
from random import Random

import pyarrow.parquet as pq
import pytest
from one_process import connected
from random_queries import random_query, random_tables

import olap
from olap.cluster.queries import aggregates, joins

SEEDS = range(*map(int, os.environ.get("OLAP_RANDOM_SEEDS", "0:4").split(":")))
QUERIES_PER_SEED = 20
STRATEGIES = ("auto", "broadcast", "shuffle", "gather")
# A sharding key, or another place for a table.
PLACES = ["k", "k", "a", "b", "c", "c", "a + k", "rand()", "parquet", "parquet", "frame"]


def lay_out(con: olap.Connection, seed: int, folder: Path) -> None:
    random = Random(seed)
    for name, table in random_tables(seed).items():
        place = random.choice(PLACES)
        if place == "frame":
            con.register(name, table)
        elif place == "parquet":
            pq.write_table(table, folder / f"{name}.parquet", row_group_size=3)
            con.execute(f"CREATE VIEW {name} AS FROM '{folder / name}.parquet'")
        else:
            con.register("given", table)
            fields = con.execute("DESCRIBE given").fetchall()
            columns = ", ".join(f"{column} {type_}" for column, type_, *_ in fields)
            con.execute(f"CREATE TABLE {name}_own ON CLUSTER default ({columns})")
            engine = f"Distributed(default, main, {name}_own, {place})"
            con.execute(f"CREATE TABLE {name} ({columns}) ENGINE = {engine}")
            con.execute(f"INSERT INTO {name} FROM given")


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_match_one_machine(
    con: olap.Connection, seed: int, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    if seed % 2:  # as if the tables were large: merges are spread, and runtime filters sent
        monkeypatch.setattr(aggregates, "FEW_ROWS", 0)
        monkeypatch.setattr(joins, "ROUND_COST", -1000)
    for name, table in random_tables(seed).items():
        con.register(name, table)
    with connected(tmp_path, 3) as (cluster, _):
        lay_out(cluster, seed, tmp_path)
        answered = 0
        for number in range(seed * QUERIES_PER_SEED, (seed + 1) * QUERIES_PER_SEED):
            query = random_query(number)
            expected = con.sql(query.sql).fetchall()
            answered += bool(expected)
            for strategy in STRATEGIES if expected else [STRATEGIES[number % len(STRATEGIES)]]:
                cluster.execute(f"SET distributed_join_strategy = '{strategy}'")
                rows = cluster.sql(query.sql).fetchall()
                if query.is_ordered:
                    assert rows == expected, f"{strategy}: {query.sql}"
                else:
                    assert Counter(rows) == Counter(expected), f"{strategy}: {query.sql}"
        assert answered > 1
