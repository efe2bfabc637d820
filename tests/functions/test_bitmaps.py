"""Bitmaps of every size and width agree with Python's sets, in functions, groups and tables."""

import functools
import operator
import random

import pyarrow as pa
import pytest

import olap

TYPES = {
    "SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "UBIGINT": pa.uint64(),
}
OPERATIONS = {"And": operator.and_, "Or": operator.or_, "Xor": operator.xor, "Andnot": operator.sub}
# How many values are drawn, and from how wide a range: either side of each change of form.
SHAPES = [
    (0, 1),
    (1, 1),
    (3, 5),
    (40, 50),
    (64, 2**64),
    (65, 2**64),
    (200, 300),
    (700, 2**20),
    (3000, 2**64),
    (5000, 2**18),
    (9000, 2**14),
    (12000, 2**17),
]


def unsigned(value, type_):
    return value % 2**type_.bit_width


def wrapped(value, type_):
    half = 2 ** (type_.bit_width - 1) * pa.types.is_signed_integer(type_)
    return unsigned(value + half, type_) - half


@functools.cache
def drawn_lists(type_, seed):
    """Around zero, so that both ends of the unsigned range are used."""
    draw = random.Random(seed).randrange
    return [[wrapped(draw(span) - span // 4, type_) for _ in range(n)] for n, span in SHAPES]


@pytest.fixture(params=TYPES)
def type_(request):
    return TYPES[request.param]


@pytest.fixture
def sets(con, type_):
    """The rows of the table `t`."""
    lists = drawn_lists(type_, 0) + drawn_lists(type_, 1)[3::7]
    con.register(
        "lists", pa.table({"i": range(len(lists)), "xs": pa.array(lists, pa.list_(type_))})
    )
    con.execute("CREATE TABLE t AS SELECT i, bitmapBuild(xs) AS b FROM lists")
    return [set(each) for each in lists]


def column(con, sql):
    return con.sql(sql).to_arrow_table().column(0).to_pylist()


def test_values_and_their_extremes(con, sets, type_):
    rows = con.sql(
        "SELECT bitmapToArray(b), bitmapCardinality(b), bitmapMin(b), bitmapMax(b) "
        "FROM t ORDER BY i"
    )
    no_least = 2 ** max(32, type_.bit_width) - 1
    bits = [[unsigned(value, type_) for value in each] for each in sets]
    assert rows.fetchall() == [
        (sorted(each), len(each), min(raw, default=no_least), max(raw, default=0))
        for each, raw in zip(sets, bits, strict=True)
    ]


@pytest.mark.parametrize("name", OPERATIONS)
def test_operations_on_each_pair(con, sets, type_, name):
    results = [list(OPERATIONS[name](a, b)) for a in sets for b in sets]
    expected = {"n": range(len(results)), "xs": pa.array(results, pa.list_(type_))}
    con.register("expected", pa.table(expected))
    agreeing = f"""
        SELECT count(*) FROM t a, t b, expected WHERE n = a.i * {len(sets)} + b.i
        AND bitmap{name}(a.b, b.b)::BLOB = bitmapBuild(xs)::BLOB
        AND bitmap{name}Cardinality(a.b, b.b) = len(xs)"""
    assert column(con, agreeing) == [len(results)]


def test_overlap_and_inclusion(con, sets):
    rows = con.sql(
        "SELECT bitmapHasAny(a.b, b.b), bitmapHasAll(a.b, b.b) FROM t a, t b ORDER BY a.i, b.i"
    )
    assert rows.fetchall() == [(bool(a & b), a >= b) for a in sets for b in sets]


def test_membership(con, sets):
    near = {value + step for each in sets for value in list(each)[:20] for step in (0, 1, 2**32)}
    for probe_type, low, high in [(pa.int64(), -(2**63), 2**63), (pa.uint64(), 0, 2**64)]:
        probes = sorted(each for each in near if low <= each < high)
        con.register("probes", pa.table({"x": pa.array(probes, probe_type)}))
        found = column(con, "SELECT bitmapContains(b, x) FROM t, probes ORDER BY i, x")
        assert found == [x in each for each in sets for x in probes]


@pytest.mark.parametrize(("first", "second"), [(9, 0), (100, 70000), (3000, 2**64 - 1)])
def test_subsets(con, sets, type_, first, second):
    ordered = [sorted(unsigned(value, type_) for value in each) for each in sets]
    cuts = {
        "bitmapSubsetInRange": lambda xs: [x for x in xs if first <= x < second],
        "bitmapSubsetLimit": lambda xs: [x for x in xs if first <= x][:second],
        "subBitmap": lambda xs: xs[first:][:second],
    }
    for name, cut in cuts.items():
        got = column(con, f"SELECT bitmapToArray({name}(b, {first}, {second})) FROM t ORDER BY i")
        assert got == [sorted(wrapped(x, type_) for x in cut(each)) for each in ordered]


def test_replacements_are_made_in_turn(con, sets, type_):
    draw = random.Random(2).randrange
    old, new = ([unsigned(draw(-20, 60), type_) for _ in range(40)] for _ in range(2))
    for each in sets:
        for start, end in zip(old, new, strict=True):
            if wrapped(start, type_) in each:
                each.remove(wrapped(start, type_))
                each.add(wrapped(end, type_))
    got = column(con, f"SELECT bitmapToArray(bitmapTransform(b, {old}, {new})) FROM t ORDER BY i")
    assert got == [sorted(each) for each in sets]


@pytest.mark.parametrize("name", ["And", "Or", "Xor"])
def test_folds_in_groups_and_in_moving_frames(con, sets, name):
    def folded(some):
        values = functools.reduce(OPERATIONS[name], some)
        return len(values), sorted(values)

    calls = f"groupBitmap{name}(b) {{0}}, bitmapToArray(groupBitmap{name}State(b) {{0}})"
    grouped = con.sql(f"SELECT {calls.format('')} FROM t GROUP BY i // 3 ORDER BY i // 3")
    assert grouped.fetchall() == [folded(sets[i : i + 3]) for i in range(0, len(sets), 3)]
    frame = "OVER (ORDER BY i ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING)"
    moving = con.sql(f"SELECT {calls.format(frame)} FROM t ORDER BY i")
    assert moving.fetchall() == [folded(sets[i : i + 3]) for i in range(len(sets))]


def test_collecting_on_several_threads(con, type_):
    lists = drawn_lists(type_, 3)
    rows = [(g, x) for g, xs in enumerate(lists) for x in [*xs, None]]
    random.Random(4).shuffle(rows)
    groups, values = zip(*rows, strict=True)
    frame = pa.table({"g": groups, "x": pa.array(values, type_)})
    con.register("visits", frame)
    con.execute("SET threads = 4")
    # The halves overlap, and each has a state of its own to be merged.
    halves = "FROM visits WHERE hash(x) % 3 > 0 UNION ALL FROM visits WHERE hash(x) % 3 < 2"
    got = con.sql(
        f"SELECT groupBitmap(x), bitmapToArray(groupBitmapState(x)) "
        f"FROM ({halves} UNION ALL SELECT 0, NULL) GROUP BY g ORDER BY g"
    )
    assert got.fetchall() == [(len(set(each)), sorted(set(each))) for each in lists]


def test_very_many_groups_count_as_distinct_does(con):
    rows = "SELECT hash(i) % 300000 AS g, hash(-i) % 9 AS x FROM range(900000) r(i)"
    counts = f"SELECT groupBitmap(x) AS a, count(DISTINCT x) AS b FROM ({rows}) GROUP BY g"
    assert column(con, f"SELECT bool_and(a = b) FROM ({counts})") == [True]


def test_scattered_values_move_to_chunks_at_last(con):
    assert column(con, "SELECT groupBitmap(hash(i % 600000)) FROM range(700000) r(i)") == [600000]


def test_stored_states_merge_across_parts(tmp_path):
    type_ = pa.int64()
    expected = [set() for _ in SHAPES]
    with olap.connect(str(tmp_path)) as con:
        con.execute(
            "CREATE TABLE t (g BIGINT, b AggregateFunction(groupBitmap, BIGINT)) "
            "ENGINE = AggregatingMergeTree ORDER BY g"
        )
        for seed in range(3):
            lists = random.Random(seed).sample(drawn_lists(type_, seed), len(SHAPES))
            frame = {"g": range(len(lists)), "xs": pa.array(lists, pa.list_(type_))}
            con.register("lists", pa.table(frame))
            con.execute("INSERT INTO t SELECT g, bitmapBuild(xs) FROM lists")
            expected = [each | set(xs) for each, xs in zip(expected, lists, strict=True)]
    with olap.connect(str(tmp_path)) as con:
        counts = column(con, "SELECT groupBitmapMerge(b) FROM t GROUP BY g ORDER BY g")
        assert counts == [len(each) for each in expected]
        con.execute("OPTIMIZE TABLE t FINAL")
        merged = column(con, "SELECT bitmapToArray(b) FROM t ORDER BY g")
        assert merged == [sorted(each) for each in expected]


@pytest.mark.parametrize("name", ["And", "Or", "Xor"])
def test_a_fold_of_no_rows_is_an_empty_bitmap(con, name):
    fold = f"SELECT groupBitmap{name}State(bitmapBuild([j])) FROM range(1) s(j) WHERE j = i"
    assert column(con, f"SELECT bitmapToArray(({fold})) FROM range(2) r(i) ORDER BY i") == [[0], []]


def test_a_null_bitmap_gives_null_and_is_not_folded(con):
    rows = "SELECT CASE WHEN i > 0 THEN bitmapBuild([i, 7]) END AS b FROM range(3) r(i)"
    lists = column(con, f"SELECT bitmapToArray(bitmapOr(b, b)) FROM ({rows})")
    assert lists == [None, [1, 7], [2, 7]]
    folds = con.sql(f"SELECT groupBitmapAnd(b), groupBitmapOr(b), groupBitmapXor(b) FROM ({rows})")
    assert folds.fetchall() == [(1, 3, 2)]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("bitmapBuild([1, NULL])", olap.DataError, "cannot hold NULL"),
        ("bitmapBuild([])", olap.ProgrammingError, "list of integers"),
        ("bitmapBuild([1.5])", olap.ProgrammingError, "up to 64 bits"),
        ("groupBitmap(1::HUGEINT)", olap.ProgrammingError, "no aggregate"),
        ("groupBitmapOr(1)", olap.ProgrammingError, "no aggregate"),
        ("bitmapCardinality(sumState(1))", olap.ProgrammingError, "is not a bitmap"),
        ("bitmapOr(bitmapBuild([1]), bitmapBuild([1::BIGINT]))", olap.ProgrammingError, "not go"),
        ("subBitmap(bitmapBuild([1]), -1, 1)", olap.DataError, "cannot cast -1"),
        ("bitmapTransform(bitmapBuild([1]), [1], [2, 3])", olap.DataError, "1 values but 2"),
        ("bitmapTransform(bitmapBuild([1]), [1], [NULL])", olap.DataError, "cannot hold NULL"),
        ("bitmapTransform(bitmapBuild([1::TINYINT]), [9], [256])", olap.DataError, "256 does not"),
    ],
)
def test_errors(con, call, error, words):
    with pytest.raises(error, match=words):
        con.execute(f"SELECT {call}").fetchall()
