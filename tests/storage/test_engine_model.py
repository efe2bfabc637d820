"""Random inserts, merges and reopenings of each engine must agree with a few lines of Python."""

import random
from collections import defaultdict

import pytest
from merge_cases import rows, settle

import olap

VERTICAL = (
    "vertical_merge_algorithm_min_rows_to_activate = 1,"
    " vertical_merge_algorithm_min_columns_to_activate = 1"
)


def replaced(group):
    return [max(reversed(group), key=lambda row: row[2])]


def cancelled(group):
    states, cancels = ([row for row in group if row[3] == sign] for sign in (1, -1))
    if len(states) != len(cancels):
        return states[-1:] if len(states) > len(cancels) else cancels[:1]
    return [cancels[0], states[-1]] if group[-1][3] == 1 else []


def cancelled_in_pairs(group):
    stacks = defaultdict(list)
    for row in group:
        stack = stacks[row[2]]
        stack.pop() if stack and stack[-1][3] != row[3] else stack.append(row)
    return [row for stack in stacks.values() for row in stack]


def summed(group):
    total = sum(row[3] for row in group)
    return [(*group[0][:3], total, group[0][4])] if total else []


def aggregated(group):
    notes = [row[4] for row in group if row[4] is not None] or [None]
    return [(*group[0][:2], max(r[2] for r in group), sum(r[3] for r in group), notes[-1])]


PLAIN_COLUMNS = "v UInt8, flag Int8, note Nullable(String)"
# The engine: its columns after the keys, the values of `flag`, what a merge leaves of the rows of
# a key, and the flag of the rows that FINAL hides.
ENGINES = {
    "ReplacingMergeTree(v, flag)": (PLAIN_COLUMNS.replace(" Int8", " UInt8"), (0, 1), replaced, 1),
    "CollapsingMergeTree(flag)": (PLAIN_COLUMNS, (1, -1), cancelled, -1),
    "VersionedCollapsingMergeTree(flag, v)": (PLAIN_COLUMNS, (1, -1), cancelled_in_pairs, None),
    "SummingMergeTree(flag)": (PLAIN_COLUMNS, (1, -1), summed, None),
    "AggregatingMergeTree": (
        "v SimpleAggregateFunction(max, UInt8), flag SimpleAggregateFunction(sum, Int64),"
        " note SimpleAggregateFunction(anyLast, Nullable(String))",
        (1, -1),
        aggregated,
        None,
    ),
}


def collapsed(stored, key_width, rule):
    """The key is `k`, or with a width of 2 the partition too."""
    groups = defaultdict(list)
    for row in stored:
        groups[row[2 - key_width : 2]].append(row)
    return [row for group in groups.values() for row in rule(group)]


def insert(con, batch):
    values = ", ".join(map(str, batch)).replace("None", "NULL")
    con.execute(f"INSERT INTO t VALUES {values}")


def create(con, engine, settings):
    con.execute(
        f"CREATE TABLE t (p UInt8, k Nullable(Int16), {ENGINES[engine][0]}) ENGINE = {engine}"
        f" PARTITION BY p ORDER BY k SETTINGS allow_nullable_key = 1, {settings}"
    )


def same(found, expected):
    return sorted(map(repr, found)) == sorted(map(repr, expected))


@pytest.mark.parametrize("engine", ENGINES)
def test_each_insert_each_merge_and_final(tmp_path, engine):
    """With no merge unasked, the model knows every stored row, however the signs fall."""
    _, flags, rule, hidden = ENGINES[engine]
    rng, stored = random.Random(engine), []
    for session in range(2):
        with olap.connect(tmp_path, dialect="clickhouse") as con:
            con.execute("SYSTEM STOP MERGES")
            if not session:
                create(con, engine, f"index_granularity = 4, {VERTICAL}")
            for step in range(3):
                # Some keys span several steps of a merge.
                keys = [
                    rng.choice([None, 7, rng.randrange(60)]) for _ in range(rng.randint(20, 150))
                ]
                batch = [
                    (rng.randrange(2), k, rng.randrange(3), rng.choice(flags), note)
                    for n, k in enumerate(keys)
                    for note in [rng.choice([None, f"{session} {step} {n}"])]
                ]
                insert(con, batch)
                stored += collapsed(batch, 2, rule)
                if step == 2:
                    con.execute(f"OPTIMIZE TABLE t PARTITION {session % 2} FINAL")
                    merged = collapsed([row for row in stored if row[0] == session % 2], 2, rule)
                    stored = merged + [row for row in stored if row[0] != session % 2]
                assert same(rows(con, "SELECT * FROM t"), stored)
                final = collapsed(sorted(stored, key=lambda row: row[0]), 1, rule)
                shown = [row for row in final if row[3] != hidden]
                assert same(rows(con, "SELECT * FROM t FINAL"), shown)


