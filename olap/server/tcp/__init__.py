"""ClickHouse's native protocol over TCP."""
