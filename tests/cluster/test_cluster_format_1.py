"""What version 1 stored for a cluster opens whole."""

import shutil
from pathlib import Path

from make_cluster_format_1 import connected


def test_a_node_has_its_tables_and_takes_what_was_queued(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "cluster")
    with connected(folder) as con:
        con.execute("SYSTEM FLUSH DISTRIBUTED d")
        rows = con.execute("FROM d ORDER BY k").fetchall()
    assert rows == [(1, "sent"), (2, "queued"), (3, None)]