@pytest.mark.parametrize("engine", [name for name in ENGINES if "Collapsing" in name])
def test_alternating_signs_leave_the_last_states_however_far_merges_have_come(engine):
    rng, states = random.Random(2), {}
    with olap.connect(dialect="clickhouse") as con:
        create(con, engine, "index_granularity = 4")
        for version in range(20):
            batch = []
            for k in rng.sample(range(40), 12):
                if old := states.pop(k, None):
                    batch.append((*old[:3], -1, old[4]))
                if rng.random() < 0.8:
                    states[k] = (0, k, version, 1, f"state {version}")
                    batch.append(states[k])
            insert(con, batch)
            assert same(rows(con, "SELECT * FROM t FINAL"), states.values())
        settle()
        assert rows(con, "SELECT count() < 10 FROM system.parts") == [(True,)]
        con.execute("OPTIMIZE TABLE t FINAL")
        assert same(rows(con, "SELECT * FROM t"), states.values())


@pytest.mark.parametrize("settings", ["enable_vertical_merge_algorithm = 0", VERTICAL])
@pytest.mark.parametrize("rules", ["deletions", "everything"])
def test_ttl_rules_over_several_parts(settings, rules):
    rng, model = random.Random(3), []
    reset, rollup = " TTL until", ", until GROUP BY k SET n = sum(n), i = max(i)"
    if rules == "deletions":
        reset = rollup = ""
    with olap.connect(dialect="clickhouse") as con:
        con.execute(
            f"CREATE TABLE t (k UInt8, i UInt16, until Date, n UInt64, ip String{reset},"
            " INDEX sums n + 1 TYPE set(0)) ENGINE = MergeTree ORDER BY (k, i)"
            f" TTL until DELETE WHERE n = 1, until + INTERVAL 1 DAY DELETE WHERE k = 3{rollup}"
            f" SETTINGS index_granularity = 4, {settings}"
        )
        for part in range(3):
            batch = [
                (rng.randrange(5), i, rng.choice(["2001-01-01", "2140-01-01"]), i % 4, f"ip {i}")
                for i in range(part, 600, 3)
            ]
            insert(con, batch)
            model += [(k, i, until < "2100", n, ip) for k, i, until, n, ip in batch]
        con.execute("OPTIMIZE TABLE t FINAL")
        expected = []
        for k, i, is_old, n, ip in sorted(model):
            if is_old and (n == 1 or k == 3):
                continue
            if is_old and rollup and expected and expected[-1][::2][:2] == (k, True):
                n += expected.pop()[3]
            expected.append((k, i, is_old, n, "" if is_old and reset else ip))
        query = "SELECT k, i, until < '2100-01-01', n, ip FROM t"
        assert rows(con, query) == expected
        assert rows(con, f"{query} WHERE n + 1 = 6") == [row for row in expected if row[3] == 5]


@pytest.mark.parametrize("order", ["k", "tuple()"])
@pytest.mark.parametrize(("by", "width"), [("", 3), ("BY k, a", 2)])
def test_deduplicate_keeps_the_first_of_equal_rows(order, by, width):
    rng, firsts = random.Random(4), {}
    with olap.connect(dialect="clickhouse") as con:
        con.execute(
            "CREATE TABLE t (k UInt8, a Nullable(String), b Array(UInt8)) ENGINE = MergeTree"
            f" ORDER BY {order} SETTINGS index_granularity = 4"
        )
        for _ in range(3):
            batch = [
                (rng.randrange(4), rng.choice([None, *"abcdefg"]), [rng.randrange(9)])
                for _ in range(150)
            ]
            insert(con, batch)
            for row in batch:
                firsts.setdefault(repr(row[:width]), row)
        con.execute(f"OPTIMIZE TABLE t DEDUPLICATE {by}")
        expected = sorted(firsts.values(), key=lambda row: order == "k" and row[0])
        assert rows(con, "SELECT * FROM t") == expected
