"""Samples have the size that was asked for, favour no rows, and repeat if they are seeded."""

import pytest

import olap

ROWS = "SELECT * FROM range(300000) t(i)"


@pytest.mark.parametrize(
    ("rows", "size", "expected"),
    [
        (1000, "7 ROWS", 7),
        (5, "7 ROWS", 5),
        (1000, "0 ROWS", 0),
        (0, "3 ROWS", 0),
        (300000, "50000 ROWS", 50000),
        (10, "15% (reservoir)", 2),
        (250001, "10% (reservoir)", 25000),
        (5000, "100% (bernoulli)", 5000),
        (5000, "100% (system)", 5000),
        (5000, "0% (bernoulli)", 0),
    ],
)
def test_exact_sizes(con, rows, size, expected):
    sample = f"(SELECT * FROM range({rows}) t(i) USING SAMPLE {size})"
    assert con.sql(f"SELECT count(*) FROM {sample}").fetchone() == (expected,)
    assert con.sql(f"SELECT count(DISTINCT i) FROM {sample}").fetchone() == (expected,)


@pytest.mark.parametrize(
    ("size", "tolerance"),
    [
        ("60000 ROWS (reservoir, 1)", 0.05),
        ("20% (reservoir, 2)", 0.05),
        ("20% (bernoulli, 3)", 0.05),
        ("20% (system, 4)", 0.4),
    ],
)
def test_a_seeded_sample_is_even_and_repeats_on_any_threads(size, tolerance):
    query = f"SELECT i // 100000, count(*), sum(i) FROM ({ROWS} USING SAMPLE {size}) GROUP BY 1"
    one, four = (
        sorted(olap.connect(config={"threads": threads, "vector_size": 256}).sql(query).fetchall())
        for threads in (1, 4)
    )
    assert one == four
    assert [count for _, count, _ in one] == pytest.approx([20000] * 3, rel=tolerance)


def test_samples_without_a_seed_differ(con):
    query = f"{ROWS} USING SAMPLE 20 ROWS"
    assert con.sql(query).fetchall() != con.sql(query).fetchall()


def test_the_inputs_of_a_union_draw_different_lots(con):
    sample = f"FROM ({ROWS} UNION ALL {ROWS}) USING SAMPLE 50% (bernoulli, 1)"
    query = f"SELECT count(DISTINCT i) FROM ({sample})"
    assert con.sql(query).fetchone()[0] == pytest.approx(225000, rel=0.02)
