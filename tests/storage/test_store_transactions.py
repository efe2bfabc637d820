"""What a transaction sees, and which two of them conflict: in memory, and in a shared folder."""

from dataclasses import replace

import pytest
from store_cases import (
    SCHEMA,
    committing,
    contents,
    create,
    delete,
    fill,
    insert,
    merge_all,
    open_writer,
    table,
    write_part,
)

import olap
from olap import types
from olap._kernels.memory import Budget
from olap.storage.schema import ColumnSchema, MaterializedViewEntry, Sql, ViewEntry
from olap.storage.transactions.store import Store
from olap.storage.transactions.transaction import Conflict, MergeAbandoned


@pytest.fixture(params=["memory", "folder"])
def stores(request, tmp_path):
    """Two ways to one database, with the table t of the parts "abc" and "de", and an empty u."""
    if request.param == "memory":
        pair = (Store.in_memory(Budget(1 << 20)),) * 2
    else:
        pair = open_writer(tmp_path), open_writer(tmp_path)
    fill(pair[0], b"abc", b"de")
    with committing(pair[0]) as transaction:
        create(transaction, "u")
    yield pair
    for store in pair:
        store.close()


def inserts(rows):
    return lambda transaction: insert(transaction, rows)


def deletes(values):
    return lambda transaction: delete(transaction, values)


def adds_column(**options):
    columns = (*SCHEMA.columns, ColumnSchema(1, "y", types.INTEGER, **options))
    schema = replace(SCHEMA, columns=columns, next_id=2)
    return lambda transaction: transaction.alter(table(transaction).id, schema)


def truncates(transaction):
    transaction.rewrite(table(transaction).id, SCHEMA, [])


def rewrites(transaction):
    part = write_part(transaction, contents(transaction).upper())
    transaction.rewrite(table(transaction).id, SCHEMA, [(part, "")])


def drops(transaction):
    transaction.drop("T")


def replaces(transaction):
    transaction.drop("t")
    create(transaction)


def renames_there_and_back(transaction):
    transaction.rename("t", "other")
    transaction.rename("other", "T")


def takes_name(transaction):
    transaction.create(ViewEntry("v", Sql("SELECT 1")))


def adds_view(transaction):
    source, target = table(transaction).id, table(transaction, "u").id
    transaction.create(MaterializedViewEntry("m", Sql("FROM t"), source, target, False))


def race(stores, first, second):
    """Both begin on one version, and the first commits. Returns the second."""
    winner, loser = (store.begin() for store in stores)
    first(winner)
    second(loser)
    winner.commit()
    return loser


@pytest.mark.parametrize(
    ("first", "second", "rows"),
    [
        (inserts(b"x"), inserts(b"y"), b"abcdexy"),
        (inserts(b"x"), deletes(b"ad"), b"bcex"),
        (deletes(b"a"), deletes(b"b"), b"cde"),
        (deletes(b"d"), deletes(b"e"), b"abc"),
        (deletes(b"a"), truncates, b""),
        (truncates, inserts(b"x"), b"x"),
        (merge_all, inserts(b"x"), b"abcdex"),
        (inserts(b"x"), merge_all, b"abcdex"),
        (merge_all, rewrites, b"ABCDE"),
        (merge_all, adds_column(not_null=True), b"abcde"),
        (adds_column(), inserts(b"x"), b"abcdex"),
        (inserts(b"x"), adds_column(), b"abcdex"),
        (renames_there_and_back, inserts(b"x"), b"abcdex"),
        (inserts(b"x"), renames_there_and_back, b"abcdex"),
        (inserts(b"x"), replaces, b""),
    ],
)
def test_both_commit(stores, first, second, rows):
    race(stores, first, second).commit()
    assert [contents(store.begin()) for store in stores] == [rows, rows]


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (deletes(b"ab"), deletes(b"bc"), "same rows"),
        (deletes(b"de"), deletes(b"d"), "same rows"),
        (truncates, deletes(b"a"), "same rows"),
        (rewrites, deletes(b"a"), "same rows"),
        (inserts(b"x"), rewrites, "wrote to"),
        (inserts(b"x"), truncates, "wrote to"),
        (deletes(b"a"), rewrites, "deleted rows"),
        (truncates, rewrites, "deleted rows"),
        (drops, inserts(b"x"), "dropped"),
        (replaces, inserts(b"x"), "replaced"),
        (replaces, drops, "replaced"),
        (takes_name, takes_name, "took that name"),
        (adds_column(), adds_column(), "altered"),
        (adds_column(), rewrites, "altered"),
        (adds_column(not_null=True), inserts(b"x"), "altered"),
        (adds_column(default=Sql("1")), inserts(b"x"), "altered"),
        (inserts(b"x"), adds_column(not_null=True), "wrote to"),
        (adds_view, inserts(b"x"), "materialized view"),
        (adds_view, drops, "materialized view"),
        (adds_view, adds_column(), "materialized view"),
        (adds_column(), adds_view, "altered"),
        (drops, adds_view, "dropped"),
    ],
)
def test_the_second_conflicts_and_changes_nothing(stores, first, second, reason):
    loser = race(stores, first, second)
    insert(loser, b"z", "u")
    before = stores[0].begin().entries
    with pytest.raises(Conflict, match=reason):
        loser.commit()
    assert [store.begin().entries for store in stores] == [before, before]


