"""The catalog gives back what it was given, and is an error when it is anything else."""

import dataclasses
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from store_cases import (
    committing,
    contents,
    create,
    delete,
    fill,
    inline_part,
    insert,
    merge_all,
    open_reader,
    open_writer,
    part_files,
    table,
)

import olap
from olap import types
from olap._kernels.memory import Budget
from olap.storage.schema import (
    Codec,
    ColumnSchema,
    Condition,
    Engine,
    MacroEntry,
    MaterializedViewEntry,
    Replication,
    Role,
    SchemaEntry,
    SequenceEntry,
    Sharding,
    SkipIndex,
    Sql,
    TableEntry,
    TableSchema,
    TtlRule,
    TypeEntry,
    ViewEntry,
)
from olap.storage.transactions import catalog_records
from olap.storage.transactions.catalog import FORMAT_VERSION
from olap.storage.transactions.store import Store
from olap.types import Kind, Type


@pytest.fixture
def folder(tmp_path):
    store = open_writer(tmp_path / "db")
    fill(store, b"abc", b"de")
    with committing(store) as transaction:
        delete(transaction, b"b")
        transaction.add_part(table(transaction).id, inline_part(b"f"), "")
    store.close()
    return tmp_path / "db"


def edit(folder, sql):
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as catalog, catalog:
        return catalog.execute(sql).fetchall()


def everything(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_every_field_and_every_type_comes_back(tmp_path):
    sql = Sql("'é' || \"x\"\n\0", "clickhouse", "Asia/Tokyo", "shop")
    nested = types.map_of(types.VARCHAR, types.struct_of([("a b", types.list_of(types.DATE))]))
    all_types = [*map(Type, Kind), nested, types.state_of("arg_max", [nested, types.decimal(9, 2)])]
    all_types += [types.array_of(types.enum_of(["b", "'"]), 3)]
    codec = Codec("ZSTD", 3)
    full = ColumnSchema(
        99,
        "../é",
        types.decimal(38, 7),
        True,
        sql,
        codec,
        sql,
        sql,
        "note",
        *(Role.MATERIALIZED, "Decimal(38, 7)", ("Delta",), "sum", sql),
    )
    index = SkipIndex(100, "i", 1, "bloom_filter", 0.025, 4, True, "tokenbf_v1(8, 1, 0)")
    schema = TableSchema(
        (*(ColumnSchema(id_, f"c{id_}", type_) for id_, type_ in enumerate(all_types)), full),
        *(101, Engine.SUMMING, (1,), (2,), (3, 4), 1, ((1,), (2, 3))),
        (Condition(sql), Condition(sql, "named", False, False)),
        (TtlRule(sql), TtlRule(sql, sql, (3,), ((1, sql),))),
        (index,),
        (("index_granularity", 16),),
        *((2, 3), "note", (3,), "Memory", (full,), (99, 0)),
        Sharding("shop", "own", sql, ("n1", "n2")),
        Replication("/t/{shard}", "{replica}"),
    )
    for value in (full, index, schema):  # a new field must be added above
        assert all(getattr(value, f.name) != f.default for f in dataclasses.fields(value))
    entries = [
        TableEntry("a1", "../Ünï/code", schema),
        ViewEntry("V", sql, ("a", "b"), "note"),
        MaterializedViewEntry("m", sql, "a1", "a1", True),
        SchemaEntry("schema:S"),
        TypeEntry("type:S.t", nested),
        MacroEntry("macro:v", sql),
        SequenceEntry("b2", "sequence:v", 3, -2, -(2**63), 9, True),
    ]
    with committing(open_writer(tmp_path)) as transaction:
        transaction.is_on_cluster = True
        for entry in entries:
            transaction.create(entry)
    assert open_reader(tmp_path).begin().entries == {e.name.lower(): e for e in entries}


def test_a_follower_agrees_with_the_writer_through_random_commits(folder):
    rng = random.Random(1)
    stores = open_writer(folder), open_writer(folder)
    rows, held = b"acdef", []
    for _ in range(120):
        writer = rng.choice(stores)
        held = [*held[-1:], writer.begin()] if rng.random() < 0.2 else held
        with committing(writer) as transaction:
            for action in rng.choices("iiddmr", k=rng.randint(1, 3)):
                some = bytes(rng.choices(b"abcdefghijkl", k=3))
                if action == "i":
                    insert(transaction, some)
                    rows += some
                elif action == "d":
                    delete(transaction, some)
                    rows = rows.translate(None, some)
                elif action == "m" and rows:
                    merge_all(transaction)
                elif action == "r" and "u" in transaction.entries:
                    transaction.drop("u")
                elif action == "r":
                    create(transaction, "new")
                    insert(transaction, some, "new")
                    transaction.rename("new", "u")
        for store in (rng.choice(stores), open_reader(folder)):
            assert store.begin().entries == writer.begin().entries
            assert contents(store.begin()) == rows
    held.clear()
    stores[0].checkpoint()
    live = [part for entry in stores[1].begin().entries.values() for part in entry.parts]
    assert len(part_files(folder)) == len(live)
    assert edit(folder, "SELECT count(*) FROM records WHERE kind = 'part'") == [(len(live),)]


def test_a_small_commit_writes_and_reads_only_what_changed(folder, monkeypatch):
    writer, reader = open_writer(folder), open_reader(folder)
    before = set(edit(folder, "SELECT id, kind FROM records"))
    decoded, decode = [], catalog_records.decode
    monkeypatch.setattr(
        catalog_records, "decode", lambda key, *rest: decoded.append(key.kind) or decode(key, *rest)
    )
    with committing(writer) as transaction:
        insert(transaction, b"g")
    assert contents(writer.begin()) == contents(reader.begin()) == b"acdefg"
    written = set(edit(folder, "SELECT id, kind FROM records")) - before
    assert sorted(kind for _, kind in written) == sorted(decoded) == ["counters", "part"]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM records WHERE kind = 'mask'",
        "DELETE FROM records",
        "DELETE FROM head",
        "UPDATE head SET version = version + 1",
        "UPDATE records SET body = replace(body, '3', '2') WHERE kind = 'part'",
        "UPDATE records SET data = x'67' WHERE data = x'66'",
        "UPDATE records SET data = 'f' WHERE data = x'66'",
        "UPDATE records SET id = id + 100 WHERE kind = 'mask'",
        "DROP TABLE records",
        "PRAGMA application_id = 7",
    ],
)
def test_a_changed_catalog_is_an_error_that_names_it_and_removes_nothing(folder, sql):
    edit(folder, sql)
    before = everything(folder)
    with pytest.raises(olap.OperationalError, match=r"catalog\.sqlite\" is damaged"):
        open_writer(folder)
    assert everything(folder) == before


