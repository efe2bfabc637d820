"""What a node's folder remembers: which shard it is, and which blocks it has stored."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa
import pytest

import olap
from olap.cluster import blocks
from olap.cluster.blocks import Block, new_sender, new_token, store
from olap.cluster.ddl import Ddl, run_ddl
from olap.cluster.local_table import LocalTable
from olap.cluster.node import Node, NodeConfig
from olap.cluster.shipping import to_bytes
from olap.dialects import Dialect
from olap.types import BIGINT, Field

TABLE = LocalTable("t", 0, "", (Field("k", BIGINT),))


def node_in(folder, shard=0):
    return closing(Node(NodeConfig(str(folder), shard, 2)))


@pytest.fixture
def node(tmp_path):
    with node_in(tmp_path) as node:
        text = "CREATE TABLE t ON CLUSTER default (k BIGINT CHECK (k > 0))"
        run_ddl(node, Ddl(text, "duckdb", "UTC", "main"))
        yield node


def block(token, key=1):
    data = to_bytes(pa.table({"k": [key]}))
    return Block(TABLE, token, data, 1, (), Dialect.DUCKDB, "UTC", 0, 0)


def count(node):
    return TABLE.open(node)[0].estimate_rows()


def test_a_block_is_stored_once_however_often_it_comes(node, tmp_path):
    sender = new_sender("connection")
    first, second = block(new_token(sender)), block(new_token(sender))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store, [node] * 4, [first] * 4))
    store(node, second)
    node.close()
    with node_in(tmp_path) as again:
        store(again, first)
        assert count(again) == 2


def test_a_refused_block_leaves_no_token(node):
    token = new_token(new_sender("queue"))
    with pytest.raises(olap.IntegrityError):
        store(node, block(token, key=0))
    store(node, block(token))
    assert count(node) == 1


def test_tokens_do_not_pile_up_and_connections_do_not_displace_a_queue(node, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_SENDERS", 3)
    store(node, queued := block(new_token(new_sender("queue"))))
    busy = new_sender("connection")
    for _ in range(20):
        store(node, block(new_token(new_sender("connection"))))
        store(node, last := block(new_token(busy)))
    store(node, queued)
    store(node, last)
    assert count(node) == 41
    with node.transaction() as context:
        marks = [text for key, text in context.transaction.marks.items() if "tokens" in key]
    assert sorted(len(text.split()) - 1 for text in marks) == [1, 1, 1, blocks.TOKENS_OF_A_SENDER]


def test_a_folder_is_one_shard_and_one_workers(node, tmp_path):
    with pytest.raises(olap.OperationalError, match="another worker"):
        node_in(tmp_path)
    node.close()
    with pytest.raises(olap.OperationalError, match="folder of shard 0, not of 1"):
        node_in(tmp_path, shard=1)
    with pytest.raises(olap.ProgrammingError, match="from 0 on"):
        node_in(tmp_path, shard=2)
    with closing(Node(NodeConfig(str(tmp_path)))) as unconfigured:
        assert (unconfigured.shard, unconfigured.id) == (0, node.id)


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE x ON CLUSTER default (k Int8) ENGINE = Memory",
        "CREATE TABLE x (k Int8) ENGINE = Distributed(default, default, t)",
        "CREATE TABLE x (k Int8) ENGINE = ReplicatedMergeTree ORDER BY k",
        "SYSTEM FLUSH DISTRIBUTED t",
        "SYSTEM SYNC REPLICA t",
    ],
)
def test_sql_alone_reaches_no_cluster(sql):
    with olap.connect(dialect="clickhouse") as con:
        con.execute("CREATE TABLE t (k Int8) ENGINE = Memory")
        with pytest.raises(olap.NotSupportedError, match="cluster"):
            con.execute(sql)