@pytest.mark.parametrize("first", [deletes(b"a"), merge_all, truncates, drops, adds_column()])
def test_a_merge_gives_way(stores, first):
    with pytest.raises(MergeAbandoned):
        race(stores, first, merge_all).commit()


def test_a_merge_does_not_span_a_part_that_came_in_between(stores):
    loser = race(stores, inserts(b"x"), inserts(b"y"))
    merge_all(loser)
    with pytest.raises(MergeAbandoned):
        loser.commit()


def test_a_merge_commits_alone_only_when_nobody_else_has_a_snapshot(stores):
    def merge_alone():
        transaction = stores[0].begin()
        merge_all(transaction)
        transaction.commit_alone()

    for store in stores:
        other = store.begin()
        for _ in ("the newest version", "an older one"):
            with pytest.raises(MergeAbandoned, match="is open"):
                merge_alone()
            with committing(stores[1]) as transaction:
                insert(transaction, b"x")
        other.rollback()
    merge_alone()
    after = stores[1].begin()
    assert (len(table(after).parts), contents(after)) == (1, b"abcdexxxx")


def test_blocks_are_numbered_in_the_order_of_commits_and_never_twice(stores):
    with committing(stores[0]) as transaction:
        delete(transaction, b"de")
    race(stores, inserts(b"x"), inserts(b"y")).commit()
    assert [part.first_block for part in table(stores[0].begin()).parts] == [1, 3, 4]
    with committing(stores[1]) as transaction:
        merge_all(transaction)
    (part,) = table(stores[0].begin()).parts
    assert (part.first_block, part.last_block, part.level) == (1, 4, 1)


def test_a_transaction_sees_its_snapshot_and_its_own_changes(stores):
    mine = race(stores, truncates, inserts(b"xy"))
    delete(mine, b"ax")
    assert contents(mine) == b"bcdey"
    assert contents(stores[0].begin()) == b""


def test_a_failed_statement_is_undone_alone(stores):
    with committing(stores[0]) as transaction:
        insert(transaction, b"x")
        with pytest.raises(KeyError), transaction.statement():
            insert(transaction, b"y")
            delete(transaction, b"ax")
            transaction.on_commit(lambda entries, files: pytest.fail("the check was undone"))
            transaction.drop("u")
            raise KeyError
        insert(transaction, b"z", "u")
    after = stores[1].begin()
    assert (contents(after), contents(after, "u")) == (b"abcdex", b"z")


def test_a_commit_check_sees_the_newest_parts_and_can_refuse(stores):
    def refuse(entries, files):
        raise olap.IntegrityError(files.read(entries["t"].parts[-1].data.id, "part", 0, 1).decode())

    loser = race(stores, inserts(b"x"), inserts(b"y"))
    loser.on_commit(refuse)
    with pytest.raises(olap.IntegrityError, match=r"^x$"):
        loser.commit()
    assert contents(stores[1].begin()) == b"abcdex"


def test_names_are_unique_whatever_their_case(stores):
    transaction = stores[0].begin()
    with pytest.raises(olap.ProgrammingError, match='table "t" already exists'):
        create(transaction, "T")
    with pytest.raises(olap.ProgrammingError, match='table "u" already exists'):
        transaction.rename("t", "U")


def test_one_merge_of_a_table_at_a_time(stores):
    with stores[0].try_merge_lock("a") as first:
        with stores[1].try_merge_lock("a") as second, stores[1].try_merge_lock("b") as other:
            assert (first, second, other) == (True, False, True)
        with stores[1].try_merge_lock("a") as third:
            assert not third
    with stores[1].try_merge_lock("a") as later:
        assert later


def test_nothing_commits_after_close(stores):
    transaction = stores[0].begin()
    insert(transaction, b"x")
    stores[0].close()
    with pytest.raises(olap.ProgrammingError, match="closed"):
        transaction.commit()
