"""What ClickHouse's types do beyond their answers in `tests/queries/clickhouse`."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest

import olap

COLUMNS = """e Enum16('low' = -300, 'high' = 7), f FixedString(3), t DateTime('Asia/Tokyo'),
    p DateTime64(2)"""


@pytest.fixture
def clickhouse():
    with olap.connect(dialect="clickhouse") as con:
        yield con


def test_numbers_lengths_zones_and_digits_are_stored(tmp_path):
    with olap.connect(tmp_path, dialect="clickhouse") as con:
        con.execute(f"CREATE TABLE t ({COLUMNS}) ENGINE = MergeTree ORDER BY (e, f, t)")
        con.execute("INSERT INTO t VALUES (7, 'a', 0, '2024-01-02 03:04:05.678')")
    with olap.connect(tmp_path, dialect="clickhouse") as con:
        assert con.sql("SELECT toInt16(e), f, t, toString(p) FROM t").fetchall() == [
            (7, "a\0\0", dt.datetime(1970, 1, 1, 9), "2024-01-02 03:04:05.67")
        ]


def test_a_zone_goes_to_arrow_and_pandas(clickhouse):
    query = "SELECT toDateTime(0, 'Asia/Tokyo') AS t"
    assert clickhouse.sql(query).to_arrow_table()["t"].type == pa.timestamp("s", "Asia/Tokyo")
    assert clickhouse.sql(query).df()["t"][0].isoformat() == "1970-01-01T09:00:00+09:00"


def test_a_plain_date_time_is_in_the_zone_of_the_connection(clickhouse):
    clickhouse.execute("SET TimeZone = 'America/Lima'")
    assert clickhouse.sql(
        """WITH toDateTime('2024-01-01 00:00:00') AS t SELECT t, toUnixTimestamp(t), t + 60,
        t = toDateTime('2024-01-01 05:00:00', 'UTC'), toHour(t, 'Asia/Tokyo')"""
    ).fetchall() == [
        (dt.datetime(2024, 1, 1), 1_704_085_200, dt.datetime(2024, 1, 1, 0, 1), True, 14)
    ]


def test_inserted_fractions_keep_their_written_digits(clickhouse):
    clickhouse.execute("CREATE TABLE t (p Decimal(9, 2)) ENGINE = Memory")
    clickhouse.execute("INSERT INTO t VALUES (0.29), (19.99), (1.999)")
    prices = [price for (price,) in clickhouse.sql("SELECT p FROM t ORDER BY p").fetchall()]
    assert prices == [Decimal("0.29"), Decimal("1.99"), Decimal("19.99")]


@pytest.mark.parametrize(
    "expression",
    [
        "toUInt8(300)",
        "toUInt32(-1)",
        "toUInt8('300')",
        "toInt32(1e10)",
        "18446744073709551615 + 1",
        "toInt64(4294967296) * 4294967296",
        "toDecimal32(1e9, 2)",
        "toDate('2023-02-29')",
        "intExp2(64)",
    ],
)
def test_what_does_not_fit_is_an_error(clickhouse, expression):
    with pytest.raises(olap.DataError):
        clickhouse.execute(f"SELECT {expression}").fetchall()


@pytest.mark.parametrize(
    "name",
    [
        "Enum8('a' = 128)",
        "Enum8('a' = 1, 'b' = 1)",
        "FixedString(0)",
        "DateTime64(10)",
        "DateTime('Nowhere')",
        "Decimal32(10)",
        "Tuple(a Int8, String)",
        "SimpleAggregateFunction(sum)",
    ],
)
def test_a_malformed_type_is_refused(clickhouse, name):
    with pytest.raises(olap.ProgrammingError):
        clickhouse.execute(f"SELECT CAST(NULL AS Nullable({name}))")


@pytest.mark.parametrize(
    ("name", "bound"),
    [
        ("Int8", "BIGINT"),
        ("DateTime", "TIMESTAMP"),
        ("DateTime64(3)", "TIMESTAMP_MS"),
        ("Array(Nullable(Float64))", "DOUBLE[]"),
        ("Tuple(a Decimal64(2), b Date32)", "STRUCT(a DECIMAL(18,2), b DATE)"),
        ("Tuple(DOUBLE PRECISION, INT ARRAY)", "TUPLE(DOUBLE, INTEGER[])"),
    ],
)
def test_names_in_the_default_dialect(name, bound):
    with olap.connect() as con:
        assert con.sql(f"SELECT typeof(NULL::{name})").fetchall() == [(bound,)]


def test_the_lowest_constant_widens_when_negated():
    with olap.connect() as con:
        assert con.sql("SELECT -CAST(-128 AS TINYINT)").fetchall() == [(128,)]
        with pytest.raises(olap.DataError, match="overflow"):
            con.execute("SELECT -(x::TINYINT) FROM range(-128, 0) AS t(x)").fetchall()