def test_a_flipped_bit_or_a_cut_never_gives_a_wrong_answer(folder):
    path, rng = folder / "catalog.sqlite", random.Random(2)
    whole, entries = path.read_bytes(), open_reader(folder).begin().entries
    versions = [whole[:size] for size in (0, 50, 100, 4096, len(whole) - 4096, len(whole) - 1)]
    for at in [*range(120), *rng.sample([at for at, byte in enumerate(whole) if byte], 500)]:
        versions.append(whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :])
    for damaged in versions:
        path.write_bytes(damaged)
        try:
            assert Store.open(folder, False, Budget(1 << 20)).begin().entries == entries
        except olap.OperationalError as error:
            assert str(path) in str(error)
    assert part_files(folder) == [b"abc", b"de"]


def test_a_newer_format_is_a_clear_error(folder):
    edit(folder, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(olap.OperationalError, match=f"version {FORMAT_VERSION + 1}.*newer release"):
        open_writer(folder)


def test_a_lost_catalog_is_not_a_new_database(folder):
    (folder / "catalog.sqlite").unlink()
    before = everything(folder)
    with pytest.raises(olap.OperationalError, match="lost its catalog"):
        open_writer(folder)
    assert everything(folder) == before


def test_a_folder_of_other_files_or_a_file_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(olap.OperationalError, match="not an olap database"):
        open_writer(tmp_path)
    with pytest.raises(olap.OperationalError, match=r"notes\.txt"):
        open_writer(tmp_path / "notes.txt")
    assert everything(tmp_path) == {tmp_path / "notes.txt": b"mine"}


def test_a_store_does_not_touch_a_database_that_took_its_place(folder):
    stale = open_writer(folder)
    shutil.rmtree(folder)
    fill(open_writer(folder), b"new")
    with pytest.raises(olap.OperationalError, match="replaced"):
        stale.begin()
    stale.close()
    assert contents(open_reader(folder).begin()) == b"new"


def test_a_missing_or_short_part_file_is_named(folder):
    transaction = open_reader(folder).begin()
    path = folder / "parts" / table(transaction).parts[0].data.id / "part"
    for harm in (lambda: path.write_bytes(b"a"), path.unlink):
        harm()
        with pytest.raises(olap.OperationalError, match=str(path)):
            contents(transaction)


def test_a_reader_writes_nothing(folder, tmp_path):
    before = everything(tmp_path)
    reader = open_reader(folder)
    with pytest.raises(olap.ProgrammingError, match="read_only"):
        reader.begin().drop("t")
    with pytest.raises(olap.ProgrammingError, match="read_only"):
        insert(reader.begin(), b"x")
    with pytest.raises(olap.OperationalError, match="absent"):
        open_reader(tmp_path / "absent")
    reader.checkpoint()
    reader.close()
    assert everything(tmp_path) == before


def test_a_folder_may_have_any_name(tmp_path):
    folder = tmp_path / "a b?mode=ro#%41é" / "deeper"
    fill(open_writer(folder), b"x")
    assert contents(open_reader(folder).begin()) == b"x"
