"""What the tests of merges share."""

import threading


def settle():
    """Wait for the background merges of every open database."""
    for thread in threading.enumerate():
        if thread.name == "olap merges":
            thread.join()


def rows(con, sql):
    return con.execute(sql).fetchall()


def part_rows(con):
    """The live rows of each part of the database's one table."""
    return [count for (count,) in rows(con, 'SELECT "rows" FROM system.parts')]


def part_ids(con):
    return {id_ for (id_,) in rows(con, "SELECT uuid FROM system.parts")}


def disk_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
