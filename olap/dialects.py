"""The dialects of SQL. One changes how text is parsed and bound, and nothing after that."""

from enum import StrEnum


class Dialect(StrEnum):
    """The values are stored in the catalog, beside each text."""

    DUCKDB = "duckdb"  # with every extension of ClickHouse that does not clash with it
    CLICKHOUSE = "clickhouse"
