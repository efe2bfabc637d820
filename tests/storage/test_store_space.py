"""Space comes back as soon as no snapshot needs it, and no sooner."""

import shutil

import pytest
from store_cases import (
    all_rows,
    committing,
    contents,
    delete,
    fill,
    inline_part,
    insert,
    merge_all,
    open_reader,
    open_writer,
    part_files,
    table,
    write_part,
)

import olap
from olap._kernels.memory import Budget
from olap.storage.transactions.store import Store


@pytest.fixture
def store(tmp_path):
    store = open_writer(tmp_path)
    fill(store, b"ab", b"cd")
    yield store
    store.close()


def test_a_drop_frees_the_files_at_once(store, tmp_path):
    with committing(store) as transaction:
        transaction.drop("t")
    assert part_files(tmp_path) == []


def test_a_rollback_and_a_failed_statement_leave_no_files(store, tmp_path):
    transaction = store.begin()
    insert(transaction, b"x")
    with pytest.raises(KeyError), transaction.statement():
        write_part(transaction, b"y")
        raise KeyError
    assert part_files(tmp_path) == [b"ab", b"cd", b"x"]
    transaction.rollback()
    assert part_files(tmp_path) == [b"ab", b"cd"]
    assert list((tmp_path / "staging").iterdir()) == []


def test_a_reader_keeps_the_parts_of_its_version_and_no_later_ones(store, tmp_path):
    reading = open_reader(tmp_path).begin()
    with committing(store) as transaction:
        insert(transaction, b"later")
    with committing(store) as transaction:
        transaction.drop("t")
    store.checkpoint()
    assert part_files(tmp_path) == [b"ab", b"cd"]
    assert contents(reading) == b"abcd"
    reading.rollback()
    store.clean()
    assert part_files(tmp_path) == []


def test_a_snapshot_keeps_the_merges_that_lead_on_from_its_parts(store, tmp_path):
    old = store.begin()
    with committing(store) as transaction:
        merge_all(transaction)
        insert(transaction, b"e")
        merge_all(transaction)
    with committing(store) as transaction:
        insert(transaction, b"f")
    with committing(store) as transaction:
        merge_all(transaction)
    assert part_files(tmp_path) == [b"ab", b"abcd", b"abcde", b"abcdef", b"cd"]
    assert open_reader(tmp_path).begin().entries == store.begin().entries
    old.rollback()
    assert part_files(tmp_path) == [b"abcdef"]


@pytest.mark.parametrize("end", ["commit", "rollback"])
def test_a_result_reads_its_transactions_parts_after_the_end(store, tmp_path, end):
    transaction = store.begin()
    insert(transaction, b"mine")
    files, mine = transaction.files, table(transaction).parts[-1].data
    getattr(transaction, end)()
    with committing(store) as later:
        later.drop("t")
    open_writer(tmp_path).checkpoint()
    assert all_rows(mine, files) == b"mine"
    del files
    assert part_files(tmp_path) == []


def test_a_reader_is_safe_without_its_pin_file(store, tmp_path):
    for pin in (tmp_path / "pins").iterdir():
        pin.unlink()
    reading = open_reader(tmp_path).begin()
    with committing(store) as transaction:
        transaction.drop("t")
    store.checkpoint()
    assert contents(reading) == b"abcd"
    reading.rollback()
    store.clean()
    assert part_files(tmp_path) == []


def test_opening_removes_what_the_dead_left_and_spares_the_living(store, tmp_path):
    living = store.begin()
    insert(living, b"living")
    some_part = next((tmp_path / "parts").iterdir())
    shutil.copytree(some_part, tmp_path / "parts" / ("0" * 32))
    shutil.copytree(some_part, tmp_path / "staging" / "dead" / ("1" * 32))
    open_reader(tmp_path).close()
    assert len(part_files(tmp_path)) == 5
    open_writer(tmp_path)
    assert part_files(tmp_path) == [b"ab", b"cd", b"living"]
    living.commit()
    assert contents(store.begin()) == b"abcdliving"


def test_closing_ends_the_transactions_that_are_still_referenced(store, tmp_path):
    forgotten = store.begin()
    insert(forgotten, b"x")
    with committing(store) as transaction:
        transaction.drop("t")
    assert part_files(tmp_path) == [b"ab", b"cd", b"x"]
    store.close()
    assert part_files(tmp_path) == []


def test_a_merge_that_is_put_off_leaves_nothing(store, tmp_path):
    budget = Budget(1000)
    in_memory = Store.in_memory(budget)
    fill(in_memory, b"ab", b"cd")
    for each in (store, in_memory):
        reading, merging = each.begin(), each.begin()
        merge_all(merging)
        with pytest.raises(olap.OperationalError):
            merging.commit_alone()
        assert contents(reading) == b"abcd"
    assert (part_files(tmp_path), budget.used) == ([b"ab", b"cd"], 4)


def test_commits_leave_no_files_behind(store, tmp_path):
    before = len(list(tmp_path.rglob("*")))
    for _ in range(20):
        with committing(store) as transaction:
            transaction.add_part(table(transaction).id, inline_part(b"x"), "")
    assert len(list(tmp_path.rglob("*"))) == before


def test_a_checkpoint_shrinks_the_catalog(store, tmp_path):
    catalog = tmp_path / "catalog.sqlite"
    before = catalog.stat().st_size
    with committing(store) as transaction:
        for _ in range(20):
            transaction.add_part(table(transaction).id, inline_part(b"x" * 10_000), "")
    assert catalog.stat().st_size > before + 150_000
    with committing(store) as transaction:
        delete(transaction, b"x")
    store.checkpoint()
    assert catalog.stat().st_size == before


def test_memory_is_counted_until_the_last_snapshot_goes():
    budget = Budget(1000)
    store = Store.in_memory(budget)
    fill(store, b"x" * 600)
    reading = store.begin()
    with committing(store) as transaction:
        transaction.drop("t")
    assert (budget.used, contents(reading)) == (600, b"x" * 600)
    with pytest.raises(olap.OperationalError, match="memory_limit"):
        fill(store, b"y" * 600)
    reading.rollback()
    fill(store, b"y" * 600)
    store.close()
    assert budget.used == 0


def test_memory_files_are_read_across_their_pieces():
    transaction = Store.in_memory(Budget(1000)).begin()
    file = transaction.staging.create("a", "part")
    for piece in (b"01", b"", b"234", b"5"):
        file.append(piece)
    for start in range(7):
        for end in range(start, 7):
            assert transaction.files.read("a", "part", start, end - start) == b"012345"[start:end]
